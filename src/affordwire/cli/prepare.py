"""`affordwire prepare`."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from affordwire.cli.presets import parse


@dataclass(frozen=True)
class Options:
    """Render demonstrations into a training dataset. Finished episodes are kept.

    Run it again to resume, to add or remove demos, or to mend a damaged dataset.
    """

    demos: tyro.conf.Positional[list[Path]]
    """HDF5 files, or folders of them."""
    out: Path
    """The dataset's folder."""
    exclude: tuple[str, ...] = ()
    """Files, folders or tasks to leave out, by path, name or glob. FILE:demo_7 is one demo."""
    modules: tuple[str, ...] = ()
    """Python modules or .py files that register your own object classes with LIBERO."""
    workers: int | None = None
    """Processes. The default fits the machine's cores and memory."""


def main(arguments: list[str]) -> None:
    options, config = parse(Options, arguments, prog="affordwire prepare", sections=["data"])
    from affordwire.data.prepare import count_without, prepare

    dataset = prepare(
        options.demos,
        options.out,
        config.data,
        options.workers,
        exclude=options.exclude,
        modules=options.modules,
    )
    print(f"{len(dataset)} frames of {len(dataset.episodes)} demos are in {options.out}")
    print(f"Demos without contact: {count_without(dataset, 'targets')}")
    if count := count_without(dataset, "oracle"):
        print(
            f"Demos without an oracle: {count}. Only the oracle-input wiring needs one. It comes "
            "from the BDDL file that a demo was recorded with: put that beside the demo, and name "
            "any object classes of your own with --modules."
        )
