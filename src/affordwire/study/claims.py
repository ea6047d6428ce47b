"""The paper's claims, and the fixed rules by which a study's results decide each one."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from affordwire.evaluation.estimate import Estimate
from affordwire.model.config import WIRINGS
from affordwire.study import paper
from affordwire.study.paper import ACTIVE, LAZY, Contrast, versus, zeroing
from affordwire.study.results import NEAR, Results

NEGLIGIBLE = 2.0
"""Points of success within which two policies count as equal."""
FLOOR = 0.1
"""Policies that all succeed less often than this are too weak to be judged."""
TOO_WEAK = "in policies that almost never succeed"


class Verdict(Enum):
    """Each has its words for a study at the paper's scale, and for any other."""

    HOLDS = "supported", "seen at this scale"
    FAILS = "contradicted", "ruled out at this scale"
    OPEN = "unresolved", "cannot be told"
    NONE = "no verdict", "no verdict"

    def words(self, results: Results) -> str:
        return self.value[not results.is_papers_scale]


@dataclass(frozen=True)
class Finding:
    paper: str
    ours: str
    verdict: Verdict = Verdict.OPEN


# Each claim says that all its contrasts are positive (1), negative (-1) or nil (0).
ON_SUCCESS: dict[str, tuple[int, list[Contrast]]] = {
    "res-active beats base": (1, [paper.HEAD]),
    "res-active beats base on Goal": (1, [versus("res-active", "base", "libero_goal")]),
    "res-active beats base on Long": (1, [versus("res-active", "base", "libero_10")]),
    "The stop-gradient helps": (1, [paper.STOP_GRADIENT]),
    "A head without the stop-gradient is worse than no head": (
        -1,
        [versus("no-stop-grad", "base")],
    ),
    "An active bridge beats a lazy one": (1, [paper.INITIALISATION]),
    "Initialisation outweighs topology: cat-active beats res-lazy, and res-active beats cat-lazy": (
        1,
        [versus("cat-active", "res-lazy"), versus("res-active", "cat-lazy")],
    ),
    "res-active beats cat-active": (1, [versus("res-active", "cat-active")]),
    "res-lazy and cat-lazy tie": (0, [versus("res-lazy", "cat-lazy")]),
    "cat-lazy is worse than base on Long": (-1, [versus("cat-lazy", "base", "libero_10")]),
    "A head with a lazy bridge beats base": (1, [paper.LAZY_HEAD]),
    "The true heatmap as an input hurts": (-1, [paper.ORACLE]),
    **{f"Zeroing the bridge of {name} changes nothing": (0, [zeroing(name)]) for name in LAZY},
    **{f"Zeroing the bridge of {name} hurts": (-1, [zeroing(name)]) for name in ACTIVE},
}


def judge(results: Results) -> Iterator[tuple[str, Finding]]:
    """Each claim with its finding. One whose two halves disagree has a finding for each."""
    for claim, (sign, contrasts) in ON_SUCCESS.items():
        if len(parts := results.unpooled(contrasts[0])) == 1:
            yield claim, on_success(results, sign, contrasts)
        else:
            yield from ((f"{claim}: {one.name}", on_success(results, sign, [one])) for one in parts)
    for claim, one in _diagnostics(results):
        untrained = one.verdict != Verdict.NONE and too_weak(results, results.wirings)
        yield claim, Finding(one.paper, f"{one.ours}, {TOO_WEAK}") if untrained else one
    yield "An active bridge opens with a far higher action loss", _opening_loss(results)
    yield "Head and bridge add under 1% to the parameters", _parameters(results)
    yield "res-active matches AffordanceVLA", _rival(results)


def too_weak(results: Results, arms: Iterable[str]) -> bool:
    return all(results.successes(arm).mean() < FLOOR for arm in arms)


def decide(estimate: Estimate | None, sign: int, claimed: float | None) -> Verdict:
    """The verdict on a difference that is claimed to be positive (1), negative (-1) or nil (0)."""
    if estimate is None or estimate.interval is None:
        return Verdict.OPEN
    if sign == 0:
        low, high = estimate.interval
        if low > -NEGLIGIBLE and high < NEGLIGIBLE:
            return Verdict.HOLDS
        return Verdict.FAILS if low > NEGLIGIBLE or high < -NEGLIGIBLE else Verdict.OPEN
    low, high = sorted(sign * end for end in estimate.interval)
    if low > 0:
        return Verdict.HOLDS
    return Verdict.FAILS if high < max(0, sign * (claimed or 0)) else Verdict.OPEN


def on_success(results: Results, sign: int, contrasts: Sequence[Contrast]) -> Finding:
    estimates = [results.effect(contrast) for contrast in contrasts]
    claimed = [results.in_paper(one) for one in contrasts]
    theirs = "; ".join(f"{figure:+z.1f}" or "not given" for figure in claimed)
    if None in estimates:
        return Finding(theirs, "not run", Verdict.NONE)
    ours = "; ".join(f"{estimate:+z.1f}" for estimate in estimates)
    arms = {arm for contrast in contrasts for arm in contrast.plus + contrast.minus}
    if len(results.seeds(*arms)) < 2:
        return Finding(theirs, f"{ours}, from one seed")
    if too_weak(results, arms):
        return Finding(theirs, f"{ours}, {TOO_WEAK}")
    verdicts = {
        decide(estimate, sign, figure.value)
        for estimate, figure in zip(estimates, claimed, strict=True)
    }
    if Verdict.FAILS in verdicts:
        return Finding(theirs, ours, Verdict.FAILS)
    return Finding(theirs, ours, Verdict.HOLDS if verdicts == {Verdict.HOLDS} else Verdict.OPEN)


def _diagnostics(results: Results) -> Iterator[tuple[str, Finding]]:
    """Claims about single runs. They are decided only if every run falls on the same side."""
    ratios = [cell.final("bridge_ratio") for cell in results.of(*LAZY)]
    yield (
        "A lazy bridge stays small (under 10% of the identity path)",
        _all_within("a few percent", ratios, "{:.1%}", high=0.1),
    )
    wired = results.of(*paper.BRIDGED)
    errors = [cell.final("peak_error_agentview") for cell in wired]
    yield (
        f"The head's peak is accurate on held-out demos (within {NEAR:.0%} of the image side)",
        _all_within("a few pixels", errors, "{:.1f} px", high=NEAR * results.study.size),
    )
    followed = [cell.instructions.followed for cell in wired if cell.instructions]
    yield (
        "The peak follows the instruction (in at least 80% of swaps)",
        _all_within("no figure", followed, "{:.0%}", low=0.8),
    )


def _opening_loss(results: Results) -> Finding:
    """The tokens and r are both normalised, so two settings decide this before any training."""
    losses = {(WIRINGS[one.wiring], one.seed): one.initial_loss for one in results.of(*LAZY)}
    factors = [
        cell.initial_loss / lazy_loss
        for cell in results.of(*ACTIVE)
        if cell.initial_loss
        and (lazy_loss := losses.get((replace(WIRINGS[cell.wiring], start="lazy"), cell.seed)))
    ]
    finding = _all_within("about 10 times", factors, "{:.2f} times")
    cause = ", as --bridge-scale and --output-norm decide" if factors else ""
    return Finding(finding.paper, finding.ours + cause, Verdict.NONE)


def _all_within(
    theirs: str,
    values: Sequence[float | None],
    form: str,
    low: float = -math.inf,
    high: float = math.inf,
) -> Finding:
    known = [value for value in values if value is not None]
    if not known:
        return Finding(theirs, "not run", Verdict.NONE)
    ours = " to ".join(dict.fromkeys(form.format(end(known)) for end in (min, max)))
    within = {low <= value <= high for value in known}
    if len(within) == 2:
        return Finding(theirs, ours)
    return Finding(theirs, ours, Verdict.HOLDS if all(within) else Verdict.FAILS)


def _parameters(results: Results) -> Finding:
    wired, base = results.of("res-active"), results.of("base")
    shares = [wired[0].parameters / base[0].parameters - 1] if wired and base else []
    finding = _all_within("under 1%", shares, "{:.2%}", high=0.01)
    if shares and results.study.backbone != paper.BACKBONE:
        return Finding(finding.paper, f"{finding.ours}, on another backbone", Verdict.NONE)
    return finding


def _rival(results: Results) -> Finding:
    theirs = f"96.2 against {paper.AFFORDANCE_VLA}"
    if not (results.is_papers_scale and results.of("res-active")):
        return Finding(theirs, "needs the paper's backbone and protocol", Verdict.NONE)
    ours = results.rate("res-active")
    low, high = ours.interval or (0, 100)
    if len(results.seeds("res-active")) < 2:
        return Finding(theirs, f"{ours:z.1f}, from one seed")
    bar = paper.AFFORDANCE_VLA - NEGLIGIBLE
    verdict = Verdict.HOLDS if low > bar else Verdict.FAILS if high < bar else Verdict.OPEN
    return Finding(theirs, f"{ours:z.1f}", verdict)
