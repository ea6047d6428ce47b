"""Seeded changes to any task's episodes, by their names under `--vary`."""

from collections.abc import Callable, Sequence

from affordwire.errors import AffordwireError
from affordwire.sim.episode import Variation

DEFAULT_LEVEL = 3
VARIATIONS: dict[str, Callable[[int], Variation]] = {}


def find_variations(names: Sequence[str], level: int = DEFAULT_LEVEL) -> tuple[Variation, ...]:
    """The variations of `--vary NAMES --vary-level LEVEL`."""
    if unknown := [name for name in names if name not in VARIATIONS]:
        raise AffordwireError(f"There is no variation {unknown[0]!r}. Try {', '.join(VARIATIONS)}.")
    return tuple(make(level) for name, make in VARIATIONS.items() if name in names)
