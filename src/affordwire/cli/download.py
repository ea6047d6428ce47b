"""`affordwire download`."""

from pathlib import Path
from typing import Literal

from affordwire.cli.arguments import parse_arguments
from affordwire.errors import AffordwireError


def download(
    suite: tuple[str, ...] = (),
    out: Path | None = None,
    exclude: tuple[str, ...] = (),
    benchmark: Literal["libero_pro"] | None = None,
) -> None:
    """Fetch LIBERO's official demonstrations, or a benchmark. The same command again resumes.

    Args:
        suite: libero_spatial, libero_object, libero_goal, libero_10 or libero_90.
        out: The folder that gets a folder for each suite. A benchmark needs none.
        exclude: Files or tasks to leave out, by path, name or glob.
        benchmark: Fetch its tasks, in place of demonstrations. `eval` then finds them.
    """
    from affordwire.data.download import download, download_benchmark

    if benchmark and not (suite or exclude):
        print(f"LIBERO-PRO is in {download_benchmark(out)}")
    elif suite and out and not benchmark:
        print(f"{len(download(suite, out, exclude))} demo files are in {out}")
    else:
        raise AffordwireError("give --suite and --out for demonstrations, or else --benchmark.")


def main(arguments: list[str]) -> None:
    parse_arguments(download, arguments, "affordwire download")
