"""`study.json`: the settings that all cells of a study share."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from affordwire.conventions import Rendering
from affordwire.errors import AffordwireError
from affordwire.evaluation.protocol import (
    FORMAT_VERSION,
    PolicyRecord,
    Protocol,
    TaskRecord,
    read_versioned,
)
from affordwire.files import validate
from affordwire.model.migration import from_format_1
from affordwire.model.sources import portable_name

STUDY = "study.json"
REMEDY = (
    "Restore it from a copy, or delete its folder and repeat the `affordwire study` command, "
    "which reuses the runs and episodes under runs/."
)


@dataclass(frozen=True)
class StudyProtocol:
    """How every cell is evaluated."""

    trials: int
    seed: int
    draft: bool
    fresh_scenes: bool
    max_steps: int | None
    simulator: dict[str, str]
    tasks: dict[str, TaskRecord]
    renderer: str | None = None
    """None in format 1, like `assets`."""
    assets: str | None = None
    variations: dict[str, int] = field(default_factory=dict)
    scenes_by_seed: bool = False

    def seed_of(self, cell_seed: int) -> int:
        """The seed of the scenes in which a cell is evaluated."""
        return (self.seed + cell_seed * self.scenes_by_seed) % 2**32


@dataclass(frozen=True)
class StudyRecord:
    """Wirings and seeds are not in it, so that the grid can grow."""

    model: dict[str, Any]
    train: dict[str, Any]
    data: dict[str, Any]
    evaluation: StudyProtocol
    backbone_digest: str | None = None
    """A hash of the backbone's files if it is a folder, whose path is not recorded."""
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        match asdict(self):
            case {
                "model": {"backbone": str()},
                "train": {"steps": int()},
                "data": {"rendering": {"size": int()}},
            } if self.evaluation.tasks:
                return
        raise ValueError("it lacks model.backbone, train.steps, data.rendering.size or its tasks")

    @property
    def backbone(self) -> str:
        return self.model["backbone"]

    @property
    def size(self) -> int:
        """Side of the frames, in training and in evaluation."""
        return self.data["rendering"]["size"]

    def protocol(self, trials: int) -> Protocol:
        """The protocol of any one cell's evaluation, without its policy."""
        shared = self.evaluation
        return Protocol(
            PolicyRecord(fingerprint=None),
            shared.tasks,
            trials,
            shared.seed,
            shared.fresh_scenes,
            Rendering(self.size, shared.draft),
            shared.simulator,
            shared.variations,
            assets=shared.assets,
        )


def read_record(results: Path) -> StudyRecord:
    path = results / STUDY
    if not path.exists():
        raise AffordwireError(f"{path} is missing. {REMEDY}")
    record = validate(StudyRecord, read_versioned(path), path, REMEDY)
    # Format 1 stored a backbone's whole path.
    model = from_format_1(record.model) | {"backbone": portable_name(record.backbone)}
    return replace(record, model=model)


def cell_files(results: Path) -> list[Path]:
    return sorted(results.glob("cells/[!.]*.json"))
