"""LeRobot's datasets: out, in, and with labels added. Importing this needs no LeRobot."""

import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from affordwire.errors import AffordwireError

INFO = "meta/info.json"
IMAGES, STATE, ACTION = "observation.images.", "observation.state", "action"
LIBERO_CAMERAS = (f"{IMAGES}image", f"{IMAGES}image2")
SUPPORTED = "0.7."


def is_lerobot_dataset(path: Path) -> bool:
    return (path / INFO).is_file()


def require_lerobot() -> None:
    """Raise unless a version of LeRobot that affordwire supports is installed."""
    remedy = 'Run pip install ".[lerobot]" in a clone of affordwire'
    if sys.version_info < (3, 12):
        raise AffordwireError(f"LeRobot needs Python 3.12 or later. {remedy}, with such a Python.")
    try:
        found = version("lerobot")
        version("datasets")
    except PackageNotFoundError:
        raise AffordwireError(f"this needs LeRobot and its dataset tools. {remedy}.") from None
    if not found.startswith(SUPPORTED):
        raise AffordwireError(f"this needs LeRobot {SUPPORTED}x, and finds {found}. {remedy}.")
