"""LIBERO-PRO's 16 suites: four stock suites' tasks, in edited BDDL files with their states."""

from dataclasses import replace
from pathlib import Path

from affordwire.errors import AffordwireError
from affordwire.sim.episode import Task
from affordwire.sim.installation import cache_folder
from affordwire.suites.custom import custom_task

NAME = "libero_pro"
STOCK_SUITE = {
    f"{suite}_{axis}": suite
    for suite in ("libero_spatial", "libero_object", "libero_goal", "libero_10")
    for axis in ("lan", "object", "swap", "task")
}
"""Each suite, with the stock one whose file names, order and step limit it has."""


def default_folder() -> Path:
    return cache_folder() / NAME


def pro_task(suite: str, stock: Task, folder: Path | None, published_prompt: bool) -> Task:
    """The task of `suite` that was made from a stock one.

    Args:
        suite: One of `STOCK_SUITE`.
        stock: The task of the same index in that stock suite.
        folder: Holds `bddl_files/` and `init_files/`. None is where `download` puts them.
        published_prompt: Take the instruction from the file's name, as LIBERO-PRO's loader does.

    Raises:
        AffordwireError: If its BDDL file is missing, or gives no instruction.
    """
    root = (folder or default_folder()).expanduser()
    bddl = root / "bddl_files" / suite / stock.bddl.name
    if not bddl.is_file():
        raise AffordwireError(
            f"{suite} needs {bddl}. Run `affordwire download --benchmark {NAME}`, or give "
            "--benchmark-dir a folder with LIBERO-PRO's bddl_files/ and init_files/ in it."
        )
    task = replace(custom_task(bddl, stock.index, suite), max_steps=stock.max_steps, published=True)
    return replace(task, instruction=stock.instruction) if published_prompt else task
