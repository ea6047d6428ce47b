"""Names for rows that must not be mistaken for the whole benchmark's."""

from collections import Counter
from collections.abc import Iterable

from affordwire.evaluation.protocol import suite_label


def suite_labels(tasks: Iterable[str]) -> dict[str, str]:
    """Each suite's name, with how many of its tasks are among `tasks` unless all are."""
    counts = Counter(task.rpartition("/")[0] for task in tasks)
    return {suite: suite_label(suite, count) for suite, count in counts.items()}
