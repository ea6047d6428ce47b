"""The part of a study's page that is about single runs: their failures, losses and heads."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from statistics import fmean
from typing import Any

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
    makers = _failures, _grounding, _head_errors, _training, _instruction_swaps
    tables = [make(results) for make in makers]
    gallery = [
        Picture(instruction, picture.read_bytes(), "image/jpeg")
        for cell in results.cells
        if cell.instructions
        for index, instruction in enumerate(cell.instructions.pictured)
        if (picture := instruction_picture(results.media(cell), index)).is_file()
    ]
    chart = training_chart([(cell.wiring, cell.curves) for cell in results.of(*results.wirings)])
    charts = [Picture("Training curves", chart)] if chart else []
    return Section("Diagnostics", "", charts, [table for table in tables if table.rows], gallery)


def _training(results: Results) -> Table:
    rows: list[list[Value]] = []
    for name in results.names:
        cells = results.of(name)
        finals = [mean_of(cell.final(metric) for cell in cells) for metric in FINAL_METRICS]
        rows.append([name, mean_of(cell.initial_loss for cell in cells), *finals])
    header = ["Variant", "Initial action loss", *FINAL_METRICS.values()]
    note = (
        "Means over seeds. The bridge ratio is the norm of the bridge's term divided by that of "
        f"the identity path. Peak errors are medians on held-out demos, at {results.study.size} px."
    )
    return Table("training", "Losses, bridge and head", header, rows, note)


def _grounding(results: Results) -> Table:
    rows: list[list[Value]] = []
    for name in results.names:
        if cells := [cell for cell in results.of(name) if cell.grounding]:
            errors = _field_means([cell.grounding for cell in cells])
            each = ", ".join(f"{cell.visual_dependence or 0:.2f}" for cell in cells)
            rows.append([name, *errors, mean_of(cell.visual_dependence for cell in cells), each])
    header = ["Variant", "Before fine-tuning (px)", "After (px)", "Blind to the image (px)"]
    header += ["Dependence on visual tokens", "The same, for each seed"]
    note = (
        "Grounding is the median error of a linear probe that reads the first target from the "
        "prompt's last tokens, in fresh scenes. Dependence is how far the actions move when the "
        "expert cannot see the visual tokens, divided by their spread over frames."
    )
    return Table(
        "grounding", "The backbone's grounding, and what the expert reads", header, rows, note
    )


def _head_errors(results: Results) -> Table:
    rows: list[list[Value]] = [
        [name, *_field_means(errors)]
        for name in results.names
        if (errors := [cell.head_errors for cell in results.of(name) if cell.head_errors])
    ]
    header = ["Variant", "The head's peak", "Linear probe on r", "Linear probe on visual tokens"]
    note = (
        f"Medians on held-out demos, in the third-person view at {results.study.size} px. The "
        "blind guess is told the task and its stage."
    )
    return Table(
        "head", "Distance from the label (px)", [*header, "Blind to the image"], rows, note
    )


def _failures(results: Results) -> Table:
    rows: list[list[Value]] = []
    for name in results.names:
        recorded = [cell.evaluations[name].failures or {} for cell in results.of(name)]
        causes = [
            cause
            for failures in recorded
            for by_trial in failures.values()
            for trial, cause in by_trial.items()
            if trial < results.trials
        ]
        if causes:
            failed = int((results.successes(name) == 0).sum())
            rows.append([name, results.successes(name).size, failed, *map(causes.count, CAUSES)])
    note = "Counts over all seeds. A failure without a recorded cause is in no column of causes."
    return Table(
        "failures", "Causes of failure", ["Variant", "Episodes", "Failures", *CAUSES], rows, note
    )


def _instruction_swaps(results: Results) -> Table:
    rows: list[list[Value]] = [
        [
            name,
            mean_of(probe.moved_pixels for probe in probes),
            mean_of(probe.control_pixels for probe in probes),
            mean_of(100 * probe.followed for probe in probes),
        ]
        for name in results.names
        if (probes := [cell.instructions for cell in results.of(name) if cell.instructions])
    ]
    header = ["Variant", "Another target: peak moves (px)", "Same target: peak moves (px)"]
    note = (
        "A fresh scene's first frame is shown with the other instructions of that scene. The peak "
        "has followed if it is nearer to the new instruction's first target than to the old one's. "
        "A peak that ignores the words can follow up to half of the time."
    )
    title = "When only the instruction changes"
    return Table("instructions", title, [*header, "Followed (%)"], rows, note)


def _field_means(records: Sequence[Any]) -> list[float]:
    return [fmean(values) for values in zip(*map(astuple, records), strict=True)]


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
