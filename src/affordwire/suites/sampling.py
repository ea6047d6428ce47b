"""A seeded, stratified sample of tasks."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from affordwire.sim.episode import Task

STRATA = ("axis", "level", "suite")


def stratified_sample(tasks: Sequence[Task], size: int, seed: int) -> list[Task]:
    """`size` of the tasks, in their order. A larger sample with the same seed holds the smaller.

    Axes get places in proportion to their sizes, and so do the levels of an axis and the suites of
    a level. The sample's plain mean therefore estimates that of all the tasks.
    """
    chosen = set(_shuffled(tasks, STRATA, np.random.default_rng(seed))[:size])
    return [task for task in tasks if task in chosen]


def _shuffled(tasks: Sequence[Task], strata: Sequence[str], random: np.random.Generator) -> list:
    """A random order, along which the members of each stratum are evenly spread."""
    if not strata:
        return [tasks[index] for index in random.permutation(len(tasks))]
    groups = defaultdict(list)
    for task in tasks:
        groups[getattr(task, strata[0])].append(task)
    members = [task for group in groups.values() for task in _shuffled(group, strata[1:], random)]
    places = [(np.arange(len(group)) + random.random()) / len(group) for group in groups.values()]
    return [members[index] for index in np.concatenate(places).argsort()]
