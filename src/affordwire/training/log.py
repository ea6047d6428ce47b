"""Where a run's metrics go: a progress bar, metrics.jsonl, TensorBoard and Weights & Biases."""

import json
import sys
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from affordwire.errors import AffordwireError
from affordwire.files import atomic, read_json
from affordwire.training.run import CONFIG, METRICS, TENSORBOARD, Run, set_aside


class Log:
    """Rank 0 has the only one. It continues the logs from step `start`."""

    def __init__(self, run: Run, start: int) -> None:
        self._wandb = _start_wandb(run) if run.config.runtime.wandb else None
        self._path = run.folder / METRICS
        _forget_after(self._path, start)
        self._board = SummaryWriter(run.folder / TENSORBOARD, purge_step=start + 1)
        self._steps, self._start = run.config.train.steps, start
        self._bar: tqdm | None = None
        self._shown: dict[str, float] = {}
        self._short_names = {
            "action_loss": "action",
            "affordance_loss": "head",
            f"peak_error_{run.dataset.embodiment.cameras[0]}": "px",
        }

    def advance(self) -> None:
        """Count a step. The bar appears with the first, so its speed leaves out the start-up."""
        if self._bar is not None:
            self._bar.set_postfix(self._shown, refresh=False)
            self._bar.update()
            return
        self._bar = tqdm(
            desc="train",
            total=self._steps,
            initial=self._start + 1,
            mininterval=1 if sys.stderr.isatty() else 20,
            maxinterval=60,
        )

    def write(self, step: int, values: dict[str, float]) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"step": step, **values}) + "\n")
        for name, value in values.items():
            self._board.add_scalar(name, value, step)
            if name in self._short_names:
                self._shown[self._short_names[name]] = value
        if self._wandb:
            self._wandb.log(values, step=step)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._board.close()
        if self._wandb:
            self._wandb.finish()


def _forget_after(path: Path, step: int) -> None:
    """Drop the lines of steps that will be made again, and any line that cannot be read."""
    content = path.read_bytes() if path.exists() else b""
    *lines, _cut_by_a_kill = content.split(b"\n")
    steps = {number: _step_of(line) for number, line in enumerate(lines) if line.strip()}
    if None in steps.values():
        set_aside(path, f"{path} has lines that are no metrics of this run.")
    kept = [lines[number] for number, made in steps.items() if made is not None and made <= step]
    with atomic(path) as scratch:
        scratch.write_bytes(b"".join(line + b"\n" for line in kept))


def _step_of(line: bytes) -> int | None:
    """None for a line that training did not write."""
    try:
        values = json.loads(line)
        return int(values["step"]) if "action_loss" in values or "success_rate" in values else None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None


def _start_wandb(run: Run) -> Any:
    try:
        import wandb
    except ModuleNotFoundError:
        raise AffordwireError("--wandb needs its package. Run `pip install wandb`.") from None
    project, name = run.config.runtime.wandb, run.folder.resolve().name
    config = read_json(run.folder / CONFIG)
    try:
        return wandb.init(project=project, name=name, group=name, config=config, dir=run.folder)
    except wandb.errors.Error as error:
        raise AffordwireError(
            f"Weights & Biases did not start: {error} Run `wandb login`, set WANDB_MODE=offline, "
            "or leave out --wandb."
        ) from error
