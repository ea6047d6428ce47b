"""affordwire compare"""

from dataclasses import dataclass
from pathlib import Path

import tyro

from affordwire.cli.arguments import parse_arguments


@dataclass(frozen=True)
class Options:
    """Compare evaluations of the same episodes, with paired intervals and an exact test."""

    results: tyro.conf.Positional[tuple[Path, ...]]
    """Two or more --out folders of `eval` or `quickstart`. Give the baseline first."""
    out: Path
    """The folder for report.html, comparison.json and tables/."""
    names: tuple[str, ...] = ()
    """A name for each evaluation. By default, the shortest endings of their paths that differ."""


def main(arguments: list[str]) -> None:
    options = parse_arguments(Options, arguments, "affordwire compare")
    from affordwire.evaluation.comparison import compare
    from affordwire.reporting.comparison_page import cautions, describe
    from affordwire.reporting.report import write_comparison

    comparison = compare(options.results, options.names)
    page = write_comparison(comparison, options.out)
    print(*map(describe, comparison.pairs), *cautions(comparison), f"Wrote {page}", sep="\n")
