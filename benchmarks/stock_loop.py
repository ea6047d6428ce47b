"""Stock LIBERO's own loop against `affordwire serve`, beside the same episodes of an evaluation.

affordwire serve nano-libero --port 8000 &
python -m benchmarks.stock_loop ws://localhost:8000 --results results/nano-libero/eval
"""

from collections import Counter
from pathlib import Path

import tyro
from scipy.stats import binomtest

from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.settings import PAPER_SUITES
from affordwire.interface import Observation
from affordwire.serving.client import RemotePolicy
from affordwire.suites.tasks import find_tasks
from benchmarks.stock import Stock


def play(stock: Stock, policy: RemotePolicy, trial: int) -> bool:
    """Stock draws only the frames that the policy sees, which changes no result."""
    stock.start(trial, lazy=True)
    steps = 0
    while True:
        seen = Observation(stock.images(), stock.task.instruction, stock.state(), episode="")
        chunk = policy.act_batch([seen])[0].actions[: policy.action_steps]
        for number, action in enumerate(chunk, start=1):
            steps += 1
            if (done := stock.step(action, number == len(chunk))) or steps == stock.task.max_steps:
                return done


def main(
    url: tyro.conf.Positional[str],
    results: Path,
    suite: tuple[str, ...] = PAPER_SUITES,
    tasks: tuple[int, ...] = (),
    trials: int = 2,
) -> None:
    """Play the first `trials` init states of each task, and test the paired difference."""
    policy, pairs = RemotePolicy(url), Counter()
    ours = {outcome.key: outcome.success for outcome in read_outcomes(results)}
    for task in find_tasks(suite, tasks):
        stock = Stock(task, policy.rendering.size)
        for trial in range(trials):
            policy.start_episode("")
            pair = play(stock, policy, trial), ours[task.suite, task.index, trial]
            policy.end_episode("")
            pairs[pair] += 1
            print(f"{task.suite} {task.index} {trial}: stock {pair[0]}, eval {pair[1]}", flush=True)
        stock.close()
    only_stock, only_ours, both = pairs[True, False], pairs[False, True], pairs[True, True]
    p_value = binomtest(only_stock, only_stock + only_ours).pvalue if only_stock + only_ours else 1
    print(
        f"Of {pairs.total()} episodes, stock has {both + only_stock} successes and eval has "
        f"{both + only_ours}. {only_stock + only_ours} differ (McNemar's p = {p_value:.2f})."
    )


if __name__ == "__main__":
    tyro.cli(main)
