"""LIBERO's suites and tasks, and their official init states."""

import re
import runpy
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from affordwire.errors import AffordwireError
from affordwire.sim.bddl import read_bddl
from affordwire.sim.episode import Task
from affordwire.sim.installation import package_folder

SUITES = {
    "libero_spatial": 220,
    "libero_object": 280,
    "libero_goal": 300,
    "libero_10": 520,
    "libero_90": 400,
}
"""Each stock suite, with the most control steps that one of its episodes may take."""
CUSTOM = "custom"


def find_tasks(
    suites: Sequence[str], indices: Sequence[int] | None = None, modules: Sequence[str] = ()
) -> list[Task]:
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
    return [replace(task, modules=tuple(modules)) for task in tasks]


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
            init_states=root / "init_files" / suite / f"{name}.pruned_init",
            stock=True,
        )
        for suite, max_steps in SUITES.items()
        for index, name in enumerate(names[suite])
    ]


def custom_task(bddl: Path, index: int = 0) -> Task:
    language = re.search(r"\(\s*:language\s([^()]+)\)", read_bddl(bddl), re.IGNORECASE)
    if language is None:
        raise AffordwireError(f"{bddl} gives no instruction. Add a line (:language ...) to it.")
    instruction = " ".join(language[1].lower().split())
    states = bddl.resolve().with_suffix(".pruned_init")
    return Task(CUSTOM, index, bddl.stem, instruction, bddl.resolve(), max(SUITES.values()), states)
