"""Closed-loop checks during training, as the callback that `train` takes."""

import shutil
from collections.abc import Callable
from pathlib import Path

from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.evaluation.settings import EvalSettings
from affordwire.sim.episode import Task
from affordwire.suites.tasks import stock_tasks


def trained_tasks(dataset: Dataset) -> list[Task]:
    """LIBERO's own tasks that the dataset has demos of."""
    trained = {(episode.suite, episode.task) for episode in dataset.episodes}
    return [task for task in stock_tasks() if (task.suite, task.name) in trained]


def closed_loop_check(dataset: Dataset, trials: int) -> Callable[[Path, Path], float]:
    """A function from a checkpoint and a folder for its results to a success rate.

    It plays the dataset's stock tasks on fresh scenes, never on the benchmark's init states.
    """
    from affordwire.evaluation.run import evaluate

    if not (tasks := trained_tasks(dataset)):
        raise AffordwireError(
            f"{dataset.root} has none of LIBERO's own tasks, so --rollout-every has "
            "nothing to play. Leave it out, and use `affordwire eval` with your BDDL files."
        )
    settings = EvalSettings(trials=trials, fresh_scenes=True)

    def success_rate(checkpoint: Path, out: Path) -> float:
        if out.exists():  # From a step that is being made again.
            shutil.rmtree(out)
        return evaluate(checkpoint, out, settings, tasks=tasks)["success_rate"]

    return success_rate
