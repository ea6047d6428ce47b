"""The `:regions` section of a BDDL file."""

import math
import re
from dataclasses import dataclass

from affordwire.sim.bddl import Group, Word, names_in, refusal, split_group, unknown

ATTRIBUTES = (":target", ":ranges", ":yaw_rotation", ":rgba")


@dataclass(frozen=True)
class Region:
    """Rectangles on the table or floor, or a site that an object's own model defines."""

    name: Word
    target: Word
    """The table, floor, fixture or object that it lies on."""
    ranges: tuple[tuple[float, ...], ...] = ()
    """Each rectangle's least x, least y, greatest x and greatest y, in metres."""
    yaw: tuple[float, ...] = (0, 0)
    """The least and greatest rotation of a fixture that starts in it, in radians."""
    rgba: tuple[float, ...] = (0, 0, 1, 0)

    def __str__(self) -> str:
        ranges = " ".join(map(bracket, self.ranges))
        return (
            f"({self.name} (:target {self.target}) (:ranges ({ranges})) "
            f"(:yaw_rotation ({bracket(self.yaw)})) (:rgba {bracket(self.rgba)}))"
        )


def read_regions(section: Group) -> dict[str, Region]:
    """The regions by the names that conditions use: the target's name, `_`, and their own."""
    regions: dict[str, Region] = {}
    for node in section:
        region = _read_region(node)
        if regions.setdefault(f"{region.target}_{region.name}", region) != region:
            raise refusal(node, f"{region.name} is defined a second time. Rename one")
    return regions


def bracket(items: tuple) -> str:
    return f"({' '.join(map(str, items))})"


def _read_region(node: Word | Group) -> Region:
    name, content = split_group(node, "a region such as (plate_region (:target main_table) ...)")
    names_in(Group([name]))
    given: dict[str, Group] = {}
    for attribute in content:
        keyword, value = split_group(attribute, "an attribute such as (:target main_table)")
        if keyword not in ATTRIBUTES:
            raise unknown(keyword, "region attribute", ATTRIBUTES)
        if given.setdefault(keyword, value) is not value:
            raise refusal(keyword, f"{name} has a second {keyword}")
    if len(given.get(":target", ())) != 1:
        raise refusal(name, f"{name} needs one target, such as (:target main_table)")

    values: dict = {"ranges": tuple(_rows(given.get(":ranges"), 4))}
    if any(left > right or near > far for left, near, right, far in values["ranges"]):
        raise refusal(given[":ranges"], "a range is least x, least y, greatest x, greatest y")
    for field, key, width in ("yaw", ":yaw_rotation", 2), ("rgba", ":rgba", 4):
        for row in _rows(given.get(key), width):  # As in LIBERO, the last one counts.
            values[field] = row
    return Region(name, names_in(given[":target"])[0], **values)


def _rows(group: Group | None, width: int) -> list[tuple[float, ...]]:
    """Each run of `width` numbers in `group`, however many brackets are around it."""
    if not group:
        return []
    if all(isinstance(item, Group) for item in group):
        return [row for item in group for row in _rows(item, width)]
    if len(group) != width or any(isinstance(item, Group) for item in group):
        raise refusal(group, f"expected {width} numbers with spaces between them")
    return [tuple(map(_number, group))]


def _number(word: Word) -> float:
    """A number, or a product such as -3*np.pi/4. LIBERO would run an angle as Python code."""
    text = re.sub(r"(np\.|numpy\.|math\.)?\bpi\b", repr(math.pi), word)
    first, *rest = re.split(r"([*/])", text)
    try:
        value = float(first)
        for operator, factor in zip(rest[::2], rest[1::2], strict=True):
            value = value * float(factor) if operator == "*" else value / float(factor)
    except (ValueError, ZeroDivisionError):
        value = math.nan
    if not math.isfinite(value):
        raise refusal(word, f"{word[:40]!r} is not a number. Write one like -0.25 or pi/2")
    return value
