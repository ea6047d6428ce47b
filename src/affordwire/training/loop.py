"""Training from start to finish. Calling it again resumes."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from affordwire.config import Config
from affordwire.data.dataset import Dataset
from affordwire.model.checkpoint import find_checkpoint, read_checkpoint, read_tensors
from affordwire.model.network import Network, build
from affordwire.training.batches import Batches
from affordwire.training.learner import Learner
from affordwire.training.metrics import Log, Meter, measure_head
from affordwire.training.run import Run
from affordwire.training.team import Team, join
from affordwire.training.warm_start import warm_start


def train(config: Config, data: Path, out: Path, init_from: Path | None = None) -> Path:
    """Train on the dataset in `data`, and return the path of the final weights in `out`."""
    run = Run(Path(out), config, Dataset(data))
    origin = None if init_from is None else find_checkpoint(init_from)
    team = join(config.runtime.device)
    share = team.share(config.train.batch_size)
    with ExitStack() as stack:
        if team.leads:
            stack.enter_context(run.own(origin))
        team.wait()
        if not run.weights.exists():
            learner, start = _begin(run, team, origin)
            batches = Batches(run.dataset, learner.network, config.train, share)
            log = stack.enter_context(closing(Log(run, start))) if team.leads else None
            _loop(run, learner, batches, log, start)
    return run.weights


def _loop(run: Run, learner: Learner, batches: Batches, log: Log | None, start: int) -> None:
    runtime, team, meter = run.config.runtime, learner.team, Meter(learner)
    rollouts = None
    if runtime.rollout_every is not None:
        from affordwire.training.rollouts import Rollouts

        rollouts = Rollouts(run)
    stream = batches.stream(start, runtime.loader_threads, pin=team.device.type == "cuda")
    with _deferred_signals() as received, closing(stream):
        for step, batch in enumerate(meter.timed(stream), start + 1):
            meter.add(learner.step(step - 1, *batch))
            if log:
                log.advance()
            stop = team.largest(max(received, default=0))
            last = step == run.config.train.steps
            check = runtime.rollout_every is not None and step % runtime.rollout_every == 0
            save = stop or last or check or step % runtime.save_every == 0
            measure = step == 1 or last or step % runtime.measure_every == 0
            if not (save or measure or step % runtime.log_every == 0):
                continue
            values = meter.read(step)
            if measure and learner.network.wiring and not stop:
                values |= measure_head(learner, batches)
            if log:
                log.write(step, values)
            saved = run.save(learner, step) if save else None
            if stop:
                received.append(stop)  # It may have been another process that got the signal.
                return
            if check and saved and log and rollouts:
                log.write(step, {"success_rate": rollouts.success_rate(saved, step)})
            team.wait()
            meter.restart()


def _begin(run: Run, team: Team, origin: Path | None) -> tuple[Learner, int]:
    """The learner as the last checkpoint left it, or a new one, and the steps made so far."""
    config, saved = run.config, run.checkpoints()
    if not saved:
        return Learner(_first_network(run, origin), config.train, config.runtime, team), 0
    network, provenance = read_checkpoint(saved[-1])
    learner = Learner(network, config.train, config.runtime, team)
    learner.restore_optimizer(provenance.step, read_tensors(saved[-1], optimizer=True))
    return learner, provenance.step


def _first_network(run: Run, origin: Path | None) -> Network:
    model, seed = run.config.model, run.config.train.seed
    if origin is not None:
        return warm_start(model, seed, origin)
    network = build(model, seed)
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
