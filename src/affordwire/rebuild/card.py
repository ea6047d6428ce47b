"""The model card of a policy that `rebuild` has made."""

from dataclasses import dataclass
from typing import Any

from affordwire.evaluation.statistics import describe

WEAKEST = 3
CARD = """# nano-libero

A `res-active` policy for LIBERO's Panda. It takes two 96 px views, the instruction as words and
the robot's state. It learned from scripted demos, so its scores are no entry for LIBERO's
leaderboard, and no reproduction of the paper's result at 2B parameters.

## Data and cost

- Pretraining on {totals.posed_scenes:,} posed scenes.
- Training on {totals.samples:,} samples in {totals.rounds} rounds, from {totals.frames:,} frames \
of {totals.demos:,} scripted demos. None starts from an init state of the benchmark.
- CPU time: {totals.building_hours:.1f} core-hours to build, \
and {totals.evaluating_hours:.1f} for both evaluations.

## Scores

Success with its 95% interval, with exact pixels.

| Suite | Init states, {episodes:,} episodes | With `--vary layout`, {varied_episodes:,} episodes |
|---|---|---|
{rows}

## Where it fails

- Its weakest tasks are {weakest}.
- Its commonest cause of failure is {cause}, and {varied_cause} when objects are moved.
- It has acted only on the {tasks} instructions of these suites. Other wordings, objects, rooms, \
lighting and cameras are outside its data, and it gives no sign of that: it still acts.
"""


@dataclass(frozen=True)
class Totals:
    posed_scenes: int
    rounds: int
    demos: int
    frames: int
    samples: int
    building_hours: float
    evaluating_hours: float


def model_card(totals: Totals, usual: dict[str, Any], varied: dict[str, Any]) -> str:
    """Markdown, from the summaries of the evaluations without and with `--vary layout`."""
    pairs = {name: (one, varied["suites"][name]) for name, one in usual["suites"].items()}
    pairs["All"] = usual, varied
    tasks = [task for suite in usual["suites"].values() for task in suite["tasks"]]
    weakest = sorted(tasks, key=lambda task: task["success_rate"])[:WEAKEST]
    return CARD.format(
        totals=totals,
        episodes=usual["episodes"],
        varied_episodes=varied["episodes"],
        rows="\n".join(f"| {n} | {describe(a)} | {describe(b)} |" for n, (a, b) in pairs.items()),
        weakest=", ".join(f"`{task['task']}` ({task['success_rate']:.0%})" for task in weakest),
        cause=_commonest_cause(usual),
        varied_cause=_commonest_cause(varied),
        tasks=len(tasks),
    )


def _commonest_cause(summary: dict[str, Any]) -> str:
    counts = {cause: count for cause, count in summary["failures"].items() if count}
    return f"`{max(counts, key=lambda cause: counts[cause])}`" if counts else "unknown"
