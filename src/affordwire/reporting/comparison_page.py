"""The page for a comparison of evaluations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict

from affordwire.evaluation.comparison import Comparison, Pair, task_key
from affordwire.evaluation.estimate import Estimate
from affordwire.evaluation.failures import CAUSES
from affordwire.evaluation.paired import PairedDifference
from affordwire.evaluation.protocol import departures
from affordwire.reporting.films import result_of
from affordwire.reporting.labels import suite_labels
from affordwire.reporting.page import Page, Section, flatten
from affordwire.reporting.tables import Table, Value

DIFFERENCE = "b minus a (points)"
STATISTICS = [DIFFERENCE, "p", "a (%)", "b (%)", "Episodes", "Only a", "Only b"]
METHOD = (
    "In brackets, Tango's 95% interval; p is from McNemar's exact test. Neither is corrected for "
    "multiple comparisons, nor covers the variation between training seeds. The last two columns "
    "count the episodes in which only one policy succeeded."
)
UNREMARKED = ("policy", "trials", "zero_bridge", "oracle", "unrecorded_episodes")
"""Parts of a protocol whose differences are expected, or are reported in other words."""

RowsOfPair = Sequence[Sequence[Value]]


def comparison_page(comparison: Comparison) -> Page:
    pairs = comparison.pairs
    if len(pairs) == 1:
        lead = describe(pairs[0])
    else:
        lead = f"{len(comparison.evaluations)} evaluations, each against every one before it."
    finer = _by_axis if pairs[0].axes else _by_task
    sections = [
        Section("Differences", tables=[_by_suite(pairs), finer(pairs)]),
        Section("Failures", tables=[_causes(comparison)]),
        Section("Disagreements", tables=[_disagreements(pairs)]),
        Section("Protocol", tables=[_settings(comparison)]),
    ]
    return Page("Comparison on LIBERO", lead, cautions(comparison), sections)


def describe(pair: Pair) -> str:
    """A pair's overall difference, in a sentence."""
    result = pair.overall
    return (
        f"{pair.b.name} against {pair.a.name}: {_estimate(result):+z.1f} points, "
        f"p = {result.p_value:.2g}. They succeeded in {result.successes_b} and "
        f"{result.successes_a} of the same {result.episodes} episodes."
    )


def cautions(comparison: Comparison) -> list[str]:
    """How the evaluations differ from the benchmark's protocol, and from each other."""
    return [*_departures(comparison), *notes(comparison)]


def notes(comparison: Comparison) -> list[str]:
    """Which episodes were left out, and which settings differ besides the policy."""
    found = [
        f"{one.name} is unfinished: it has {len(one.outcomes)} of its {one.planned} episodes."
        for one in comparison.evaluations
        if len(one.outcomes) < one.planned
    ]
    for pair in comparison.pairs:
        shared, counts = pair.overall.episodes, (len(pair.a.outcomes), len(pair.b.outcomes))
        if shared < max(counts):
            found.append(
                f"{pair.a.name} and {pair.b.name} are paired on the {shared} episodes that they "
                f"share, out of {counts[0]} and {counts[1]}."
            )
    names = [evaluation.name for evaluation in comparison.evaluations]
    for setting, values in _side_by_side(comparison).items():
        if setting.partition(".")[0] not in UNREMARKED and len(set(values)) > 1:
            each = ", ".join(map("{} in {}".format, values, names))
            found.append(f"The setting {setting} differs: {each}.")
    return found


def _departures(comparison: Comparison) -> Iterator[str]:
    """Each departure from the benchmark's protocol once, with names unless it is everyone's."""
    owners: dict[str, list[str]] = {}
    for evaluation in comparison.evaluations:
        for departure in departures(evaluation.protocol):
            owners.setdefault(departure, []).append(evaluation.name)
    for departure, names in owners.items():
        everyone = len(names) == len(comparison.evaluations)
        yield departure if everyone else f"{', '.join(names)}: {departure}"


def _by_suite(pairs: Sequence[Pair]) -> Table:
    def rows_of(pair: Pair) -> RowsOfPair:
        labels = suite_labels(pair.tasks)
        results = [(labels[suite], result) for suite, result in pair.suites.items()]
        if len(results) > 1:
            results.append(("all", pair.overall))
        return [[label, *_statistics(result)] for label, result in results]

    header = ["Suite", *STATISTICS]
    return _table("differences", "Difference in success by suite", header, pairs, rows_of, METHOD)


def _by_axis(pairs: Sequence[Pair]) -> Table:
    def rows_of(pair: Pair) -> RowsOfPair:
        return [[axis, *_statistics(result)] for axis, result in pair.axes.items()]

    header = ["Axis", *STATISTICS]
    return _table("axes", "Difference in success by axis", header, pairs, rows_of, METHOD)


def _by_task(pairs: Sequence[Pair]) -> Table:
    def rows_of(pair: Pair) -> RowsOfPair:
        return [
            [task, pair.a.protocol.tasks[task].instruction, *_statistics(result)]
            for task, result in pair.tasks.items()
        ]

    header = ["Task", "Instruction", *STATISTICS]
    return _table("tasks", "Difference in success by task", header, pairs, rows_of, METHOD)


def _disagreements(pairs: Sequence[Pair]) -> Table:
    def rows_of(pair: Pair) -> RowsOfPair:
        tasks = pair.a.protocol.tasks
        return [
            [task_key(a), tasks[task_key(a)].instruction, a.trial, result_of(a), result_of(b)]
            for a, b in pair.disagreements
        ]

    header = ["Task", "Instruction", "Trial", "Result of a", "Result of b"]
    note = "" if any(pair.disagreements for pair in pairs) else "There are none."
    title = "Episodes where only one succeeded"
    return _table("disagreements", title, header, pairs, rows_of, note)


def _table(
    name: str,
    title: str,
    header: list[str],
    pairs: Sequence[Pair],
    rows_of: Callable[[Pair], RowsOfPair],
    note: str,
) -> Table:
    """One pair is named in the title, and several in columns of their own."""
    plotted = DIFFERENCE if DIFFERENCE in header else None
    if len(pairs) == 1:
        title = f"{title} (a = {pairs[0].a.name}, b = {pairs[0].b.name})"
        return Table(name, title, header, rows_of(pairs[0]), note, plotted=plotted)
    rows = [[pair.a.name, pair.b.name, *row] for pair in pairs for row in rows_of(pair)]
    return Table(name, title, ["a", "b", *header], rows, note, plotted=plotted)


def _causes(comparison: Comparison) -> Table:
    names = [evaluation.name for evaluation in comparison.evaluations]
    counts = [comparison.failures(evaluation) for evaluation in comparison.evaluations]
    rows: list[list[Value]] = [
        [cause, *(count[cause] if count else None for count in counts), meaning]
        for cause, meaning in CAUSES.items()
    ]
    totals = [
        sum(not evaluation.outcomes[key].success for key in comparison.shared)
        for evaluation in comparison.evaluations
    ]
    note = f"Counts in the {len(comparison.shared)} episodes that all the evaluations have."
    if unknown := [name for name, count in zip(names, counts, strict=True) if count is None]:
        note += f" No causes were recorded for {', '.join(unknown)}."
    header = ["Cause", *names, "Meaning"]
    return Table("causes", "Causes of failure", header, [*rows, ["all", *totals, None]], note)


def _settings(comparison: Comparison) -> Table:
    names = [evaluation.name for evaluation in comparison.evaluations]
    rows = [[setting, *values] for setting, values in _side_by_side(comparison).items()]
    return Table("protocol", "Settings", ["Setting", *names], rows)


def _side_by_side(comparison: Comparison) -> dict[str, list[str]]:
    flat = [flatten(asdict(evaluation.protocol)) for evaluation in comparison.evaluations]
    settings = dict.fromkeys(setting for one in flat for setting in one)
    return {setting: [one.get(setting, "None") for one in flat] for setting in settings}


def _statistics(result: PairedDifference) -> list[Value]:
    rate_a = Estimate(100 * result.successes_a / result.episodes)
    rate_b = Estimate(100 * result.successes_b / result.episodes)
    counts = result.episodes, result.only_a, result.only_b
    return [_estimate(result), result.p_value, rate_a, rate_b, *counts]


def _estimate(result: PairedDifference) -> Estimate:
    return Estimate.from_fractions(result.difference, result.interval)
