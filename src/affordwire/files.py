"""Writing files so that a kill or a full disk never damages finished work, and reading them."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from affordwire.errors import AffordwireError

Record = TypeVar("Record")
PARTIAL = ".partial-"
RESTORE = "Restore it from a copy."


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has ended without an error.

    The scratch path may become a file or a folder. It lies in a hidden folder of its own, which
    is locked while it is in use.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_partials_once(path.parent.resolve())
    folder = path.with_name(PARTIAL + uuid.uuid4().hex[:8])
    scratch = folder / path.name
    with _removing(folder):
        folder.mkdir()
        yield scratch
        for file in filter(Path.is_file, [scratch, *scratch.rglob("*")]):
            with file.open("rb") as written:
                os.fsync(written.fileno())
        scratch.replace(path)


def require_empty(folder: Path) -> None:
    """Raise unless a new folder can take this path without replacing anything."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AffordwireError(f"{folder} exists already. Choose another --out, or delete it.")


def remove_partials(folder: Path) -> None:
    """Remove what killed processes left half written in `folder`, but not what is being written."""
    for name in {path.name.removesuffix(".lock") for path in folder.glob(f"{PARTIAL}*")}:
        with suppress(Timeout, PermissionError), _removing(folder / name, timeout=0):
            pass


_remove_partials_once = cache(remove_partials)


@contextmanager
def _removing(partial: Path, timeout: float = -1) -> Iterator[None]:
    lock = partial.with_name(f"{partial.name}.lock")
    with FileLock(lock, timeout):
        try:
            yield
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            partial.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_json(path: Path, remedy: str = RESTORE) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise AffordwireError(f"{path} is damaged ({error}). {remedy}") from error


def validate(kind: type[Record], content: Any, source: object, remedy: str = RESTORE) -> Record:
    """Turn what was read from `source` into a `kind`, such as a dataclass, or name the fault."""
    from pydantic import ValidationError

    try:
        return _adapter(kind).validate_python(content, extra="forbid")  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "its content"
        cause = "unknown key" if "unexpected" in first["type"] else first["msg"].lower()
        raise AffordwireError(f"{source} is damaged ({place:.80}: {cause}). {remedy}") from error


@cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def claim(record: Path, settings: Mapping[str, Any]) -> None:
    """Note in `record` the settings that its folder is made with, or refuse if it has others."""
    record.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(record.with_name(f".{record.name}.lock")):
        if record.exists():
            require_same(record.parent, read_json(record), settings)
        else:
            write_json(record, settings)


def require_unused(record: Path) -> None:
    """Refuse a folder that holds visible files, unless `record` in it shows whose they are."""
    if not record.exists() and any(not p.name.startswith(".") for p in record.parent.glob("*")):
        raise AffordwireError(f"{record.parent} holds other files. Choose another --out.")


def require_same(folder: Path, found: Any, wanted: Any) -> None:
    """Refuse to add to `folder` unless the settings `found` in it are those `wanted` now."""
    if changes := list(differences(found, wanted)):
        raise AffordwireError(
            f"{folder} was made with other settings ({'; '.join(changes[:5])}). "
            "Repeat those settings to resume it, or choose another --out."
        )


def differences(found: Any, wanted: Any, key: str = "") -> Iterator[str]:
    """A phrase for each value that differs between two nested settings, compared as JSON."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        for name in sorted(found.keys() | wanted.keys()):
            yield from differences(found.get(name), wanted.get(name), f"{key}.{name}")
    elif json.loads(json.dumps(found)) != json.loads(json.dumps(wanted)):
        yield f"{key[1:]} was {found!r:.80}, now {wanted!r:.80}"
