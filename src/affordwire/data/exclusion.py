"""`--exclude`: the files and demos that the user wants left out."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from affordwire.errors import AffordwireError

ONE_DEMO = re.compile(r"(?P<file>.+):(?P<demo>demo_\d+)")


def excluded_files(files: Iterable[Path], patterns: Sequence[str]) -> set[Path]:
    """The files that the patterns leave out whole.

    A pattern is the path or the name of a file or a folder, a task's name, or a glob of those.
    One that ends in `:demo_7` leaves out only that demo.

    Raises:
        AffordwireError: If a pattern matches no file, as a misspelt one would keep its file in.
    """
    files, excluded = list(files), set[Path]()
    for pattern in map(str, patterns):
        one_demo = ONE_DEMO.fullmatch(pattern)
        wanted = one_demo["file"] if one_demo else pattern
        matched = {file for file in files if _matches(file, wanted)}
        if not matched:
            raise unmatched(pattern)
        if not one_demo:
            excluded |= matched
    if files and len(excluded) == len(files):
        raise AffordwireError("--exclude leaves out every demo file. Narrow it.")
    return excluded


def excluded_demos(file: Path, patterns: Sequence[str]) -> dict[str, str]:
    """For each pattern that names one demo of `file`, that demo."""
    found = filter(None, map(ONE_DEMO.fullmatch, map(str, patterns)))
    return {match[0]: match["demo"] for match in found if _matches(file, match["file"])}


def unmatched(pattern: str) -> AffordwireError:
    return AffordwireError(
        f"--exclude {pattern} matches none of the demos. Correct it, or drop it."
    )


def _matches(file: Path, pattern: str) -> bool:
    named = Path(pattern).expanduser()
    if not named.parts:
        return False
    if file.resolve().is_relative_to(named.resolve()):
        return True
    task = file.with_name(file.stem.removesuffix("_demo") or file.name)
    names = file, file.absolute(), file.with_suffix(""), task, *file.parents
    return any(name.name == pattern or name.match(str(named)) for name in names)
