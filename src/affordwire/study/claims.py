"""The paper's claims, and the fixed rules by which a study's results decide each one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from affordwire.evaluation.estimate import Estimate
from affordwire.evaluation.settings import EvalSettings
from affordwire.model.config import WIRINGS
from affordwire.study import paper
from affordwire.study.paper import ACTIVE, LAZY, Contrast, versus, zeroing
from affordwire.study.results import NEAR, Results
from affordwire.study.statistics import rate

Verdict = Literal["supported", "contradicted", "unresolved"]

NEGLIGIBLE = 2.0
"""Points of success within which two policies count as equal."""
FLOOR = 0.1
"""Policies that all succeed less often than this are too weak to be compared."""


@dataclass(frozen=True)
class Finding:
    paper: str
    ours: str
    verdict: Verdict = "unresolved"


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
    "Zeroing a lazy bridge changes nothing": (0, [zeroing("lazy", LAZY)]),
    "Zeroing an active bridge hurts": (-1, [zeroing("active", ACTIVE)]),
}


def judge(results: Results) -> Iterator[tuple[str, Finding]]:
    """Each claim with its finding."""
    for claim, (sign, contrasts) in ON_SUCCESS.items():
        yield claim, _on_success(results, sign, contrasts)
    yield from _diagnostics(results)
    yield "Head and bridge add under 1% to the parameters", _parameters(results)
    yield "res-active matches AffordanceVLA", _rival(results)


def decide(estimate: Estimate | None, sign: int, claimed: float | None) -> Verdict:
    """The verdict on a difference that is claimed to be positive (1), negative (-1) or nil (0)."""
    if estimate is None or estimate.interval is None:
        return "unresolved"
    if sign == 0:
        low, high = estimate.interval
        if low > -NEGLIGIBLE and high < NEGLIGIBLE:
            return "supported"
        return "contradicted" if low > NEGLIGIBLE or high < -NEGLIGIBLE else "unresolved"
    low, high = sorted(sign * end for end in estimate.interval)
    if low > 0:
        return "supported"
    return "contradicted" if high < max(0, sign * (claimed or 0)) else "unresolved"


def _on_success(results: Results, sign: int, contrasts: Sequence[Contrast]) -> Finding:
    estimates = [results.effect(contrast) for contrast in contrasts]
    claimed = [one.in_paper(results.suites) for one in contrasts]
    theirs = "; ".join(f"{figure:+z.1f}" or "not given" for figure in claimed)
    if None in estimates:
        return Finding(theirs, "not run")
    ours = "; ".join(f"{estimate:+z.1f}" for estimate in estimates)
    arms = {arm for contrast in contrasts for arm in contrast.plus + contrast.minus}
    if len(results.seeds(*arms)) < 2:
        return Finding(theirs, f"{ours}, from one seed")
    if all(results.successes(arm).mean() < FLOOR for arm in arms):
        return Finding(theirs, f"{ours}, between policies that almost never succeed")
    verdicts = {
        decide(estimate, sign, figure.value if results.whole_suites else None)
        for estimate, figure in zip(estimates, claimed, strict=True)
    }
    if "contradicted" in verdicts:
        return Finding(theirs, ours, "contradicted")
    return Finding(theirs, ours, "supported" if verdicts == {"supported"} else "unresolved")


def _diagnostics(results: Results) -> Iterator[tuple[str, Finding]]:
    """Claims about single runs. They are decided only if every run falls on the same side."""
    ratios = [cell.final("bridge_ratio") for cell in results.of(*LAZY)]
    yield (
        "A lazy bridge stays small (under 10% of the identity path)",
        _all_within("a few percent", ratios, "{:.1%}", high=0.1),
    )
    losses = {(WIRINGS[cell.wiring], cell.seed): cell.initial_loss for cell in results.cells}
    factors = [
        cell.initial_loss / lazy_loss
        for cell in results.of(*ACTIVE)
        if cell.initial_loss
        and (lazy_loss := losses.get((replace(WIRINGS[cell.wiring], start="lazy"), cell.seed)))
    ]
    yield (
        "An active bridge's initial action loss is far higher (over 3.2 times a lazy one's)",
        _all_within("about 10 times", factors, "{:.2f} times", low=math.sqrt(10)),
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


def _all_within(
    theirs: str,
    values: Sequence[float | None],
    form: str,
    low: float = -math.inf,
    high: float = math.inf,
) -> Finding:
    known = [value for value in values if value is not None]
    if not known:
        return Finding(theirs, "not run")
    ours = " to ".join(dict.fromkeys(form.format(end(known)) for end in (min, max)))
    within = {low <= value <= high for value in known}
    if len(within) == 2:
        return Finding(theirs, ours)
    return Finding(theirs, ours, "supported" if all(within) else "contradicted")


def _parameters(results: Results) -> Finding:
    wired, base = results.of("res-active"), results.of("base")
    shares = [wired[0].parameters / base[0].parameters - 1] if wired and base else []
    finding = _all_within("under 1%", shares, "{:.2%}", high=0.01)
    if shares and results.study.backbone != paper.BACKBONE:
        return Finding(finding.paper, f"{finding.ours}, on another backbone")
    return finding


def _rival(results: Results) -> Finding:
    theirs, protocol = f"96.2 against {paper.AFFORDANCE_VLA}", results.study.evaluation
    comparable = (
        results.study.backbone == paper.BACKBONE
        and set(results.suites) == set(paper.SUITES)
        and results.whole_suites
        and results.trials == EvalSettings.trials
        and not (protocol.draft or protocol.fresh_scenes or protocol.max_steps)
    )
    if not (comparable and results.of("res-active")):
        return Finding(theirs, "needs the paper's backbone and protocol")
    ours = rate(results.successes("res-active"))
    low, high = ours.interval or (0, 100)
    if len(results.seeds("res-active")) < 2:
        return Finding(theirs, f"{ours:z.1f}, from one seed")
    bar = paper.AFFORDANCE_VLA - NEGLIGIBLE
    verdict: Verdict = "supported" if low > bar else "contradicted" if high < bar else "unresolved"
    return Finding(theirs, f"{ours:z.1f}", verdict)
