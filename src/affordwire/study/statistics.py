"""Means and paired differences whose intervals count both seeds and episodes as samples."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.special import ndtri, stdtrit

from affordwire.evaluation.statistics import CONFIDENCE, wilson_interval

POWER = 0.8


@dataclass(frozen=True)
class Estimate:
    """In percentage points. A difference from one seed has no interval."""

    mean: float
    interval: tuple[float, float] | None = None
    detectable: float | None = None
    """The smallest true effect that this much data would tell from zero four times in five."""


def difference(values: Float[np.ndarray, "seed task trial"]) -> Estimate:
    """The mean of differences that are paired by seed and by episode.

    Every seed meets the same episodes, so neither kind of error averages out over the other. The
    interval adds, in quadrature, Student's over the seeds' means and the normal one over the
    episodes' means. The tasks are the benchmark itself, and not a sample.
    """
    seeds, _, trials = values.shape
    mean = 100 * float(values.mean())
    if seeds < 2:
        return Estimate(mean)
    seed_error = values.mean(axis=(1, 2)).std(ddof=1) / math.sqrt(seeds)
    episodes = values.mean(axis=0)
    spread = episodes.var(axis=1, ddof=1).mean() if trials > 1 else episodes.var()
    # As if one more episode had gone each way: a few that all agree do not make a certainty.
    episode_error = math.sqrt(spread * episodes.size + 2) / episodes.size

    def reach(*levels: float) -> float:
        student, normal = stdtrit(seeds - 1, levels).sum(), ndtri(levels).sum()
        return 100 * math.hypot(student * seed_error, normal * episode_error)

    level = (1 + CONFIDENCE) / 2
    return Estimate(mean, (mean - reach(level), mean + reach(level)), reach(level, POWER))


def rate(successes: Float[np.ndarray, "seed task trial"]) -> Estimate:
    """A success rate. With one seed, its interval is Wilson's and describes that policy alone."""
    estimate = difference(successes)
    if estimate.interval is None:
        low, high = wilson_interval(int(successes.sum()), successes.size)
        return Estimate(estimate.mean, (100 * low, 100 * high))
    low, high = estimate.interval
    return Estimate(estimate.mean, (max(low, 0), min(high, 100)))
