"""Labelling demo files: a row with a target for every frame of every demo."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from affordwire.conventions import IMAGE_CONVENTION
from affordwire.data.actions import noops
from affordwire.data.demos import DemoFile, list_demos, read_demo
from affordwire.data.label_table import SCHEMA, is_cut_short, link_beside, read_record, write_labels
from affordwire.data.problems import Problems
from affordwire.data.sources import below, shareable
from affordwire.data.targets import LABEL_VERSION, find_targets
from affordwire.errors import AffordwireError
from affordwire.sim.installation import simulator_versions
from affordwire.sim.stock import import_modules
from affordwire.workers import spread


@dataclass(frozen=True)
class LabelCounts:
    demos: int
    frames: int
    without_contact: list[str]
    """The demos in which the gripper handles nothing. Their rows have no target."""


def label(
    demos: Sequence[Path],
    out: Path,
    workers: int | None = None,
    *,
    exclude: Sequence[str] = (),
    modules: Sequence[str] = (),
) -> LabelCounts:
    """Write a row to `out` for each recorded frame.

    Args:
        demos: HDF5 files, or folders of them.
        out: The Parquet file. An earlier table of some of the same demo files is replaced.
        workers: Processes. None chooses by the machine.
        exclude: Files, folders and demos to leave out, as `--exclude` takes them.
        modules: Python modules that register the user's own object classes with LIBERO.

    Raises:
        AffordwireError: If demos are unusable, with all of them named, or `out` is another file.
    """
    out, problems = Path(out), Problems()
    if modules:
        import_modules(modules)
    files = list_demos(demos, exclude, modules, problems)
    if files and out.exists():
        _require_replaceable(out, files)
    tables: dict[Path, list[pa.Table]] = {}
    finished = spread(_label_file, files, workers)
    for path, labelled, causes in tqdm(finished, "label", len(files), unit="file", disable=None):
        tables[path] = labelled
        for name, cause in causes.items():
            problems.add(path, name, cause)
    problems.check()
    if not files:
        raise AffordwireError("--exclude leaves out every demo. Narrow it.")

    sources = {file.path: _source(file.path, out) for file in files}
    table = pa.concat_tables(
        rows.add_column(0, SCHEMA.field("source"), pa.repeat(source, len(rows)))
        for path, source in sources.items()
        for rows in tables[path]
    )
    record = {
        "image_convention": IMAGE_CONVENTION,
        "label_version": LABEL_VERSION,
        "simulator": simulator_versions(),
        "sources": sorted(sources.values()),
        "source_bytes": {source: path.stat().st_size for path, source in sources.items()},
    }
    write_labels(out, table, record)
    untouched = [
        f"{file.path} {name}"
        for file in files
        for name, rows in zip(file.names, tables[file.path], strict=True)
        if rows["object"].null_count == len(rows)
    ]
    return LabelCounts(sum(len(file.names) for file in files), len(table), untouched)


def _require_replaceable(out: Path, files: list[DemoFile]) -> None:
    if out.is_dir():
        raise AffordwireError(f"{out} is a folder. Name a file, such as {out / 'labels.parquet'}.")
    sources = (read_record(out) or {}).get("sources", [])
    labelled = {PureWindowsPath(source).name for source in sources}
    if labelled.isdisjoint(file.path.name for file in files) and not is_cut_short(out):
        raise AffordwireError(
            f"{out} exists, and does not hold the labels of any of these demos. "
            "Choose another --out, or delete it."
        )


def _source(path: Path, out: Path) -> str:
    """A relative path to a demo file, from the working folder if possible, else from the table."""
    found = shareable(path) or below(path, out.parent)
    if found is None:
        linked = link_beside(out, path.parent) / path.name
        found = shareable(linked) or linked.relative_to(out.parent)
    return found.as_posix()


def _label_file(file: DemoFile) -> tuple[Path, list[pa.Table], dict[str, str]]:
    """The rows of the file's demos, less the `source` column, and what is wrong with any."""
    tables, causes = [], {}
    for name in file.names:
        try:
            tables.append(_label_demo(file, name))
        except AffordwireError as error:
            causes[name] = str(error)
    return file.path, tables, causes


def _label_demo(file: DemoFile, name: str) -> pa.Table:
    demo = read_demo(file, name)
    targets, count = find_targets(demo), len(demo.states)
    numbers = np.hstack([targets.points, targets.pixels.reshape(count, -1)]).T
    columns = [
        *(pa.repeat(word, count) for word in (file.task.name, name)),
        np.arange(count),
        noops(demo.actions),
        targets.stage,
        *(
            pa.array(names, pa.string()).take(targets.stage)
            for names in (targets.objects, targets.parts)
        ),
        *(pa.array(column, mask=np.isnan(column)) for column in numbers),
    ]
    return pa.table(columns, schema=SCHEMA.remove(0))
