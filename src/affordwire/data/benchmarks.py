"""Fetching the tasks of LIBERO-PRO and LIBERO-plus."""

import shutil
import tempfile
import zipfile
from pathlib import Path, PurePosixPath
from urllib.request import urlretrieve

from huggingface_hub import hf_hub_download, snapshot_download
from tqdm import tqdm

from affordwire.data.download import RESUME, fetching, require_arrived
from affordwire.errors import AffordwireError
from affordwire.files import atomic
from affordwire.suites import libero_plus, libero_pro
from affordwire.suites.tasks import stock_tasks

PRO_REPOSITORY, PRO_REVISION = "zhouxueyang/LIBERO-Pro", "c86fc3b8293185a6f373677018ff3e37f8391602"
PLUS_ARCHIVE = (
    "https://github.com/sylvestf/LIBERO-plus/archive/4976dc30028e805ff8094b55501d532c48fec182.zip"
)
PLUS_FOLDERS = ("bddl_files", "init_files", "envs", "benchmark")
PLUS_ASSETS = "Sylvest/LIBERO-plus"


def download_pro(out: Path | None = None) -> Path:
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
    with fetching(f"{PRO_REPOSITORY} from the Hub"):
        snapshot_download(
            PRO_REPOSITORY,
            repo_type="dataset",
            revision=PRO_REVISION,
            local_dir=folder,
            allow_patterns=wanted,
        )
    require_arrived([folder / name for name in wanted])
    return folder


def download_plus(out: Path | None = None, assets: bool = True) -> Path:
    """Fetch those of LIBERO-plus's folders that `out` lacks, and return it.

    Raises:
        AffordwireError: If GitHub or the Hub cannot be reached, or an archive is damaged.
    """
    folder = out or libero_plus.default_folder()
    if lacking := [folder / name for name in PLUS_FOLDERS if not (folder / name).exists()]:
        with tempfile.NamedTemporaryFile() as archive:
            with fetching(PLUS_ARCHIVE):
                urlretrieve(PLUS_ARCHIVE, archive.name)
            for target in lacking:
                _unpack(Path(archive.name), target)
    if assets and not (folder / "assets").exists():
        with fetching(f"{PLUS_ASSETS} from the Hub"):
            zipped = hf_hub_download(
                PLUS_ASSETS, "assets.zip", repo_type="dataset", local_dir=folder / ".download"
            )
        _unpack(Path(zipped), folder / "assets")
        shutil.rmtree(folder / ".download")
    return folder


def _unpack(archive: Path, target: Path) -> None:
    """Unpack the first folder that has the target's name, however deep it lies in the archive."""
    try:
        with zipfile.ZipFile(archive) as zipped, atomic(target) as scratch:
            paths = {name: PurePosixPath(name) for name in zipped.namelist()}
            found = {one for path in paths.values() for one in path.parents}
            inner = min((one for one in found if one.name == target.name), key=_depth)
            members = [name for name, path in paths.items() if path.is_relative_to(inner)]
            staging = scratch.with_name("archive")
            zipped.extractall(staging, tqdm(members, target.name, unit="file", disable=None))
            (staging / inner).rename(scratch)
    except (zipfile.BadZipFile, ValueError) as error:
        archive.write_bytes(b"")  # The Hub's client fetches a file again once it has changed.
        raise AffordwireError(f"the archive with {target.name}/ is damaged. {RESUME}") from error


def _depth(path: PurePosixPath) -> int:
    return len(path.parts)
