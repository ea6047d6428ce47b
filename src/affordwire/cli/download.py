"""`affordwire download`."""

from pathlib import Path

from affordwire.cli.arguments import parse_arguments


def download(suite: tuple[str, ...], out: Path, exclude: tuple[str, ...] = ()) -> None:
    """Fetch LIBERO's official demonstrations. The same command again resumes.

    Args:
        suite: libero_spatial, libero_object, libero_goal, libero_10 or libero_90.
        out: The folder that gets a folder for each suite.
        exclude: Files or tasks to leave out, by path, name or glob.
    """
    from affordwire.data.download import download

    print(f"{len(download(suite, out, exclude))} demo files are in {out}")


def main(arguments: list[str]) -> None:
    parse_arguments(download, arguments, "affordwire download")
