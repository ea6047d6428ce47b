"""Reading demos in LIBERO's HDF5 layout, and restoring the scenes that they were recorded in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import h5py
import numpy as np
import xxhash
from jaxtyping import Float, Int

from affordwire.data.actions import executed, noops
from affordwire.data.attributes import text
from affordwire.data.exclusion import excluded_demos, excluded_files, unmatched
from affordwire.data.identify import identify_task, tell_apart, with_current_names
from affordwire.data.problems import Problems
from affordwire.data.sources import FETCH, blaming, find_demo_files, open_demos
from affordwire.embodiment import PANDA
from affordwire.errors import AffordwireError
from affordwire.noise import ImageNoise
from affordwire.sim.episode import Task
from affordwire.sim.recorded import own_assets, restore_scene
from affordwire.sim.scene import Scene

MAX_FRAMES = 10_000
MAX_STATE_SIZE = 2_000
REWORDED, IMAGE_NOISE = "reworded_instruction", "image_noise"
"""Attributes of a demo that was recorded with `--vary language`, and with `--vary noise`."""


@dataclass(frozen=True)
class DemoFile:
    path: Path
    task: Task
    names: list[str]
    """Its demos, in the order of their numbers, which may have gaps."""


@dataclass(frozen=True)
class Recording:
    """A demo as its file stores it."""

    states: Float[np.ndarray, "frame state"]
    actions: Float[np.ndarray, "frame 7"]
    xml: str
    """Empty if the file does not store its scene."""
    instruction: str = ""
    """In place of the task's."""
    noise: ImageNoise | None = None

    @cached_property
    def executed(self) -> Float[np.ndarray, "frame 7"]:
        return executed(self.actions, PANDA)

    def content(self, file: DemoFile) -> str:
        """A hash of all that decides the demo's frames and labels, given LIBERO's own assets."""
        digest = xxhash.xxh3_128((self.xml or file.task.name).encode(errors="replace"))
        for asset in own_assets(self.xml, file.path.parent):
            digest.update(asset.read_bytes())
        digest.update(repr(self.noise).encode() if self.noise else b"")
        digest.update(self.states.data)
        digest.update((self.executed + 0.0).data)  # Adding zero turns -0.0 into 0.0.
        return digest.hexdigest()[:20]


@dataclass(frozen=True)
class Demo:
    """`states[t]` is the simulator just before `actions[t]`, which is the action it executed."""

    states: Float[np.ndarray, "frame state"]
    actions: Float[np.ndarray, "frame 7"]
    scene: Scene
    noise: ImageNoise | None = None

    @property
    def kept(self) -> Int[np.ndarray, " step"]:
        """The frames whose action is not a no-op."""
        return np.flatnonzero(~noops(self.actions))


def list_demos(
    paths: Sequence[Path],
    exclude: Sequence[str] = (),
    modules: Sequence[str] = (),
    problems: Problems | None = None,
) -> list[DemoFile]:
    """The demo files among `paths`, each with its task.

    Args:
        paths: HDF5 files, or folders of them.
        exclude: Files, folders and demos to leave out, as `--exclude` takes them.
        modules: Python modules that register the user's own object classes with LIBERO.
        problems: Where to note the files that cannot be read. Without it they raise an error.

    Raises:
        AffordwireError: If a path holds no demo files, or a pattern matches none.
    """
    noted = Problems() if problems is None else problems
    found = find_demo_files(paths)
    excluded = excluded_files(found, exclude)
    files = []
    matched: dict[str, bool] = {}
    for path in (path for path in found if path not in excluded):
        with noted.catch(path), open_demos(path) as data:
            task = replace(identify_task(path, data.attrs), modules=tuple(modules))
            names = {name for name in data if re.fullmatch(r"demo_\d+", name)}
            if not names:
                raise AffordwireError("it holds no demos.")
            left_out = excluded_demos(path, exclude)
            for pattern, name in left_out.items():
                matched[pattern] = matched.get(pattern, False) or name in names
            kept = sorted(names.difference(left_out.values()), key=lambda name: int(name[5:]))
            files.append(DemoFile(path, task, kept))
    if misspelt := [pattern for pattern, used in matched.items() if not used]:
        raise unmatched(misspelt[0])
    if problems is None:
        noted.check()
    files = [file for file in files if file.names]
    tasks = tell_apart([file.task for file in files])
    return [replace(file, task=task) for file, task in zip(files, tasks, strict=True)]


def read_recording(file: DemoFile, name: str) -> Recording:
    """Read one demo and check its arrays, without building its scene."""
    with open_demos(file.path) as data:
        states, actions = (_table(data, name, field) for field in ("states", "actions"))
        if actions.shape != (len(states), len(PANDA.actions)):
            raise AffordwireError(
                f"{name} has {len(states)} states and actions of shape {actions.shape}. "
                f"Store one action of {len(PANDA.actions)} numbers for each state."
            )
        if len(blank := np.flatnonzero(~states[:, 1:].any(axis=1))):
            raise AffordwireError(
                f"the states of {name} are all zero at frame {blank[0]}, so the demo is padded or "
                "damaged. Remove the padding, or restore the original file."
            )
        xml, words, noise = (
            text(data[name].attrs, key) for key in ("model_file", REWORDED, IMAGE_NOISE)
        )
        return Recording(states, actions, xml, words, _noise(noise, name) if noise else None)


def read_demo(file: DemoFile, name: str, visuals: bool = False) -> Demo:
    """Read and check one demo. Its scene is valid until the next is read."""
    return restore_demo(file, name, read_recording(file, name), visuals)


def restore_demo(file: DemoFile, name: str, recording: Recording, visuals: bool) -> Demo:
    """A recording in its scene, which is valid until the next is restored."""
    with blaming(file.path):
        xml = with_current_names(recording.xml, file.task) or _scene_of(file.task)
        scene = restore_scene(xml, visuals, file.path.parent)
        found, needed = recording.states.shape[1], 1 + scene.model.nq + scene.model.nv
        if found != needed:
            raise AffordwireError(
                f"the states of {name} have {found} numbers, and its scene needs {needed}. "
                "They were recorded in another scene: restore the original file."
            )
    return Demo(recording.states, recording.executed, scene, recording.noise)


def _noise(stored: str, name: str) -> ImageNoise:
    if not (found := re.fullmatch(r'{"level": ([1-5]), "seed": (\d{1,10})}', stored)):
        raise AffordwireError(f"the {IMAGE_NOISE} of {name} is damaged. Restore the original file.")
    return ImageNoise(*map(int, found.groups()))


def _table(data: h5py.Group, name: str, field: str) -> np.ndarray:
    stored = data.get(f"{name}/{field}")
    if not isinstance(stored, h5py.Dataset):
        raise AffordwireError(f"{name} has no `{field}`, so it cannot be replayed. {FETCH}")
    if stored.ndim != 2 or not stored.size or stored.dtype.kind not in "fiu":
        raise AffordwireError(
            f"the {field} of {name} are {stored.dtype} of shape {stored.shape}, not a row of "
            "numbers for each frame. Restore the original file."
        )
    if len(stored) > MAX_FRAMES or stored.shape[1] > MAX_STATE_SIZE:
        raise AffordwireError(
            f"the {field} of {name} have shape {stored.shape}, over the limit of {MAX_FRAMES} "
            f"frames of {MAX_STATE_SIZE} numbers. Split the demo."
        )
    table = stored[:].astype(np.float64)
    if len(bad := np.flatnonzero(~np.isfinite(table).all(axis=1))):
        raise AffordwireError(
            f"the {field} of {name} hold NaN or infinity at frame {bad[0]}. Record it again."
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
