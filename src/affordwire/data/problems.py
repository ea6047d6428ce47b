"""Collecting what is wrong with demo files, so that one message names all of it."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from affordwire.errors import AffordwireError

CAUSES_SHOWN = 3
"""For each file. Its other bad demos are only named."""


class Problems:
    def __init__(self) -> None:
        self._causes: dict[Path, dict[str | None, str]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return bool(self._causes)

    def add(self, path: Path, demo: str | None, cause: str) -> None:
        """Note a fault of one demo or, if `demo` is None, of its whole file."""
        self._causes[path][demo] = cause

    @contextmanager
    def catch(self, path: Path, demo: str | None = None) -> Iterator[None]:
        """Note the block's error, if it has one, and go on after it."""
        try:
            yield
        except AffordwireError as error:
            self.add(path, demo, str(error))

    def check(self) -> None:
        """Raise an error with a line for each bad file, if there are any."""
        lines = [_describe(path, causes) for path, causes in sorted(self._causes.items())]
        if len(lines) > 1:
            lines.insert(0, f"{len(lines)} demo files cannot be used as they are.")
        if lines:
            raise AffordwireError("\n".join(lines))


def _describe(path: Path, causes: dict[str | None, str]) -> str:
    distinct = list(dict.fromkeys(causes.values()))[:CAUSES_SHOWN]
    names = [str(path)] if None in causes else [f"{path}:{demo}" for demo in causes]
    if len(names) > CAUSES_SHOWN:
        demos = ", ".join(map(str, causes))
        one = shlex.quote(names[0])
        remedy = f"--exclude {shlex.quote(str(path))}, or each of {demos} as --exclude {one}"
    else:
        remedy = f"--exclude {shlex.join(names)}"
    return f"{' '.join(distinct)} To go on without it, add {remedy}"
