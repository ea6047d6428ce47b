"""`python -m benchmarks.policy`. It needs neither the simulator nor a download."""

import gc
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import torch
import transformers
import tyro

from affordwire.config import PRESETS
from affordwire.model.hardware import choose_device, uses_bf16
from benchmarks.policy import acting, learning
from benchmarks.policy.folders import shape_2b, shape_tiny
from benchmarks.policy.setup import Row, paper_pair, synthetic_dataset

Part = Literal["acting", "training", "nano"]
CPU_LAYERS, CPU_BATCH = 4, 4  # Training all 28 layers takes 42 GB before any activations.


def measure(part: Part, device: torch.device, folder: Path, tiny: bool) -> list[Row]:
    if part == "nano":
        config = PRESETS["nano"]
        dataset = synthetic_dataset(folder / "data", config.data, "put the bowl on the plate")
        return learning.measure_nano(config, dataset, device)
    config, shape = PRESETS["paper"], shape_2b()
    if part == "training" and device.type == "cpu":
        shape = shape_2b(CPU_LAYERS)
        config = replace(config, train=replace(config.train, batch_size=CPU_BATCH))
    sizes = {"expert_width": 64, "expert_mlp": 64, "head_width": 16} if tiny else {}
    network, baseline = paper_pair(folder, shape_tiny() if tiny else shape, **sizes)
    if part == "acting":
        return acting.measure(network, baseline, device)
    dataset = synthetic_dataset(folder / "data", config.data)
    return learning.measure_paper(network, baseline, config, dataset, device)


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
    threads = f"CPU, {torch.get_num_threads()} threads"
    name = torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else threads
    print(
        f"{name}, {'bf16' if uses_bf16('auto', chosen) else 'fp32'}, torch {torch.__version__}, "
        f"transformers {transformers.__version__}{', TINY SHAPE' if tiny else ''}\n"
    )
    print("| Work | Baseline | Ours | Result | Target |\n|---|---|---|---|---|")
    rows = []
    for part in parts:
        with TemporaryDirectory() as folder:
            for row in measure(part, chosen, Path(folder), tiny):
                print(f"| {' | '.join(row)} |", flush=True)
                rows.append(row)
        torch.compiler.reset()
        gc.collect()
        torch.cuda.empty_cache()
    if any(row.result == "DISAGREE" for row in rows):
        sys.exit("The device's actions differ from the CPU's by more than rounding explains.")


if __name__ == "__main__":
    tyro.cli(main)
