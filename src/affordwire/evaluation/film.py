"""Smooth videos of single episodes: recorded ones without their policy, or a new one."""

import difflib
import re
import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from affordwire.conventions import Rendering
from affordwire.errors import AffordwireError
from affordwire.evaluation.episodes import describe_tasks, list_episodes
from affordwire.evaluation.job import Job
from affordwire.evaluation.policy import open_policy
from affordwire.evaluation.pool import Pool
from affordwire.evaluation.protocol import PROTOCOL, Protocol, read_protocol
from affordwire.evaluation.records import Outcome, episode_name, read_outcomes
from affordwire.evaluation.replay import Replay, film_episodes, replay_episodes
from affordwire.evaluation.run import make_protocol
from affordwire.evaluation.settings import EvalSettings
from affordwire.files import atomic
from affordwire.interface import Actor
from affordwire.sim.episode import Task
from affordwire.sim.installation import ASSETS_VARIABLE, assets_fingerprint
from affordwire.suites.tasks import STEP_LIMITS, find_tasks
from affordwire.workers import count_workers

STEPS_PER_FRAME = 2
SIZE = 256


def film(
    folder: Path,
    suites: Sequence[str] = (),
    tasks: Sequence[int] = (),
    trials: Sequence[int] = (),
    failures: bool = False,
    modules: Sequence[str] = (),
    workers: int | None = None,
    benchmark_dir: Path | None = None,
) -> list[Path]:
    """Film an evaluation's episodes from their recorded actions, and return the videos.

    An episode that has a video keeps it. An empty selection of suites, tasks or trials means all.
    """
    if not (folder / PROTOCOL).is_file():
        raise AffordwireError(f"{folder} holds no evaluation. Give the --out folder of `eval`.")
    protocol = read_protocol(folder)
    if protocol.assets not in (None, assets_fingerprint()):
        raise AffordwireError(
            f"{folder} was evaluated with other meshes or textures, so a video would not show its "
            f"episodes. Set {ASSETS_VARIABLE} as it was for `eval`."
        )
    recorded = {outcome.key: outcome for outcome in read_outcomes(folder)}
    found = _recorded_tasks(protocol, suites, tasks, modules, benchmark_dir)
    chosen = {
        episode: outcome
        for episode in list_episodes(found, protocol)
        if (outcome := recorded.get(episode.key))
        and (not trials or episode.trial in trials)
        and not (failures and outcome.success)
    }
    if not chosen:
        kind = "failed episode" if failures else "episode"
        raise AffordwireError(f"{folder} has no such {kind}. Check --suite, --tasks and --trials.")
    unfilmed = {
        one: outcome for one, outcome in chosen.items() if not outcome.video(folder).exists()
    }
    with closing(Pool(min(count_workers(workers), len(unfilmed)))) as pool:
        lost = replay_episodes(pool, folder, _smooth(protocol), unfilmed)
    if lost:
        raise AffordwireError(
            f"{len(lost)} of {len(chosen)} episodes, such as {episode_name(lost[0].key)}, have no "
            "actions that replay to their recorded end. Results of format 1 kept none: film those "
            "with `eval --videos`, which needs the checkpoint."
        )
    return [outcome.video(folder) for outcome in chosen.values()]


def play(
    policy: str | Path | Actor, task: Task, trial: int, out: Path, settings: EvalSettings
) -> Outcome:
    """Run one episode, and write it to the MP4 file `out` with the policy's heatmaps."""
    if out.suffix.lower() != ".mp4" or out.is_dir():
        raise AffordwireError(f"--out is {out}. Give the name of an MP4 file, such as play.mp4.")
    task = replace(task, max_steps=settings.max_steps or task.max_steps)
    records = describe_tasks([task], settings.trials, settings.fresh_scenes)
    with (
        closing(Pool(1)) as pool,
        open_policy(policy, settings) as opened,
        TemporaryDirectory() as name,
    ):
        folder, protocol = Path(name), make_protocol(opened, records, settings)
        episode = list_episodes([task], protocol)[trial]
        job = Job(episode, protocol, folder, label_version=opened.policy.label_version)
        (result,) = pool.run([episode], lambda _: job, opened.policy, 1)
        replay = Replay({episode_name(episode.key): result.actions}, STEPS_PER_FRAME, opened.policy)
        list(film_episodes(pool, folder, _smooth(protocol), {episode: result.outcome}, replay))
        with atomic(out) as scratch:
            shutil.copyfile(result.outcome.video(folder), scratch)
    return result.outcome


def nearest_task(instruction: str, tasks: Sequence[Task]) -> tuple[Task, bool]:
    """The task whose instruction is most like this one, and whether it has the same words."""
    words = _words(instruction)
    if not words:
        raise AffordwireError("the instruction is empty. Say what the robot should do.")

    def likeness(task: Task) -> float:
        return difflib.SequenceMatcher(None, words, _words(task.instruction)).ratio()

    nearest = max(tasks, key=likeness)
    return nearest, _words(nearest.instruction) == words


def _words(instruction: str) -> list[str]:
    return re.findall(r"[^\W_]+", instruction.lower())


def _smooth(protocol: Protocol) -> Protocol:
    rendering = Rendering(max(SIZE, protocol.rendering.size))
    return replace(protocol, rendering=rendering, execute=STEPS_PER_FRAME)


def _recorded_tasks(
    protocol: Protocol,
    suites: Sequence[str],
    indices: Sequence[int],
    modules: Sequence[str],
    benchmark_dir: Path | None,
) -> list[Task]:
    """The chosen tasks as they were run. A user's own must be named, as no path is recorded."""
    found = {}
    recorded = {key.rpartition("/")[0] for key in protocol.tasks}
    suites = suites or [suite for suite in STEP_LIMITS if suite in recorded]
    for task in find_tasks(suites, None, modules, benchmark_dir, protocol.published_prompts):
        key = f"{task.suite}/{task.index}"
        if key not in protocol.tasks or (indices and task.index not in indices):
            continue
        found[key] = replace(task, max_steps=protocol.tasks[key].max_steps)
    records = describe_tasks([*found.values()], protocol.trials, protocol.fresh_scenes)
    for key, task in found.items():
        if records[key] != protocol.tasks[key]:
            raise AffordwireError(
                f"{task.bddl} is not the {key} that was evaluated, or its init states or modules "
                "have changed. Give --suite and --modules as `eval` had them."
            )
    if not found:
        raise AffordwireError(
            "none of these tasks was evaluated there. Check --tasks. For tasks of your own, give "
            "--suite as `eval` had it."
        )
    return [*found.values()]
