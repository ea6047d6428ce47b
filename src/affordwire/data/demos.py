"""Reading demos in LIBERO's HDF5 layout, and restoring the scenes that they were recorded in."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import h5py
import numpy as np
from jaxtyping import Bool, Float

from affordwire.conventions import ACTION_DIM
from affordwire.data.identify import identify_task, text
from affordwire.data.sources import FETCH, find_demo_files, open_demos
from affordwire.errors import AffordwireError
from affordwire.sim.episode import Task
from affordwire.sim.recorded import restore_scene
from affordwire.sim.scene import Scene

MAX_FRAMES = 10_000
MAX_STATE_SIZE = 2_000
STILL = 1e-4


@dataclass(frozen=True)
class DemoFile:
    path: Path
    task: Task
    names: list[str]
    """Its demos, in the order of their numbers, which may have gaps."""


@dataclass(frozen=True)
class Demo:
    """`states[t]` is the simulator just before `actions[t]`."""

    states: Float[np.ndarray, "frame state"]
    actions: Float[np.ndarray, "frame 7"]
    scene: Scene


def list_demos(paths: Sequence[Path]) -> list[DemoFile]:
    files = []
    for path in find_demo_files(paths):
        with open_demos(path) as data:
            task = identify_task(path, data.attrs)
            names = [name for name in data if re.fullmatch(r"demo_\d+", name)]
            if not names:
                raise AffordwireError("it holds no demos. Leave it out.")
        files.append(DemoFile(path, task, sorted(names, key=lambda name: int(name[5:]))))
    return files


def read_demo(file: DemoFile, name: str, visuals: bool = False) -> Demo:
    """Read and check one demo. Its scene is valid until the next is read."""
    with open_demos(file.path) as data:
        states, actions = _arrays(data, name)
        scene = restore_scene(text(data[name].attrs, "model_file") or _scene_of(file.task), visuals)
        if states.shape[1] != (size := 1 + scene.model.nq + scene.model.nv):
            raise AffordwireError(
                f"the states of {name} have {states.shape[1]} numbers, and its scene needs {size}. "
                "They were recorded in another scene: restore the original file."
            )
    return Demo(states, actions, scene)


def fingerprints(file: DemoFile) -> dict[str, str]:
    """A name for each demo in which the arm moves. It depends on the content, not the path."""
    found = {}
    with open_demos(file.path) as data:
        for name in file.names:
            words = file.task.name, file.task.instruction, text(data[name].attrs, "model_file")
            digest = hashlib.sha256("\n".join(words).encode(errors="replace"))
            states, actions = _arrays(data, name)
            digest.update(states.tobytes() + actions.tobytes())
            if not noops(actions).all():
                found[name] = digest.hexdigest()[:20]
    return found


def noops(actions: Float[np.ndarray, "frame 7"]) -> Bool[np.ndarray, " frame"]:
    """OpenVLA's rule: no motion, and either nothing kept yet or the same gripper command."""
    still = np.linalg.norm(actions[:, :-1], axis=1) < STILL
    same_grip = np.diff(actions[:, -1], prepend=0) == 0
    return still & (same_grip | np.logical_and.accumulate(still))


def _arrays(data: h5py.Group, name: str) -> tuple[np.ndarray, np.ndarray]:
    states, actions = (_table(data, name, field) for field in ("states", "actions"))
    if actions.shape != (len(states), ACTION_DIM):
        raise AffordwireError(
            f"{name} has {len(states)} states and actions of shape {actions.shape}. "
            f"Store one action of {ACTION_DIM} numbers for each state."
        )
    return states, actions


def _table(data: h5py.Group, name: str, field: str) -> np.ndarray:
    stored = data.get(f"{name}/{field}")
    if not isinstance(stored, h5py.Dataset):
        raise AffordwireError(f"{name} has no `{field}`, so it cannot be replayed. {FETCH}")
    if stored.ndim != 2 or not stored.size or stored.dtype.kind not in "fiu":
        raise AffordwireError(
            f"the {field} of {name} are {stored.dtype} of shape {stored.shape}, not a row of "
            "numbers for each frame. Delete that demo, or restore the original file."
        )
    if len(stored) > MAX_FRAMES or stored.shape[1] > MAX_STATE_SIZE:
        raise AffordwireError(
            f"the {field} of {name} have shape {stored.shape}, over the limit of {MAX_FRAMES} "
            f"frames of {MAX_STATE_SIZE} numbers. Split the demo."
        )
    table = stored[:].astype(np.float64)
    if len(bad := np.flatnonzero(~np.isfinite(table).all(axis=1))):
        raise AffordwireError(
            f"the {field} of {name} hold NaN or infinity at frame {bad[0]}. "
            "Delete that demo, or record it again."
        )
    return table


@cache
def _scene_of(task: Task) -> str:
    """The scene for a file that does not store it, where the task alone decides the scene."""
    from affordwire.sim.environment import Environment

    if not task.bddl.is_file():
        raise AffordwireError(f"it does not store its scene. Put {task.bddl.name} beside it.")
    environment = Environment(task, visuals=False)
    if environment.fixtures:
        raise AffordwireError(
            f"it does not store its scene (`model_file`), and {task.name} has fixtures whose "
            f"places differ from demo to demo, so contacts would be wrong. {FETCH}"
        )
    return environment.xml
