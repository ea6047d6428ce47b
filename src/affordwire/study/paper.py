"""The paper's figures, in percent, and the contrasts between variants that its claims rest on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

BACKBONE = "Qwen/Qwen3-VL-2B-Instruct"
AFFORDANCE_VLA = 95.8
ALL = "all"
TASKS_IN_A_SUITE = 10
SUITES = ("libero_object", "libero_spatial", "libero_goal", "libero_10")

TABLE_I = {
    wiring: dict(zip(SUITES, row, strict=True))
    for wiring, row in {
        "base": (98.0, 98.6, 90.6, 85.2),
        "no-stop-grad": (100.0, 92.0, 62.0, 88.0),
        "cat-lazy": (99.4, 98.2, 94.8, 82.6),
        "res-lazy": (98.8, 96.8, 93.4, 85.2),
        "cat-active": (98.0, 99.6, 96.0, 89.4),
        "res-active": (98.8, 98.4, 96.2, 91.4),
    }.items()
}
TABLE_I["oracle-input"] = {ALL: 88.3}  # From section IV-E, which gives no rate by suite.
PRELIMINARY = {"no-stop-grad", "oracle-input"}
"""Variants that the paper measured in a preliminary configuration of its pipeline."""

LAZY = ("cat-lazy", "res-lazy")
ACTIVE = ("cat-active", "res-active")


def zeroed(wiring: str) -> str:
    """The name of a wiring's evaluation with its bridge silenced."""
    return f"{wiring}-zeroed"


def over(figures: Mapping[str, float], suites: Sequence[str]) -> float | None:
    """The paper's figure for these suites together, if it gives one."""
    if ALL in figures and set(suites) == set(SUITES):
        return figures[ALL]
    return fmean(figures[suite] for suite in suites) if set(suites) <= figures.keys() else None


@dataclass(frozen=True)
class Contrast:
    """The mean success of some variants, less that of others."""

    name: str
    plus: tuple[str, ...]
    minus: tuple[str, ...]
    stated: Mapping[str, float] = field(default_factory=dict)
    """The paper's value by suite, where it does not follow from Table I."""
    stated_preliminary: bool = False
    suite: str | None = None
    """The one suite that it is about, if not all."""

    @property
    def preliminary(self) -> bool:
        return self.stated_preliminary or bool(PRELIMINARY & {*self.plus, *self.minus})

    def in_paper(self, suites: Sequence[str]) -> float | None:
        suites = [self.suite] if self.suite else suites
        if self.stated:
            return over(self.stated, suites)
        rates = [over(TABLE_I.get(arm, {}), suites) for arm in self.plus + self.minus]
        known = [rate for rate in rates if rate is not None]
        if len(known) < len(rates):
            return None
        return fmean(known[: len(self.plus)]) - fmean(known[len(self.plus) :])


def versus(first: str, second: str, suite: str | None = None) -> Contrast:
    return Contrast(f"{first} against {second}", (first,), (second,), suite=suite)


def zeroing(name: str, wirings: tuple[str, ...]) -> Contrast:
    """Section IV-F zeroes cat-lazy, and an active bridge whose topology it does not name."""
    stated: dict[str, float] = {}
    if "cat-lazy" in wirings:
        stated = {"libero_goal": 95.6 - 94.8, "libero_10": 83.2 - 82.6}
    elif set(wirings) <= set(ACTIVE):
        stated = {"libero_goal": -28.0}
    return Contrast(name, tuple(map(zeroed, wirings)), wirings, stated, wirings[0] in ACTIVE)


HEAD = Contrast("Head: res-active against base", ("res-active",), ("base",))
LAZY_HEAD = Contrast("Head: lazy against base", LAZY, ("base",))
INITIALISATION = Contrast("Initialisation: active against lazy", ACTIVE, LAZY)
TOPOLOGY = Contrast(
    "Topology: residual against concatenation",
    ("res-lazy", "res-active"),
    ("cat-lazy", "cat-active"),
)
STOP_GRADIENT = Contrast("Stop-gradient: with against without", ("res-active",), ("no-stop-grad",))
ORACLE = Contrast(
    "Oracle: oracle-input against base",
    ("oracle-input",),
    ("base",),
    stated={ALL: -5.6, "libero_goal": -5.5, "libero_10": -19.0},
)
EFFECTS = (
    HEAD,
    LAZY_HEAD,
    INITIALISATION,
    versus("cat-active", "cat-lazy"),
    versus("res-active", "res-lazy"),
    TOPOLOGY,
    versus("res-lazy", "cat-lazy"),
    versus("res-active", "cat-active"),
    STOP_GRADIENT,
    versus("no-stop-grad", "base"),
    ORACLE,
)
