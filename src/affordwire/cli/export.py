"""`affordwire export`."""

from pathlib import Path

from affordwire.cli.arguments import parse_arguments


def export(dataset: Path, /, out: Path, videos: bool = True) -> None:
    """Write a prepared dataset in LeRobot's format, with its labels as `affordance.*` features.

    Args:
        dataset: The folder that `prepare` wrote, with --frame-stride 1.
        out: A new folder.
        videos: Store the frames with LeRobot's default codec. Otherwise, as lossless images.
    """
    from affordwire.data.lerobot.export import export

    print(f"{export(dataset, out, videos)} frames are in {out}")


def main(arguments: list[str]) -> None:
    parse_arguments(export, arguments, "affordwire export")
