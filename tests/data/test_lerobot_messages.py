"""What a user without a fitting LeRobot is told. tests/lerobot/ has the rest."""

import json
from importlib.metadata import PackageNotFoundError
from types import SimpleNamespace

import pytest

from affordwire.cli import main
from affordwire.data import lerobot


def absent(name):
    raise PackageNotFoundError(name)


@pytest.mark.parametrize(
    ("dataset", "python", "installed", "message"),
    [
        ("v3.0", (3, 12), absent, r'needs LeRobot and its dataset tools. Run pip install "\.\[ler'),
        ("v3.0", (3, 11), absent, "needs Python 3.12 or later"),
        ("v3.0", (3, 12), lambda _: "0.3.2", r"needs LeRobot 0\.7\.x, and finds 0\.3\.2"),
        ("v1.6", (3, 12), absent, r"version v1\.6, and affordwire reads v2\.0, v2\.1, v3\.0"),
    ],
)
def test_each_cause_has_its_message(tmp_path, monkeypatch, dataset, python, installed, message):
    (tmp_path / "in/meta").mkdir(parents=True)
    (tmp_path / "in/meta/info.json").write_text(json.dumps({"codebase_version": dataset}))
    monkeypatch.setattr(lerobot, "sys", SimpleNamespace(version_info=python))
    monkeypatch.setattr(lerobot, "version", installed)
    with pytest.raises(SystemExit, match=message):
        main(["prepare", str(tmp_path / "in"), "--out", str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("notes", "message"),
    [
        ({"format_version": 2}, "a later format"),
        ([], "damaged"),
        ({"format_version": "x"}, "damaged"),
    ],
)
def test_notes_that_cannot_be_read_are_refused(tmp_path, notes, message):
    (tmp_path / "in/meta").mkdir(parents=True)
    (tmp_path / "in/meta/info.json").write_text(json.dumps({"codebase_version": "v3.0"}))
    (tmp_path / "in/meta/affordwire.json").write_text(json.dumps(notes))
    with pytest.raises(SystemExit, match=rf"affordwire\.json .*{message}"):
        main(["prepare", str(tmp_path / "in"), "--out", str(tmp_path / "out")])
