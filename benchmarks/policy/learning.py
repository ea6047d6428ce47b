"""Training steps, with the optimiser and the loader in the loop."""

import gc
import math
from contextlib import closing, suppress
from dataclasses import replace

import torch
from torch import nn

from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.model.hardware import uses_bf16
from affordwire.model.network import Inputs, Network, Supervision, build
from affordwire.training.batches import Batches
from affordwire.training.config import Config
from affordwire.training.distributed import Ranks
from affordwire.training.metrics import Meter
from affordwire.training.trainer import Trainer
from benchmarks.policy.baseline import Baseline, as_frames
from benchmarks.policy.folders import INSTRUCTION
from benchmarks.policy.setup import Row, race

NANO_ROUNDS = 50
BASELINE_MICRO_BATCHES = (16, 8, 4)  # The baseline takes the first that fits.


def measure_paper(
    network: Network, baseline: Baseline, config: Config, dataset: Dataset, device: torch.device
) -> list[Row]:
    """The baseline goes first and alone: the two share their weights, and ours compiles them."""
    size = config.train.batch_size
    work = f"Training, `paper`, {network.backbone.depth} layers, batch {size}"
    target = "2x, and 160 samples/s" if device.type == "cuda" else "1.7x"
    slow = math.nan
    for micro_batch in BASELINE_MICRO_BATCHES:
        with suppress(torch.OutOfMemoryError):
            slow = _baseline_step(baseline.to(device), network, config, dataset, micro_batch)
        baseline.zero_grad()
        gc.collect()
        if not math.isnan(slow):
            break
    try:
        fast, details = _our_step(network, config, dataset, device, rounds=3)
    except AffordwireError as refusal:
        return [Row(work, "", str(refusal), "", target)]
    return [_speeds(work, size, slow, fast, target), *details]


def measure_nano(config: Config, dataset: Dataset, device: torch.device) -> list[Row]:
    """Against the very same network in eager fp32, with PyTorch's default AdamW."""
    network = build(config.model).to(device)
    optimizer = torch.optim.AdamW(network.parameters())
    inputs, supervision = Batches(dataset, network, config.train).at(0)

    def plain() -> None:
        moved = (
            Inputs(*(t.to(device) for t in inputs)),
            Supervision(*(t.to(device) for t in supervision)),
        )
        sum(network(*moved)).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    (slow,) = race(plain, rounds=NANO_ROUNDS, warm_up=3)
    size, target = config.train.batch_size, "" if device.type == "cuda" else "2x"
    fast, details = _our_step(build(config.model), config, dataset, device, NANO_ROUNDS)
    return [_speeds("Training, `nano`", size, slow, fast, target), *details]


def _speeds(work: str, size: int, slow: float, fast: float, target: str) -> Row:
    rates = (f"{size / seconds:.2f} samples/s" for seconds in (slow, fast))
    return Row(work, next(rates), next(rates), f"{slow / fast:.2f}x", target)


def _our_step(
    network: Network, config: Config, dataset: Dataset, device: torch.device, rounds: int
) -> tuple[float, list[Row]]:
    batches = Batches(dataset, network, config.train)
    prompt_length = batches.prompts.shape[1]
    trainer = Trainer(network, config.train, config.runtime, Ranks(device), prompt_length)
    meter = Meter(trainer)
    threads, pin = config.runtime.loader_threads, device.type == "cuda"
    with closing(batches.stream(0, threads, pin)) as stream:
        timed = meter.timed(stream)
        (first,) = race(lambda: trainer.step(0, *next(timed)), rounds=1, warm_up=0)
        meter.restart()
        (step,) = race(lambda: meter.add(trainer.step(1, *next(timed))), rounds=rounds, warm_up=0)
        waited = meter.read(rounds)["data_wait"]
    count = 4 * (threads + 1)
    short = Batches(dataset, network, replace(config.train, steps=count))
    (loading,) = race(lambda: all(short.stream(0, threads, pin)), rounds=3)
    rate = f"loader: {count * config.train.batch_size / loading:.0f} samples/s"
    plan = f"{trainer.micro_batch}{', recomputed' * network.backbone.recompute}"
    return step, [
        Row("Its first step", "", f"{first:.1f} s", "", ""),
        Row("Its micro-batch", "", plan, "", ""),
        Row("Its wait for data", "", rate, f"{waited:.2%}", "under 5%"),
    ]


def _baseline_step(
    baseline: Baseline, network: Network, config: Config, dataset: Dataset, micro: int
) -> float:
    """With the precision, batch and fused AdamW of ours, and its batch already loaded."""
    inputs, supervision = Batches(dataset, network, config.train).at(0)
    frames, actions = [as_frames(views) for views in inputs.images.numpy()], supervision.actions
    optimizer = torch.optim.AdamW(baseline.parameters(), lr=1e-5, fused=True)
    device, draws = baseline.learned.device, config.train.noise_draws

    def step() -> None:
        for start in range(0, len(frames), micro):
            part = slice(start, start + micro)
            with torch.autocast(device.type, torch.bfloat16, uses_bf16("auto", device)):
                loss = baseline(frames[part], INSTRUCTION, actions[part].to(device), draws)
            (loss * micro / len(frames)).backward()
        nn.utils.clip_grad_norm_(baseline.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()

    baseline.train()
    return race(step, rounds=2)[0]
