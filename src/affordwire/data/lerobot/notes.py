"""What affordwire knows of a LeRobot dataset that it wrote, beyond LeRobot's own metadata."""

from pathlib import Path
from typing import Any

from affordwire.errors import AffordwireError
from affordwire.files import read_json, validate, write_json

NOTES = "meta/affordwire.json"
FORMAT_VERSION = 1


def write_notes(root: Path, notes: dict[str, Any]) -> None:
    write_json(root / NOTES, notes | {"format_version": FORMAT_VERSION})


def read_notes(root: Path, remedy: str) -> dict[str, Any]:
    """Empty for a dataset that affordwire did not write.

    Raises:
        AffordwireError: If the file is damaged or of a later format.
    """
    if not (path := root / NOTES).is_file():
        return {}
    notes = validate(dict, read_json(path, remedy), path, remedy)
    if validate(int, notes.get("format_version", FORMAT_VERSION), path, remedy) > FORMAT_VERSION:
        raise AffordwireError(f"{path} has a later format than this affordwire reads. Upgrade.")
    return notes
