import pytest

from affordwire.files import atomic, remove_partials


def test_what_a_kill_left_is_removed_but_not_what_is_being_written(tmp_path):
    (tmp_path / ".partial-dead").mkdir()
    (tmp_path / ".partial-dead" / "half").touch()
    (tmp_path / ".partial-dead.lock").touch()
    (tmp_path / ".partial-alone.lock").touch()
    (tmp_path / ".partial-12345678.npz").touch()
    with atomic(tmp_path / "whole") as scratch:
        scratch.write_text("all of it")
        remove_partials(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"whole": "all of it"}


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"), atomic(tmp_path / "file") as scratch:
        scratch.write_text("ne")
        raise OSError("full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"file": "old"}
