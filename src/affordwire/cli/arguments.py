"""Parsing a command's arguments."""

from collections.abc import Callable
from typing import TypeVar

import tyro

Options = TypeVar("Options")
MARKERS = (tyro.conf.OmitArgPrefixes,)


def parse_arguments(
    command: Callable[..., Options], arguments: list[str], prog: str, description: str | None = None
) -> Options:
    """Call a function, or fill a dataclass, from flags that carry no prefix."""
    return tyro.cli(command, args=arguments, prog=prog, description=description, config=MARKERS)
