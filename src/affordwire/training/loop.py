"""Training from start to finish. Calling it again resumes."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from affordwire.data.dataset import Dataset
from affordwire.model.checkpoint import find_checkpoint, read_checkpoint, read_tensors
from affordwire.model.network import Network, build
from affordwire.training.batches import Batches
from affordwire.training.config import Config
from affordwire.training.distributed import Ranks, init_distributed
from affordwire.training.metrics import Log, Meter, measure_head
from affordwire.training.run import Run
from affordwire.training.state import restore_optimizer
from affordwire.training.trainer import Trainer
from affordwire.training.warm_start import warm_start

Check = Callable[[Path, Path], float]
"""From a checkpoint, and a folder for the results, to its success rate in closed loop."""


def train(
    config: Config, data: Path, out: Path, init_from: Path | None = None, check: Check | None = None
) -> Path:
    """Train on the dataset in `data`, and return the path of the final weights in `out`."""
    run = Run(Path(out), config, Dataset(data))
    origin = None if init_from is None else find_checkpoint(init_from)
    ranks = init_distributed(config.runtime.device)
    share = ranks.shard(config.train.batch_size)
    with ExitStack() as stack:
        if ranks.is_main:
            stack.enter_context(run.own(origin))
        ranks.barrier()
        if not run.weights.exists():
            trainer, start = _begin(run, ranks, origin)
            batches = Batches(run.dataset, trainer.network, config.train, share)
            log = stack.enter_context(closing(Log(run, start))) if ranks.is_main else None
            _loop(run, trainer, batches, log, start, check)
    return run.weights


def _loop(
    run: Run, trainer: Trainer, batches: Batches, log: Log | None, start: int, check: Check | None
) -> None:
    runtime, ranks, meter = run.config.runtime, trainer.ranks, Meter(trainer)
    stream = batches.stream(start, runtime.loader_threads, pin=ranks.device.type == "cuda")
    with _deferred_signals() as received, closing(stream):
        for step, batch in enumerate(meter.timed(stream), start + 1):
            meter.add(trainer.step(step - 1, *batch))
            if log:
                log.advance()
            stop = ranks.all_reduce_max(max(received, default=0))
            last = step == run.config.train.steps
            due = runtime.rollout_every is not None and step % runtime.rollout_every == 0
            save = stop or last or due or step % runtime.save_every == 0
            measure = step == 1 or last or step % runtime.measure_every == 0
            if not (save or measure or step % runtime.log_every == 0):
                continue
            values = meter.read(step)
            if measure and trainer.network.wiring and not stop:
                values |= measure_head(trainer, batches)
            if log:
                log.write(step, values)
            saved = run.save(trainer, step) if save else None
            if stop:
                received.append(stop)  # It may have been another process that got the signal.
                return
            if due and saved and log and check:
                results = run.folder / f"rollouts/step-{step:09}"
                log.write(step, {"success_rate": check(saved, results)})
            ranks.barrier()
            meter.restart()


def _begin(run: Run, ranks: Ranks, origin: Path | None) -> tuple[Trainer, int]:
    """The trainer as the last checkpoint left it, or a new one, and the steps made so far."""
    config, saved = run.config, run.checkpoints()
    if not saved:
        return Trainer(_first_network(run, origin), config.train, config.runtime, ranks), 0
    network, provenance = read_checkpoint(saved[-1])
    trainer = Trainer(network, config.train, config.runtime, ranks)
    restore_optimizer(trainer, provenance.step, read_tensors(saved[-1], optimizer=True))
    return trainer, provenance.step


def _first_network(run: Run, origin: Path | None) -> Network:
    model, seed = run.config.model, run.config.train.seed
    if origin is not None:
        return warm_start(model, seed, origin)
    network = build(model, seed, embodiment=run.dataset.embodiment)
    network.scaling.fit(run.dataset.actions, run.dataset.frames["state"])
    return network


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Hold Ctrl-C and SIGTERM until the block ends. A second Ctrl-C acts at once."""
    received: list[int] = []

    def hold(number: int, _: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    before = {number: signal.signal(number, hold) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        raise SystemExit(128 + signal.SIGTERM) if signal.SIGTERM in received else KeyboardInterrupt
