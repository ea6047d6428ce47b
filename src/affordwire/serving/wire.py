"""The format that openpi and StarVLA share: msgpack, with NumPy arrays as maps of raw bytes."""

import os
from typing import Any

import msgpack
import numpy as np

from affordwire.errors import AffordwireError

API_KEY_VARIABLE = "AFFORDWIRE_API_KEY"
OPENPI_IMAGES = ("observation/image", "observation/wrist_image")
OPENPI_STATE = "observation/state"

MAX_MESSAGE_BYTES = 32 << 20
MAX_ITEMS = 10_000
"""Most entries in all the lists and maps of a message. An array counts as a few."""


def pack(message: Any) -> bytes:
    return msgpack.packb(message, default=_encode)


def unpack(frame: bytes | str) -> dict[Any, Any]:
    """The map in a frame. Its arrays are read-only, and only ever hold numbers."""
    if isinstance(frame, str):
        raise AffordwireError("a message is a binary msgpack frame, and this one is text.")
    items = 0

    def count(container: Any) -> Any:  # A byte of msgpack can become 60 bytes of Python.
        nonlocal items
        items += len(container)
        if items > MAX_ITEMS:
            raise ValueError(f"over {MAX_ITEMS} items; send images as NumPy arrays")
        return container

    try:
        message = msgpack.unpackb(
            frame,
            object_hook=lambda entries: _decode(count(entries)),
            list_hook=count,
            max_array_len=MAX_ITEMS,
            max_map_len=MAX_ITEMS,
        )
    except (ValueError, TypeError, KeyError, OverflowError, SyntaxError) as error:
        cause = f"{type(error).__name__}: {error}"
        raise AffordwireError(f"the message is not openpi's msgpack ({cause:.200}).") from error
    if not isinstance(message, dict):
        raise AffordwireError(f"a message is a map, not a {type(message).__name__}.")
    return message


def api_key() -> str:
    """The key in the environment, if any. A flag would show in process lists."""
    key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise AffordwireError(f"{API_KEY_VARIABLE} must be one line of ASCII. Choose another key.")
    return key


def authorization(key: str) -> str:
    return f"Api-Key {key}"


def _encode(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        described = {b"data": value.tobytes(), b"dtype": value.dtype.str, b"shape": value.shape}
        return {b"__ndarray__": True} | described
    raise TypeError(f"{type(value).__name__} cannot be sent")


def _decode(entries: dict[Any, Any]) -> Any:
    if b"__ndarray__" in entries:
        dtype = np.dtype(str(entries[b"dtype"])[:8])
        if dtype.kind not in "biuf":
            raise ValueError(f"arrays hold numbers, not {dtype}")
        return np.frombuffer(entries[b"data"], dtype).reshape(entries[b"shape"])
    if b"__npgeneric__" in entries:
        return entries[b"data"]
    return entries
