"""The part of a study's page that is about single runs: their failures, losses and heads."""

from collections.abc import Iterable
from statistics import fmean

from affordwire.evaluation.failures import CAUSES
from affordwire.reporting.figures import training_chart
from affordwire.reporting.page import Picture, Section
from affordwire.reporting.tables import Table, Value
from affordwire.study.cells import instruction_picture
from affordwire.study.results import Results

FINAL_METRICS = {
    "action_loss": "Final action loss",
    "bridge_ratio": "Final bridge ratio",
    "peak_error_agentview": "Peak error, third-person (px)",
    "peak_error_wrist": "Peak error, wrist (px)",
}


def diagnostics(results: Results) -> Section:
    tables = [_training(results), _failures(results), _instruction_swaps(results)]
    gallery = [
        Picture(instruction, picture.read_bytes(), "image/jpeg")
        for cell in results.cells
        if cell.instructions
        for index, instruction in enumerate(cell.instructions.pictured)
        if (picture := instruction_picture(results.media(cell), index)).is_file()
    ]
    chart = training_chart([(cell.wiring, cell.curves) for cell in results.cells])
    charts = [Picture("Training curves", chart)] if chart else []
    return Section("Diagnostics", "", charts, [table for table in tables if table.rows], gallery)


def _training(results: Results) -> Table:
    rows: list[list[Value]] = []
    for wiring in results.wirings:
        cells = results.of(wiring)
        finals = [_mean(cell.final(metric) for cell in cells) for metric in FINAL_METRICS]
        rows.append([wiring, _mean(cell.initial_loss for cell in cells), *finals])
    header = ["Variant", "Initial action loss", *FINAL_METRICS.values()]
    note = (
        "Means over seeds. The bridge ratio is the norm of the bridge's term divided by that of "
        f"the identity path. Peak errors are medians on held-out demos, at {results.study.size} px."
    )
    return Table("training", "Losses, bridge and head", header, rows, note)


def _failures(results: Results) -> Table:
    rows: list[list[Value]] = []
    for wiring in results.wirings:
        recorded = [cell.evaluations[wiring].failures or {} for cell in results.of(wiring)]
        causes = [
            cause
            for failures in recorded
            for by_trial in failures.values()
            for trial, cause in by_trial.items()
            if trial < results.trials
        ]
        if causes:
            failed = int((results.successes(wiring) == 0).sum())
            rows.append([wiring, failed, *map(causes.count, CAUSES)])
    note = "Counts over all seeds. Cells in results format 1 have no causes."
    return Table("failures", "Causes of failure", ["Variant", "Failures", *CAUSES], rows, note)


def _instruction_swaps(results: Results) -> Table:
    rows: list[list[Value]] = [
        [
            wiring,
            _mean(probe.moved_pixels for probe in probes),
            _mean(probe.control_pixels for probe in probes),
            _mean(100 * probe.followed for probe in probes),
        ]
        for wiring in results.wirings
        if (probes := [cell.instructions for cell in results.of(wiring) if cell.instructions])
    ]
    header = ["Variant", "Another target: peak moves (px)", "Same target: peak moves (px)"]
    note = (
        "A held-out demo's first frame is shown with the other instructions of its scene. The peak "
        "has followed if it is nearer to the new task's usual first target than to the old one's."
    )
    title = "When only the instruction changes"
    return Table("instructions", title, [*header, "Followed (%)"], rows, note)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
