"""Which tasks an evaluation runs, how often, and which it must leave out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from affordwire.errors import AffordwireError
from affordwire.evaluation.settings import EvalSettings
from affordwire.files import atomic
from affordwire.sim.episode import Task
from affordwire.suites.libero_plus import NAME
from affordwire.suites.sampling import stratified_sample
from affordwire.suites.tasks import find_tasks

MISSING = "missing.txt"


def choose_tasks(
    settings: EvalSettings, given: Sequence[Task] | None = None
) -> tuple[list[Task], list[Task]]:
    """The tasks to run, and those that would be among the choice but lack their assets.

    Raises:
        AffordwireError: If none is left.
    """
    tasks = given or find_tasks(
        settings.suite,
        settings.tasks,
        settings.modules,
        settings.benchmark_dir,
        settings.published_prompts,
    )
    if settings.axes and not (tasks := [task for task in tasks if task.axis in settings.axes]):
        raise AffordwireError(f"none of these tasks is of those --axes, which are {NAME}'s.")
    missing = [task for task in tasks if task.missing]
    if not (tasks := [task for task in tasks if not task.missing]):
        raise AffordwireError(
            f"each of these tasks lacks an asset, such as {missing[0].missing}. Run "
            f"`affordwire download --benchmark {NAME}`."
        )
    if settings.sample:
        tasks = stratified_sample(tasks, settings.sample, settings.seed)
    return [replace(one, max_steps=settings.max_steps or one.max_steps) for one in tasks], missing


def count_trials(tasks: Sequence[Task], trials: int) -> int:
    """`trials`, except that LIBERO-plus has one where the default is left as it is."""
    if not any(task.axis for task in tasks):
        return trials
    if trials in (1, EvalSettings.trials) and all(task.axis for task in tasks):
        return 1
    raise AffordwireError(
        "LIBERO-plus has one trial a task. Evaluate it by itself and without --trials. "
        "For a shorter run, give --sample."
    )


def list_missing(missing: Sequence[Task], folder: Path) -> None:
    """Write a line for each task that is left out, with the name of an asset that it lacks."""
    if not missing:
        (folder / MISSING).unlink(missing_ok=True)
        return
    lines = (
        f"{task.suite}/{task.index}\t{task.name}\t{task.missing.name}\n"
        for task in missing
        if task.missing
    )
    with atomic(folder / MISSING) as scratch:
        scratch.write_text("".join(lines), "utf-8")
