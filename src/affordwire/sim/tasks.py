"""LIBERO's suites and tasks, and their official init states."""

import codecs
import pickle
import re
import runpy
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.sim.installation import package_folder, simulator_versions

__all__ = ["SUITES", "Task", "find_tasks", "init_states", "simulator_versions"]

SUITES = {
    "libero_spatial": 220,
    "libero_object": 280,
    "libero_goal": 300,
    "libero_10": 520,
    "libero_90": 400,
}
"""Each stock suite, with the most control steps that one of its episodes may take."""
CUSTOM = "custom"
MAX_BDDL_BYTES = 1 << 20


@dataclass(frozen=True)
class Task:
    suite: str
    index: int
    name: str
    instruction: str
    bddl: Path
    max_steps: int


def find_tasks(suites: Sequence[str], indices: Sequence[int] | None = None) -> list[Task]:
    """The tasks of each suite, or those at `indices`. A path to a BDDL file is one custom task."""
    tasks: list[Task] = []
    for suite in dict.fromkeys(suites):
        if suite.lower().endswith(".bddl"):
            tasks.append(custom_task(Path(suite), sum(task.suite == CUSTOM for task in tasks)))
            continue
        check_suite(suite)
        members = [task for task in stock_tasks() if task.suite == suite]
        for index in dict.fromkeys(indices or range(len(members))):
            if not 0 <= index < len(members):
                raise AffordwireError(f"{suite} has tasks 0 to {len(members) - 1}, not {index}.")
            tasks.append(members[index])
    return tasks


def check_suite(suite: str) -> None:
    if suite not in SUITES:
        raise AffordwireError(f"There is no suite {suite!r}. LIBERO has {', '.join(SUITES)}.")


@cache
def stock_tasks() -> list[Task]:
    """All 130 tasks. As in the benchmark, instructions come from the names, not the BDDL text."""
    root = package_folder("libero") / "libero"
    # Importing LIBERO's benchmark package for this one table would import torch too.
    names = runpy.run_path(str(root / "benchmark" / "libero_suite_task_map.py"))["libero_task_map"]
    return [
        Task(
            suite,
            index,
            name,
            instruction=re.sub(r"^[A-Z_]+SCENE\d+_", "", name).replace("_", " "),
            bddl=root / "bddl_files" / suite / f"{name}.bddl",
            max_steps=max_steps,
        )
        for suite, max_steps in SUITES.items()
        for index, name in enumerate(names[suite])
    ]


def custom_task(bddl: Path, index: int = 0) -> Task:
    language = re.search(r"\(\s*:language\s([^()]+)\)", read_bddl(bddl), re.IGNORECASE)
    if language is None:
        raise AffordwireError(f"{bddl} gives no instruction. Add a line (:language ...) to it.")
    instruction = " ".join(language[1].lower().split())
    return Task(CUSTOM, index, bddl.stem, instruction, bddl.resolve(), max(SUITES.values()))


def read_bddl(bddl: Path) -> str:
    """The text of a task file, less its comments."""
    if bddl.stat().st_size > MAX_BDDL_BYTES:
        raise AffordwireError(f"{bddl} is over the limit of 1 MiB for a BDDL file.")
    return re.sub(r";.*", "", bddl.read_text(encoding="utf-8-sig", errors="replace"))


def init_states(task: Task) -> Float[np.ndarray, "trial state"]:
    """The states that the task's trials start from. A custom task keeps them beside its BDDL."""
    path = task.bddl.with_suffix(".pruned_init")
    if task.suite != CUSTOM:
        path = task.bddl.parents[2] / "init_files" / task.suite / path.name
    if not path.is_file():
        raise AffordwireError(
            f"{task.name} has no init states at {path}. Use --fresh-scenes to sample its scenes."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            member = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
            return np.asarray(_ArrayUnpickler(archive.open(member)).load(), dtype=np.float64)
    except (zipfile.BadZipFile, StopIteration, pickle.UnpicklingError, ValueError) as error:
        raise AffordwireError(
            f"{path} does not hold init states ({error}). Write a NumPy array with torch.save."
        ) from error


class _ArrayUnpickler(pickle.Unpickler):
    """Builds NumPy arrays and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case ("numpy.core.multiarray" | "numpy._core.multiarray", "_reconstruct"):
                return np.empty(0).__reduce__()[0]
            case ("numpy", "ndarray" | "dtype"):
                return getattr(np, name)
            case ("_codecs", "encode"):
                return codecs.encode
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")
