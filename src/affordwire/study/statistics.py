"""Means and paired differences whose intervals count both seeds and episodes as samples."""

import math

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri, stdtrit

from affordwire.evaluation.estimate import Estimate
from affordwire.evaluation.statistics import CONFIDENCE, wilson_interval

POWER = 0.8


def difference(
    values: Float[np.ndarray, "seed task trial"], comparisons: int = 1, scenes_by_seed: bool = False
) -> Estimate:
    """The mean of differences that are paired by seed and by episode.

    The interval adds, in quadrature, Student's interval over the seeds' means and the normal
    interval over the episodes' means. The tasks are fixed. One seed gives no interval.

    Args:
        values: The differences.
        comparisons: The size of its family, whose intervals all hold at once (Bonferroni).
        scenes_by_seed: Whether each seed has episodes of its own. Their error is then part of the
            seeds', and is only a floor for when a few seeds agree by chance.
    """
    seeds, _, trials = values.shape
    mean = 100 * float(values.mean())
    if seeds < 2:
        return Estimate(mean)
    seed_error = values.mean(axis=(1, 2)).std(ddof=1) / math.sqrt(seeds)
    episodes = values.reshape(-1, trials) if scenes_by_seed else values.mean(axis=0)
    spread = episodes.var(axis=1, ddof=1).mean() if trials > 1 else episodes.var()
    # Count one more episode each way, so that a few that all agree do not give a zero error.
    episode_error = math.sqrt(spread * episodes.size + 2) / episodes.size

    def half_width(*levels: float) -> float:
        student, normal = stdtrit(seeds - 1, levels).sum(), ndtri(levels).sum()
        parts = student * seed_error, normal * episode_error
        return 100 * (max(parts) if scenes_by_seed else math.hypot(*parts))

    level = 1 - (1 - CONFIDENCE) / 2 / comparisons
    interval = max(mean - half_width(level), -100), min(mean + half_width(level), 100)
    return Estimate(mean, interval, detectable=half_width(level, POWER))


def rate(successes: Float[np.ndarray, "seed task trial"], scenes_by_seed: bool = False) -> Estimate:
    """A success rate. With one seed, its interval is Wilson's and describes that policy alone."""
    estimate = difference(successes, scenes_by_seed=scenes_by_seed)
    if estimate.interval is None:
        low, high = wilson_interval(int(successes.sum()), successes.size)
        return Estimate(estimate.mean, (100 * low, 100 * high))
    low, high = estimate.interval
    return Estimate(estimate.mean, (max(low, 0), min(high, 100)))
