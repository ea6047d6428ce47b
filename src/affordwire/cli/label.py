"""`affordwire label`."""

from pathlib import Path

from affordwire.cli.arguments import parse_arguments


def label(
    demos: list[Path],
    /,
    out: Path,
    overlays: Path | None = None,
    overlays_per_file: int = 1,
    exclude: tuple[str, ...] = (),
    modules: tuple[str, ...] = (),
    workers: int | None = None,
) -> None:
    """Find what the gripper touches next in every frame, without rendering.

    Args:
        demos: HDF5 files, or folders of them.
        out: The Parquet file to write.
        overlays: A folder for pictures of the labels on the frames.
        overlays_per_file: How many demos of each file get a picture.
        exclude: Files, folders or tasks to leave out, by path, name or glob. FILE:demo_7 leaves
            out one demo.
        modules: Python modules or .py files that register your own object classes with LIBERO.
        workers: Processes. The default fits the machine's cores and memory.
    """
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


def main(arguments: list[str]) -> None:
    parse_arguments(label, arguments, "affordwire label")
