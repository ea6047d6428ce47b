"""The share of the demonstrator's attempts that succeed, task by task.

python -m benchmarks.demonstrator --attempts 20
python -m benchmarks.demonstrator --attempts 5 --vary layout
python -m benchmarks.demonstrator --attempts 3 --suite libero_90
"""

from collections import Counter

import tyro

from affordwire.evaluation.settings import PAPER_SUITES
from affordwire.scripted.attempts import FIRST_SCENE, Demonstrator
from affordwire.sim.episode import Episode
from affordwire.suites.tasks import find_tasks
from affordwire.suites.variations import find_variations
from affordwire.workers import spread


def main(
    suite: tuple[str, ...] = PAPER_SUITES,
    tasks: tuple[int, ...] = (),
    attempts: int = 20,
    vary: tuple[str, ...] = (),
    seed: int = 100,
    workers: int | None = None,
) -> None:
    """Print each task on which an attempt fails, and the totals."""
    chosen, variations = find_tasks(suite, tasks), find_variations(vary)
    episodes = [
        Episode(task, FIRST_SCENE + attempt, seed, True, variations)
        for task in chosen
        for attempt in range(attempts)
    ]
    made, solved = Counter(), Counter()
    for attempt in spread(Demonstrator(), episodes, workers):
        task = attempt.episode.task
        made[task] += 1
        solved[task] += attempt.demo is not None
        if made[task] == attempts > solved[task]:
            print(f"{task.suite} {task.index}: {solved[task]} of {attempts}", flush=True)
    shares = [solved[task] / attempts for task in chosen]
    print(
        f"{solved.total()} of {len(episodes)} attempts succeed. Of {len(chosen)} tasks, "
        f"{sum(share > 0 for share in shares)} have a success, and "
        f"{sum(share >= 0.9 for share in shares)} reach 90%."
    )


if __name__ == "__main__":
    tyro.cli(main)
