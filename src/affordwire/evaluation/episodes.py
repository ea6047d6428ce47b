"""From tasks to their records in a protocol, and from a protocol to its episodes."""

import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path

from affordwire.errors import AffordwireError
from affordwire.evaluation.protocol import Protocol, TaskRecord
from affordwire.sim.bddl import read_bddl
from affordwire.sim.episode import Episode, Task
from affordwire.sim.init_states import init_states
from affordwire.suites.variations import find_variations


def describe_tasks(tasks: Sequence[Task], trials: int, fresh_scenes: bool) -> dict[str, TaskRecord]:
    """Each task's record, by `suite/index`. Its digest notices an edit to any of its files."""
    records = {}
    for task in tasks:
        digest = hashlib.sha256(" ".join(read_bddl(task.bddl).split()).encode())
        if not fresh_scenes:
            states = init_states(task)
            if len(states) < trials:
                raise AffordwireError(
                    f"{task.name} has {len(states)} init states, too few for {trials} trials. "
                    "Lower --trials, or use --fresh-scenes."
                )
            digest.update(states.tobytes())
        for module in task.modules:
            digest.update(_source(module))
        record = TaskRecord(task.name, task.instruction, task.max_steps, digest.hexdigest()[:16])
        records[f"{task.suite}/{task.index}"] = record
    return records


def list_episodes(tasks: Sequence[Task], protocol: Protocol) -> list[Episode]:
    variations = tuple(
        variation
        for name, level in protocol.variations.items()
        for variation in find_variations([name], level)
    )
    return [
        Episode(task, trial, protocol.seed, protocol.fresh_scenes, variations)
        for task in tasks
        for trial in range(protocol.trials)
    ]


def _source(module: str) -> bytes:
    """The text of a `.py` file, or of a module by name, which is not imported here."""
    stems = [Path(root, *module.split(".")) for root in (*sys.path, ".")]
    named = [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py"))]
    files = [Path(module)] if module.endswith(".py") else named
    return next((file.read_bytes() for file in files if file.is_file()), b"")
