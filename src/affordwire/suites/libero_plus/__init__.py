"""LIBERO-plus: 10,030 tasks of one trial, each a stock task changed along one of seven axes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

from affordwire.errors import AffordwireError
from affordwire.sim.episode import Task
from affordwire.sim.installation import cache_folder

Axis = Literal["camera", "robot", "language", "light", "background", "noise", "layout"]

NAME = "libero_plus"
AXES: tuple[Axis, ...] = get_args(Axis)
SIZES = {
    "libero_spatial_plus": 2402,
    "libero_object_plus": 2518,
    "libero_goal_plus": 2591,
    "libero_10_plus": 2519,
}
STOCK_SUITE = {suite: suite.removesuffix("_plus") for suite in SIZES}
"""Each suite, with the stock one whose tasks and step limit it has."""


def default_folder() -> Path:
    return cache_folder() / NAME


def refuse_its_tasks(tasks: Sequence[Task], use: str) -> None:
    """Its scenes are for evaluation as they are. A variation could even undo their own change."""
    if any(task.axis for task in tasks):
        raise AffordwireError(
            f"LIBERO-plus is only evaluated as it is. For {use}, give other tasks."
        )
