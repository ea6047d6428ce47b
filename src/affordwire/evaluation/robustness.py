"""One policy under each variation at each level, paired with the same episodes unvaried."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from affordwire.errors import AffordwireError
from affordwire.evaluation.comparison import Evaluation, read_evaluation
from affordwire.evaluation.paired import PairedDifference, paired_difference
from affordwire.evaluation.protocol import conflicts
from affordwire.evaluation.records import EPISODES
from affordwire.evaluation.selection import choose_tasks
from affordwire.evaluation.settings import EvalSettings
from affordwire.evaluation.statistics import describe
from affordwire.interface import Actor
from affordwire.suites.libero_plus import refuse_its_tasks
from affordwire.suites.variations import LEVELS, VARIATIONS

UNVARIED = "unvaried"


@dataclass(frozen=True)
class Varied:
    """The evaluation under one variation at one level."""

    variation: str
    level: int
    evaluation: Evaluation
    paired: PairedDifference
    """Its side b is this evaluation, and a is the unvaried one."""


def evaluate_robustness(
    policy: str | Path | Actor, out: Path, settings: EvalSettings, levels: Sequence[int]
) -> None:
    """Evaluate without variations, and with each of `settings.vary` alone. By default, with all."""
    from affordwire.evaluation.run import evaluate

    refuse_its_tasks(choose_tasks(settings)[0], "a profile")
    runs = {UNVARIED: replace(settings, vary=())} | {
        f"{name}-{level}": replace(settings, vary=(name,), vary_level=level)
        for level in levels
        for name in settings.vary or VARIATIONS
    }
    for name, own in runs.items():
        print(f"{name}: {describe(evaluate(policy, out / name, own))}", flush=True)


def read_robustness(folder: Path) -> tuple[Evaluation, list[Varied]]:
    """The unvaried evaluation, and each varied one that shares finished episodes with it.

    Raises:
        AffordwireError: If one of them differs in more than its variation.
    """
    plain, found = read_evaluation(folder / UNVARIED, UNVARIED), []
    for name, level in ((name, level) for name in VARIATIONS for level in LEVELS):
        if not ((place := folder / f"{name}-{level}") / EPISODES).exists():
            continue
        varied = read_evaluation(place, place.name)
        wanted = replace(plain.protocol, variations={name: level}, trials=varied.protocol.trials)
        if changes := conflicts(varied.protocol, wanted):
            raise AffordwireError(f"{place} is not of this profile ({changes[0]}). Move it away.")
        shared = plain.outcomes.keys() & varied.outcomes.keys()
        pairs = [(plain.outcomes[key].success, varied.outcomes[key].success) for key in shared]
        found += [Varied(name, level, varied, paired_difference(pairs))] if pairs else []
    return plain, found
