"""From tasks to their records in a protocol, and from a protocol to its episodes."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from affordwire.errors import AffordwireError
from affordwire.evaluation.protocol import Protocol, TaskRecord
from affordwire.sim.bddl import read_bddl
from affordwire.sim.episode import Episode, Task
from affordwire.sim.init_states import init_states
from affordwire.suites.libero_plus import refuse_its_tasks
from affordwire.suites.variations import find_variations
from affordwire.workers import call_in_worker

Question = TypeVar("Question", Task, Episode)


def describe_tasks(tasks: Sequence[Task], trials: int, fresh_scenes: bool) -> dict[str, TaskRecord]:
    """Each task's record, by `suite/index`. Its digest notices an edit to any of its files."""
    records, own_files = {}, _ask_worker(_hash_own_files, [t for t in tasks if t.modules])
    # Hundreds of LIBERO-plus's tasks share their files.
    words = cache(lambda bddl: " ".join(read_bddl(bddl).split()).encode())
    owners = {} if fresh_scenes else {task.init_states: task for task in tasks}
    states_in = {path: init_states(task) for path, task in owners.items()}
    for task in tasks:
        digest = hashlib.sha256(words(task.bddl))
        for model in [task.room.scene] if task.room else dict(task.models).values():
            digest.update(model.read_bytes())
        if not fresh_scenes:
            states = states_in[task.init_states]
            if len(states) < trials:
                raise AffordwireError(
                    f"{task.name} has {len(states)} init states, too few for {trials} trials. "
                    "Lower --trials, or use --fresh-scenes."
                )
            digest.update(states.tobytes())
        digest.update(own_files.get(task, b""))
        records[f"{task.suite}/{task.index}"] = TaskRecord(
            task.name,
            task.instruction,
            task.max_steps,
            digest.hexdigest()[:16],
            task.axis,
            task.level,
        )
    return records


def list_episodes(tasks: Sequence[Task], protocol: Protocol) -> list[Episode]:
    variations = tuple(
        variation
        for name, level in protocol.variations.items()
        for variation in find_variations([name], level)
    )
    if variations:
        refuse_its_tasks(tasks, "--vary")
    return [
        Episode(task, trial, protocol.seed, protocol.fresh_scenes, variations)
        for task in tasks
        for trial in range(protocol.trials)
    ]


def require_valid_starts(episodes: Sequence[Episode]) -> None:
    """Raise if an episode of a user's task would be refused at its start."""
    firsts = {
        one.task: one for one in reversed(episodes) if not (one.task.stock or one.task.published)
    }
    _ask_worker(_start, list(firsts.values()))


def _ask_worker(function: Callable[[Question], Any], questions: list[Question]) -> dict:
    """Answers from a new process, which has imported nothing of the user's yet."""
    if not questions:
        return {}
    answers = call_in_worker(lambda: list(map(function, questions)))
    return dict(zip(questions, answers, strict=True))


def _hash_own_files(task: Task) -> bytes:
    from affordwire.sim.own_files import hash_own_files

    return hash_own_files(task)


def _start(episode: Episode) -> None:
    from affordwire.sim.world import World

    World(episode.task, None).start(episode)
