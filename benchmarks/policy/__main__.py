"""`python -m benchmarks.policy`. It needs no download, and only `evaluation` simulates."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import torch
import transformers
import tyro

from affordwire.model.hardware import choose_device, describe_device, uses_bf16
from benchmarks.policy.parts import Part, measure


def main(
    parts: tuple[Part, ...] = ("acting", "training", "nano"),
    device: Literal["auto", "cpu", "cuda"] = "auto",
    tiny: bool = False,
) -> None:
    """Time the policy against StarVLA's way of computing one of the same size.

    Args:
        parts: What to measure.
        device: `auto` takes a GPU if there is one.
        tiny: Shrink the `paper` shape, to check in seconds that the benchmark runs.
    """
    chosen = choose_device(device)
    name = describe_device(chosen)
    print(
        f"{name}, {'bf16' if uses_bf16('auto', chosen) else 'fp32'}, torch {torch.__version__}, "
        f"transformers {transformers.__version__}{', TINY SHAPE' if tiny else ''}\n"
    )
    print("| Work | Baseline | Ours | Result | Target |\n|---|---|---|---|---|")
    rows = []
    for part in parts:
        # In a new process, no baseline inherits our compiled code or our allocator's settings.
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            for row in pool.submit(measure, part, chosen, Path(folder), tiny).result():
                print(f"| {' | '.join(row)} |", flush=True)
                rows.append(row)
    if any(row.result == "DISAGREE" for row in rows):
        sys.exit("The device's actions differ from the CPU's by more than rounding explains.")


if __name__ == "__main__":
    tyro.cli(main)
