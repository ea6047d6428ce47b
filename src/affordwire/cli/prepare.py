"""`affordwire prepare`."""

from dataclasses import dataclass
from pathlib import Path

import tyro

from affordwire.cli.presets import parse
from affordwire.data.dataset import DatasetSettings
from affordwire.data.lerobot import is_lerobot_dataset
from affordwire.embodiment import PANDA
from affordwire.errors import AffordwireError


@dataclass(frozen=True)
class Options:
    """Render demonstrations into a training dataset. Finished episodes are kept.

    Run it again to resume, to add or remove demos, or to mend a damaged dataset.
    """

    demos: tyro.conf.Positional[list[Path]]
    """HDF5 files, or folders of them. Or the folder of one LeRobot dataset."""
    out: Path
    """The dataset's folder."""
    exclude: tuple[str, ...] = ()
    """Files, folders or tasks to leave out, by path, name or glob. FILE:demo_7 is one demo."""
    modules: tuple[str, ...] = ()
    """Python modules or .py files that register your own object classes with LIBERO."""
    cameras: tuple[str, ...] = ()
    """Of a LeRobot dataset, the cameras to take, in this order. By default all."""
    workers: int | None = None
    """Processes. The default fits the machine's cores and memory."""


def main(arguments: list[str]) -> None:
    options, config = parse(Options, arguments, prog="affordwire prepare", sections=["data"])
    if any(map(is_lerobot_dataset, options.demos)):
        _from_lerobot(options, config.data)
        return
    if options.cameras:
        raise AffordwireError("--cameras applies to a LeRobot dataset, which has meta/info.json.")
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


def _from_lerobot(options: Options, settings: DatasetSettings) -> None:
    if len(options.demos) > 1 or options.exclude or options.modules:
        raise AffordwireError(
            "a LeRobot dataset is prepared by itself, without --exclude or --modules. "
            "`lerobot-edit-dataset` merges datasets and deletes episodes."
        )
    from affordwire.data.lerobot.prepare import prepare_lerobot

    (root,), out = options.demos, options.out
    dataset = prepare_lerobot(root, out, settings, options.workers, options.cameras)
    robot = dataset.embodiment
    print(f"{len(dataset)} frames of {len(dataset.episodes)} episodes are in {out}")
    print(
        f"Robot: {robot.name}, with cameras {', '.join(robot.cameras)}, a state of "
        f"{len(robot.state)} and an action of {len(robot.actions)} at {robot.control_hz:g} Hz"
    )
    if robot != PANDA:
        print("Its robot, keys or conventions are not LIBERO's: `serve` takes it, `eval` does not.")
    if not dataset.has_labels:
        print("It has no contact labels, so train it with --wiring base.")
