"""A study's results: a small file for each cell, without weights. The report reads only these."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.evaluation.records import FORMAT_VERSION, Outcome, read_outcomes, read_versioned
from affordwire.files import write_json
from affordwire.model.config import WIRINGS
from affordwire.study.paper import TASKS_IN_A_SUITE, Contrast
from affordwire.study.statistics import Estimate, difference

NEAR = 0.03
"""Two points this close, as a share of the image side, are one place: the label's own sigma."""
APART = 0.1
"""Two points this far apart are on different things."""

CURVES = (
    "action_loss",
    "affordance_loss",
    "bridge_ratio",
    "peak_error_agentview",
    "peak_error_wrist",
)
Curves = dict[str, dict[str, float]]
"""Each metric's values, by step."""


@dataclass(frozen=True)
class Cell:
    """One wiring trained with one seed."""

    wiring: str
    seed: int
    parameters: int
    evaluations: dict[str, dict[str, Any]]
    """What `compact` makes, under the wiring's name and, for probe 2, under its `zeroed` name."""
    curves: Curves
    instructions: dict[str, Any] | None
    """How the head's peak follows the instruction."""

    def write(self, folder: Path) -> None:
        record = {"format_version": FORMAT_VERSION} | asdict(self)
        write_json(cell_file(folder, self.wiring, self.seed), record)

    def final(self, metric: str) -> float | None:
        return next(reversed(self.curves.get(metric, {}).values()), None)

    @property
    def opening_loss(self) -> float:
        return self.curves["action_loss"]["1"]


def cell_file(folder: Path, wiring: str, seed: int) -> Path:
    return folder / "cells" / f"{wiring}-seed{seed}.json"


def media_folder(folder: Path, wiring: str, seed: int) -> Path:
    """Where a cell's videos and pictures are, if it has any."""
    return cell_file(folder, wiring, seed).with_suffix("")


def instruction_picture(folder: Path, index: int) -> Path:
    return folder / "instructions" / f"{index}.jpg"


def compact(evaluation: Path) -> dict[str, Any]:
    """A finished evaluation's rates, and its episodes as two lines a task, in order of trial."""
    summary = read_versioned(evaluation / "summary.json")
    tasks: dict[str, list[Outcome]] = {}
    for outcome in read_outcomes(evaluation):
        tasks.setdefault(f"{outcome.suite}/{outcome.task_index}", []).append(outcome)
    return {
        **{key: summary[key] for key in ("episodes", "successes", "success_rate", "interval")},
        "policy": summary["protocol"]["policy"],
        "success": {task: "".join(f"{o.success:d}" for o in some) for task, some in tasks.items()},
        "steps": {task: " ".join(f"{o.steps}" for o in some) for task, some in tasks.items()},
    }


def read_curves(run: Path) -> Curves:
    """The training log's metrics. A line that a running trainer has not finished is left out."""
    lines = (run / "metrics.jsonl").read_bytes().split(b"\n")[:-1]
    curves: Curves = {}
    for line in map(json.loads, lines):
        for name in line.keys() & set(CURVES):
            curves.setdefault(name, {})[str(line["step"])] = float(f"{line[name]:.4g}")
    return {name: curves[name] for name in CURVES if name in curves}


class Results:
    """The cells that have finished. An arm is a wiring, or a wiring with its bridge zeroed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.study = read_versioned(folder / "study.json")
        self.cells = [_read_cell(path) for path in sorted(folder.glob("cells/[!.]*.json"))]
        self.cells.sort(key=lambda cell: cell.seed)
        if not self.cells:
            raise AffordwireError(f"{folder} has no finished cell yet. Let the study run on.")
        self.tasks: dict[str, dict[str, Any]] = self.study["evaluation"]["tasks"]
        self.suites = list(dict.fromkeys(task.partition("/")[0] for task in self.tasks))
        self.whole_suites = all(len(self.tasks_of(one)) >= TASKS_IN_A_SUITE for one in self.suites)
        self.wirings = [wiring for wiring in WIRINGS if self.of(wiring)]
        self.size: int = self.study["data"]["rendering"]["size"]

    def of(self, *wirings: str) -> list[Cell]:
        return [cell for cell in self.cells if cell.wiring in wirings]

    def media(self, cell: Cell) -> Path:
        return media_folder(self.folder, cell.wiring, cell.seed)

    def tasks_of(self, suite: str) -> list[str]:
        return [task for task in self.tasks if task.startswith(f"{suite}/")]

    def seeds(self, *arms: str) -> list[int]:
        """The seeds that have all these arms."""
        having = [{cell.seed for cell in self.cells if arm in cell.evaluations} for arm in arms]
        return sorted(set.intersection(*having))

    def successes(
        self, arm: str, tasks: Sequence[str] = (), seeds: Sequence[int] = ()
    ) -> Float[np.ndarray, "seed task trial"]:
        """By default, of every task and every seed."""
        rows = [
            [list(cell.evaluations[arm]["success"][task]) for task in tasks or self.tasks]
            for cell in self.cells
            if arm in cell.evaluations and (not seeds or cell.seed in seeds)
        ]
        return np.array(rows, np.float64)

    def effect(self, contrast: Contrast) -> Estimate | None:
        seeds = self.seeds(*contrast.plus, *contrast.minus)
        tasks = self.tasks_of(contrast.suite) if contrast.suite else list(self.tasks)
        if not (seeds and tasks):
            return None
        plus, minus = (
            np.mean([self.successes(arm, tasks, seeds) for arm in arms], axis=0)
            for arms in (contrast.plus, contrast.minus)
        )
        return difference(plus - minus)

    def outcomes(self, cell: Cell) -> list[Outcome]:
        episodes = cell.evaluations[cell.wiring]
        return [
            Outcome(suite, described["name"], int(index), trial, success == "1", int(steps))
            for task, described in self.tasks.items()
            for suite, index in [task.split("/")]
            for trial, (success, steps) in enumerate(
                zip(episodes["success"][task], episodes["steps"][task].split(), strict=True)
            )
        ]


def _read_cell(path: Path) -> Cell:
    record = read_versioned(path)
    del record["format_version"]
    try:
        return Cell(**record)
    except TypeError as error:
        raise AffordwireError(f"{path} is not a cell's result. Move it away.") from error
