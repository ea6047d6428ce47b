"""The table that `label` finds at `--out`: whether it may be replaced, and which rows can stay."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pyarrow as pa

from affordwire.data.label_table import checksum, find_source, is_cut_short, read_record, read_rows
from affordwire.errors import AffordwireError


def reusable_rows(out: Path, files: Sequence[Path]) -> dict[str, pa.Table]:
    """The rows of each demo in `out`, less the `source` column, by the demo's hash.

    There are none if the table was damaged or edited after `label` wrote it.

    Raises:
        AffordwireError: If `out` exists, and is not a table of some of these demo files.
    """
    if out.is_dir():
        raise AffordwireError(f"{out} is a folder. Name a file, such as {out / 'labels.parquet'}.")
    if not out.exists() or is_cut_short(out):
        return {}
    record = read_record(out) or {}
    if not any(_is_among(out, source, record, files) for source in record.get("sources", [])):
        raise AffordwireError(
            f"{out} exists, and does not hold the labels of any of these demos. "
            "Choose another --out, or delete it."
        )
    try:
        table = read_rows(out)
    except AffordwireError:
        return {}
    hashes = record.get("demo_hashes", [])
    if record.get("checksum") != checksum(table, hashes):
        return {}
    rows = table.drop_columns("source")
    bounds = pairwise([*np.flatnonzero(rows["frame"].to_numpy() == 0), len(rows)])
    return {key: rows[start:stop] for key, (start, stop) in zip(hashes, bounds, strict=True)}


def _is_among(out: Path, source: str, record: dict[str, Any], files: Sequence[Path]) -> bool:
    """Whether one of `files` is a labelled file, or has its name and is its copy or successor."""
    found, size = find_source(out, source, record), record.get("source_bytes", {}).get(source)
    return any(
        found is None or found.samefile(file) or file.stat().st_size == size
        for file in files
        if file.name == PureWindowsPath(source).name
    )
