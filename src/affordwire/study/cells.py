"""A cell's results: one small file for each variant and seed, without weights."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from affordwire.errors import AffordwireError
from affordwire.evaluation.comparison import read_evaluation, task_key
from affordwire.evaluation.failures import Cause
from affordwire.evaluation.protocol import FORMAT_VERSION, read_versioned
from affordwire.evaluation.records import Outcome
from affordwire.evaluation.statistics import tally
from affordwire.files import validate, write_json
from affordwire.model.config import WiringName
from affordwire.study.curves import Curves
from affordwire.study.record import StudyProtocol
from affordwire.study.variants import Setting, Variant

REMEDY = "Repeat the `affordwire study` command, which makes that cell again."


@dataclass(frozen=True)
class CellEvaluation:
    """An evaluation's rates and, for each task, its episodes in order of trial."""

    episodes: int
    successes: int
    success_rate: float
    interval: tuple[float, float]
    policy: dict[str, Any]
    success: dict[str, str]
    """Such as `1101`."""
    steps: dict[str, str]
    """Such as `92 87 300 95`."""
    failures: dict[str, dict[int, Cause]] | None = None
    """The cause of each failed trial. None in format 1, like `renderer` and `assets`."""
    renderer: str | None = None
    assets: str | None = None

    @property
    def trials(self) -> int:
        return self.episodes // len(self.success)


@dataclass(frozen=True)
class InstructionSwaps:
    """What the head's peak does when only the instruction changes."""

    swaps: int
    followed: float
    """The share of swaps after which the peak is nearer to the new task's target."""
    moved_pixels: float
    control_pixels: float | None
    """How far it moves between instructions that have the same first target."""
    pictured: list[str]


@dataclass(frozen=True)
class Grounding:
    """A linear probe's median error, in pixels, for the first target in fresh scenes."""

    before: float
    after: float
    """Of the backbone after fine-tuning."""
    blind: float


@dataclass(frozen=True)
class HeadErrors:
    """Median distances from the label on held-out demos, in third-person pixels."""

    peak: float
    feature: float
    """Of a linear probe on r."""
    tokens: float
    """Of the same probe on the backbone's last visual tokens."""
    blind: float


@dataclass(frozen=True)
class Cell:
    """One variant trained with one seed."""

    wiring: WiringName
    seed: int
    parameters: int
    evaluations: dict[str, CellEvaluation]
    """By the names of `Variant.arms`."""
    curves: Curves
    instructions: InstructionSwaps | None
    grounding: Grounding | None = None
    """None in format 1, like the next two."""
    head_errors: HeadErrors | None = None
    visual_dependence: float | None = None
    setting: Setting | None = None
    """The one in which it departs from the study's, with its `value`."""
    value: float = 0
    format_version: int = FORMAT_VERSION

    @property
    def variant(self) -> Variant:
        return Variant(self.wiring, self.setting, self.value)

    @property
    def name(self) -> str:
        return self.variant.name

    @property
    def intact(self) -> CellEvaluation:
        return self.evaluations[self.name]

    @property
    def initial_loss(self) -> float | None:
        return self.curves.get("action_loss", {}).get(1)

    def final(self, metric: str) -> float | None:
        curve = self.curves.get(metric)
        return curve[max(curve)] if curve else None

    def write(self, results: Path) -> None:
        write_json(cell_file(results, self.name, self.seed), asdict(self))


def cell_file(results: Path, variant: str, seed: int) -> Path:
    return results / "cells" / f"{variant}-seed{seed}.json"


def media_folder(results: Path, variant: str, seed: int) -> Path:
    """Where a cell's videos and pictures are, if it has any."""
    return cell_file(results, variant, seed).with_suffix("")


def instruction_picture(media: Path, index: int) -> Path:
    return media / "instructions" / f"{index}.jpg"


def summarise_evaluation(folder: Path) -> CellEvaluation:
    """What a cell keeps of a finished evaluation."""
    evaluation = read_evaluation(folder)
    protocol, outcomes = evaluation.protocol, evaluation.outcomes.values()
    tasks: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        tasks[task_key(outcome)].append(outcome)
    return CellEvaluation(
        **tally([outcome.success for outcome in outcomes]),
        policy=asdict(protocol.policy),
        success={task: "".join(f"{o.success:d}" for o in some) for task, some in tasks.items()},
        steps={task: " ".join(f"{o.steps}" for o in some) for task, some in tasks.items()},
        failures={
            task: {o.trial: o.failure for o in some if o.failure} for task, some in tasks.items()
        },
        renderer=protocol.renderer,
        assets=protocol.assets,
    )


def read_cell(path: Path, protocol: StudyProtocol) -> Cell:
    """A cell's file, checked against its name and against the study's tasks."""
    cell = validate(Cell, read_versioned(path), path, REMEDY)
    if cell_file(path.parents[1], cell.name, cell.seed) != path:
        raise AffordwireError(f"{path} holds {cell.name} with seed {cell.seed}. Move it away.")
    if fault := next(_faults(cell, protocol), None):
        raise AffordwireError(f"{path} is damaged ({fault}). {REMEDY}")
    return cell


def require_same_scenes(path: Path, cell: Cell, protocol: StudyProtocol) -> None:
    """Refuse a cell that was copied in from a machine with another renderer or other assets."""
    for found in cell.evaluations.values():
        drawn, wanted = (found.renderer, found.assets), (protocol.renderer, protocol.assets)
        if found.renderer and drawn != wanted:
            raise AffordwireError(
                f"{path} was made with another renderer or other assets than its study: {drawn}, "
                f"not {wanted}. Move it away."
            )


def _faults(cell: Cell, protocol: StudyProtocol) -> Iterator[str]:
    if sorted(cell.evaluations) != cell.variant.arms:
        yield f"its evaluations should be {' and '.join(cell.variant.arms)}"
    for arm, found in cell.evaluations.items():
        if not found.success.keys() == found.steps.keys() == protocol.tasks.keys():
            yield "its tasks are not those of study.json"
        elif not _adds_up(found):
            yield f"the episodes of {arm} do not add up"


def _adds_up(found: CellEvaluation) -> bool:
    trials = found.trials
    return (
        trials > 0
        and all(re.fullmatch("[01]+", row) and len(row) == trials for row in found.success.values())
        and all(re.fullmatch(r"\d{1,9}( \d{1,9})*", row) for row in found.steps.values())
        and all(len(row.split()) == trials for row in found.steps.values())
        and sum(row.count("1") for row in found.success.values()) == found.successes
    )
