"""Contact labels as features of a LeRobot dataset."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

TARGET, VALID, STAGE = FEATURES = "affordance.target", "affordance.valid", "affordance.stage"
NO_STAGE = -1


def describe_labels(cameras: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The features, as `info.json` lists them."""
    axes = [f"{camera}.{axis}" for camera in cameras for axis in "uv"]
    return {
        TARGET: {"dtype": "float32", "shape": (len(axes),), "names": axes},
        VALID: {"dtype": "bool", "shape": (len(cameras),), "names": list(cameras)},
        STAGE: {"dtype": "int64", "shape": (1,), "names": None},
    }


def to_columns(
    targets: Float[np.ndarray, "frame view 2"], stages: Int[np.ndarray, " frame"]
) -> dict[str, np.ndarray]:
    """An absent target is stored as zeros, since NaN would spoil LeRobot's statistics."""
    valid = np.isfinite(targets).all(axis=-1)
    return {
        TARGET: np.where(valid[..., None], targets, 0).reshape(len(targets), -1).astype(np.float32),
        VALID: valid,
        STAGE: np.where(valid.any(axis=1), stages, NO_STAGE).astype(np.int64),
    }


def from_columns(
    target: np.ndarray, valid: np.ndarray, labelled: Sequence[str], cameras: Sequence[str]
) -> Float[np.ndarray, "frame view 2"]:
    """The targets in `cameras`. NaN where there is none, as in a camera not `labelled`."""
    points = np.where(valid[..., None], target.reshape(len(target), -1, 2), np.nan)
    absent = np.full((len(target), 2), np.nan)
    views = [points[:, labelled.index(one)] if one in labelled else absent for one in cameras]
    return np.stack(views, axis=1)
