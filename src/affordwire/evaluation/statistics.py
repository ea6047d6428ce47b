"""Success rates and their uncertainty."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

CONFIDENCE = 0.95


def wilson_interval(successes: int, episodes: int) -> tuple[float, float]:
    """Wilson's score interval, which unlike the normal one holds up near 0% and 100%."""
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    centre = successes + z**2 / 2
    reach = z * math.sqrt(successes * (episodes - successes) / episodes + z**2 / 4)
    total = episodes + z**2
    return max(0.0, (centre - reach) / total), min(1.0, (centre + reach) / total)


def tally(outcomes: Sequence[bool]) -> dict[str, Any]:
    """The counts, rate and interval that a summary gives at every level."""
    successes, episodes = sum(outcomes), len(outcomes)
    return {
        "episodes": episodes,
        "successes": successes,
        "success_rate": successes / episodes if episodes else None,
        "interval": list(wilson_interval(successes, episodes)) if episodes else None,
    }


def describe(rates: dict[str, Any]) -> str:
    """A tally's rate and interval, in percent."""
    low, high = rates["interval"]
    return f"{rates['success_rate']:.1%} ({100 * low:.1f} to {100 * high:.1f})"
