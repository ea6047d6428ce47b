"""Timing a piece of work, and printing its row."""

import resource
import time
from collections.abc import Callable
from dataclasses import dataclass

HEADER = "| Work | Baseline | Its time | affordwire | Ratio | Target |\n|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Clock:
    cpu_time: bool
    """Count the CPU time of this process and of its finished children, and not wall time."""

    def now(self) -> float:
        if not self.cpu_time:
            return time.perf_counter()
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    def time(self, function: Callable, *arguments) -> float:
        """The seconds that a call takes."""
        start = self.now()
        function(*arguments)
        return self.now() - start


def report(work: str, baseline: str, theirs: float, ours: float, target: float | None = None):
    """Print a row, given both sides' seconds."""
    scale, unit = (1, "s") if ours >= 0.5 else (1000, "ms")
    times = " | ".join(f"{scale * seconds:.4g} {unit}" for seconds in (theirs, ours))
    goal = f"{target}x" if target else ""
    print(f"| {work} | {baseline} | {times} | {theirs / ours:.1f}x | {goal} |", flush=True)
