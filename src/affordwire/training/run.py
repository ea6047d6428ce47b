"""A run's folder: whose it is, and where its training continues."""

import itertools
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from affordwire.data.dataset import Dataset
from affordwire.data.manifest import LaterFormat
from affordwire.errors import AffordwireError
from affordwire.files import read_json, remove_partials, write_json
from affordwire.model.checkpoint import read_header
from affordwire.model.header import DamagedError, Provenance
from affordwire.model.sources import WEIGHTS
from affordwire.training.config import Config
from affordwire.training.record import RunRecord, parse_record, require_same_run
from affordwire.training.state import verify

RECORD, CONFIG, METRICS = "run.json", "config.json", "metrics.jsonl"
CHECKPOINTS, TENSORBOARD, ROLLOUTS = "checkpoints", "tensorboard", "rollouts"
CHECKPOINT_NAME = re.compile(r"step-\d{9}(\.safetensors)?")  # A file in format 1, else a folder.
KEPT_WHILE_TRAINING = 2


@dataclass(frozen=True)
class Start:
    """Where training continues. Rank 0 decides it for all."""

    record: RunRecord
    step: int = 0
    checkpoint: str | None = None
    """Within the run's folder. None for a run that begins."""


class Run:
    def __init__(self, folder: Path, config: Config, dataset: Dataset) -> None:
        self.folder, self.dataset = folder, dataset
        self.config = replace(config, data=dataset.settings)
        self.weights = folder / WEIGHTS
        self._damaged: list[Path] = []

    def provenance(self, record: RunRecord, step: int) -> Provenance:
        dataset = self.dataset
        return Provenance(
            dataset.settings.rendering,
            dataset.simulator,
            step,
            run=asdict(record),
            label_version=dataset.label_version,
        )

    def saved(self) -> list[Path]:
        """The checkpoints and the final weights, oldest first."""
        final = [self.weights] if self.weights.exists() else []
        return [*self._checkpoints(), *final]

    def origin(self) -> str | None:
        """The fingerprint of the policy that the saved work started from, if any."""
        record = self._read_record() if self.saved() else None
        return record.init_from if record else None

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the folder, unless another trainer is at work in it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / ".training.lock").acquire(blocking=False)
        except Timeout:
            raise AffordwireError(
                f"Another process is training in {self.folder}. Stop it, or choose another --out."
            ) from None
        with lock:
            yield

    def claim(self, wanted: RunRecord) -> Start:
        """Take the folder unless it holds other work, and find the newest whole checkpoint."""
        found = self._read_record()
        if found is None:
            self._require_unused()
        if found and (self.saved() or self._logged_last_step(found)):
            require_same_run(self.folder, found, wanted)
            start = self._newest_whole(found)
        else:  # An attempt that saved nothing, such as one with a misspelt backbone, binds nothing.
            start = Start(wanted)
        for place in self.folder, self.folder / CHECKPOINTS:
            remove_partials(place)
        write_json(self.folder / RECORD, asdict(start.record))
        # The record's model holds no path of this machine.
        write_json(self.folder / CONFIG, asdict(self.config) | {"model": start.record.model})
        return start

    def remove_damaged(self) -> None:
        """Call this when a new checkpoint is about to take the place of those passed over."""
        while self._damaged:
            _remove(self._damaged.pop())

    def prune(self, finished: bool) -> None:
        """Delete the checkpoints beyond `--keep`. By default a finished run keeps none."""
        keep = self.config.runtime.keep or (0 if finished else KEPT_WHILE_TRAINING)
        for old in self._checkpoints()[::-1][keep:]:
            _remove(old)
        with suppress(OSError):
            (self.folder / CHECKPOINTS).rmdir()  # Only if it is empty.

    def _checkpoints(self) -> list[Path]:
        entries = self.folder.glob(f"{CHECKPOINTS}/step-*")
        return sorted(path for path in entries if CHECKPOINT_NAME.fullmatch(path.name))

    def _read_record(self) -> RunRecord | None:
        """The folder's run.json or, if that is damaged, the copy in a checkpoint."""
        path, remedy = self.folder / RECORD, "Restore it, or choose another --out."
        if not path.exists():
            return None
        try:
            return parse_record(read_json(path, remedy), path, remedy)
        except LaterFormat:
            raise
        except AffordwireError:
            for checkpoint in reversed(self.saved()):
                with suppress(DamagedError):
                    if copy := read_header(checkpoint).run:
                        return parse_record(copy, checkpoint, remedy)
            raise

    def _logged_last_step(self, record: RunRecord) -> bool:
        """A finished run keeps its logs and its settings, even if its weights were moved away."""
        log, line = self.folder / METRICS, f'{{"step": {record.train.get("steps")},'
        return log.is_file() and line.encode() in log.read_bytes()

    def _require_unused(self) -> None:
        for name in WEIGHTS, CONFIG, METRICS, CHECKPOINTS, TENSORBOARD, ROLLOUTS:
            path = self.folder / name
            if path.is_file() or any(path.glob("*")):
                raise AffordwireError(
                    f"{self.folder} holds {name} but no {RECORD}, so it is not a run of "
                    "`affordwire train`. Choose another --out."
                )

    def _newest_whole(self, record: RunRecord) -> Start:
        for path in reversed(self.saved()):
            try:
                header = verify(path)
            except DamagedError as error:
                if path == self.weights:  # It may have been edited on purpose.
                    set_aside(path, f"{error.cause}. The final weights will be made again.")
                else:
                    print(f"{error.cause}. Training resumes from before it.", file=sys.stderr)
                    self._damaged.append(path)
                continue
            is_final = header.step == self.config.train.steps
            if header.run not in (None, asdict(record)) or is_final != (path == self.weights):
                raise AffordwireError(
                    f"{path} was not written by this run. Move it away, or choose another --out."
                )
            return Start(record, header.step, str(path.relative_to(self.folder)))
        return Start(record)


def set_aside(path: Path, reason: str) -> None:
    """Rename a file that is about to be made again, so that nothing in it is lost."""
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    print(f"{reason} The old file is now {kept}.", file=sys.stderr)


def _remove(checkpoint: Path) -> None:
    if checkpoint.is_dir() and not checkpoint.is_symlink():
        shutil.rmtree(checkpoint)
    else:
        checkpoint.unlink()
