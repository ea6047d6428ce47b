"""A success rate, or a difference between two, with its confidence interval."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """In percentage points. `f"{estimate:+.1f}"` formats the mean and both ends alike."""

    mean: float
    interval: tuple[float, float] | None = None
    detectable: float | None = None
    """The smallest true effect that this much data would detect with 80% power."""

    @classmethod
    def from_fractions(cls, mean: float, interval: Sequence[float]) -> "Estimate":
        low, high = interval
        return cls(100 * mean, (100 * low, 100 * high))

    def __format__(self, spec: str) -> str:
        if self.interval is None:
            return format(self.mean, spec)
        low, high = self.interval
        return f"{self.mean:{spec}} ({low:{spec}} to {high:{spec}})"
