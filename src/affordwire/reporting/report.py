"""The report of a folder of results, and the page for a single evaluation."""

from pathlib import Path
from typing import Any

from affordwire.errors import AffordwireError
from affordwire.evaluation.records import read_outcomes, read_versioned, summarise
from affordwire.evaluation.statistics import describe
from affordwire.reporting.figures import training_chart
from affordwire.reporting.page import Page, Picture, Section, departures, rollouts, settings_table
from affordwire.reporting.study_page import study_page
from affordwire.reporting.tables import Table, Value
from affordwire.study.results import Results, read_curves
from affordwire.study.statistics import Estimate


def write_report(folder: Path) -> Path:
    """Write `folder/report.html` for a study, its results alone, a quick start or an evaluation."""
    folder = Path(folder)
    for place in folder, folder / "results":
        if (place / "study.json").exists():
            return study_page(Results(place)).write(folder)
    for place in folder, folder / "eval":
        if (place / "protocol.json").exists():
            return _evaluation_page(place, folder / "run").write(folder)
    raise AffordwireError(
        f"{folder} holds no results. Give the --out folder of `study`, `eval` or `quickstart`."
    )


def _evaluation_page(folder: Path, run: Path) -> Page:
    protocol, outcomes = read_versioned(folder / "protocol.json"), read_outcomes(folder)
    if not outcomes:
        raise AffordwireError(f"{folder} has no finished episode. Run `affordwire eval` again.")
    summary = summarise(outcomes, protocol)
    cautions = departures(protocol["rendering"]["draft"], protocol["fresh_scenes"])
    if protocol["zero_bridge"]:
        cautions.append("The policy's bridge was silenced.")
    if not summary["complete"]:
        cautions.append("This evaluation has not finished, and its rates leave out the rest.")
    sections = [
        Section("Success", tables=_success_tables(summary)),
        *rollouts(folder, outcomes, protocol["tasks"]),
    ]
    if (run / "metrics.jsonl").exists() and (curves := read_curves(run)):
        chart = Picture("Training curves", training_chart([("", curves)]))
        sections.append(Section("Training", charts=[chart]))
    sections.append(Section("Protocol", tables=[settings_table("protocol", "Settings", protocol)]))
    lead = f"{describe(summary)} of {summary['episodes']} episodes succeeded."
    return Page("Evaluation on LIBERO", lead, cautions, sections)


def _success_tables(summary: dict[str, Any]) -> list[Table]:
    def counts(rates: dict[str, Any]) -> list[Value]:
        low, high = rates["interval"]
        estimate = Estimate(100 * rates["success_rate"], (100 * low, 100 * high))
        return [rates["successes"], rates["episodes"], estimate]

    described = summary["protocol"]["tasks"]
    suites = [[name, *counts(rates)] for name, rates in summary["suites"].items()]
    if len(suites) > 1:
        suites.append(["all", *counts(summary)])
    tasks = [
        [suite, index, described[f"{suite}/{index}"]["instruction"], *counts(task)]
        for suite, rates in summary["suites"].items()
        for task in rates["tasks"]
        for index in [task["task_index"]]
    ]
    header = ["Successes", "Episodes", "Success (%)"]
    note = "In brackets, Wilson's 95% interval."
    return [
        Table("suites", "By suite", ["Suite", *header], suites),
        Table("tasks", "By task", ["Suite", "Task", "Instruction", *header], tasks, note),
    ]
