"""The Parquet table of labels: its columns, and how its rows lead to their demo files."""

import itertools
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from affordwire.conventions import VIEWS
from affordwire.errors import AffordwireError
from affordwire.files import atomic, validate

FORMAT_VERSION = 2
SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("source", "task", "demo")]
    + [("frame", pa.int32()), ("noop", pa.bool_()), ("stage", pa.int32())]
    + [(name, pa.string()) for name in ("object", "part")]
    + [(name, pa.float64()) for name in ("x", "y", "z", *(f"{v}_{a}" for v in VIEWS for a in "uv"))]
)
LABEL_AGAIN = "Run `affordwire label` again."


def read_labels(
    path: Path | str, columns: list[str] | None = None, filters: Any = None
) -> pa.Table:
    """A label table, with each `source` as a path that opens from any working folder.

    The table stores relative paths. Each is looked for from the table's folder, from the working
    folder and from the folders above the table.

    Args:
        path: The file that `affordwire label` wrote.
        columns: The columns to read. None reads all.
        filters: The rows to read, as `pyarrow.parquet.read_table` takes them.

    Raises:
        AffordwireError: If the table is damaged or of a later format, or a demo file is not found.
    """
    path = Path(path)
    record = read_record(path)
    if record is None:
        raise AffordwireError(f"{path} is not a whole table of labels. {LABEL_AGAIN}")
    table = read_rows(path, columns, filters)
    if "source" not in table.column_names:
        return table
    sources = table["source"].combine_chunks().dictionary_encode()
    found = [
        str(_require_source(path, source, record)) for source in sources.dictionary.to_pylist()
    ]
    column = pa.array(found, pa.string()).take(sources.indices)
    return table.set_column(table.column_names.index("source"), "source", column)


def read_rows(path: Path, columns: list[str] | None = None, filters: Any = None) -> pa.Table:
    """The rows as they are stored."""
    with path.open("rb") as file:
        try:
            return pq.read_table(
                file, columns=columns, filters=filters, page_checksum_verification=True
            )
        except (OSError, UnicodeError) as error:
            raise AffordwireError(f"{path} is damaged ({error}). {LABEL_AGAIN}") from error


def checksum(table: pa.Table, demo_hashes: list[str]) -> str:
    """A hash of the columns' names and values, however they lie in memory, and of their demos."""
    digest = xxhash.xxh3_64(repr([table.column_names, demo_hashes]).encode())
    for column in table.columns:
        if not pa.types.is_primitive(column.type):
            coded = column.combine_chunks().dictionary_encode()
            digest.update(repr(coded.dictionary.to_pylist()).encode())
            column = coded.indices
        digest.update(column.to_numpy(zero_copy_only=False).tobytes())
    return digest.hexdigest()


def write_labels(path: Path, table: pa.Table, record: dict[str, Any]) -> None:
    own = {"format_version": FORMAT_VERSION, "checksum": checksum(table, record["demo_hashes"])}
    metadata = {"affordwire": json.dumps(own | record)}
    with atomic(path) as scratch, scratch.open("wb") as sink:
        described = table.replace_schema_metadata(metadata)
        pq.write_table(described, sink, compression="zstd", write_page_checksum=True)


def read_record(path: Path) -> dict[str, Any] | None:
    """What `label` noted in the table's metadata. None for any other file."""
    try:
        with path.open("rb") as file:
            content = json.loads(pq.read_schema(file).metadata[b"affordwire"])
    except (FileNotFoundError, PermissionError) as error:
        raise AffordwireError(f"{path} cannot be read ({error.strerror}).") from error
    except (OSError, KeyError, TypeError, ValueError):
        return None
    record = validate(dict, content, path, LABEL_AGAIN)
    if validate(int, record.get("format_version"), path, LABEL_AGAIN) > FORMAT_VERSION:
        raise AffordwireError(
            f"{path} has label format {record['format_version']}, and this affordwire reads up to "
            f"{FORMAT_VERSION}. Upgrade affordwire."
        )
    return record


def is_cut_short(path: Path) -> bool:
    """Whether a file is empty, or begins as Parquet and lacks its end."""
    with path.open("rb") as file:
        start = file.read(4)
        file.seek(max(path.stat().st_size - 4, 0))
        return not start or (start == b"PAR1" and file.read() != b"PAR1")


def link_beside(table: Path, folder: Path) -> Path:
    """A link beside the table to a folder of demos, so that its rows need no absolute path.

    The links' folder is hidden, or a later search for demos in the table's folder would find them.
    """
    for number in itertools.count(1):
        name = folder.name + (f"-{number}" if number > 1 else "")
        link = table.with_name(f".{table.stem}.demos") / name
        if not link.exists() or link.samefile(folder):
            break
    if not link.exists():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)  # It may lead to a folder that has moved.
        with suppress(OSError):  # Some file systems have no links. `read_labels` says what to do.
            link.symlink_to(folder, target_is_directory=True)
    return link


def find_source(table: Path, source: str, record: dict[str, Any]) -> Path | None:
    """The nearest file at `source`, preferring one of the size that was labelled."""
    folder = table.absolute().parent
    places = [base / source for base in (folder, Path.cwd(), *folder.parents)]
    if record["format_version"] == 1:  # It also lists the absolute paths.
        named = [Path(path) for path in record["sources"] if path.endswith(f"/{source}")]
        places = [*named, *places]
    size = record.get("source_bytes", {}).get(source)
    present = filter(Path.is_file, places)
    return max(present, key=lambda place: place.stat().st_size == size, default=None)


def _require_source(table: Path, source: str, record: dict[str, Any]) -> Path:
    if found := find_source(table, source, record):
        return found
    raise AffordwireError(
        f"{table} has the labels of {source}, which is not found. Put the demo file, or a link "
        f"to it, at {table.absolute().parent / source}."
    )
