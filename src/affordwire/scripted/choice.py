"""Choosing among ways to do something, so that like scenes get the same one."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

Option = TypeVar("Option")


class NoWayError(Exception):
    """A skill finds no grasp, place or path."""


def first_clear(
    options: Iterable[Option], clearance: Callable[[Option], float], wanted: float
) -> Option:
    """The first option with the `wanted` clearance, or else the one that comes nearest to it.

    Raises:
        NoWayError: If there is no option within the arm's reach.
    """
    best, most = None, -np.inf
    for option in options:
        if (room := clearance(option)) >= wanted:
            return option
        if room > most:
            best, most = option, room
    if best is None:
        raise NoWayError
    return best
