"""`affordwire eval` with two workers on two cores, against one worker on one core.

Each side is a whole process, start-up included, and its policy shares the workers' cores.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import tyro

from affordwire.evaluation.records import read_outcomes
from benchmarks.untrained import AFFORDWIRE, write_nano

TARGET = 1.8


def timed(checkpoint: Path, cores: list[int], flags: list[str]) -> tuple[float, float, Path]:
    """Seconds, the share of them for which the cores were busy, and the results' folder."""
    out = checkpoint / f"eval-{len(cores)}"
    command = [*AFFORDWIRE, "eval", checkpoint, "--out", out, "--workers", str(len(cores)), *flags]
    before, start = os.times(), time.perf_counter()
    subprocess.run(
        command,
        check=True,
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    )
    seconds, after = time.perf_counter() - start, os.times()
    busy = sum(after[2:4]) - sum(before[2:4])
    return seconds, busy / seconds / len(cores), out


def main(task: int = 0, trials: int = 6, size: int = 256) -> None:
    """Evaluate `nano` on one task from each of the four suites, with exact pixels."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        raise SystemExit("This benchmark needs two cores.")
    flags = ["--tasks", str(task), "--trials", str(trials), "--size", str(size), "--device", "cpu"]
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = write_nano(Path(folder))
        one, _, alone = timed(checkpoint, cores[:1], flags)
        two, busy, together = timed(checkpoint, cores, flags)
        outcomes = read_outcomes(alone)
        if outcomes != read_outcomes(together):
            raise SystemExit("The two sides' results differ.")
    steps = sum(outcome.steps for outcome in outcomes)
    print("| Work | One worker, one core | Two workers, two cores | Ratio | Target | Cores busy |")
    print("|---|---|---|---|---|---|")
    print(
        f"| {len(outcomes)} episodes, {steps} steps, {size} px | {one:.1f} s | {two:.1f} s "
        f"| {one / two:.2f}x | {TARGET}x | {busy:.0%} |"
    )


if __name__ == "__main__":
    tyro.cli(main)
