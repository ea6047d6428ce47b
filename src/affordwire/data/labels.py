"""Labelling demo files: a row with a target for every frame of every demo."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from affordwire.conventions import IMAGE_CONVENTION
from affordwire.data.actions import noops
from affordwire.data.demos import Demo, DemoFile, list_demos, read_recording, restore_demo
from affordwire.data.earlier_labels import reusable_rows
from affordwire.data.label_table import SCHEMA, link_beside, write_labels
from affordwire.data.manifest import json_checksum
from affordwire.data.problems import Problems
from affordwire.data.sources import below, shareable
from affordwire.data.targets import LABEL_VERSION, find_targets
from affordwire.errors import AffordwireError
from affordwire.sim.installation import assets_fingerprint, simulator_versions
from affordwire.sim.stock import import_modules
from affordwire.workers import spread

DEMOS_IN_A_JOB = 50
"""Workers share a larger file. Each has to build its scene, which takes as long as 5 demos."""


@dataclass(frozen=True)
class LabelCounts:
    demos: int
    frames: int
    without_contact: list[str]
    """The demos in which the gripper handles nothing. Their rows have no target."""


@dataclass(frozen=True)
class Labelled:
    key: str
    """A hash of all that decides the demo's rows."""
    rows: pa.Table | None
    """Less the `source` column. None if they were not needed."""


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
        out: The Parquet file. An earlier table of some of the same demo files is replaced, and
            its rows are reused for the demos that have not changed.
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
    earlier = reusable_rows(out, [file.path for file in files]) if files else {}
    labelled = _label_files(files, set(earlier), workers, problems)
    problems.check()
    if not files:
        raise AffordwireError("--exclude leaves out every demo. Narrow it.")

    sources = {file.path: _source(file.path, out) for file in files}
    tables, hashes, untouched = [], [], []
    for path, name in ((file.path, name) for file in files for name in file.names):
        demo = labelled[path, name]
        rows = earlier[demo.key] if demo.rows is None else demo.rows
        tables.append(rows.add_column(0, SCHEMA[0], pa.repeat(sources[path], len(rows))))
        hashes.append(demo.key)
        if rows["object"].null_count == len(rows):
            untouched.append(f"{path} {name}")
    table = pa.concat_tables(tables)
    write_labels(out, table, _record(sources) | {"demo_hashes": hashes})
    return LabelCounts(len(tables), len(table), untouched)


def _record(sources: dict[Path, str]) -> dict[str, object]:
    return {
        "image_convention": IMAGE_CONVENTION,
        "label_version": LABEL_VERSION,
        "simulator": simulator_versions(),
        "sources": sorted(sources.values()),
        "source_bytes": {source: path.stat().st_size for path, source in sources.items()},
    }


def _source(path: Path, out: Path) -> str:
    """A relative path to a demo file, from the working folder if possible, else from the table."""
    found = shareable(path) or below(path, out.parent)
    if found is None:
        linked = link_beside(out, path.parent) / path.name
        found = shareable(linked) or linked.relative_to(out.parent)
    return found.as_posix()


def _label_files(
    files: list[DemoFile], known: Collection[str], workers: int | None, problems: Problems
) -> dict[tuple[Path, str], Labelled]:
    """Label the demos whose hashes are not `known`. After a first fault, only look for others."""
    parts = [
        replace(file, names=file.names[start : start + DEMOS_IN_A_JOB])
        for file in files
        for start in range(0, len(file.names), DEMOS_IN_A_JOB)
    ]
    rules = json_checksum([LABEL_VERSION, simulator_versions(), assets_fingerprint()])
    jobs = ((part, bool(problems)) for part in parts)
    finished = spread(partial(_label_part, rules, known), jobs, workers)
    labelled = {}
    for path, results in tqdm(finished, "label", len(parts), unit="batch", disable=None):
        for name, result in results.items():
            if isinstance(result, str):
                problems.add(path, name, result)
            else:
                labelled[path, name] = result
    return labelled


def _label_part(
    rules: str, known: Collection[str], job: tuple[DemoFile, bool]
) -> tuple[Path, dict[str, Labelled | str]]:
    """For each of some demos of a file, its labels or what is wrong with it."""
    file, only_check = job
    results: dict[str, Labelled | str] = {}
    for name in file.names:
        try:
            recording, rows = read_recording(file, name), None
            key = json_checksum([rules, file.task.name, name, recording.content(file)])
            if key not in known:
                demo = restore_demo(file, name, recording, visuals=False)
                rows = None if only_check else _rows(demo, file.task.name, name)
            results[name] = Labelled(key, rows)
        except AffordwireError as error:
            results[name], only_check = str(error), True
    return file.path, results


def _rows(demo: Demo, task: str, name: str) -> pa.Table:
    targets, count = find_targets(demo), len(demo.states)
    numbers = np.hstack([targets.points, targets.pixels.reshape(count, -1)]).T
    columns = [
        *(pa.repeat(word, count) for word in (task, name)),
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
