"""affordwire report"""

from dataclasses import dataclass
from pathlib import Path

import tyro

from affordwire.cli.arguments import parse_arguments


@dataclass(frozen=True)
class Options:
    """Write one self-contained page, with its tables as Markdown, CSV and LaTeX beside it."""

    folder: tyro.conf.Positional[Path]
    """The --out folder of `study`, `eval`, `robustness` or `quickstart`, or a study's results/."""


def main(arguments: list[str]) -> None:
    options = parse_arguments(Options, arguments, "affordwire report")
    from affordwire.reporting.report import write_report

    print(f"Wrote {write_report(options.folder)}")
