"""Closed-loop evaluation under the benchmark's common protocol."""

import hashlib
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from affordwire.conventions import CONTROL_HZ, IMAGE_CONVENTION
from affordwire.errors import AffordwireError
from affordwire.evaluation.films import Films
from affordwire.evaluation.plan import Episode, Job
from affordwire.evaluation.pool import Pool
from affordwire.evaluation.records import Records, read_outcomes
from affordwire.evaluation.settings import EvalSettings
from affordwire.evaluation.subject import Subject, open_subject
from affordwire.interface import Actor
from affordwire.sim.bddl import read_bddl
from affordwire.sim.episode import Task
from affordwire.sim.init_states import init_states
from affordwire.sim.installation import simulator_versions
from affordwire.suites.tasks import find_tasks
from affordwire.workers import count_workers, shard


def evaluate(
    policy: str | Path | Actor,
    out: Path,
    settings: EvalSettings,
    *,
    tasks: Sequence[Task] | None = None,
    sharded: bool = True,
) -> dict[str, Any]:
    """Run the episodes that `out` still lacks, and return the summary.

    `policy` is a checkpoint's folder or Hub id, a server's `ws://` address, or an actor. `tasks`
    replaces the settings' suites. Under torchrun each rank runs its share, unless `sharded` is
    off; the last to finish writes the summary, and the others return one that is not `complete`.
    """
    out = Path(out)
    tasks = tasks or find_tasks(settings.suite, settings.tasks)
    tasks = [replace(task, max_steps=settings.max_steps or task.max_steps) for task in tasks]
    scenes = describe_scenes(tasks, settings)
    finished = read_outcomes(out) if (out / "protocol.json").exists() else []
    films = Films(out, settings.videos, finished)
    skipped = {outcome.key for outcome in finished} - films.retakes.keys()
    mine = _episodes(tasks, settings.trials, sharded)
    waiting = [episode for episode in mine if episode.key not in skipped]
    with (
        closing(Pool(min(count_workers(settings.workers), len(waiting)))) as pool,
        open_subject(policy, settings) as subject,
    ):
        records = Records(out, _protocol(subject, settings) | scenes)
        outcomes = pool.run(
            waiting,
            lambda episode: Job(episode, subject.rules, out, films.wanted(episode)),
            subject.act,
        )
        successes = 0
        with tqdm(outcomes, "eval", len(waiting), unit="episode", disable=not waiting) as bar:
            for count, outcome in enumerate(bar, start=1):
                if outcome.key not in films.retakes:
                    records.add(outcome)
                    films.note(outcome)
                successes += outcome.success
                bar.set_postfix_str(f"success {successes / count:.1%}", refresh=False)
    return records.conclude()


def _episodes(tasks: Sequence[Task], trials: int, sharded: bool) -> list[Episode]:
    """A rank takes its share of each suite, because some suites' episodes are much longer."""
    suites: dict[str, list[Episode]] = {}
    for task in tasks:
        suites.setdefault(task.suite, []).extend(Episode(task, trial) for trial in range(trials))
    return [episode for some in suites.values() for episode in (shard(some) if sharded else some)]


def describe_scenes(tasks: Sequence[Task], settings: EvalSettings) -> dict[str, Any]:
    """The simulator and the tasks, for the record. A digest notices an edited task file."""
    described = {}
    for task in tasks:
        digest = hashlib.sha256(" ".join(read_bddl(task.bddl).split()).encode())
        if not settings.fresh_scenes:
            states = init_states(task)
            if len(states) < settings.trials:
                raise AffordwireError(
                    f"{task.name} has {len(states)} init states, too few for {settings.trials} "
                    "trials. Lower --trials, or use --fresh-scenes."
                )
            digest.update(states.tobytes())
        described[f"{task.suite}/{task.index}"] = {
            "name": task.name,
            "instruction": task.instruction,
            "max_steps": settings.max_steps or task.max_steps,
            "digest": digest.hexdigest()[:16],
        }
    return {"simulator": simulator_versions(), "tasks": described}


def _protocol(subject: Subject, settings: EvalSettings) -> dict[str, Any]:
    """All but the scenes that results depend on. Workers and videos are not among it."""
    rules = subject.rules
    return {
        "policy": subject.identity,
        "zero_bridge": settings.zero_bridge,
        "trials": settings.trials,
        "seed": rules.seed,
        "fresh_scenes": rules.fresh_scenes,
        "rendering": asdict(rules.rendering),
        "sent_size": rules.sent_size,
        "execute": rules.execute,
        "control_hz": CONTROL_HZ,
        "image_convention": IMAGE_CONVENTION,
    }
