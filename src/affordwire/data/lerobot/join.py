"""Adding contact labels to a copy of someone's LeRobot conversion of LIBERO."""

import json
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from affordwire.conventions import VIEWS
from affordwire.data.demos import DemoFile, list_demos
from affordwire.data.label_table import read_rows
from affordwire.data.labels import label
from affordwire.data.lerobot import INFO, labels
from affordwire.data.lerobot.alignment import Alignment, find_alignment
from affordwire.data.lerobot.matching import DemoIndex, Match
from affordwire.data.lerobot.notes import write_notes
from affordwire.data.lerobot.source import Source, SourceEpisode
from affordwire.data.targets import LABEL_VERSION
from affordwire.errors import AffordwireError
from affordwire.files import atomic, require_empty
from affordwire.sim.stock import import_modules

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Joined:
    alignment: Alignment
    matched: dict[int, str]
    """The demo of each episode, by the episode's index."""
    unmatched: dict[int, str]
    """Why each of the others has no labels."""


def join(
    demos: Sequence[Path],
    conversion: Path,
    out: Path,
    workers: int | None = None,
    *,
    exclude: Sequence[str] = (),
    modules: Sequence[str] = (),
) -> Joined:
    """Copy a LeRobot dataset to the new folder `out`, with labels for the episodes of these demos.

    The other arguments are those of `affordwire.data.labels.label`.

    Raises:
        AffordwireError: If no episode matches, the images are of other scenes, or `out` exists.
    """
    source, out = Source(Path(conversion)), Path(out)
    require_empty(out)
    source.require_outside(out)
    source.require_files(source.episodes, source.cameras)
    import_modules(modules)
    files = list_demos(demos, exclude, modules)
    index = DemoIndex(files)
    found = [(episode, index.find(source.actions(episode))) for episode in source.episodes]
    matched = [(episode, match) for episode, match in found if isinstance(match, Match)]
    if not matched:
        raise AffordwireError(
            f"no episode of {conversion} has the actions of one of these demos. Give the demos "
            "that it was converted from."
        )
    joined = Joined(
        find_alignment(source, matched),
        {episode.index: f"{match.file.path.name} {match.demo}" for episode, match in matched},
        {episode.index: cause for episode, cause in found if isinstance(cause, str)},
    )
    with TemporaryDirectory() as folder:
        label(
            demos,
            table := Path(folder, "labels.parquet"),
            workers,
            exclude=exclude,
            modules=modules,
        )
        by_demo = _by_demo(read_rows(table), files)
    columns = {
        episode.index: _columns(by_demo[match.file.path, match.demo], match, joined.alignment)
        for episode, match in matched
    }
    _write_copy(source, out, columns, joined)
    return joined


def _by_demo(table: pa.Table, files: Sequence[DemoFile]) -> dict[tuple[Path, str], pa.Table]:
    """The table has the demos in the order of the files."""
    starts = np.flatnonzero(table["frame"].to_numpy() == 0).tolist()
    keys = [(file.path, name) for file in files for name in file.names]
    spans = zip(keys, starts, [*starts[1:], len(table)], strict=True)
    return {key: table[start:stop] for key, start, stop in spans}


def _columns(rows: pa.Table, match: Match, alignment: Alignment) -> Columns:
    shown = rows.take(alignment.frames(match, len(rows)))
    points = [[shown[f"{view}_{axis}"].to_numpy() for axis in "uv"] for view in VIEWS]
    targets = alignment.targets(np.transpose(points, (2, 0, 1)))
    return labels.to_columns(targets, shown["stage"].to_numpy())


def _write_copy(source: Source, out: Path, columns: dict[int, Columns], joined: Joined) -> None:
    cameras = list(joined.alignment.cameras)
    tables: dict[Path, list[SourceEpisode]] = defaultdict(list)
    for episode in source.episodes:
        tables[episode.data].append(episode)
    with atomic(out) as scratch:
        shutil.copytree(
            source.root,
            scratch,
            ignore=shutil.ignore_patterns(".git", ".cache"),
            copy_function=shutil.copyfile,
        )
        for folder in (scratch, *filter(Path.is_dir, scratch.rglob("*"))):
            folder.chmod(folder.stat().st_mode | 0o700)  # The original may be read-only.
        for path, episodes in tables.items():
            copy = scratch / path.relative_to(source.root)
            _add_columns(path, copy, episodes, columns, len(cameras))
        features = source.info["features"] | labels.describe_labels(cameras)
        (scratch / INFO).write_text(json.dumps(source.info | {"features": features}, indent=4))
        notes = source.notes | {"label_version": LABEL_VERSION, "join": asdict(joined)}
        write_notes(scratch, notes)


def _add_columns(
    path: Path,
    copy: Path,
    episodes: Sequence[SourceEpisode],
    columns: dict[int, Columns],
    cameras: int,
) -> None:
    """Rows of unmatched episodes get no target. Each episode becomes a row group, as in LeRobot."""
    table = pq.read_table(path)
    table = table.drop_columns([name for name in labels.FEATURES if name in table.column_names])
    owners = np.full(len(table), episodes[0].index)
    if len(episodes) > 1:
        owners = table["episode_index"].to_numpy()
    added = labels.to_columns(np.full((len(table), cameras, 2), np.nan), np.zeros(len(table), int))
    for index in columns.keys() & {episode.index for episode in episodes}:
        for name, values in columns[index].items():
            added[name][owners == index] = values
    for name, values in added.items():
        flat, width = pa.array(values.ravel()), values[0].size
        table = table.append_column(
            name, pa.FixedSizeListArray.from_arrays(flat, width) if width > 1 else flat
        )
    with pq.ParquetWriter(copy, table.schema) as writer:
        for rows in np.split(np.arange(len(table)), 1 + np.flatnonzero(np.diff(owners))):
            writer.write_table(table.slice(rows[0], len(rows)))
