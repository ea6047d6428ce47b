"""`download`, against a stand-in for the Hub's two functions."""

import pytest

from affordwire.cli import main
from affordwire.data import download as download_module
from affordwire.data.download import download
from affordwire.errors import AffordwireError

A, B, C = "libero_10/a_demo.hdf5", "libero_10/b_demo.hdf5", "libero_90/c_demo.hdf5"


class Hub:
    def __init__(self, demos):
        self.files = {"README.md": b"", A: demos, B: demos, C: demos}
        self.sent, self.drops_at, self.offline = [], None, False

    def list_repo_files(self, repository, repo_type):
        return list(self.files)

    def snapshot_download(self, repository, repo_type, local_dir, allow_patterns, force_download):
        for name in [] if self.offline else allow_patterns:
            if name == self.drops_at:
                raise ConnectionResetError("peer closed\nconnection")
            if force_download or not (local_dir / name).exists():
                (local_dir / name).parent.mkdir(parents=True, exist_ok=True)
                (local_dir / name).write_bytes(self.files[name])
                self.sent.append(name)


@pytest.fixture
def hub(short_file, monkeypatch):
    hub = Hub(short_file.read_bytes())
    monkeypatch.setattr(download_module, "list_repo_files", hub.list_repo_files)
    monkeypatch.setattr(download_module, "snapshot_download", hub.snapshot_download)
    return hub


def test_a_dropped_download_resumes_with_the_missing_files_of_the_suite(hub, tmp_path):
    hub.drops_at = B
    with pytest.raises(AffordwireError, match=r"\(peer closed connection\).*run the command again"):
        download(["libero_10"], tmp_path)
    hub.drops_at = None
    assert download(["LIBERO-Long"], tmp_path) == [tmp_path / A, tmp_path / B]
    assert hub.sent == [A, B]


@pytest.mark.parametrize("length", [0, 5000, -1])
def test_a_truncated_file_is_fetched_again(hub, tmp_path, length):
    download(["libero_10"], tmp_path)
    (tmp_path / A).write_bytes(hub.files[A][:length])
    download(["libero_10"], tmp_path)
    assert hub.sent == [A, B, A]
    assert (tmp_path / A).read_bytes() == hub.files[A]


def test_a_file_that_is_truncated_on_the_hub_is_named_and_can_be_left_out(hub, tmp_path, capsys):
    hub.files[A] = hub.files[A][:5000]
    with pytest.raises(AffordwireError, match=f"--exclude {A}"):
        download(["libero_10", "libero_90"], tmp_path)
    main(["download", "--suite", "libero_10", "libero_90", "--out", str(tmp_path), "--exclude", A])
    assert "2 demo files" in capsys.readouterr().out
    assert hub.sent == [A, B, C]


def test_a_hub_that_gives_nothing_is_no_success(hub, tmp_path):
    hub.offline = True
    with pytest.raises(AffordwireError, match="2 files did not arrive"):
        download(["libero_10"], tmp_path)
    with pytest.raises(AffordwireError, match="lists no demos of libero_goal"):
        download(["libero_10", "libero_goal"], tmp_path)
    hub.files.clear()
    with pytest.raises(AffordwireError, match="lists no demos of libero_10"):
        download(["libero_10"], tmp_path)
