"""The difference between two success rates that were measured on the same episodes."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

from affordwire.evaluation.statistics import CONFIDENCE

RESOLUTION = 10**9
"""An interval's ends are multiples of one over this."""


@dataclass(frozen=True)
class PairedDifference:
    """Policy b against policy a. Rates and differences are fractions, not percent."""

    episodes: int
    successes_a: int
    successes_b: int
    only_a: int
    """Episodes in which a succeeded and b failed."""
    only_b: int
    """Episodes in which b succeeded and a failed."""
    difference: float
    """The success rate of b minus that of a."""
    interval: tuple[float, float]
    """Tango's 95% score interval for the difference, with a continuity correction."""
    p_value: float
    """Of McNemar's exact two-sided test that the true difference is zero."""


def paired_difference(pairs: Iterable[tuple[bool, bool]]) -> PairedDifference:
    """Compare two policies.

    Args:
        pairs: For each of one or more episodes, whether a succeeded and whether b did.
    """
    counts = Counter(pairs)
    episodes, both = counts.total(), counts[True, True]
    only_a, only_b = counts[True, False], counts[False, True]
    return PairedDifference(
        episodes,
        successes_a=both + only_a,
        successes_b=both + only_b,
        only_a=only_a,
        only_b=only_b,
        difference=(only_b - only_a) / episodes,
        interval=tango_interval(only_a, only_b, episodes),
        p_value=mcnemar_p_value(only_a, only_b),
    )


def mcnemar_p_value(only_a: int, only_b: int) -> float:
    """The chance of a split this uneven if each disagreement were the toss of a fair coin."""
    tosses = only_a + only_b
    tail, ways = 0, 1
    for heads in range(min(only_a, only_b) + 1):
        tail += ways
        ways = ways * (tosses - heads) // (heads + 1)
    return min(1.0, 2 * tail / 2**tosses)


def tango_interval(only_a: int, only_b: int, episodes: int) -> tuple[float, float]:
    """The differences that Tango's score test does not reject.

    Without the continuity correction, the interval covers too rarely where disagreements are few,
    and can exclude zero where the exact test finds no difference.
    """
    return -_upper_limit(only_b, only_a, episodes), _upper_limit(only_a, only_b, episodes)


@cache
def _upper_limit(only_a: int, only_b: int, episodes: int) -> float:
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)

    def too_high(step: int) -> bool:
        difference = step / RESOLUTION
        excess = episodes * difference - (only_b - only_a)
        return excess - 1 > z * _standard_deviation(only_a, only_b, episodes, difference)

    steps = range(-RESOLUTION, RESOLUTION + 1)
    return steps[bisect_left(steps, True, hi=len(steps) - 1, key=too_high)] / RESOLUTION


def _standard_deviation(only_a: int, only_b: int, episodes: int, difference: float) -> float:
    """Of `only_b - only_a`, at the most likely probabilities that have this true difference."""
    # The probability that only a succeeds is the larger root of a quadratic.
    square = 2 * episodes
    linear = (2 * episodes + only_a - only_b) * difference - only_a - only_b
    constant = -only_a * difference * (1 - difference)
    discriminant = max(0.0, linear**2 - 4 * square * constant)
    probability = (math.sqrt(discriminant) - linear) / (2 * square)
    return math.sqrt(max(0.0, episodes * (2 * probability + difference * (1 - difference))))
