"""Fetching LIBERO's official demos from the Hugging Face Hub."""

from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import list_repo_files, snapshot_download
from huggingface_hub.utils import filter_repo_objects

from affordwire.errors import AffordwireError
from affordwire.suites.tasks import check_suite

REPOSITORY = "yifengzhu-hf/LIBERO-datasets"


def download(suites: Sequence[str], out: Path) -> list[Path]:
    """Fetch `out/<suite>/<task>_demo.hdf5` for each suite, skipping the files already there."""
    for suite in suites:
        check_suite(suite)
    patterns = [f"{suite}/*.hdf5" for suite in suites]
    try:
        names = filter_repo_objects(
            list_repo_files(REPOSITORY, repo_type="dataset"), allow_patterns=patterns
        )
        files = [out / name for name in names]
        if missing := [file.relative_to(out).as_posix() for file in files if not file.exists()]:
            snapshot_download(
                REPOSITORY, repo_type="dataset", local_dir=out, allow_patterns=missing
            )
    except Exception as error:  # The Hub's client raises its HTTP library's errors too.
        raise AffordwireError(
            f"cannot fetch {REPOSITORY} from the Hub ({' '.join(str(error).split())}). "
            "Finished files are kept: run the command again to resume."
        ) from error
    return files
