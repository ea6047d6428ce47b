"""The benchmark's parts. Each is run in a process of its own."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch

from affordwire.config import PRESETS
from benchmarks.policy import acting, evaluating, learning
from benchmarks.policy.folders import shape_2b, shape_tiny
from benchmarks.policy.setup import Row, paper_pair, synthetic_dataset

Part = Literal["acting", "training", "nano", "evaluation"]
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
    network, baseline = paper_pair(folder, shape_tiny() if tiny else shape, device, **sizes)
    if part == "evaluation":
        del baseline
        return evaluating.measure(network, device, folder, tiny)
    if part == "acting":
        return acting.measure(network, baseline, device)
    dataset = synthetic_dataset(folder / "data", config.data)
    return learning.measure_paper(network, baseline, config, dataset, device)
