"""affordwire eval"""

from dataclasses import dataclass
from pathlib import Path

import tyro

from affordwire.cli.arguments import parse_arguments
from affordwire.evaluation.settings import EvalSettings


@dataclass(frozen=True)
class Options:
    """Evaluate a policy in closed loop. The same command again resumes."""

    policy: tyro.conf.Positional[str]
    """nano-libero, a run or its Hub id, a LeRobot checkpoint, or a policy server's ws:// URL."""
    out: Path
    """The folder for episodes.jsonl, summary.json and the videos."""
    settings: EvalSettings


def main(arguments: list[str]) -> None:
    options = parse_arguments(Options, arguments, "affordwire eval", negations=False)
    from affordwire.evaluation.protocol import suite_label
    from affordwire.evaluation.run import evaluate
    from affordwire.evaluation.statistics import describe
    from affordwire.workers import ranks

    summary = evaluate(options.policy, options.out, options.settings)
    if ranks()[0] > 0:
        return
    rows = {suite_label(name, len(one["tasks"])): one for name, one in summary["suites"].items()}
    rows |= summary.get("axes", {})
    width = max(map(len, rows))
    for name, rates in (rows | {"all": summary}).items():
        print(f"{name:<{width}}  {describe(rates)} in {rates['episodes']} episodes")
    if failures := summary["failures"]:
        print("Failures:", ", ".join(f"{count} {cause}" for cause, count in failures.items()))
    if departures := summary["departures"]:
        print("This departs from the benchmark's protocol:", *departures, sep="\n  ")
    print(f"Results are in {options.out}.")
