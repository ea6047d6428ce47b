"""Training steps, with the optimiser and the loader in the loop."""

from contextlib import closing
from dataclasses import replace

import torch
from torch import nn

from affordwire.data.dataset import Dataset
from affordwire.model.hardware import uses_bf16
from affordwire.model.network import Inputs, Network, Supervision, build
from affordwire.training.batches import Batches
from affordwire.training.config import Config
from affordwire.training.distributed import Ranks
from affordwire.training.metrics import Meter
from affordwire.training.optimizers import make_optimizers
from affordwire.training.trainer import Trainer
from benchmarks.policy.baseline import Baseline, as_frames
from benchmarks.policy.folders import INSTRUCTION
from benchmarks.policy.setup import Row, race

NANO_ROUNDS = 50


def measure_paper(
    network: Network, baseline: Baseline, config: Config, dataset: Dataset, device: torch.device
) -> list[Row]:
    """The baseline goes first and alone: the two share their weights, and ours compiles them."""
    slow = _baseline_step(baseline.to(device), network, config, dataset, device)
    fast, data = _our_step(network, config, dataset, device, rounds=2)
    size = config.train.batch_size
    work = f"Training, `paper`, {network.backbone.depth} layers, batch {size}"
    target = "2x, and at least 130/s" if device.type == "cuda" else "1.7x"
    return [_speeds(work, size, slow, fast, target), data]


def measure_nano(config: Config, dataset: Dataset, device: torch.device) -> list[Row]:
    """Against the very same network and optimisers, in eager fp32."""
    network = build(config.model).to(device)
    optimizers = make_optimizers(network, config.train)
    inputs, supervision = Batches(dataset, network, config.train).at(0)

    def plain() -> None:
        moved = (
            Inputs(*(t.to(device) for t in inputs)),
            Supervision(*(t.to(device) for t in supervision)),
        )
        sum(network(*moved)).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()

    (slow,) = race(plain, rounds=NANO_ROUNDS, warm_up=3)
    size, target = config.train.batch_size, "report" if device.type == "cuda" else "2x"
    fast, data = _our_step(build(config.model), config, dataset, device, NANO_ROUNDS)
    return [_speeds("Training, `nano`", size, slow, fast, target), data]


def _speeds(work: str, size: int, slow: float, fast: float, target: str) -> Row:
    rates = (f"{size / seconds:.2f} samples/s" for seconds in (slow, fast))
    return Row(work, next(rates), next(rates), f"{slow / fast:.2f}x", target)


def _our_step(
    network: Network, config: Config, dataset: Dataset, device: torch.device, rounds: int
) -> tuple[float, Row]:
    trainer = Trainer(network, config.train, config.runtime, Ranks(device))
    batches, meter = Batches(dataset, network, config.train), Meter(trainer)
    threads, pin = config.runtime.loader_threads, device.type == "cuda"
    with closing(batches.stream(0, threads, pin)) as stream:
        timed = meter.timed(stream)
        trainer.step(0, *next(timed))
        meter.restart()
        (step,) = race(lambda: meter.add(trainer.step(1, *next(timed))), rounds=rounds, warm_up=0)
        waited = meter.read(rounds)["data_wait"]
    count = 4 * (threads + 1)
    short = Batches(dataset, network, replace(config.train, steps=count))
    (loading,) = race(lambda: all(short.stream(0, threads, pin)), rounds=3)
    rate = f"loader: {count * config.train.batch_size / loading:.0f} samples/s"
    return step, Row("Its wait for data", "", rate, f"{waited:.2%}", "under 5%")


def _baseline_step(
    baseline: Baseline, network: Network, config: Config, dataset: Dataset, device: torch.device
) -> float:
    """With the precision, accumulation and fused AdamW of ours, and its batch already loaded."""
    inputs, supervision = Batches(dataset, network, config.train).at(0)
    frames, actions = [as_frames(views) for views in inputs.images.numpy()], supervision.actions
    optimizer = torch.optim.AdamW(baseline.parameters(), lr=1e-5, fused=True)
    micro, draws = config.runtime.micro_batch, config.train.noise_draws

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
