"""What the measurements share: random networks, a synthetic dataset and a fair stopwatch."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.initialization import no_init_weights

from affordwire.config import PRESETS
from affordwire.data.dataset import Dataset, DatasetSettings, EpisodeInfo, finish, write_episode
from affordwire.model.families import LOADING, describe
from affordwire.model.network import Network
from affordwire.model.qwen import Qwen
from benchmarks.policy.baseline import Baseline
from benchmarks.policy.folders import INSTRUCTION, write_qwen

CPU = torch.device("cpu")


class Row(NamedTuple):
    work: str
    baseline: str
    ours: str
    result: str
    target: str


def paper_pair(
    folder: Path, shape: dict[str, Any], device: torch.device = CPU, **model: Any
) -> tuple[Network, Baseline]:
    """Our `paper` network and the baseline, on one shared set of random weights."""
    torch.manual_seed(0)
    with no_init_weights(), device:
        stock = AutoModelForImageTextToText.from_config(write_qwen(folder, shape), **LOADING)
    stock.tie_weights()
    # Drawing two billion normal numbers takes a minute. Windows on one long draw do as well here.
    pool = 0.02 * torch.randn(1 << 24, device=device)
    for name, parameter in stock.named_parameters():
        if parameter.ndim == 1:
            parameter.data.fill_(float(name.endswith("weight")))
            continue
        for part in parameter.data.view(-1).split(1 << 23):
            part.copy_(pool[int(torch.randint(1 << 23, ())) :][: len(part)])
    config = replace(PRESETS["paper"].model, backbone=str(folder), **model)
    description = describe(config, 2)
    with device:
        network = Network(config, Qwen(stock.model, description, config.image_size))
    return network, Baseline(stock, AutoProcessor.from_pretrained(folder), network.expert)


def synthetic_dataset(
    root: Path, settings: DatasetSettings, instruction: str = INSTRUCTION
) -> Dataset:
    """Blurred noise, whose JPEGs are no smaller than those of LIBERO's frames."""
    random, size, steps = np.random.default_rng(0), settings.rendering.size, 64
    settings = replace(settings, frame_stride=1)
    infos = [EpisodeInfo(f"e{n}", "none", "task", instruction, "none", f"d{n}") for n in range(4)]
    for info in infos:
        coarse = random.integers(0, 256, (2 * steps, size // 8, size // 8, 3), np.uint8)
        images = [Image.fromarray(image).resize((size, size)) for image in coarse]
        write_episode(
            root,
            settings,
            info,
            images=np.stack(images).reshape(steps, 2, size, size, 3),
            actions=random.uniform(-1, 1, (steps, 7)),
            states=random.normal(size=(steps, 8)),
            targets=random.random((steps, 2, 2)),
            oracle=random.random((steps, 2)),
        )
    return finish(root, settings, infos, {})


def race(*contenders: Callable[[], object], rounds: int, warm_up: int = 1) -> list[float]:
    """Each one's median seconds a call. They take turns, so a machine's drift hits them alike."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(warm_up + rounds):
        for contender, taken in zip(contenders, times, strict=True):
            start = time.perf_counter()
            contender()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            taken.append(time.perf_counter() - start)
    return [median(taken[warm_up:]) for taken in times]
