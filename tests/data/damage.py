"""Ways in which a dataset's files get damaged."""

import json

import numpy as np


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def empty(path):
    path.write_bytes(b"")


def zero(path):
    path.write_bytes(bytes(path.stat().st_size))


def remove(path):
    path.unlink()


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if path.suffix == ".npz" else -5] ^= 1
    path.write_bytes(content)


def swap(path):
    """Exchange it with another episode's file, of the same length if there is one."""
    others = sorted(set(path.parent.glob(f"*{path.suffix}")) - {path})
    other = min(others, key=lambda other: abs(other.stat().st_size - path.stat().st_size))
    contents = path.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0])
    path.write_bytes(contents[1])


def reverse_rows(path):
    np.save(path, np.load(path)[::-1])


def edit_json(change):
    def edit(path):
        content = json.loads(path.read_text())
        change(content)
        path.write_text(json.dumps(content))

    return edit
