"""Training from start to finish. Calling it again resumes."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.model.grounded import with_backbone_sizes
from affordwire.model.hardware import describe_device
from affordwire.training.batches import Batches, require_labels
from affordwire.training.config import Config
from affordwire.training.distributed import Ranks, init_distributed
from affordwire.training.log import Log
from affordwire.training.metrics import Meter, measure_head
from affordwire.training.record import make_record
from affordwire.training.run import CHECKPOINTS, ROLLOUTS, Run, Start
from affordwire.training.signals import deferred_signals
from affordwire.training.start import identify_origin, make_trainer, require_large_enough_frames
from affordwire.training.state import save_checkpoint, save_weights
from affordwire.training.trainer import Trainer

Check = Callable[[Path, Path], float]
"""From a checkpoint, and a folder for the results, to its success rate in closed loop."""


def train(
    config: Config,
    data: Path,
    out: Path,
    init_from: str | Path | None = None,
    check: Check | None = None,
) -> Path:
    """Train a policy, or resume its training. Under torchrun, every rank calls this.

    Args:
        config: The settings. Its `data` section is ignored: the dataset has its own.
        data: A prepared dataset.
        out: The run's folder.
        init_from: A run, a checkpoint or a Hub id whose weights the run starts from.
        check: Called every `rollout_every` steps, on rank 0.

    Returns:
        The path of the final weights.

    Raises:
        AffordwireError: If `out` holds other work, or the settings, the dataset and `init_from`
            do not fit one another.
    """
    if config.runtime.rollout_every and check is None:
        raise AffordwireError(
            "rollout_every is set, but nothing can play the rollouts. Leave it out, or pass "
            "`check=affordwire.evaluation.checks.closed_loop_check(...)` to train()."
        )
    config = replace(config, model=with_backbone_sizes(config.model))
    run = Run(Path(out).expanduser(), config, Dataset(data))
    ranks = init_distributed(config.runtime.device)
    share = ranks.shard(config.train.batch_size)
    with ExitStack() as stack:
        logs: list[Log] = []  # Only rank 0 has one.

        def begin() -> Start:
            if not run.saved():
                require_large_enough_frames(config.model, run.dataset)
                require_labels(config.model, run.dataset.frames["targets"], run.dataset.root)
            record = make_record(config, run.dataset, identify_origin(run, init_from))
            stack.enter_context(run.lock())
            start = run.claim(record)
            if start.step < config.train.steps:
                logs.append(stack.enter_context(closing(Log(run, start.step))))
                print(_announcement(run, start, ranks), file=sys.stderr)
            return start

        start = ranks.on_main(begin)
        if start.step < config.train.steps:
            trainer = make_trainer(run, start, init_from, ranks)
            batches = Batches(run.dataset, trainer.network, config.train, share)
            _Loop(run, start, trainer, batches, logs[0] if logs else None, check).train()
    return run.weights


@dataclass(frozen=True)
class _Loop:
    run: Run
    start: Start
    trainer: Trainer
    batches: Batches
    log: Log | None
    check: Check | None

    def train(self) -> None:
        runtime, ranks, meter = self.run.config.runtime, self.trainer.ranks, Meter(self.trainer)
        on_gpu = ranks.device.type == "cuda"
        stream = self.batches.stream(self.start.step, runtime.loader_threads, pin=on_gpu)
        with deferred_signals() as received, closing(stream):
            for step, batch in enumerate(meter.timed(stream), self.start.step + 1):
                meter.add(self.trainer.step(step - 1, *batch))
                if self.log:
                    self.log.advance()
                if stop := ranks.all_reduce_max(max(received, default=0)):
                    received.append(stop)  # It may have been another rank that got the signal.
                    self._write(step, meter.read(step))
                    self._save(step)
                    return
                self._after(step, meter)

    def _after(self, step: int, meter: Meter) -> None:
        """Log, measure, save and play rollouts, as far as each is due."""
        runtime, last = self.run.config.runtime, step == self.run.config.train.steps
        rollouts = runtime.rollout_every is not None and step % runtime.rollout_every == 0
        save = last or rollouts or step % runtime.save_every == 0
        measure = step == 1 or last or step % runtime.measure_every == 0
        if not (save or measure or step % runtime.log_every == 0):
            return
        values = meter.read(step)
        if measure and self.trainer.network.wiring:
            values |= measure_head(self.trainer, self.batches)
        self._write(step, values)
        if save:
            saved = self._save(step)
            if rollouts and self.check and self.trainer.ranks.is_main:
                results = self.run.folder / ROLLOUTS / f"step-{step:09}"
                self._write(step, {"success_rate": self.check(saved, results)})
        self.trainer.ranks.barrier()
        meter.restart()

    def _write(self, step: int, values: dict[str, float]) -> None:
        if self.log:
            self.log.write(step, values)

    def _save(self, step: int) -> Path:
        """Write a checkpoint to resume from or, after the last step, the final weights."""
        run, ranks = self.run, self.trainer.ranks
        final = step == run.config.train.steps
        path = run.weights if final else run.folder / CHECKPOINTS / f"step-{step:09}"
        ranks.on_main(run.remove_damaged)
        save = save_weights if final else save_checkpoint
        save(path, self.trainer, run.provenance(self.start.record, step))
        ranks.on_main(lambda: run.prune(finished=final))
        return path


def _announcement(run: Run, start: Start, ranks: Ranks) -> str:
    settings = run.dataset.settings
    processes = f" in {ranks.world_size} processes" if ranks.world_size > 1 else ""
    draft = "draft " if settings.rendering.draft else ""
    return (
        f"Training {run.config.model.wiring} on {describe_device(ranks.device)}{processes}, from "
        f"step {start.step} of {run.config.train.steps}, with {len(run.dataset)} {draft}frames of "
        f"{settings.rendering.size} px at stride {settings.frame_stride}."
    )
