"""Closed-loop checks during training: the only part of it that needs the simulator."""

import shutil
from pathlib import Path

from affordwire.errors import AffordwireError
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.sim.tasks import stock_tasks
from affordwire.training.run import Run


class Rollouts:
    """Plays the dataset's stock tasks on fresh scenes, never on the benchmark's init states."""

    def __init__(self, run: Run) -> None:
        self._run = run
        trained = {(episode.suite, episode.task) for episode in run.dataset.episodes}
        self._tasks = [task for task in stock_tasks() if (task.suite, task.name) in trained]
        if not self._tasks:
            raise AffordwireError(
                f"{run.dataset.root} has none of LIBERO's own tasks, so --rollout-every has "
                "nothing to play. Leave it out, and use `affordwire eval` with your BDDL files."
            )

    def success_rate(self, checkpoint: Path, step: int) -> float:
        out = self._run.folder / "rollouts" / f"step-{step:09}"
        if out.exists():  # From a step that is being made again.
            shutil.rmtree(out)
        settings = EvalSettings(
            suite=tuple(dict.fromkeys(task.suite for task in self._tasks)),
            trials=self._run.config.runtime.rollout_trials,
            fresh_scenes=True,
        )
        return evaluate(checkpoint, out, settings, tasks=self._tasks, sharded=False)["success_rate"]
