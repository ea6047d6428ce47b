"""A study's finished cells, as the claims and the report read them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.evaluation.estimate import Estimate
from affordwire.evaluation.protocol import FORMAT_VERSION, read_versioned
from affordwire.evaluation.records import Outcome
from affordwire.files import validate, write_json
from affordwire.model.config import WIRINGS
from affordwire.study.cells import Cell, media_folder, read_cell, require_same_scenes
from affordwire.study.paper import TASKS_IN_A_SUITE, Contrast
from affordwire.study.record import cell_files, read_record
from affordwire.study.statistics import difference

NEAR = 0.03
"""Two points this close, as a share of the image side, are one place: the label's own sigma."""
APART = 0.1
"""Two points this far apart are on different things."""
ORACLE = "oracle.json"


@dataclass(frozen=True)
class Agreement:
    """How far the oracle is from the offline labels, over one task's frames."""

    task: str
    frames: int
    median_pixels: float
    near: float
    """The share of frames within `NEAR`."""
    not_apart: float
    """The share of frames within `APART`."""


@dataclass(frozen=True)
class OracleRecord:
    agreement: list[Agreement]
    format_version: int = FORMAT_VERSION

    def write(self, results: Path) -> None:
        write_json(results / ORACLE, asdict(self))


class Results:
    """An arm is a wiring, or a wiring with its bridge zeroed."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.study = folder, read_record(folder)
        cells = []
        for path in cell_files(folder):
            cells.append(read_cell(path, self.study.evaluation))
            require_same_scenes(path, cells[-1], self.study.evaluation)
        if not cells:
            raise AffordwireError(f"{folder} has no finished cell yet. Let the study run on.")
        self.cells = sorted(cells, key=lambda cell: cell.seed)
        self.trials = min(cell.trials for cell in cells)
        """The trials that all cells have. Only those are used."""
        self.tasks = self.study.evaluation.tasks
        self.suites = list(dict.fromkeys(task.rpartition("/")[0] for task in self.tasks))
        self.whole_suites = all(len(self.tasks_of(one)) >= TASKS_IN_A_SUITE for one in self.suites)
        self.wirings = [wiring for wiring in WIRINGS if self.of(wiring)]

    def of(self, *wirings: str) -> list[Cell]:
        return [cell for cell in self.cells if cell.wiring in wirings]

    def media(self, cell: Cell) -> Path:
        return media_folder(self.folder, cell.wiring, cell.seed)

    def tasks_of(self, suite: str) -> list[str]:
        return [task for task in self.tasks if task.rpartition("/")[0] == suite]

    def seeds(self, *arms: str) -> list[int]:
        """The seeds that have all these arms."""
        having = [{cell.seed for cell in self.cells if arm in cell.evaluations} for arm in arms]
        return sorted(set.intersection(*having))

    def successes(
        self, arm: str, tasks: Sequence[str] = (), seeds: Sequence[int] = ()
    ) -> Float[np.ndarray, "seed task trial"]:
        """By default, of every task and every seed."""
        tasks = tasks or list(self.tasks)
        digits = "".join(
            cell.evaluations[arm].success[task][: self.trials]
            for cell in self.cells
            if arm in cell.evaluations and (not seeds or cell.seed in seeds)
            for task in tasks
        )
        succeeded = np.frombuffer(digits.encode(), "S1") == b"1"
        return succeeded.reshape(-1, len(tasks), self.trials).astype(np.float64)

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
        """Of the cell's evaluation with its bridge intact."""
        found, outcomes = cell.evaluations[cell.wiring], []
        for task, described in self.tasks.items():
            suite, _, index = task.rpartition("/")
            causes = (found.failures or {}).get(task, {})
            for trial, steps in enumerate(found.steps[task].split()[: self.trials]):
                success = found.success[task][trial] == "1"
                ending = success, int(steps), None, None, causes.get(trial)
                outcomes.append(Outcome(suite, described.name, int(index), trial, *ending))
        return outcomes

    def oracle_agreement(self) -> list[Agreement]:
        path, remedy = self.folder / ORACLE, "Repeat the `affordwire study` command."
        if not path.exists():
            raise AffordwireError(f"{path} is missing. {remedy}")
        return validate(OracleRecord, read_versioned(path), path, remedy).agreement
