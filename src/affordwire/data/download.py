"""Fetching LIBERO's official demos from the Hugging Face Hub."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import list_repo_files, snapshot_download

from affordwire.data.exclusion import ONE_DEMO, excluded_files
from affordwire.data.sources import open_demos
from affordwire.errors import AffordwireError
from affordwire.suites.tasks import check_suite

REPOSITORY = "yifengzhu-hf/LIBERO-datasets"
RESUME = "Finished files are kept: run the command again to resume."


def download(suites: Sequence[str], out: Path, exclude: Sequence[str] = ()) -> list[Path]:
    """Fetch `out/<suite>/<task>_demo.hdf5` for each suite, but for the files that are there, whole.

    Args:
        suites: Names of LIBERO's suites.
        out: The folder that gets a folder for each suite.
        exclude: Files to leave out, as `--exclude` takes them.

    Raises:
        AffordwireError: If the Hub cannot be reached, lacks a suite, or gives a damaged file.
    """
    if not suites:
        raise AffordwireError("Name at least one --suite.")
    if single := next(filter(ONE_DEMO.fullmatch, exclude), None):
        raise AffordwireError(f"Only whole files can be left out of a download, not {single}.")
    listed = [out / name for name in _list([check_suite(suite) for suite in suites])]
    files = sorted(set(listed) - excluded_files(listed, exclude))
    absent = [file for file in files if not file.exists()]
    damaged = [file for file in files if file.exists() and not _is_whole(file)]
    for wanted, again in (absent, False), (damaged, True):
        if wanted:
            with fetching():
                snapshot_download(
                    REPOSITORY,
                    repo_type="dataset",
                    local_dir=out,
                    allow_patterns=[file.relative_to(out).as_posix() for file in wanted],
                    force_download=again,
                )
    _require_whole(absent + damaged, out)
    return files


def _list(suites: list[str]) -> list[Path]:
    with fetching():
        names = [Path(name) for name in list_repo_files(REPOSITORY, repo_type="dataset")]
    demos = [name for name in names if name.suffix == ".hdf5" and str(name.parent) in suites]
    if lacking := set(suites) - {str(name.parent) for name in demos}:
        raise AffordwireError(
            f"The Hub lists no demos of {', '.join(sorted(lacking))} in {REPOSITORY}. "
            "If HF_ENDPOINT names a mirror, unset it."
        )
    return demos


def require_arrived(files: list[Path]) -> None:
    """The Hub's client returns without an error when it is offline and `out` holds anything."""
    if absent := [file for file in files if not file.exists()]:
        raise AffordwireError(f"{len(absent)} files did not arrive, such as {absent[0]}. {RESUME}")


def _require_whole(files: list[Path], out: Path) -> None:
    require_arrived(files)
    if damaged := [file.relative_to(out).as_posix() for file in files if not _is_whole(file)]:
        raise AffordwireError(
            f"{', '.join(damaged)} arrived truncated or damaged, and all other files are whole. "
            f"Run the command again. If the Hub's own copy is at fault, add --exclude "
            f"{' '.join(damaged)} to this command, and to `label` and `prepare`."
        )


def _is_whole(file: Path) -> bool:
    """HDF5 records a file's length at its start, and checks that when it opens the file."""
    try:
        with open_demos(file) as data:
            return len(list(data.values())) > 0
    except AffordwireError:
        return False


@contextmanager
def fetching(source: str = f"{REPOSITORY} from the Hub") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The Hub's client raises its HTTP library's errors too.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise AffordwireError(f"cannot fetch {source} ({cause}). {RESUME}") from error
