"""`affordwire label`."""

from pathlib import Path
from typing import TYPE_CHECKING

from affordwire.cli.arguments import parse_arguments

if TYPE_CHECKING:
    from affordwire.data.lerobot.join import Joined


def label(
    demos: list[Path],
    /,
    out: Path,
    overlays: Path | None = None,
    overlays_per_file: int = 1,
    exclude: tuple[str, ...] = (),
    modules: tuple[str, ...] = (),
    workers: int | None = None,
    join: Path | None = None,
) -> None:
    """Find what the gripper touches next in every frame, without rendering.

    Args:
        demos: HDF5 files, or folders of them.
        out: The Parquet file to write. With --join, a new folder.
        overlays: A folder for pictures of the labels on the frames.
        overlays_per_file: How many demos of each file get a picture.
        exclude: Files, folders or tasks to leave out, by path, name or glob. FILE:demo_7 leaves
            out one demo.
        modules: Python modules or .py files that register your own object classes with LIBERO.
        workers: Processes. The default fits the machine's cores and memory.
        join: A LeRobot conversion of these demos. It is copied to --out, with the labels added.
    """
    if join:
        from affordwire.data.lerobot import join as joining
        from affordwire.data.lerobot import overlays as drawing

        _describe(joining.join(demos, join, out, workers, exclude=exclude, modules=modules), out)
        if overlays:
            pictures = drawing.write_overlays(out, overlays, overlays_per_file)
            print(f"Drew {len(pictures)} overlays in {overlays}")
        return
    from affordwire.data.labels import label

    counts = label(demos, out, workers, exclude=exclude, modules=modules)
    print(f"Labelled {counts.frames} frames of {counts.demos} demos in {out}")
    print(
        f"Demos without contact: {len(counts.without_contact)}", *counts.without_contact, sep="\n  "
    )
    if overlays:
        from affordwire.data.demos import list_demos
        from affordwire.data.overlays import write_overlays

        files = list_demos(demos, exclude, modules)
        pictures = write_overlays(files, overlays, overlays_per_file, workers)
        print(f"Drew {len(pictures)} overlays in {overlays}")


def _describe(joined: "Joined", out: Path) -> None:
    print(f"Labelled {len(joined.matched)} episodes in {out}")
    for camera, (view, flip) in joined.alignment.cameras.items():
        print(f"{camera}: LIBERO's {view} camera. Flip against LeRobot's LIBERO env: {flip}")
    moment = {-1: "one step before", 0: "just before", 1: "just after"}[joined.alignment.offset]
    print(f"Each row's images show the moment {moment} its action.")
    print(f"Episodes without labels: {len(joined.unmatched)}")
    for cause in dict.fromkeys(joined.unmatched.values()):
        episodes = (str(index) for index, own in joined.unmatched.items() if own == cause)
        print(f"  {cause}: {' '.join(episodes)}")


def main(arguments: list[str]) -> None:
    parse_arguments(label, arguments, "affordwire label")
