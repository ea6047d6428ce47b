"""Linear probes: how well a point in the image can be read from a network's activations."""

import numpy as np
from jaxtyping import Float, Int
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GroupKFold, cross_val_predict

FOLDS = 5
PENALTIES = np.logspace(-2, 4, 7)
REACH = 0.75
"""A cell within this many cells of the point, each way, learns the offset to it."""


def read_points(
    features: Float[np.ndarray, "n width"],
    points: Float[np.ndarray, "n 2"],
    groups: Int[np.ndarray, " n"],
) -> Float[np.ndarray, "n 2"]:
    """Each point, as a ridge regression predicts it that was fitted to other groups."""
    return cross_val_predict(
        RidgeCV(PENALTIES), features, points, groups=groups, cv=GroupKFold(FOLDS)
    )


def find_points(
    known: Float[np.ndarray, "known row column width"],
    points: Float[np.ndarray, "known 2"],
    asked: Float[np.ndarray, "asked row column width"],
) -> Float[np.ndarray, "asked 2"]:
    """Choose a cell with one linear map, and a place in it with another. All cells share both."""
    grid, width = known.shape[2:]
    centres = (np.stack(np.meshgrid(range(grid), range(grid)), axis=-1).reshape(-1, 2) + 0.5) / grid
    offsets = (grid * (points[:, None] - centres)).reshape(-1, 2)
    cells, near = known.reshape(-1, width), abs(offsets).max(axis=1) < REACH
    choice = Ridge().fit(cells, np.exp(-2 * np.square(offsets).sum(axis=1)))
    within = Ridge().fit(cells[near], offsets[near])
    best = choice.predict(asked.reshape(-1, width)).reshape(len(asked), -1).argmax(axis=1)
    chosen = asked.reshape(len(asked), -1, width)[range(len(asked)), best]
    return centres[best] + within.predict(chosen) / grid
