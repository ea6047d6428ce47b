"""A target for every frame of every demo, and the Parquet table of them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from affordwire.conventions import IMAGE_CONVENTION, VIEWS
from affordwire.data.demos import DemoFile, list_demos, noops, read_demo
from affordwire.data.targets import find_targets
from affordwire.errors import AffordwireError
from affordwire.files import atomic
from affordwire.sim.installation import simulator_versions
from affordwire.workers import spread

FORMAT_VERSION = 1
SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("source", "task", "demo")]
    + [("frame", pa.int32()), ("noop", pa.bool_()), ("stage", pa.int32())]
    + [(name, pa.string()) for name in ("object", "part")]
    + [(name, pa.float64()) for name in ("x", "y", "z", *(f"{v}_{a}" for v in VIEWS for a in "uv"))]
)


@dataclass(frozen=True)
class LabelCounts:
    demos: int
    frames: int
    without_contact: list[str]
    """The demos in which the gripper handles nothing. Their rows have no target."""


def label(demos: Sequence[Path], out: Path, workers: int | None = None) -> LabelCounts:
    """Write a row to `out` for each recorded frame of the demo files, or folders of them."""
    files = list_demos(demos)
    record = {
        "format_version": FORMAT_VERSION,
        "image_convention": IMAGE_CONVENTION,
        "sources": sorted(str(file.path.resolve()) for file in files),
    }
    if out.exists() and _record(out).get("sources") != record["sources"]:
        raise AffordwireError(
            f"{out} exists, and does not hold the labels of these demos. "
            "Choose another --out, or delete it."
        )
    metadata = {"affordwire": json.dumps(record | {"simulator": simulator_versions()})}
    finished = spread(_label_file, files, workers)
    tables = dict(tqdm(finished, "label", len(files), unit="file", disable=None))
    table = pa.concat_tables(tables[file.path] for file in files)
    with atomic(out) as scratch, scratch.open("wb") as sink:
        pq.write_table(table.replace_schema_metadata(metadata), sink, compression="zstd")
    firsts = table.filter(table["frame"].to_numpy() == 0).select(["source", "demo", "object"])
    untouched = [
        f"{row['source']} {row['demo']}" for row in firsts.to_pylist() if not row["object"]
    ]
    return LabelCounts(len(firsts), len(table), untouched)


def _label_file(file: DemoFile) -> tuple[Path, pa.Table]:
    return file.path, pa.concat_tables(map(partial(_label_demo, file), file.names))


def _label_demo(file: DemoFile, name: str) -> pa.Table:
    demo = read_demo(file, name)
    targets, count = find_targets(demo), len(demo.states)
    numbers = np.hstack([targets.points, targets.pixels.reshape(count, -1)]).T
    columns = [
        *(pa.repeat(word, count) for word in (str(file.path), file.task.name, name)),
        np.arange(count),
        noops(demo.actions),
        targets.stage,
        *(
            pa.array(names, pa.string()).take(targets.stage)
            for names in (targets.objects, targets.parts)
        ),
        *(pa.array(column, mask=np.isnan(column)) for column in numbers),
    ]
    return pa.table(columns, schema=SCHEMA)


def _record(path: Path) -> dict:
    try:
        with path.open("rb") as file:
            return json.loads((pq.read_schema(file).metadata or {}).get(b"affordwire", "{}"))
    except pa.ArrowInvalid:
        return {}
