"""`affordwire prepare`."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from affordwire.cli.presets import parse


@dataclass(frozen=True)
class Options:
    """Render demonstrations into a training dataset. The same command again resumes."""

    demos: tyro.conf.Positional[list[Path]]
    """HDF5 files, or folders of them."""
    out: Path
    """The dataset's folder."""
    workers: int | None = None
    """Processes. The default is one for each core."""


def main(arguments: list[str]) -> None:
    options, config = parse(Options, arguments, prog="affordwire prepare", sections=["data"])
    from affordwire.data.prepare import count_without_contact, prepare

    dataset = prepare(options.demos, options.out, config.data, options.workers)
    print(f"{len(dataset)} frames of {len(dataset.episodes)} demos are in {options.out}")
    print(f"Demos without contact: {count_without_contact(dataset)}")
