"""Pairing evaluations of the same episodes."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, count
from pathlib import Path

from affordwire.errors import AffordwireError
from affordwire.evaluation.failures import CAUSES, Cause
from affordwire.evaluation.paired import PairedDifference, paired_difference
from affordwire.evaluation.protocol import PROTOCOL, Protocol, read_protocol, scene_differences
from affordwire.evaluation.records import EPISODES, Key, Outcome, read_outcomes

MAX_EVALUATIONS = 20


@dataclass(frozen=True)
class Evaluation:
    """What `eval` wrote."""

    name: str
    folder: Path
    protocol: Protocol
    outcomes: Mapping[Key, Outcome]
    """The finished episodes, in order."""

    @property
    def planned(self) -> int:
        """How many episodes it has when it is finished."""
        return self.protocol.trials * len(self.protocol.tasks)


@dataclass(frozen=True)
class Pair:
    """Evaluation b against evaluation a, on the episodes that both have."""

    a: Evaluation
    b: Evaluation
    overall: PairedDifference
    suites: dict[str, PairedDifference]
    tasks: dict[str, PairedDifference]
    """By `SUITE/INDEX`."""
    disagreements: list[tuple[Outcome, Outcome]]
    """The outcomes of a and of b, in each episode where only one succeeded."""
    axes: dict[str, PairedDifference]
    """Empty but in LIBERO-plus."""


@dataclass(frozen=True)
class Comparison:
    """Two or more evaluations, each against every one before it."""

    evaluations: list[Evaluation]
    pairs: list[Pair]
    shared: list[Key]
    """The suite, task index and trial of the episodes that every evaluation has."""

    def failures(self, evaluation: Evaluation) -> dict[Cause, int] | None:
        """Its failures in the shared episodes, by cause. None if it recorded no causes."""
        return count_causes([evaluation.outcomes[key] for key in self.shared])


def compare(folders: Sequence[Path | str], names: Sequence[str] = ()) -> Comparison:
    """Pair evaluations episode by episode.

    Args:
        folders: From 2 to 20 `--out` folders of `eval` or `quickstart`.
        names: One for each folder. By default, the shortest endings of the paths that differ.

    Raises:
        AffordwireError: If a folder holds no results, or if two evaluations share no episode or
            differ in their scenes or step limits.
    """
    if not 2 <= len(folders) <= MAX_EVALUATIONS:
        raise AffordwireError(f"Give 2 to {MAX_EVALUATIONS} evaluations, not {len(folders)}.")
    paths = [Path(folder).expanduser() for folder in folders]
    names = names or _short_names(paths)
    if not len(paths) == len(names) == len(set(names)):
        raise AffordwireError(f"--names needs {len(paths)} different names, one for each folder.")
    evaluations = list(map(read_evaluation, paths, names))
    pairs = [_pair(a, b) for a, b in combinations(evaluations, 2)]
    first, *others = (evaluation.outcomes for evaluation in evaluations)
    shared = [key for key in first if all(key in outcomes for outcomes in others)]
    return Comparison(evaluations, pairs, shared)


def find_evaluation(folder: Path) -> Path | None:
    """The folder itself if `eval` wrote it, or its eval/, as in a quick start."""
    places = folder, folder / "eval"
    return next((place for place in places if (place / PROTOCOL).is_file()), None)


def read_evaluation(folder: Path, name: str = "") -> Evaluation:
    if (found := find_evaluation(folder)) is None:
        raise AffordwireError(
            f"{folder} holds no evaluation. Give the --out folder of `eval` or `quickstart`, or "
            "a study's runs/CELL/eval."
        )
    protocol = read_protocol(found)
    outcomes = {outcome.key: outcome for outcome in read_outcomes(found)}
    if not outcomes:
        raise AffordwireError(f"{found} has no finished episode. Run `affordwire eval` again.")
    for outcome in outcomes.values():
        if task_key(outcome) not in protocol.tasks or not 0 <= outcome.trial < protocol.trials:
            raise AffordwireError(
                f"{found / EPISODES} has trial {outcome.trial} of {task_key(outcome)}, "
                "which is not in its protocol.json. Delete that line."
            )
    return Evaluation(name, found, protocol, outcomes)


def task_key(outcome: Outcome) -> str:
    """The outcome's key in `Protocol.tasks`."""
    return f"{outcome.suite}/{outcome.task_index}"


def count_causes(outcomes: Sequence[Outcome]) -> dict[Cause, int] | None:
    """How many failed for each cause. None if some failure has no recorded cause."""
    counts = Counter(outcome.failure for outcome in outcomes if not outcome.success)
    return None if None in counts else {cause: counts[cause] for cause in CAUSES}


def _pair(a: Evaluation, b: Evaluation) -> Pair:
    if reasons := scene_differences(a.protocol, b.protocol):
        shown = "; ".join(reasons[:5]) + f"; and {len(reasons) - 5} more" * (len(reasons) > 5)
        raise AffordwireError(
            f"{a.name} and {b.name} did not run the same episodes, so they cannot be paired. From "
            f"the first to the second: {shown}. Evaluate both with one protocol."
        )
    both = [(outcome, b.outcomes[key]) for key, outcome in a.outcomes.items() if key in b.outcomes]
    if not both:
        raise AffordwireError(
            f"{a.name} and {b.name} have no episode in common. Evaluate both on the same tasks."
        )

    def differences(group_of: Callable[[Outcome], str]) -> dict[str, PairedDifference]:
        groups = defaultdict(list)
        for first, second in both:
            groups[group_of(first)].append((first.success, second.success))
        return {name: paired_difference(group) for name, group in groups.items()}

    return Pair(
        a,
        b,
        overall=paired_difference((first.success, second.success) for first, second in both),
        suites=differences(lambda outcome: outcome.suite),
        tasks=differences(task_key),
        disagreements=[(one, other) for one, other in both if one.success != other.success],
        axes=differences(lambda one: a.protocol.group(*one.key[:2])) if a.protocol.has_axes else {},
    )


def _short_names(folders: Sequence[Path]) -> list[str]:
    """Reports are shared, so they hold no more of a path than tells it from the others."""
    paths = [Path(os.path.normpath(folder.absolute())).parts[1:] for folder in folders]
    for depth in count(1):
        names = ["/".join(parts[-depth:]) for parts in paths]
        if len(set(names)) == len(set(paths)):
            break
    # A folder may be given twice.
    return [name if names.count(name) == 1 else f"{name} ({n})" for n, name in enumerate(names, 1)]
