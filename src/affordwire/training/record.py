"""run.json: what a resumed run must repeat."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_hexdigest

from affordwire.data.dataset import Dataset
from affordwire.data.manifest import LaterFormat
from affordwire.errors import AffordwireError
from affordwire.files import require_same, validate
from affordwire.model.fingerprint import checksums
from affordwire.model.migration import ADDED_TO_TRAINING, filled, from_format_1
from affordwire.model.sources import BACKBONE_FILES, backbone_folder, portable_name
from affordwire.training.config import Config

FORMAT_VERSION = 2


@dataclass(frozen=True)
class RunRecord:
    format_version: int
    model: dict[str, Any]
    train: dict[str, Any]
    dataset: str
    """The dataset's fingerprint."""
    init_from: str | None
    """The fingerprint of the policy that the run started from."""
    backbone_files: str | None = None
    """A hash of the backbone's folder, if it was one. It stands for the path, which is not kept."""


def make_record(config: Config, dataset: Dataset, origin: str | None) -> RunRecord:
    backbone = config.model.backbone
    return RunRecord(
        format_version=FORMAT_VERSION,
        model=asdict(replace(config.model, backbone=portable_name(backbone))),
        train=asdict(config.train),
        dataset=dataset.fingerprint,
        init_from=origin,
        backbone_files=hash_backbone(backbone),
    )


def parse_record(content: Any, source: Path, remedy: str) -> RunRecord:
    """Check the content of a run.json, and bring it to the present format."""
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise LaterFormat(
            f"{source} has run format {version}, and this affordwire reads up to "
            f"{FORMAT_VERSION}. Upgrade affordwire."
        )
    record = validate(RunRecord, content, source, remedy)
    backbone = portable_name(str(record.model.get("backbone")))
    model = from_format_1(record.model) | {"backbone": backbone}
    training = filled(record.train, ADDED_TO_TRAINING)
    return replace(record, format_version=FORMAT_VERSION, model=model, train=training)


def require_same_run(folder: Path, found: RunRecord, wanted: RunRecord) -> None:
    """A backbone's folder may have moved or gone, since a checkpoint holds all that it gave."""
    if found.dataset != wanted.dataset:
        raise AffordwireError(
            f"{folder} was trained on other data (dataset was {found.dataset}, now "
            f"{wanted.dataset}). A dataset also changes when demos are added, labels are renewed "
            "or its actions are clipped. Give the first dataset, or choose another --out; "
            "--init-from can then take over the weights."
        )
    if found.backbone_files and wanted.backbone_files:
        wanted = replace(wanted, model=wanted.model | {"backbone": found.model["backbone"]})
    else:
        wanted = replace(wanted, backbone_files=found.backbone_files)
    require_same(folder, asdict(found), asdict(wanted))


def hash_backbone(name: str) -> str | None:
    """A hash of the files of a backbone that is a folder on this machine."""
    if (folder := backbone_folder(name)) is None:
        return None
    files = [file.name for pattern in BACKBONE_FILES for file in folder.glob(pattern)]
    return xxh3_64_hexdigest(json.dumps(checksums(folder, files)).encode())
