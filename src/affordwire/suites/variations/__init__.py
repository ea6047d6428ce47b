"""Seeded changes to any task's episodes, by their names under `--vary`."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from affordwire.errors import AffordwireError
from affordwire.sim.episode import Variation

DEFAULT_LEVEL = 3
LEVELS = range(1, 6)
VARIATIONS = {
    name: f"affordwire.suites.variations.{name}:{name.title()}"
    for name in ("layout", "camera", "light", "texture", "robot", "noise", "language")
}
"""Each variation's class, which takes a level. It is imported on use, as it needs MuJoCo."""


def find_variations(names: Sequence[str], level: int = DEFAULT_LEVEL) -> tuple[Variation, ...]:
    """The variations of `--vary NAMES --vary-level LEVEL`.

    Raises:
        AffordwireError: For an unknown name, or a level outside 1 to 5.
    """
    if level not in LEVELS:
        raise AffordwireError(f"--vary-level is from 1 to 5, not {level}.")
    if unknown := [name for name in names if name not in VARIATIONS]:
        raise AffordwireError(f"There is no variation {unknown[0]!r}. Try {', '.join(VARIATIONS)}.")
    return tuple(resolve_name(VARIATIONS[name])(level) for name in VARIATIONS if name in names)


def for_training(variations: Sequence[Any]) -> tuple[Variation, ...]:
    """The same variations, with the choices that evaluation never meets where they have such."""
    return tuple(
        replace(one, training=True) if hasattr(one, "training") else one for one in variations
    )
