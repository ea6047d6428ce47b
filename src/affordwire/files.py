"""Writing files so that a kill or a full disk never damages finished work."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from affordwire.errors import AffordwireError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has ended without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise AffordwireError(f"{path} is damaged ({error}). Restore it from a copy.") from error


def claim(record: Path, settings: Mapping[str, Any]) -> None:
    """Note in `record` the settings that its folder is made with, or refuse if it has others."""
    wanted = json.loads(json.dumps(settings))
    record.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(record.with_name(f".{record.name}.lock")):
        if not record.exists():
            write_json(record, wanted)
        elif changes := list(_differences(read_json(record), wanted)):
            raise AffordwireError(
                f"{record.parent} was made with other settings ({'; '.join(changes[:5])}). "
                "Repeat those settings to resume it, or choose another --out."
            )


def _differences(found: Any, wanted: Any, key: str = "") -> Iterator[str]:
    if isinstance(found, dict) and isinstance(wanted, dict):
        for name in sorted(found.keys() | wanted.keys()):
            yield from _differences(found.get(name), wanted.get(name), f"{key}.{name}")
    elif found != wanted:
        yield f"{key[1:]} was {found!r:.80}, now {wanted!r:.80}"
