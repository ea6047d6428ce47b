"""affordwire robustness"""

from dataclasses import dataclass
from pathlib import Path

import tyro

from affordwire.cli.arguments import parse_arguments
from affordwire.errors import AffordwireError
from affordwire.evaluation.settings import EvalSettings


@dataclass(frozen=True)
class Options:
    """Evaluate a policy under each variation alone, or those of --vary. Repeat it to resume."""

    policy: tyro.conf.Positional[str]
    """As for `eval`."""
    out: Path
    """The folder for an evaluation of each variation and level, and for report.html."""
    settings: EvalSettings
    levels: tuple[int, ...] = (1, 3, 5)
    """The strengths of each variation, from 1 to 5."""


def main(arguments: list[str]) -> None:
    options = parse_arguments(Options, arguments, "affordwire robustness", negations=False)
    if options.settings.vary_level != EvalSettings.vary_level or not options.levels:
        raise AffordwireError("a profile has several levels. Choose them with --levels.")
    from affordwire.evaluation.robustness import evaluate_robustness
    from affordwire.reporting.report import write_report
    from affordwire.workers import ranks

    evaluate_robustness(options.policy, options.out, options.settings, options.levels)
    if ranks()[0] == 0:
        print(f"Wrote {write_report(options.out)}")
