"""python -m benchmarks.simulator --works evaluation release"""

import os
import tempfile
from functools import cache
from pathlib import Path
from typing import Literal, get_args

import tyro

from affordwire.conventions import Rendering
from affordwire.evaluation.settings import PAPER_SUITES
from affordwire.scripted.record import record_demos
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks
from affordwire.workers import ONE_THREAD
from benchmarks.simulator.demos import labelling, preparing
from benchmarks.simulator.episodes import environment, evaluation
from benchmarks.simulator.memory import worker_memory
from benchmarks.simulator.releases import against_release
from benchmarks.simulator.table import HEADER, Clock

Work = Literal["evaluation", "prepare", "label", "env", "release", "memory"]


def main(
    works: tuple[Work, ...] = get_args(Work),
    indices: tuple[int, int, int, int] = (2, 7, 6, 2),
    trials: int = 10,
    stock_trials: int = 1,
    labelled: int = 25,
    prepared: int = 2,
    cpu_time: bool = False,
) -> None:
    """Time the simulator on one task from each of the four suites.

    Args:
        works: Which rows to measure.
        indices: The tasks in Spatial, Object, Goal and Long.
        trials: Episodes of each task in the evaluation.
        stock_trials: How many of those stock runs. Its time is scaled to all of them.
        labelled: Demos of each task for `label`.
        prepared: Demos of each task for `prepare`.
        cpu_time: Count CPU time and not wall time, for a machine that is busy.
    """
    os.environ.update(ONE_THREAD)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    tasks = [find_tasks([suite], [i])[0] for suite, i in zip(PAPER_SUITES, indices, strict=True)]
    _fill_numbas_cache(tasks[-1])
    print(HEADER)
    with tempfile.TemporaryDirectory() as name:
        clock, folder = Clock(cpu_time), Path(name)
        demos = cache(lambda count: record_demos(tasks, count, folder / f"{count}", workers=1))
        runs = {
            "evaluation": lambda: evaluation(clock, tasks, trials, stock_trials, folder),
            "prepare": lambda: preparing(clock, demos(prepared), prepared, folder),
            "label": lambda: labelling(clock, demos(labelled), folder),
            "env": lambda: environment(clock, tasks),
            "release": lambda: against_release(clock, tasks),
            "memory": lambda: worker_memory(folder),
        }
        for work in works:
            runs[work]()


def _fill_numbas_cache(task) -> None:
    """Compiling happens once for an installation, so no row counts it."""
    world = World(task, Rendering(32))
    world.start_trial(0, 7)
    world.images()
    world.close()


tyro.cli(main)
