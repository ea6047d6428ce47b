"""The stages of one round. Each keeps what it has finished."""

from dataclasses import dataclass, replace
from pathlib import Path

from affordwire.config import PRESETS
from affordwire.data.prepare import prepare
from affordwire.evaluation.run import evaluate
from affordwire.model.export import export_weights
from affordwire.rebuild.recipe import CHECK_TRIALS, EMPHASIS, ROUNDS, Rebuild
from affordwire.scripted.record import record_demos
from affordwire.scripted.takeover import Takeover
from affordwire.sim.episode import Task
from affordwire.suites.tasks import find_tasks
from affordwire.suites.variations import find_variations
from affordwire.training.loop import train

PRESET = PRESETS["nano-libero"]
BACKBONE, WEIGHTS = "backbone", "nano-libero.safetensors"


@dataclass(frozen=True)
class Stages:
    settings: Rebuild
    number: int
    """The round, from 1."""

    @property
    def folder(self) -> Path:
        return self.settings.out / f"round-{self.number}"

    @property
    def origin(self) -> Path | None:
        """The weights of the round before."""
        return Stages(self.settings, self.number - 1).folder / WEIGHTS if self.number > 1 else None

    def record(self) -> None:
        settings, shares = self.settings, self._shares()
        takeovers = {"mistakes": Takeover(), "corrections": Takeover(str(self.origin))}
        for name, demos in ROUNDS[self.number - 1].demos.items():
            record_demos(
                list(shares),
                {task: settings.scaled(share * demos.per_task) for task, share in shares.items()},
                self.folder / "demos" / name,
                demos.seed,
                settings.workers,
                find_variations(demos.vary),
                takeover=takeovers.get(demos.start),
            )

    def render(self) -> None:
        prepare(
            [self.folder / "demos"], self.folder / "dataset", PRESET.data, self.settings.workers
        )

    def train(self) -> None:
        recipe, model = ROUNDS[self.number - 1], PRESET.model
        if self.origin is None:
            model = replace(model, backbone=str((self.settings.out / BACKBONE).absolute()))
        training = replace(
            PRESET.train,
            steps=self.settings.scaled(recipe.steps),
            learning_rate=recipe.rate * PRESET.train.learning_rate,
            backbone_learning_rate=recipe.rate * PRESET.train.backbone_learning_rate,
        )
        config = replace(PRESET, model=model, train=training)
        weights = train(config, self.folder / "dataset", self.folder / "run", self.origin)
        export_weights(weights, self.folder / WEIGHTS)

    def _shares(self) -> dict[Task, float]:
        """More for the tasks that the last policy fails in fresh scenes, never in init states."""
        settings = self.settings
        tasks = find_tasks(settings.suite, settings.tasks)
        if self.origin is None:
            return dict.fromkeys(tasks, 1.0)
        check = replace(settings.protocol, trials=settings.scaled(CHECK_TRIALS), fresh_scenes=True)
        rates = {
            (suite, task["task_index"]): task["success_rate"]
            for suite, scores in evaluate(self.origin, self.folder / "check", check)[
                "suites"
            ].items()
            for task in scores["tasks"]
        }
        return {task: 1 + EMPHASIS * (1 - rates[task.suite, task.index]) for task in tasks}
