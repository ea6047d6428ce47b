"""Reading settings from a YAML or JSON file, with one clear message for whatever is wrong.

A value is read as text and converted to its field's type. YAML's own guesses would make `off` a
boolean, `0100` octal and `1e-4` a string.
"""

import difflib
import re
from dataclasses import asdict, is_dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

import yaml
from pydantic import TypeAdapter, ValidationError

from affordwire.errors import AffordwireError

Settings = TypeVar("Settings")

MAX_BYTES = 64 * 1024
MAX_DEPTH = 8
NOTHING = ("", "~", "null", "none")
LOADER = yaml.CSafeLoader  # Unlike the pure-Python one, it takes JSON that is indented with tabs.


def apply_file(defaults: Settings, path: Path) -> Settings:
    """Return the dataclass `defaults` with the values that the file sets."""
    with path.open("rb") as file:
        text = file.read(MAX_BYTES + 1)
    try:
        if len(text) > MAX_BYTES:
            raise AffordwireError(f"a config file holds at most {MAX_BYTES} bytes. Is this one?")
        _check_depth(text)
        if (root := yaml.compose(text, LOADER)) is None:
            raise AffordwireError("the file sets nothing. Fill it in, or leave out --config.")
        return _apply(defaults, root, "")
    except yaml.YAMLError as error:
        cause = " ".join(re.sub(r'in "<byte string>",', "at", str(error)).split())
        raise AffordwireError(
            f"{path} is not valid YAML or JSON: {cause}. Indent with spaces, and save it as UTF-8."
        ) from error
    except AffordwireError as error:
        raise AffordwireError(f"{path}: {error}") from error


def _apply(defaults: Any, node: yaml.Node, section: str) -> Any:
    if node.value in NOTHING:
        return defaults
    types = get_type_hints(type(defaults))
    if not isinstance(node, yaml.MappingNode):
        raise AffordwireError(
            f"{section[:-1] or 'the file'} must hold `key: value` lines, with a space after each "
            f"colon. Its keys are {', '.join(types)}."
        )
    changes = {}
    for key, value in node.value:
        typed = _text(key, "a key")
        name = typed.lower().replace("-", "_")
        if name not in types:
            raise AffordwireError(f"unknown key {section}{typed:.80}. {_suggest(defaults, name)}")
        if name in changes:
            raise AffordwireError(f"{section}{name} is set twice. Keep one.")
        if is_dataclass(types[name]):
            changes[name] = _apply(getattr(defaults, name), value, f"{section}{name}.")
        else:
            changes[name] = _convert(_text(value, section + name), types[name], section + name)
    return replace(defaults, **changes)


def _text(node: yaml.Node, what: str) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise AffordwireError(
            f"{what} at line {node.start_mark.line + 1} must be a single value, not a collection."
        )
    return node.value.strip()


def _convert(text: str, kind: Any, key: str) -> Any:
    kinds, value = get_args(kind) or (kind,), text
    if type(None) in kinds and text.lower() in NOTHING:
        return None
    if int in kinds and re.fullmatch(r"\d+\.\d{3}", text):
        raise AffordwireError(f"{key} is {text!r}. Write a whole number without a point.")
    if int in kinds and re.fullmatch(r"\d+(\.\d+)?[eE]\+?\d\d?", text):
        value = f"{Decimal(text):f}"
    if text.lower() in kinds:
        value = text.lower()
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise AffordwireError(f"{key} is {text!r:.80}. {error.errors()[0]['msg']}.") from error


def _suggest(defaults: Any, name: str) -> str:
    def paths(values: dict[str, Any], prefix: str) -> dict[str, str]:
        found = {key: prefix + key for key in values}
        for key, value in values.items():
            if isinstance(value, dict):
                found |= paths(value, f"{prefix}{key}.")
        return found

    known = paths(asdict(defaults), "")
    if close := difflib.get_close_matches(name, known, n=1):
        return f"Did you mean {known[close[0]]}?"
    return f"The keys here are {', '.join(vars(defaults))}."


def _check_depth(text: bytes) -> None:
    depth = 0
    for event in yaml.parse(text, LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise AffordwireError(f"settings nest at most {MAX_DEPTH} deep. Is this a config file?")
