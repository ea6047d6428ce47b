"""affordwire study"""

from dataclasses import dataclass, field
from pathlib import Path

import tyro

from affordwire.cli.presets import parse
from affordwire.config import PRESETS
from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.study.cost import describe_cost
from affordwire.study.settings import StudySettings


@dataclass(frozen=True)
class Options:
    """Train and evaluate the paper's variants under one budget. The same command again resumes."""

    out: Path
    """The study's folder. Its results/ holds each finished cell, without weights."""
    demos: tyro.conf.Positional[tuple[Path, ...]] = ()
    """Demonstration files or folders, which are prepared into OUT/dataset."""
    data: Path | None = None
    """A prepared dataset, in place of demonstrations."""
    grid: StudySettings = field(default_factory=StudySettings)


def main(arguments: list[str]) -> None:
    options, config = parse(Options, arguments, prog="affordwire study")
    if bool(options.demos) == bool(options.data):
        raise AffordwireError("give either demonstrations, or a prepared dataset with --data.")
    if any(argument.partition("=")[0] == "--wiring" for argument in arguments):
        raise AffordwireError("a study has many wirings. Choose them with --wirings.")
    from affordwire.reporting.report import write_report
    from affordwire.study.grid import run_study
    from affordwire.study.results import Results
    from affordwire.study.summary import summarise_study
    from affordwire.workers import ranks

    if ranks()[0] == 0 and (cost := describe_cost(config, options.grid)):
        print(cost, flush=True)
    data = options.data or options.out / "dataset"
    if options.demos:
        from affordwire.data.prepare import prepare

        prepare(list(options.demos), data, config.data, options.grid.workers)
    elif config.data not in [Dataset(data).settings, *(one.data for one in PRESETS.values())]:
        raise AffordwireError(
            f"{data} was prepared with other data settings than those given. Drop them, or give "
            "demonstrations in place of --data."
        )
    results = run_study(config, data, options.out, options.grid)
    if ranks()[0] == 0:
        print(*summarise_study(Results(results)), f"Wrote {write_report(options.out)}", sep="\n")
