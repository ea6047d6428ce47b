"""Parsing a command's arguments, as people type them."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import tyro

from affordwire.errors import AffordwireError

Options = TypeVar("Options")
MAX_RANGE = 10_000


def parse_arguments(
    command: Callable[..., Options],
    arguments: list[str],
    prog: str,
    description: str | None = None,
    negations: bool = True,
) -> Options:
    """Call a function, or fill a dataclass, from flags that carry no prefix.

    A flag that takes a list may be repeated, and its values separated by commas. A list of
    numbers may hold ranges such as 0-4. A choice such as res-active may be typed Res_Active.
    With `negations`, each switch also has a --no- form.
    """
    markers = [tyro.conf.OmitArgPrefixes] + [tyro.conf.FlagCreatePairsOff] * (not negations)
    flags = list(_flags(command))
    lists = {flag: get_args(kind)[0] for flag, kind in flags if get_origin(kind) in (tuple, list)}
    arguments = list(_respell(_gather_lists(arguments, lists), dict(flags) | lists))
    return tyro.cli(
        command, args=arguments, prog=prog, description=description, config=tuple(markers)
    )


def expand_home(argument: str) -> str:
    """A shell leaves the ~ in `--out=~/results`, and in quotes."""
    flag, value = re.fullmatch(r"(--[\w-]+=|)(.*)", argument, re.DOTALL).groups()  # type: ignore[union-attr]
    return flag + os.path.expanduser(value)  # noqa: PTH111 (pathlib would also normalise a URL)


def _flags(command: Any) -> Iterator[tuple[str, Any]]:
    """Each flag, with each type but None that it takes."""
    for name, hint in get_type_hints(command).items():
        for kind in get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]:
            if is_dataclass(kind):
                yield from _flags(kind)
            elif kind is not NoneType:
                yield f"--{name.replace('_', '-')}", kind


def _respell(arguments: list[str], kinds: dict[str, Any]) -> Iterator[str]:
    """Write the value of a flag with fixed choices as that choice is written."""
    choices: tuple[str, ...] = ()
    for argument in arguments:
        flag, equals, value = "", "", argument
        if argument.startswith("--"):
            flag, equals, value = argument.partition("=")
            kind = kinds.get(flag.replace("_", "-"))
            choices = get_args(kind) if get_origin(kind) is Literal else ()
        spelling = value.lower().replace("_", "-")
        yield flag + equals + (spelling if spelling in choices else value)


def _gather_lists(arguments: list[str], kinds: dict[str, type]) -> list[str]:
    """Move each list to the end, once and with all its values. tyro would keep only the last."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    rest: list[str] = []
    lists: dict[str, list[str]] = {}
    current = None
    for argument in arguments[:end]:
        name, equals, value = argument.partition("=")
        if (flag := name.replace("_", "-")) in kinds:
            lists.setdefault(flag, []).extend(_items(value, kinds[flag]))
            current = None if equals else flag
        elif current and not re.match(r"--?[a-z]", argument):
            lists[current] += _items(argument, kinds[current])
        else:
            rest.append(argument)
            current = None
    return (
        rest + [word for flag, items in lists.items() for word in (flag, *items)] + arguments[end:]
    )


def _items(text: str, kind: type) -> list[str]:
    if kind is not int and text and os.path.exists(text):  # noqa: PTH110 (it never raises)
        return [text]
    if kind is Path:
        return [text] if text else []
    parts = re.split(r"[\s,\[\]]", text) if kind is int else text.split(",")
    items = [part.strip() for part in parts if part.strip()]
    return [number for item in items for number in _range(item)] if kind is int else items


def _range(item: str) -> list[str]:
    if not (ends := re.fullmatch(r"(\d{1,9})(?:-|\N{EN DASH})(\d{1,9})", item)):
        return [item]
    first, last = map(int, ends.groups())
    if not 0 <= last - first < MAX_RANGE:
        raise AffordwireError(f"{item} is no range. Write the lower number first, as in 0-4.")
    return list(map(str, range(first, last + 1)))
