"""What an evaluation records of each episode, and the summary of those records."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from affordwire.errors import AffordwireError
from affordwire.evaluation.failures import CAUSES, Cause
from affordwire.evaluation.protocol import FORMAT_VERSION, Protocol, departures
from affordwire.evaluation.statistics import tally
from affordwire.files import validate
from affordwire.suites.libero_plus import AXES
from affordwire.suites.variations import LEVELS

EPISODES = "episodes.jsonl"
SUMMARY = "summary.json"

Key = tuple[str, int, int]
"""An episode's suite, task index and trial."""


@dataclass(frozen=True)
class Outcome:
    """One line of `episodes.jsonl`. Format 1 has none of the last four fields."""

    suite: str
    task: str
    task_index: int
    trial: int
    success: bool
    steps: int
    touched: tuple[str, ...] | None = None
    """The objects that the gripper made lasting contact with, in order."""
    progress: float | None = None
    """The largest share of the goal's conditions that held at once."""
    failure: Cause | None = None
    reworded: str | None = None
    """The instruction that the policy was given, where a variation changed the task's."""

    @property
    def key(self) -> Key:
        return self.suite, self.task_index, self.trial

    def ends_like(self, other: "Outcome") -> bool:
        return (self.success, self.steps) == (other.success, other.steps)

    def video(self, folder: Path) -> Path:
        """Where the episode's video is, if it was filmed."""
        ending = "success" if self.success else "failure"
        return folder / "videos" / f"{episode_name(self.key)}-{ending}.mp4"

    def filmstrip(self, folder: Path) -> Path:
        """Where its filmstrip is, if it has one. It needs no video."""
        return self.video(folder).with_suffix(".jpg")

    def actions(self, folder: Path) -> Path:
        """Where its executed actions are."""
        return folder / "actions" / f"{episode_name(self.key)}.npz"


def episode_name(key: Key) -> str:
    """The episode's name in files, and for a policy with memory."""
    suite, index, trial = key
    return f"{suite}-task{index}-trial{trial}"


def read_outcomes(folder: Path) -> list[Outcome]:
    """The finished episodes in order. A last line that a kill or a full disk cut short is not."""
    path = folder / EPISODES
    lines = path.read_bytes().split(b"\n") if path.exists() else []
    outcomes, remedy = [], "Repeat the `affordwire eval` command, which runs that episode again."
    for number, line in enumerate(lines, start=1):
        if outcome := parse_outcome(line):
            outcomes.append(outcome)
        elif line.strip() and number < len(lines):
            raise AffordwireError(f"Line {number} of {path} is damaged. {remedy}")
    if disputed := conflicting(outcomes):
        raise AffordwireError(f"{path} has two results for {episode_name(min(disputed))}. {remedy}")
    return sorted(set(outcomes), key=lambda outcome: outcome.key)


def parse_outcome(line: bytes) -> Outcome | None:
    """None for a line that is blank or damaged, or that contradicts itself."""
    try:
        outcome = validate(Outcome, json.loads(line), EPISODES)
    except (ValueError, RecursionError, AffordwireError):
        return None
    return None if outcome.success and outcome.failure else outcome


def conflicting(outcomes: Iterable[Outcome]) -> set[Key]:
    """The episodes that have different outcomes, as after two folders' files were joined."""
    counts = Counter(outcome.key for outcome in set(outcomes))
    return {key for key, count in counts.items() if count > 1}


def to_lines(outcomes: Iterable[Outcome]) -> bytes:
    return "".join(json.dumps(asdict(outcome)) + "\n" for outcome in outcomes).encode()


def summarise(outcomes: Sequence[Outcome], protocol: Protocol) -> dict[str, Any]:
    """The content of `summary.json`, from outcomes in the order of `read_outcomes`."""
    suites = {}
    for suite, members in groupby(outcomes, lambda outcome: outcome.suite):
        in_suite = list(members)
        by_task = groupby(in_suite, lambda outcome: (outcome.task_index, outcome.task))
        tasks = [
            {"task": name, "task_index": index} | _rates(list(trials))
            for (index, name), trials in by_task
        ]
        suites[suite] = _rates(in_suite) | {"tasks": tasks}
    return {
        "format_version": FORMAT_VERSION,
        "complete": len(outcomes) == len(protocol.tasks) * protocol.trials,
        **_rates(outcomes),
        "departures": departures(protocol),
        "suites": suites,
        **({"axes": _by_axis(outcomes, protocol)} if protocol.has_axes else {}),
        "protocol": protocol.to_json(),
    }


def _by_axis(outcomes: Sequence[Outcome], protocol: Protocol) -> dict[str, Any]:
    """The rates of each axis of LIBERO-plus, and of each of its levels."""
    found: dict[tuple[str | None, int | None], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        task = protocol.tasks[f"{outcome.suite}/{outcome.task_index}"]
        for level in {None, task.level}:
            found[task.axis, level].append(outcome)
    return {
        axis: _rates(found[axis, None])
        | {"levels": {f"{n}": _rates(found[axis, n]) for n in LEVELS if (axis, n) in found}}
        for axis in AXES
        if (axis, None) in found
    }


def _rates(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    counts = Counter(outcome.failure for outcome in outcomes)
    failures = {cause: counts[cause] for cause in CAUSES if counts[cause]}
    return tally([outcome.success for outcome in outcomes]) | {"failures": failures}
