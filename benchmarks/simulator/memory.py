"""The memory of one `eval` worker that runs all 40 tasks, and then the first again. Linux only."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import PAPER_SUITES, EvalSettings
from affordwire.interface import Prediction
from affordwire.suites.tasks import find_tasks
from benchmarks.simulator.scripts import CHUNK

DESCENT = np.tile([0, 0, -0.5, 0, 0, 0, -1], (CHUNK, 1))


class Watcher:
    """A policy that notes the worker's resident and peak gigabytes at each episode's last query."""

    def __init__(self):
        self.resident, self.peak = {}, 0.0

    def act_batch(self, observations, heatmaps=False):
        worker = max(psutil.Process().children(), key=lambda child: child.memory_info().rss)
        status = Path(f"/proc/{worker.pid}/status").read_text()
        self.peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e9
        self.resident[observations[0].episode] = worker.memory_info().rss / 1e9
        return [Prediction(DESCENT)]


def worker_memory(folder):
    tasks, watcher = find_tasks(PAPER_SUITES), Watcher()
    tasks.append(replace(tasks[0], suite="again"))
    settings = EvalSettings(trials=1, size=256, execute=CHUNK, max_steps=3 * CHUNK, workers=1)
    evaluate(watcher, folder / "memory", settings, tasks=tasks)
    first, *_, last = resident = list(watcher.resident.values())
    print(
        f"\nA worker over 40 tasks holds {min(resident):.2f} to {max(resident):.2f} GB, and "
        f"{watcher.peak:.2f} GB at its peak (target: 1 GB). It holds {first:.2f} GB in its first "
        f"task, and {last:.2f} GB when it returns to that task at the end."
    )
