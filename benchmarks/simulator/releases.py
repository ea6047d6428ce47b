"""Small frames, changes of task and start-up, against the first release."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from statistics import fmean

from affordwire.sim.problem import read_problem
from affordwire.suites.tasks import find_tasks
from benchmarks.release import RELEASE, release
from benchmarks.simulator.scripts import poses
from benchmarks.simulator.table import report

PROBE = Path(__file__).with_name("probe.py")
ROWS = {
    "exact": ("Two exact 96 px views, a chunk after the last", 2.5),
    "draft": ("Two draft 96 px views, a chunk after the last", 2.5),
    "same scene": ("To the first observation of a task of the same scene", 10),
    "other scene": ("To the first observation of a task of another scene", None),
    "start-up": ("From `import` to the first observation", None),
}


def against_release(clock, tasks):
    work = [(task.suite, task.index, _neighbour(task), poses(task)) for task in tasks]
    with release() as variables:
        theirs = _measure(clock, work, variables, is_release=True)
    ours = _measure(clock, work, os.environ, is_release=False)
    for key, (title, target) in ROWS.items():
        if key in ours:
            report(title, f"Commit {RELEASE}", fmean(theirs[key]), fmean(ours[key]), target)


def _neighbour(task):
    """The index of another task of the suite that has the same scene, if there is one."""
    scene = read_problem(task.bddl).scene
    others = (other for other in find_tasks([task.suite]) if other != task)
    return next((other.index for other in others if read_problem(other.bddl).scene == scene), None)


def _measure(clock, work, variables, is_release):
    def probe(tasks):
        request = {"cpu_time": clock.cpu_time, "release": is_release, "tasks": tasks}
        command, options = [sys.executable, "-P", PROBE], {"stdout": subprocess.PIPE, "check": True}
        done = subprocess.run(command, input=pickle.dumps(request), env=variables, **options)
        return json.loads(done.stdout.splitlines()[-1])

    suite, index, _, poses = work[0]
    probe([(suite, index, None, poses[:2])])  # Fills Numba's cache.
    seconds = probe(work)
    return seconds | {"start-up": [seconds["imports"][0] + seconds["first scene"][0]]}
