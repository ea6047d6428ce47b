"""`affordwire quickstart` against the first release's, each as a whole process on every core.

Each side starts with an empty Numba cache, as it does after installation.
"""

import json
import os
import re
import subprocess
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.release import RELEASE, release
from benchmarks.untrained import AFFORDWIRE

TARGET = 2


def run(name: str, variables: dict[str, str]) -> float:
    """Print one side's row, and return its seconds."""
    with tempfile.TemporaryDirectory() as folder:
        variables = variables | {"NUMBA_CACHE_DIR": f"{folder}/numba", "PYTHONUNBUFFERED": "1"}
        command, marks = [*AFFORDWIRE, "quickstart", "--out", "out"], [time.perf_counter()]
        with subprocess.Popen(
            command, cwd=folder, env=variables, stdout=subprocess.PIPE, text=True
        ) as process:
            marks += [time.perf_counter() for line in process.stdout if re.match("[234]/4", line)]
        marks.append(time.perf_counter())
        if process.returncode:
            raise SystemExit(f"{name}: the quick start failed.")
        rate = json.loads(Path(folder, "out/eval/summary.json").read_text())["success_rate"]
    seconds = [*(stop - start for start, stop in pairwise(marks)), marks[-1] - marks[0]]
    print(f"| {name} | {' | '.join(f'{one:.0f} s' for one in seconds)} | {rate:.1%} |", flush=True)
    return seconds[-1]


def main() -> None:
    print("| | Demos | `prepare` | Training | Evaluation | All | Success |\n" + "|---" * 7 + "|")
    ours = run("affordwire", dict(os.environ))
    with release() as variables:
        theirs = run(f"Commit {RELEASE}", variables)
    print(f"\n{theirs / ours:.2f}x as fast (target: {TARGET}x)")


if __name__ == "__main__":
    main()
