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
NUMBERS = "biuf"  # The kinds of NumPy dtype that a message may hold.
ARRAY_HEADERS = frozenset([*range(0x90, 0xA0), 0xDC, 0xDD])
MAP_HEADERS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])


def pack(message: Any) -> bytes:
    return msgpack.packb(message, default=_encode)


def unpack(frame: bytes | str) -> dict[Any, Any]:
    """The map in a frame. Its arrays are read-only, and only ever hold numbers."""
    if isinstance(frame, str):
        raise AffordwireError("a message is a binary msgpack frame, and this one is text.")
    try:
        _check_size(frame)
        message = msgpack.unpackb(frame, object_hook=_decode)
    except (
        ValueError,
        TypeError,
        KeyError,
        OverflowError,
        SyntaxError,
        msgpack.OutOfData,
    ) as error:
        cause = f"{type(error).__name__}: {error}"
        raise AffordwireError(f"the message is not openpi's msgpack ({cause:.200}).") from error
    if not isinstance(message, dict):
        raise AffordwireError(f"a message is a map, not a {type(message).__name__}.")
    return message


def api_key(variable: str = API_KEY_VARIABLE) -> str:
    """The key in the environment, if any. A flag would show in process lists."""
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise AffordwireError(f"{variable} must be one line of ASCII. Choose another key.")
    return key


def authorization(key: str) -> str:
    return f"Api-Key {key}"


def _check_size(frame: bytes) -> None:
    """Count the entries from their headers alone: a byte of msgpack can become 60 of Python."""
    reader = msgpack.Unpacker(max_buffer_size=len(frame) + 1)
    reader.feed(frame)
    unread, items = 1, 0
    while unread:
        kind = frame[reader.tell()] if reader.tell() < len(frame) else None
        entries = 0
        if kind in ARRAY_HEADERS:
            entries = reader.read_array_header()
            unread += entries
        elif kind in MAP_HEADERS:
            entries = reader.read_map_header()
            unread += 2 * entries
        else:
            reader.skip()
        unread, items = unread - 1, items + entries
        if items > MAX_ITEMS:
            raise ValueError(f"over {MAX_ITEMS} items; send images as NumPy arrays")


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    array = np.asarray(value)  # A user's policy may answer with tensors.
    if array.dtype.kind not in NUMBERS:
        raise TypeError(f"{type(value).__name__} cannot be sent")
    described = {b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}
    return {b"__ndarray__": True} | described


def _decode(entries: dict[Any, Any]) -> Any:
    if b"__ndarray__" in entries:
        dtype = np.dtype(str(entries[b"dtype"])[:8])
        if dtype.kind not in NUMBERS:
            raise ValueError(f"arrays hold numbers, not {dtype}")
        return np.frombuffer(entries[b"data"], dtype).reshape(entries[b"shape"])
    if b"__npgeneric__" in entries:
        return entries[b"data"]
    return entries
