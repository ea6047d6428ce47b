"""Reading settings from a YAML or JSON file, with one clear message for whatever is wrong."""

import difflib
from dataclasses import asdict, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import yaml
from pydantic import TypeAdapter, ValidationError

from affordwire.errors import AffordwireError

Settings = TypeVar("Settings")

MAX_BYTES = 64 * 1024
MAX_DEPTH = 8


def apply_file(defaults: Settings, path: Path) -> Settings:
    """Return the dataclass `defaults` with the values that the file sets."""
    with path.open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    try:
        if len(text) > MAX_BYTES:
            raise AffordwireError(f"a config file holds at most {MAX_BYTES} bytes. Is this one?")
        _check_structure(text)
        return apply(defaults, yaml.safe_load(text))
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise AffordwireError(f"{path} is not valid YAML or JSON: {cause}") from error
    except AffordwireError as error:
        raise AffordwireError(f"{path}: {error}") from error


def apply(defaults: Any, given: Any, section: str = "") -> Any:
    """Return the dataclass `defaults` with the values of a nested mapping, checked by type."""
    if given is None:
        return defaults
    types = get_type_hints(type(defaults))
    if not isinstance(given, dict):
        raise AffordwireError(
            f"{section[:-1] or 'the file'} must hold `key: value` lines, with a space after each "
            f"colon. Its keys are {', '.join(types)}."
        )
    changes = {}
    for key, value in given.items():
        name = str(key).replace("-", "_")
        if name not in types:
            raise AffordwireError(f"unknown key {section}{key}. {_suggest(defaults, name)}")
        if is_dataclass(types[name]):
            changes[name] = apply(getattr(defaults, name), value, f"{section}{name}.")
        else:
            changes[name] = _convert(value, types[name], f"{section}{name}")
    return replace(defaults, **changes)


def _convert(value: Any, kind: Any, key: str) -> Any:
    if isinstance(value, list | dict):
        raise AffordwireError(f"{key} takes a single value. Remove the list or mapping under it.")
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise AffordwireError(f"{key} is {value!r:.80}. {error.errors()[0]['msg']}.") from error


def _suggest(defaults: Any, name: str) -> str:
    def paths(values: dict[str, Any], prefix: str) -> dict[str, str]:
        found = {key: prefix + key for key in values}
        for key, value in values.items():
            if isinstance(value, dict):
                found |= paths(value, f"{prefix}{key}.")
        return found

    known = paths(asdict(defaults), "")
    if close := difflib.get_close_matches(name.lower(), known, n=1):
        return f"Did you mean {known[close[0]]}?"
    return f"The keys here are {', '.join(vars(defaults))}."


def _check_structure(text: bytes) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise AffordwireError(f"settings nest at most {MAX_DEPTH} deep. Is this a config file?")
