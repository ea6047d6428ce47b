"""`affordwire download`."""

from pathlib import Path
from typing import Literal

from affordwire.cli.arguments import parse_arguments
from affordwire.errors import AffordwireError


def download(
    suite: tuple[str, ...] = (),
    out: Path | None = None,
    exclude: tuple[str, ...] = (),
    benchmark: tuple[Literal["libero_pro", "libero_plus"], ...] = (),
    assets: bool = True,
) -> None:
    """Fetch LIBERO's official demonstrations, or a benchmark. The same command again resumes.

    Args:
        suite: libero_spatial, libero_object, libero_goal, libero_10 or libero_90.
        out: The folder that gets a folder for each suite. A benchmark needs none.
        exclude: Files or tasks to leave out, by path, name or glob.
        benchmark: Fetch these benchmarks' tasks, in place of demonstrations. `eval` finds them.
        assets: Fetch the 6.4 GB of assets that LIBERO-plus needs for three tasks in ten.
    """
    from affordwire.data.benchmarks import download_plus, download_pro
    from affordwire.data.download import download

    if out and len(set(benchmark)) > 1:
        raise AffordwireError("each benchmark needs a folder of its own. Leave --out out.")
    if benchmark and not (suite or exclude):
        if "libero_pro" in benchmark:
            print(f"LIBERO-PRO is in {download_pro(out)}")
        if "libero_plus" in benchmark:
            print(f"LIBERO-plus is in {download_plus(out, assets)}")
    elif suite and out and not benchmark:
        print(f"{len(download(suite, out, exclude))} demo files are in {out}")
    else:
        raise AffordwireError("give --suite and --out for demonstrations, or else --benchmark.")


def main(arguments: list[str]) -> None:
    parse_arguments(download, arguments, "affordwire download")
