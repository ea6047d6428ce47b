"""Running episodes, against stock LIBERO: `eval`, and the Gymnasium env's step and reset."""

from collections import Counter
from contextlib import closing

from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.gym import LiberoEnv
from benchmarks.simulator.scripts import CHUNK, Replay, script
from benchmarks.simulator.table import report
from benchmarks.stock import Stock

STOCK_LOOPS = (True, "That loop, rendering once a chunk", 4), (False, "openpi's loop", 20)
STEPS, DRAWN_STEPS = 70, 10


def evaluation(clock, tasks, trials, stock_trials, folder):
    """`evaluate` whole, with its worker's start-up, against the first `stock_trials` in stock."""
    policy = Replay(tasks, trials)
    settings = EvalSettings(trials=trials, size=256, execute=CHUNK, workers=1)
    ours = clock.time(lambda: evaluate(policy, folder / "eval", settings, tasks=tasks))
    outcomes = read_outcomes(folder / "eval")
    work = f"Evaluation, {len(outcomes)} episodes, {sum(one.steps for one in outcomes)} steps"
    for lazy, baseline, target in STOCK_LOOPS:
        theirs = 0.0
        for task in tasks:
            own = sorted((o for o in outcomes if o.task == task.name), key=lambda o: o.trial)
            theirs += _stock_seconds(clock, task, own, stock_trials, lazy)
        report(work, baseline, theirs, ours, target)


def _stock_seconds(clock, task, outcomes, count, lazy):
    """Stock runs `count` of the episodes. Its cost a reset and a step are scaled to all of them."""
    start = clock.now()
    with closing(Stock(task)) as stock:
        building, run = clock.now() - start, outcomes[:count]
        resetting = stepping = 0.0
        for outcome in run:
            resetting += clock.time(stock.start, outcome.trial, lazy)
            stepping += clock.time(_repeat, stock, outcome, lazy)
    steps = sum(one.steps for one in outcomes) / sum(one.steps for one in run)
    return building + resetting * len(outcomes) / len(run) + stepping * steps


def _repeat(stock, outcome, lazy):
    """The episode in stock, where it must end alike. `lazy` renders only what a policy reads."""
    for steps, action in enumerate(script(stock.task, outcome.trial), start=1):
        if success := stock.step(action, render=not lazy or steps % CHUNK == 0):
            break
    if (success, steps) != (outcome.success, outcome.steps):
        raise SystemExit(f"Stock ends at step {steps} with success {success}, unlike {outcome}.")


def environment(clock, tasks):
    """Each side's second reset and the steps after it, without cameras and with both at 256 px."""
    for size, steps, cameras in (None, STEPS, "no cameras"), (256, DRAWN_STEPS, "with pixels"):
        seconds = Counter()
        for task in tasks:
            actions = script(task, 0)[:steps]
            with LiberoEnv(task.suite, task.index, size=size, pixels=bool(size)) as env:
                env.reset(options={"trial": 1})
                seconds["our reset"] += clock.time(lambda: env.reset(options={"trial": 0}))
                seconds["our step"] += clock.time(list, map(env.step, actions)) / len(actions)
            with closing(Stock(task, size)) as stock:
                seconds["stock reset"] += clock.time(stock.start, 0, True)
                seconds["stock step"] += clock.time(list, map(stock.step, actions)) / len(actions)
        for call in "step", "reset":
            means = (seconds[f"{side} {call}"] / len(tasks) for side in ("stock", "our"))
            target = 3.5 if call == "step" and not size else None
            report(f"The env's `{call}`, {cameras}", f"Stock's `{call}`", *means, target)
