"""Fetching LIBERO's official demos, and LIBERO-PRO's tasks, from the Hugging Face Hub."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import list_repo_files, snapshot_download

from affordwire.data.exclusion import ONE_DEMO, excluded_files
from affordwire.data.sources import open_demos
from affordwire.errors import AffordwireError
from affordwire.suites import libero_pro
from affordwire.suites.tasks import check_suite, stock_tasks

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
            with _asking_the_hub():
                snapshot_download(
                    REPOSITORY,
                    repo_type="dataset",
                    local_dir=out,
                    allow_patterns=[file.relative_to(out).as_posix() for file in wanted],
                    force_download=again,
                )
    _require_whole(absent + damaged, out)
    return files


def download_benchmark(out: Path | None = None) -> Path:
    """Fetch the BDDL files and init states of LIBERO-PRO's 16 suites, and return their folder.

    Raises:
        AffordwireError: If the Hub cannot be reached, or some of the files do not arrive.
    """
    folder = out or libero_pro.default_folder()
    wanted = [
        f"{kind}/{suite}/{task.name}{suffix}"
        for suite, stock in libero_pro.STOCK_SUITE.items()
        for task in stock_tasks()
        if task.suite == stock
        for kind, suffix in [("bddl_files", ".bddl"), ("init_files", ".pruned_init")]
    ]
    with _asking_the_hub(libero_pro.REPOSITORY):
        snapshot_download(
            libero_pro.REPOSITORY,
            repo_type="dataset",
            revision=libero_pro.REVISION,
            local_dir=folder,
            allow_patterns=wanted,
        )
    _require_arrived([folder / name for name in wanted])
    return folder


def _list(suites: list[str]) -> list[Path]:
    with _asking_the_hub():
        names = [Path(name) for name in list_repo_files(REPOSITORY, repo_type="dataset")]
    demos = [name for name in names if name.suffix == ".hdf5" and str(name.parent) in suites]
    if lacking := set(suites) - {str(name.parent) for name in demos}:
        raise AffordwireError(
            f"The Hub lists no demos of {', '.join(sorted(lacking))} in {REPOSITORY}. "
            "If HF_ENDPOINT names a mirror, unset it."
        )
    return demos


def _require_arrived(files: list[Path]) -> None:
    """The Hub's client returns without an error when it is offline and `out` holds anything."""
    if absent := [file for file in files if not file.exists()]:
        raise AffordwireError(f"{len(absent)} files did not arrive, such as {absent[0]}. {RESUME}")


def _require_whole(files: list[Path], out: Path) -> None:
    _require_arrived(files)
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
def _asking_the_hub(repository: str = REPOSITORY) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The Hub's client raises its HTTP library's errors too.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise AffordwireError(
            f"cannot fetch {repository} from the Hub ({cause}). {RESUME}"
        ) from error
