"""The robot that a LeRobot dataset was recorded with."""

from collections.abc import Sequence

import numpy as np

from affordwire.data.lerobot import IMAGES
from affordwire.data.lerobot.notes import NOTES
from affordwire.data.lerobot.source import AGAIN, Source
from affordwire.embodiment import PANDA, Embodiment
from affordwire.errors import REINSTALL, AffordwireError
from affordwire.files import validate

USUAL_LIBERO_CAMERAS = (["image", "image2"], ["image", "wrist_image"])


def choose_cameras(source: Source, names: Sequence[str] = ()) -> list[str]:
    """The features that `--cameras` names, in full or by their last part. By default, all."""
    known = {name: key for key in source.cameras for name in (key, short_name(key))}
    if unknown := [name for name in names if name not in known]:
        raise AffordwireError(
            f"{source.root} has no camera {unknown[0]!r}. "
            f"It has {', '.join(map(short_name, source.cameras))}."
        )
    return list(dict.fromkeys(known[name] for name in names)) or source.cameras


def short_name(camera: str) -> str:
    return camera.removeprefix(IMAGES).removeprefix("observation.")


def embodiment_of(source: Source, cameras: Sequence[str]) -> Embodiment:
    """That of an export, LIBERO's for its usual conversions, or else as `info.json` has it."""
    if "embodiment" in source.notes and source.notes["cameras"] == list(cameras):
        return validate(Embodiment, source.notes["embodiment"], source.root / NOTES, AGAIN)
    robot = Embodiment(
        str(source.info.get("robot_type") or "robot"),
        tuple(map(short_name, cameras)),
        _names(source, source.action),
        _names(source, source.state) if source.state else (),
        source.fps,
    )
    return PANDA if _is_libero(source, robot) else robot


def _names(source: Source, key: str) -> tuple[str, ...]:
    """Datasets give a list of names, a map of such lists, one name for all the numbers, or none."""
    feature = source.features[key]
    count, names = int(np.prod(feature.shape)), feature.names or []
    if isinstance(names, dict):
        names = [name for part in names.values() if isinstance(part, list) for name in part]
    whole = len(names) == count
    return tuple(map(str, names)) if whole else tuple(f"{key}[{i}]" for i in range(count))


def _is_libero(source: Source, robot: Embodiment) -> bool:
    """A real Panda can have the same keys and sizes, so tasks and gripper must agree too."""
    sizes = [(len(one.actions), len(one.state)) for one in (robot, PANDA)]
    if list(robot.cameras) not in USUAL_LIBERO_CAMERAS or sizes[0] != sizes[1]:
        return False
    from affordwire.suites.tasks import stock_tasks

    try:
        stock = {task.instruction for task in stock_tasks()}
    except ModuleNotFoundError:
        raise AffordwireError(
            f"{source.root} has the keys of LIBERO's conversions, and only LIBERO can tell whether "
            f"it is one. Run {REINSTALL}."
        ) from None
    if not {one.instruction for one in source.episodes} <= stock:
        return False
    commands = np.concatenate([source.actions(one)[:, -1] for one in source.episodes])
    joined = source.notes.get("join", {}).get("alignment", {}).get("cameras", {})
    upright = all(flip == "none" for _, flip in joined.values())
    return upright and set(commands.tolist()) in ({-1}, {-1, 1})
