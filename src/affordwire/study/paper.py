"""The paper's figures, in percent, and the contrasts between variants that its claims rest on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from affordwire.model.config import WIRINGS

BACKBONE = "Qwen/Qwen3-VL-2B-Instruct"
STEPS, BATCH_SIZE = 20_000, 128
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

DAGGER = "\N{DAGGER}"

BRIDGED = tuple(name for name, wiring in WIRINGS.items() if wiring.head and wiring.stop_gradient)
"""The paper's two topologies by two initialisations. Probe 2 zeroes the bridge of each."""
LAZY = tuple(name for name in BRIDGED if WIRINGS[name].start == "lazy")
ACTIVE = tuple(name for name in BRIDGED if WIRINGS[name].start == "active")

ZEROING: dict[str, dict[str, float]] = {
    "cat-lazy": {"libero_goal": 95.6 - 94.8, "libero_10": 83.2 - 82.6},
    **{wiring: {"libero_goal": -28.0} for wiring in ACTIVE},
}
"""Section IV-F zeroes cat-lazy, and an active bridge whose topology it does not name."""


@dataclass(frozen=True)
class PaperValue:
    """One of the paper's numbers, or None where it gives none."""

    value: float | None
    preliminary: bool = False
    """Whether it comes from a preliminary configuration. It is then formatted with a dagger."""

    def __format__(self, spec: str) -> str:
        return "" if self.value is None else f"{self.value:{spec}}{DAGGER * self.preliminary}"


def zeroed(wiring: str) -> str:
    """The name of a wiring's evaluation with its bridge zeroed."""
    return f"{wiring}-zeroed"


def over(figures: Mapping[str, float], suites: Sequence[str]) -> float | None:
    """The paper's figure for these suites together, if it gives one."""
    if ALL in figures and set(suites) == set(SUITES):
        return figures[ALL]
    return fmean(figures[suite] for suite in suites) if set(suites) <= figures.keys() else None


@dataclass(frozen=True)
class Contrast:
    """The mean success of some variants minus that of others."""

    name: str
    plus: tuple[str, ...]
    minus: tuple[str, ...]
    stated: Mapping[str, float] = field(default_factory=dict)
    """The paper's value by suite, where it does not follow from Table I."""
    stated_preliminary: bool = False
    suite: str | None = None
    """The one suite that it is about, if not all."""
    parts: tuple["Contrast", ...] = ()
    """The contrasts whose mean it is. It stands for them only if they agree."""

    @property
    def preliminary(self) -> bool:
        return self.stated_preliminary or bool(PRELIMINARY & {*self.plus, *self.minus})

    def in_paper(self, suites: Sequence[str]) -> PaperValue:
        """The paper's value on these suites, in points."""
        return PaperValue(self._value([self.suite] if self.suite else suites), self.preliminary)

    def overall(self) -> PaperValue:
        """The paper's value on all the suites for which it gives one."""
        return self.in_paper(
            [one for one in SUITES if one in self.stated and ALL not in self.stated] or SUITES
        )

    def _value(self, suites: Sequence[str]) -> float | None:
        if self.stated:
            return over(self.stated, suites)
        rates = [over(TABLE_I.get(arm, {}), suites) for arm in self.plus + self.minus]
        known = [rate for rate in rates if rate is not None]
        if len(known) < len(rates):
            return None
        return fmean(known[: len(self.plus)]) - fmean(known[len(self.plus) :])


def versus(first: str, second: str, suite: str | None = None) -> Contrast:
    name = f"{first} against {second}" + (f" on {suite}" if suite else "")
    return Contrast(name, (first,), (second,), suite=suite)


def zeroing(wiring: str) -> Contrast:
    """A wiring with its bridge zeroed, against the same one intact."""
    name, stated = f"{wiring}: zeroed against intact", ZEROING.get(wiring, {})
    return Contrast(name, (zeroed(wiring),), (wiring,), stated, wiring in ACTIVE)


def pooled(name: str, *pairs: tuple[str, str]) -> Contrast:
    plus, minus = zip(*pairs, strict=True)
    return Contrast(name, plus, minus, parts=tuple(versus(*pair) for pair in pairs))


HEAD = Contrast("Head: res-active against base", ("res-active",), ("base",))
INITIALISATION = pooled(
    "Initialisation: active against lazy", ("cat-active", "cat-lazy"), ("res-active", "res-lazy")
)
TOPOLOGY = pooled(
    "Topology: residual against concatenation",
    ("res-lazy", "cat-lazy"),
    ("res-active", "cat-active"),
)
STOP_GRADIENT = Contrast("Stop-gradient: with against without", ("res-active",), ("no-stop-grad",))
PRIMARY = HEAD, INITIALISATION, TOPOLOGY, STOP_GRADIENT
"""The four comparisons that a study is for. They are corrected as one family."""

LAZY_HEAD = pooled("Head: lazy against base", ("cat-lazy", "base"), ("res-lazy", "base"))
ORACLE = Contrast(
    "Oracle: oracle-input against base",
    ("oracle-input",),
    ("base",),
    stated={ALL: -5.6, "libero_goal": -5.5, "libero_10": -19.0},
)
SECONDARY = (
    LAZY_HEAD,
    *INITIALISATION.parts,
    *TOPOLOGY.parts,
    versus("cat-active", "res-lazy"),
    versus("res-active", "cat-lazy"),
    versus("no-stop-grad", "base"),
    ORACLE,
    *map(zeroing, BRIDGED),
    versus("res-active", "base", "libero_goal"),
    versus("res-active", "base", "libero_10"),
    versus("cat-lazy", "base", "libero_10"),
)
"""All others that a claim rests on, which are a second family."""
