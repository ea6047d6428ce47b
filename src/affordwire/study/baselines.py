"""What the demos alone say: how near the oracle is to the labels, and how near a blind guess."""

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import minimize

from affordwire.data.dataset import Dataset
from affordwire.study.results import APART, NEAR, Agreement

Samples = Int[np.ndarray, " _"]


def oracle_agreement(dataset: Dataset) -> list[Agreement]:
    """How far the causal oracle is from the offline label in the third-person view.

    There is a row for each task, then one for all. An oracle without a point counts as far off.
    """
    labels = dataset.frames["targets"][:, 0]
    distances = np.nan_to_num(np.linalg.norm(dataset.frames["oracle"] - labels, axis=-1), nan=1.0)
    names = np.array([f"{episode.suite}: {episode.instruction}" for episode in dataset.episodes])
    tasks, of_episode = np.unique(names, return_inverse=True)
    of_frame, labelled = of_episode[dataset.frames["episode"]], np.isfinite(labels).all(axis=-1)
    groups = {str(task): labelled & (of_frame == number) for number, task in enumerate(tasks)}
    return [
        Agreement(
            task,
            frames=int(chosen.sum()),
            median_pixels=float(np.median(distances[chosen])) * dataset.settings.rendering.size,
            near=float(np.mean(distances[chosen] <= NEAR)),
            not_apart=float(np.mean(distances[chosen] <= APART)),
        )
        for task, chosen in (groups | {"all": labelled}).items()
        if chosen.any()
    ]


def blind_guesses(dataset: Dataset, known: Samples, asked: Samples) -> Float[np.ndarray, "asked 2"]:
    """The best guess that is told the task and its stage, but is blind to the image.

    It is the geometric median of the third-person labels of the `known` frames of that stage.
    """
    labels, episodes = dataset.frames["targets"][:, 0], dataset.frames["episode"]
    changes = np.cumsum((labels != np.roll(labels, 1, axis=0)).any(axis=1))
    stages = changes - changes[np.searchsorted(episodes, episodes)]
    tasks = np.array([f"{episode.suite}/{episode.task}" for episode in dataset.episodes])[episodes]
    guesses = np.empty((len(asked), 2))
    for task, stage in set(zip(tasks[asked], stages[asked], strict=True)):
        alike = (tasks == task) & (stages == stage)
        fitted = known[alike[known]] if alike[known].any() else known
        guesses[alike[asked]] = geometric_median(labels[fitted])
    return guesses


def geometric_median(points: Float[np.ndarray, "n 2"]) -> Float[np.ndarray, "2"]:
    def total_distance(guess: np.ndarray) -> float:
        return np.linalg.norm(points - guess, axis=1).sum()

    return minimize(total_distance, np.median(points, axis=0), method="Powell").x
