"""The page for one evaluation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

from affordwire.evaluation.comparison import Evaluation, count_causes, task_key
from affordwire.evaluation.estimate import Estimate
from affordwire.evaluation.failures import CAUSES
from affordwire.evaluation.protocol import departures
from affordwire.evaluation.records import Outcome
from affordwire.evaluation.statistics import describe, tally
from affordwire.reporting.films import failure_filmstrips, rollouts
from affordwire.reporting.labels import suite_labels
from affordwire.reporting.page import Page, Picture, Section, protocol_section
from affordwire.reporting.tables import Table, Value
from affordwire.study.curves import read_curves
from affordwire.suites.libero_plus import AXES
from affordwire.suites.variations import LEVELS

ByTask = dict[str, list[Outcome]]
"""In LIBERO-plus, by axis."""


def evaluation_page(evaluation: Evaluation, run: Path) -> Page:
    """The page has training curves too, if `run` is a run's folder."""
    protocol, outcomes = evaluation.protocol, list(evaluation.outcomes.values())
    by_task: ByTask = defaultdict(list)
    for outcome in outcomes:
        by_task[protocol.group(outcome.suite, outcome.task_index)].append(outcome)
    cautions = departures(protocol)
    if len(outcomes) < evaluation.planned:
        cautions.append(
            f"This evaluation is unfinished: it has {len(outcomes)} of its {evaluation.planned} "
            "episodes."
        )
    sections = [
        _success(evaluation, by_task),
        *_failures(evaluation, by_task),
        *rollouts(evaluation.folder, outcomes, protocol.tasks),
        *_training(run),
        protocol_section(asdict(protocol)),
    ]
    rates = tally([outcome.success for outcome in outcomes])
    lead = f"{describe(rates)} of {len(outcomes)} episodes succeeded."
    return Page("Evaluation on LIBERO", lead, cautions, sections)


def _success(evaluation: Evaluation, by_task: ByTask) -> Section:
    def counts(outcomes: Sequence[Outcome]) -> list[Value]:
        rates = tally([outcome.success for outcome in outcomes])
        estimate = Estimate.from_fractions(rates["success_rate"], rates["interval"])
        return [rates["successes"], rates["episodes"], estimate]

    outcomes = list(evaluation.outcomes.values())
    suites = [
        [label, *counts([outcome for outcome in outcomes if outcome.suite == suite])]
        for suite, label in suite_labels(dict.fromkeys(map(task_key, outcomes))).items()
    ]
    if len(suites) > 1:
        suites.append(["all", *counts(outcomes)])
    described = evaluation.protocol.tasks
    tasks = [
        [trials[0].suite, trials[0].task_index, described[task].instruction, *counts(trials)]
        for task, trials in by_task.items()
        if task in described
    ]
    axes: list[list[Value]] = [
        [axis, level or "all", *counts(some)]
        for axis in AXES
        for level in (None, *LEVELS)
        if (some := _of_level(evaluation, by_task.get(axis, []), level))
    ]
    header = ["Successes", "Episodes", "Success (%)"]
    note = "In brackets, Wilson's 95% interval."
    tables = [
        Table("suites", "Success by suite", ["Suite", *header], suites, note),
        Table("tasks", "Success by task", ["Suite", "Task", "Instruction", *header], tasks, note),
        Table("axes", "Success by axis and level", ["Axis", "Level", *header], axes, note),
    ]
    return Section("Success", tables=[table for table in tables if table.rows])


def _of_level(evaluation: Evaluation, outcomes: list[Outcome], level: int | None) -> list[Outcome]:
    tasks = evaluation.protocol.tasks
    return [one for one in outcomes if level in (None, tasks[task_key(one)].level)]


def _failures(evaluation: Evaluation, by_task: ByTask) -> list[Section]:
    """The section on causes of failure, if any were recorded."""
    described, outcomes = evaluation.protocol.tasks, list(evaluation.outcomes.values())
    if not any(outcome.failure for outcome in outcomes):
        return []

    def counts(some: Sequence[Outcome]) -> list[Value]:
        failed = [outcome for outcome in some if not outcome.success]
        causes = count_causes([outcome for outcome in failed if outcome.failure]) or {}
        progress = [outcome.progress for outcome in failed if outcome.progress is not None]
        mean = Estimate(100 * fmean(progress)) if progress else None
        return [len(failed), *causes.values(), mean]

    kind = "axis" if evaluation.protocol.has_axes else "task"
    header = [kind.title(), "Instruction", "Failures", *CAUSES, "Progress (%)"]
    rows: list[list[Value]] = [
        [task, described[task].instruction if task in described else None, *counts(trials)]
        for task, trials in by_task.items()
        if not all(outcome.success for outcome in trials)
    ]
    rows.append(["all", None, *counts(outcomes)])
    if kind == "axis":
        header, rows = [header[0], *header[2:]], [[row[0], *row[2:]] for row in rows]
    note = (
        "Progress is the largest share of the goal's conditions that held at once, averaged over "
        "the failures. Tasks without a failure are left out."
    )
    tables = [
        Table("failures", f"Causes of failure by {kind}", header, rows, note),
        Table("cause-meanings", "What the causes mean", ["Cause", "Meaning"], [*CAUSES.items()]),
    ]
    films = failure_filmstrips(evaluation.folder, outcomes, described)
    return [Section("Failures", tables=tables, films=films)]


def _training(run: Path) -> list[Section]:
    if not ((run / "metrics.jsonl").is_file() and (curves := read_curves(run))):
        return []
    from affordwire.reporting.figures import training_chart  # Matplotlib is slow to import.

    chart = training_chart([("", curves)])
    return [Section("Training", charts=[Picture("Training curves", chart)])] if chart else []
