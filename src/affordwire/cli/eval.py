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
    """A checkpoint's folder or Hub id, or ws://HOST:PORT for a server with openpi's protocol."""
    out: Path
    """The folder for episodes.jsonl, summary.json and the videos."""
    settings: EvalSettings


def main(arguments: list[str]) -> None:
    options = parse_arguments(Options, arguments, "affordwire eval")
    from affordwire.evaluation.run import evaluate
    from affordwire.evaluation.statistics import describe

    summary = evaluate(options.policy, options.out, options.settings)
    if not summary["complete"]:
        print("This rank's episodes are done. The last rank to finish writes the summary.")
        return
    for name, rates in (summary["suites"] | {"all": summary}).items():
        print(f"{name:<16}{describe(rates)} in {rates['episodes']} episodes")
    print(f"Results are in {options.out}.")
