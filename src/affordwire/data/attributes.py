"""A demo file's HDF5 attributes. Any of them may be missing, or not what LIBERO writes."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

Value = TypeVar("Value", str, dict, list)


def text(attributes: Mapping[str, Any], name: str) -> str:
    """An attribute as text, whether it was stored as that or as bytes."""
    value = attributes.get(name, "")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def json_field(attributes: Mapping[str, Any], name: str, *keys: str, kind: type[Value]) -> Value:
    """The value under nested `keys` in an attribute that holds JSON. Empty if it is no `kind`."""
    try:
        value = json.loads(text(attributes, name))
        for key in keys:
            value = value[key]
    except (ValueError, KeyError, TypeError):
        return kind()
    return value if isinstance(value, kind) else kind()
