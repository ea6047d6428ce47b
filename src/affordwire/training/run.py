"""A run's folder: whose it is, and its checkpoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout

from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.files import claim, remove_partials, write_json
from affordwire.model.checkpoint import WEIGHTS, Provenance, read_header, write_checkpoint
from affordwire.training.config import Config
from affordwire.training.state import gather_state
from affordwire.training.trainer import Trainer

FORMAT_VERSION = 1


class Run:
    def __init__(self, folder: Path, config: Config, dataset: Dataset) -> None:
        self.folder, self.dataset = folder, dataset
        self.config = replace(config, data=dataset.settings)
        self.weights = folder / WEIGHTS

    @contextmanager
    def own(self, init_from: Path | None) -> Iterator[None]:
        """Take the folder, unless it holds other work or another trainer is at work in it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / ".training.lock").acquire(blocking=False)
        except Timeout:
            raise AffordwireError(
                f"Another process is training in {self.folder}. Stop it, or choose another --out."
            ) from None
        with lock:
            self._claim(init_from)
            # What a kill left half written can be as large as a checkpoint.
            for place in self.folder, self.folder / "checkpoints":
                remove_partials(place)
            write_json(self.folder / "config.json", asdict(self.config))
            yield

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob("checkpoints/step-*.safetensors"))

    def save(self, trainer: Trainer, step: int) -> Path:
        """Write a checkpoint to resume from or, after the last step, the final weights."""
        final = step == self.config.train.steps
        path = self.weights if final else self.folder / f"checkpoints/step-{step:09}.safetensors"
        tensors = gather_state(trainer, optimizer=not final)
        if trainer.ranks.is_main:
            provenance = Provenance(self.dataset.settings.rendering, self.dataset.simulator, step)
            write_checkpoint(path, trainer.network, provenance, tensors)
            for old in self.checkpoints()[: -self.config.runtime.keep]:
                old.unlink()
        trainer.ranks.barrier()
        return path

    def _claim(self, init_from: Path | None) -> None:
        record = self.folder / "run.json"
        if not (self.weights.exists() or self.checkpoints()):
            # An attempt that saved nothing, such as one with a misspelt backbone, has no claim.
            if not record.exists() and (self.folder / "config.json").exists():
                raise AffordwireError(f"{self.folder} holds a config.json. Choose another --out.")
            record.unlink(missing_ok=True)
        elif not record.exists():
            raise AffordwireError(f"{self.folder} holds other weights. Choose another --out.")
        settings = {
            "format_version": FORMAT_VERSION,
            "model": asdict(self.config.model),
            "train": asdict(self.config.train),
            "dataset": self.dataset.fingerprint,
            "init_from": init_from and read_header(init_from)["fingerprint"],
        }
        claim(record, settings)
