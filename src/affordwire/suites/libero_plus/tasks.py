"""From the name of a task of LIBERO-plus to its files and its changes."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from affordwire.errors import AffordwireError
from affordwire.sim.bddl import read_bddl, read_instruction
from affordwire.sim.episode import Task
from affordwire.suites.libero_plus import Axis
from affordwire.suites.libero_plus.changes import SensorNoise, Viewpoint
from affordwire.suites.libero_plus.files import REMEDY, Files, first_missing

NAME = re.compile(
    r"(?P<file>(?P<stock>.+?)(?:_(?P<edit>language|light|table|tb|add)_\d+"
    r"|(?:_moved)?_(?P<level>level)\d+_sample\d+)?)"
    r"(?:_view_(?P<view>\d+(?:_\d+){4})_initstate_(?P<robot>\d+)(?:_noise_(?P<noise>\d+))?)?"
)
EDITS: dict[str, Axis] = {
    "language": "language",
    "light": "light",
    "table": "background",
    "tb": "background",
    "add": "layout",
    "level": "layout",
}
"""The axes that have BDDL files of their own, by the word in those files' names."""
HOME = (0, -0.161037389, 0, -2.44459747, 0, 2.2267522, np.pi / 4)
POSE_SEED, POSES = 42, 500


def plus_task(
    files: Files, suite: str, index: int, stock_tasks: Sequence[Task], published_prompt: bool
) -> Task:
    """A task of one of the four suites.

    Args:
        files: The copy of the benchmark.
        suite: One of `STOCK_SUITE`.
        index: The task's place in it, which is its `id` less 1.
        stock_tasks: Those of the stock suite.
        published_prompt: End the instruction with the name's suffix, as LIBERO-plus's loader does.

    Raises:
        AffordwireError: If a file other than an asset is missing, or the name has no known form.
    """
    name = files.names(folder := stock_tasks[0].suite)[index]
    parts = NAME.fullmatch(name)
    stock = next((task for task in stock_tasks if parts and task.name == parts["stock"]), None)
    if not (parts and stock):
        raise AffordwireError(f"{name} in {files.root} is no task of LIBERO-plus. {REMEDY}")
    robot, noise = int(parts["robot"] or 0), int(parts["noise"] or 0)
    edit = EDITS.get(parts["edit"] or parts["level"])
    states = f"libero_newobj/{folder}/{name}" if edit == "layout" else f"{folder}/{stock.name}"
    view = Viewpoint(*map(int, parts["view"].split("_"))) if parts["view"] else Viewpoint()
    task = Task(
        suite,
        index,
        name,
        stock.instruction + name.removeprefix(stock.name).replace("_", " ") * published_prompt,
        files.root / f"bddl_files/{folder}/{parts['file']}.bddl",
        stock.max_steps,
        files.root / f"init_files/{states}.pruned_init",
        published=True,
        axis=edit or ("noise" if noise else "robot" if robot else "camera"),
        level=files.level(folder, name),
        variations=(view, SensorNoise(noise)) if noise else (view,),
        reset_pose=tuple(_reset_poses()[robot - 1].tolist()) if robot else None,
    )
    if edit == "language":
        return replace(task, instruction=read_instruction(task.bddl))
    if edit in ("light", "background"):
        return _with_room(task, files)
    return _with_objects(task, files) if parts["edit"] == "add" else task


def _with_room(task: Task, files: Files) -> Task:
    room = files.room("".join(re.findall(r"\(problem\s+([\w-]+)", _text(task.bddl))))
    return replace(task, room=room, missing=first_missing(room.scene, room.floor, room.wall))


def _with_objects(task: Task, files: Files) -> Task:
    kinds = dict.fromkeys(re.findall(r"\s-\s+(\w+)", _text(task.bddl)))
    models = {kind: model for kind in kinds if (model := files.model(kind))}
    missing = next(filter(None, map(first_missing, models.values())), None)
    return replace(task, models=tuple(models.items()), missing=missing)


def _text(bddl: Path) -> str:
    return read_bddl(bddl).lower()


@cache
def _reset_poses() -> np.ndarray:
    """The arm's joints: each hundred lie 0.1 rad farther from home, in random directions."""
    directions = np.random.RandomState(POSE_SEED).randn(POSES, len(HOME))
    distances = 0.1 * (1 + np.arange(POSES) // 100) / np.linalg.norm(directions, axis=1)
    return (HOME + distances[:, None] * directions).round(8)
