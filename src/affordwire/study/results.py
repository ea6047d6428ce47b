"""A study's finished cells, as the claims and the report read them."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float

from affordwire.errors import AffordwireError
from affordwire.evaluation.estimate import Estimate
from affordwire.evaluation.protocol import FORMAT_VERSION, departures, read_versioned
from affordwire.evaluation.records import Outcome
from affordwire.files import validate, write_json
from affordwire.model.config import WIRINGS
from affordwire.study import paper
from affordwire.study.cells import Cell, media_folder, read_cell, require_same_scenes
from affordwire.study.paper import TASKS_IN_A_SUITE, Contrast, PaperValue
from affordwire.study.record import cell_files, read_record
from affordwire.study.statistics import difference, rate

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
    """An arm is a variant, or a variant with its bridge zeroed."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.study = folder, read_record(folder)
        cells = []
        for path in cell_files(folder):
            cells.append(read_cell(path, self.study.evaluation))
            require_same_scenes(path, cells[-1], self.study.evaluation)
        if not cells:
            raise AffordwireError(f"{folder} has no finished cell yet. Let the study run on.")
        self.cells = sorted(cells, key=lambda cell: cell.seed)
        self.trials = min(cell.intact.trials for cell in cells)
        """The trials that all cells have. Only those are used."""
        self.tasks = self.study.evaluation.tasks
        self.suites = list(dict.fromkeys(task.rpartition("/")[0] for task in self.tasks))
        self.whole_suites = all(len(self.tasks_of(one)) >= TASKS_IN_A_SUITE for one in self.suites)
        self.wirings = [wiring for wiring in WIRINGS if self.of(wiring)]
        extras = {cell.variant for cell in cells if cell.setting}
        self.extras = sorted(extras, key=astuple)
        """The variants beyond the paper."""
        self.names = [*self.wirings, *(variant.name for variant in self.extras)]

    @property
    def is_papers_scale(self) -> bool:
        """Whether it has the paper's backbone, budget and protocol."""
        study = self.study
        return (
            study.backbone == paper.BACKBONE
            and (study.train["steps"], study.train.get("batch_size"))
            == (paper.STEPS, paper.BATCH_SIZE)
            and set(self.suites) == set(paper.SUITES)
            and not departures(study.protocol(self.trials))
        )

    def of(self, *names: str) -> list[Cell]:
        return [cell for cell in self.cells if cell.name in names]

    def media(self, cell: Cell) -> Path:
        return media_folder(self.folder, cell.name, cell.seed)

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
        found = {cell.seed: cell.evaluations[arm] for cell in self.cells if arm in cell.evaluations}
        trials = min(self.trials, *(evaluation.trials for evaluation in found.values()))
        digits = "".join(
            found[seed].success[task][:trials] for seed in seeds or found for task in tasks
        )
        succeeded = np.frombuffer(digits.encode(), "S1") == b"1"
        return succeeded.reshape(-1, len(tasks), trials).astype(np.float64)

    def rate(self, arm: str, tasks: Sequence[str] = (), seeds: Sequence[int] = ()) -> Estimate:
        return rate(self.successes(arm, tasks, seeds), self.study.evaluation.scenes_by_seed)

    def effect(self, contrast: Contrast, corrected: bool = True) -> Estimate | None:
        """Its interval is corrected for the size of its family, unless told otherwise."""
        seeds = self.seeds(*contrast.plus, *contrast.minus)
        tasks = self.tasks_of(contrast.suite) if contrast.suite else list(self.tasks)
        if not (seeds and tasks):
            return None
        arms = [self.successes(arm, tasks, seeds) for arm in contrast.plus + contrast.minus]
        trials = min(arm.shape[-1] for arm in arms)
        plus, minus = np.split(np.array([arm[..., :trials] for arm in arms]), [len(contrast.plus)])
        family = paper.PRIMARY if contrast in paper.PRIMARY else paper.SECONDARY
        by_seed = self.study.evaluation.scenes_by_seed
        return difference(plus.mean(0) - minus.mean(0), len(family) if corrected else 1, by_seed)

    def unpooled(self, contrast: Contrast) -> tuple[Contrast, ...]:
        """The contrast or, if its two parts differ by more than chance explains, those parts."""
        if not contrast.parts:
            return (contrast,)
        first, second = contrast.parts
        gap = Contrast("", first.plus + second.minus, first.minus + second.plus)
        estimate = self.effect(gap, corrected=False)
        low, high = estimate.interval if estimate and estimate.interval else (0, 0)
        return contrast.parts if low > 0 or high < 0 else (contrast,)

    def in_paper(self, contrast: Contrast) -> PaperValue:
        """The paper's value on the same whole suites, or else on all of its own."""
        same = contrast.in_paper(self.suites)
        return same if self.whole_suites and same.value is not None else contrast.overall()

    def outcomes(self, cell: Cell) -> list[Outcome]:
        """Of the cell's evaluation with its bridge intact."""
        found, outcomes = cell.intact, []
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
