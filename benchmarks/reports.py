"""CPU time of `report` and `compare` as commands, against Python starting and importing NumPy.

python benchmarks/reports.py
"""

import json
import random
import resource
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

from affordwire.evaluation.failures import CAUSES
from affordwire.evaluation.protocol import read_protocol
from affordwire.evaluation.records import EPISODES, Outcome, to_lines
from affordwire.evaluation.settings import PAPER_SUITES

HEADLINE = Path(__file__).parents[1] / "results/headline/eval"
REPEATS = 3


def write_evaluation(folder: Path, trials: int) -> Path:
    """All 40 tasks, with one failure in five."""
    template, draw = read_protocol(HEADLINE), random.Random(folder.name)
    task = template.tasks["libero_goal/0"]
    keys = [(suite, index) for suite in PAPER_SUITES for index in range(10)]
    tasks = {f"{suite}/{index}": task for suite, index in keys}
    outcomes = []
    for suite, index in keys:
        for trial in range(trials):
            cause = draw.choice(list(CAUSES)) if draw.random() < 0.2 else None
            ending = not cause, 99, ("bowl_1",), 0.5, cause
            outcomes.append(Outcome(suite, task.name, index, trial, *ending))
    folder.mkdir()
    protocol = replace(template, tasks=tasks, trials=trials)
    (folder / "protocol.json").write_text(json.dumps(protocol.to_json()))
    (folder / EPISODES).write_bytes(to_lines(outcomes))
    return folder


def cpu_seconds(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        commands: dict[str, list[object]] = {"import numpy": ["-c", "import numpy"]}
        for trials in 50, 500:
            a, b = (write_evaluation(Path(scratch, f"{name}{trials}"), trials) for name in "ab")
            size = f"{40 * trials:,} episodes"
            commands[f"report, {size}"] = ["-m", "affordwire", "report", a]
            comparing = ["compare", a, b, "--out", Path(scratch, "comparison")]
            commands[f"compare, {size}"] = ["-m", "affordwire", *comparing]
        rounds = [[cpu_seconds(*one) for one in commands.values()] for _ in range(REPEATS)]
    medians = list(map(median, zip(*rounds, strict=True)))
    for name, seconds in zip(commands, medians, strict=True):
        print(f"{name:<28}{seconds:6.2f} s{seconds / medians[0]:6.1f}x")


if __name__ == "__main__":
    main()
