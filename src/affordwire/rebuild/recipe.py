"""What nano-libero learns from. Importing this costs nothing: there is no simulator here."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from affordwire.errors import AffordwireError
from affordwire.evaluation.settings import PAPER_SUITES, EvalSettings
from affordwire.pretraining.settings import PretrainSettings


@dataclass(frozen=True)
class DemoSet:
    per_task: int
    seed: int
    vary: tuple[str, ...] = ()
    start: Literal["scene", "mistakes", "corrections"] = "scene"
    """Corrections are those of the policy of the round before."""


@dataclass(frozen=True)
class Round:
    """New demos, and training on them from the weights of the round before."""

    demos: dict[str, DemoSet]
    steps: int
    rate: float = 1.0
    """Multiplies the preset's learning rates."""


LAYOUT = ("layout",)
ROUNDS = (
    Round(
        {
            "usual": DemoSet(12, seed=1),
            "layout": DemoSet(26, seed=2, vary=LAYOUT),
            "usual-mistakes": DemoSet(4, seed=3, start="mistakes"),
            "layout-mistakes": DemoSet(5, seed=4, vary=LAYOUT, start="mistakes"),
        },
        steps=6000,
    ),
    Round(
        {
            "usual": DemoSet(10, seed=5),
            "layout": DemoSet(10, seed=6, vary=LAYOUT),
            "usual-corrections": DemoSet(6, seed=7, start="corrections"),
            "layout-corrections": DemoSet(3, seed=8, vary=LAYOUT, start="corrections"),
        },
        steps=6000,
        rate=0.7,
    ),
    Round(
        {
            "usual": DemoSet(7, seed=9),
            "layout": DemoSet(5, seed=10, vary=LAYOUT),
            "usual-corrections": DemoSet(2, seed=11, start="corrections"),
        },
        steps=3500,
        rate=0.4,
    ),
)
CHECK_TRIALS = 5
"""Fresh scenes of each task in which a round's policy is tried before the next round."""
EMPHASIS = 3
"""A task that always failed in them gets this many times its demos again."""


@dataclass(frozen=True)
class Rebuild:
    """Make nano-libero again: pretrain, train in rounds, evaluate, and write its model card.

    The same command again resumes it.
    """

    out: Path
    """The folder for every stage, and for nano-libero.safetensors."""
    scale: float = 1.0
    """Multiplies the numbers of frames, demos and steps."""
    suite: tuple[str, ...] = PAPER_SUITES
    """The suites to learn. With others than these four, pretraining sees only those."""
    tasks: tuple[int, ...] | None = None
    """Indices within each suite. By default, all its tasks."""
    trials: int = 50
    """Episodes for each task. The evaluation under `--vary layout` has a tenth as many."""
    workers: int | None = None
    """Simulator processes. By default one for each core, as far as the memory allows."""

    def __post_init__(self) -> None:
        if not 0 < self.scale <= 100:
            raise AffordwireError(f"--scale is {self.scale}. Give a value above 0, up to 100.")

    def scaled(self, count: float) -> int:
        return math.ceil(self.scale * count)

    @property
    def pretraining(self) -> PretrainSettings:
        full = PretrainSettings()
        scaled = replace(full, frames=self.scaled(full.frames), steps=self.scaled(full.steps))
        if self.suite == PAPER_SUITES and not self.tasks:
            return scaled
        return replace(scaled, suite=self.suite, tasks=self.tasks)

    @property
    def protocol(self) -> EvalSettings:
        return EvalSettings(self.suite, self.tasks, self.trials, workers=self.workers)
