"""The videos and filmstrips that a page shows. One that has been deleted is left out."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from affordwire.evaluation.comparison import task_key
from affordwire.evaluation.protocol import TaskRecord
from affordwire.evaluation.records import Outcome, episode_name
from affordwire.reporting.page import Film, Section

MAX_VIDEOS = 80


def result_of(outcome: Outcome) -> str:
    """`success`, the cause of failure, or `failure` if no cause was recorded."""
    return "success" if outcome.success else outcome.failure or "failure"


def rollouts(
    folder: Path, outcomes: Iterable[Outcome], tasks: Mapping[str, TaskRecord]
) -> list[Section]:
    """The section that shows the videos, if there are any."""
    filmed = [outcome for outcome in _pictured(folder, outcomes) if outcome.video(folder).is_file()]
    films = [_film(folder, outcome, tasks, video=True) for outcome in filmed[:MAX_VIDEOS]]
    text = (
        "The third-person and the wrist view, at twice real time. Where a heatmap was recorded, "
        "it is in red."
    )
    if len(filmed) > len(films):
        text += f" These are the first {len(films)} of {len(filmed)}; the rest are under videos/."
    return [Section("Rollouts", text, films=films)] if films else []


def failure_filmstrips(
    folder: Path, outcomes: Iterable[Outcome], tasks: Mapping[str, TaskRecord]
) -> list[Film]:
    """A filmstrip for each cause of failure in each task."""
    films = {}
    for outcome in _pictured(folder, outcomes):
        kind = task_key(outcome), outcome.failure
        if outcome.failure and kind not in films and outcome.filmstrip(folder).is_file():
            films[kind] = _film(folder, outcome, tasks, video=False)
    return list(films.values())


def _pictured(folder: Path, outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Those that have a file under videos/. One listing is quicker than a look for each."""
    names = {path.name.rpartition("-")[0] for path in folder.glob("videos/*")}
    return [outcome for outcome in outcomes if episode_name(outcome.key) in names]


def _film(folder: Path, outcome: Outcome, tasks: Mapping[str, TaskRecord], video: bool) -> Film:
    details = f"{task_key(outcome)}, trial {outcome.trial}, {outcome.steps} steps"
    if outcome.touched:
        details += f"; touched {', '.join(outcome.touched)}"
    filmstrip = outcome.filmstrip(folder)
    return Film(
        result_of(outcome),
        outcome.reworded or tasks[task_key(outcome)].instruction,
        details,
        video=outcome.video(folder).read_bytes() if video else None,
        filmstrip=filmstrip.read_bytes() if filmstrip.is_file() else None,
    )
