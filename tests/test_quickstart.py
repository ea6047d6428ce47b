import shutil
from pathlib import Path

import pytest

import affordwire
from affordwire.cli import main
from affordwire.errors import AffordwireError
from affordwire.quickstart import Quickstart, quickstart

STORED = Path(__file__).parent / "stored/run"


def test_an_earlier_versions_folder_is_left_alone_and_told_how_to_finish(tmp_path):
    shutil.copytree(STORED / "unfinished", tmp_path / "run")
    shutil.copytree(STORED / "dataset", tmp_path / "dataset")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(AffordwireError, match="earlier version") as refusal:
        quickstart(Quickstart(tmp_path))
    assert sorted(tmp_path.rglob("*")) == before
    main(str(refusal.value).rpartition("affordwire ")[2].split())
    assert affordwire.load(tmp_path / "run").chunk == 8
