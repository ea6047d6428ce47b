"""Finding checkpoints, knowing them by their tensors, and explaining those that cannot be used."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import affordwire
from affordwire.embodiment import PANDA
from affordwire.errors import AffordwireError
from affordwire.model.checkpoint import read_header
from affordwire.model.sources import WEIGHTS, find_backbone
from tests.model.test_policy import act, save
from tests.toy import tiny_config

STORED = Path(__file__).parents[1] / "stored"
NANO = STORED / "checkpoint/nano.safetensors"


def edit(source, target, change):
    """Copy a checkpoint, after `change` has had its header and its tensors."""
    with safe_open(source, "pt") as file:
        header = json.loads(file.metadata()["affordwire"])
    tensors = load_file(source)
    change(header, tensors)
    save_file(tensors, target, {"affordwire": json.dumps(header)})
    return target


@pytest.fixture
def saved(tmp_path):
    save(tmp_path, tiny_config().model)
    return tmp_path / WEIGHTS


@pytest.mark.parametrize(
    ("checkpoint", "actions", "fingerprint"),
    [
        ("checkpoint/nano.safetensors", "checkpoint/nano.txt", "3e0129ab2b74524b"),
        ("checkpoint/qwen.safetensors", "checkpoint/qwen.txt", "a393afb58bbe9e75"),
        ("run/final.safetensors", "run/final.txt", "d212f6419ba5399c"),
        (
            "run/unfinished/checkpoints/step-000000002.safetensors",
            "run/unfinished.txt",
            "b48724dd05059435",
        ),
    ],
)
def test_format_1_keeps_its_actions_and_its_fingerprint(checkpoint, actions, fingerprint, capsys):
    policy = affordwire.load(STORED / checkpoint, "cpu", "fp32")
    np.testing.assert_allclose(act(policy), np.loadtxt(STORED / actions), atol=1e-5)
    assert (policy.fingerprint, policy.embodiment) == (fingerprint, PANDA)
    assert "changed" not in capsys.readouterr().err


def test_a_new_checkpoint_is_whole_although_its_control_rate_reads_back_as_real(tmp_path, capsys):
    save(tmp_path, tiny_config().model)
    assert affordwire.load(tmp_path).fingerprint == read_header(tmp_path / WEIGHTS).fingerprint
    assert "changed" not in capsys.readouterr().err


@pytest.mark.parametrize("old", [False, True])
def test_the_fingerprint_follows_the_tensors_and_not_the_headers_word(saved, tmp_path, old):
    def fingerprint(change):
        return affordwire.load(edit(NANO if old else saved, tmp_path / "edit", change)).fingerprint

    original = fingerprint(lambda header, tensors: None)
    assert fingerprint(lambda header, _: header.update(fingerprint="0", step=9)) == original
    others = [
        fingerprint(lambda _, tensors: tensors["expert.places"].mul_(0.5)),
        fingerprint(lambda _, tensors: tensors["scaling.action_centre"].add_(1)),
        fingerprint(lambda _, tensors: tensors.update({n: t.half() for n, t in tensors.items()})),
        fingerprint(lambda header, _: header["model"].update(flow_steps=2)),
    ]
    assert len({original, *others}) == 5


def test_the_fingerprint_covers_the_preprocessing_and_the_robot(folders, tmp_path):
    save(tmp_path, tiny_config(backbone=str(folders["qwen"])).model)
    changes = [
        lambda header, _: None,
        lambda header, _: header["backbone"].update(mean=[0, 0, 0]),
        lambda header, _: header["rendering"].update(size=64),
        lambda header, _: header["embodiment"].update(gripper=[1, -1]),
    ]
    edited = (edit(tmp_path / WEIGHTS, tmp_path / "edit", change) for change in changes)
    assert len({affordwire.load(path).fingerprint for path in edited}) == 4


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _, t: t.pop("expert.places"), "lacks the tensor expert.places"),
        (lambda _, t: t.update(ema=torch.ones(1)), "unknown tensor ema"),
        (lambda _, t: t.update({"scaling.state_mean": torch.ones(3)}), r"shape \[3\], not \[4\]"),
        (lambda _, t: t.update({"scaling.state_mean": torch.ones(4).int()}), "is torch.int32"),
        (lambda h, _: h.update(format_version=99), "format 99.*Upgrade"),
        (lambda h, _: h.update(format_version="2"), "damaged header"),
        (lambda h, _: h.clear(), "damaged header"),
        (lambda h, _: h.pop("rendering"), "rendering"),
        (lambda h, _: h.update(image_convention="upright"), "image_convention"),
        (lambda h, _: h["model"].pop("flow_steps"), "model.flow_steps"),
        (lambda h, _: h["model"].update(flow_steps=0), "flow_steps is 0"),
        (lambda h, _: h["model"].update(depth=3), "model.depth: unknown key"),
        (lambda h, _: h["model"].update(backbone="someone/model"), "not describe its backbone"),
        (lambda h, _: h["embodiment"].update(hand_position=[99]), "cannot be built"),
    ],
)
def test_wrong_tensors_and_headers_are_explained(saved, tmp_path, change, cause):
    with pytest.raises(AffordwireError, match=f"edited.*{cause}"):
        affordwire.load(edit(saved, tmp_path / "edited", change))


def test_files_that_are_no_checkpoints_are_explained(saved, tmp_path):
    save_file(load_file(saved), tmp_path / "foreign")
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-100])
    (tmp_path / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "empty").mkdir()
    for name, cause in {
        "foreign": "another program's weights",
        "cut": "not a whole safetensors file",
        "pointer": "git lfs pull",
        "empty": "has no model.safetensors",
        "absent": "does not exist",
    }.items():
        with pytest.raises(AffordwireError, match=f"{name}.*{cause}"):
            affordwire.load(tmp_path / name)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the Hub, with an empty cache. It lists the requests that it gets."""
    requests = []

    def download(repository, *_, revision, **__):
        requests.append((repository, revision))
        if repository == "someone/dropped":
            raise RuntimeError("peer closed connection")
        return str(NANO)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return requests


@pytest.mark.parametrize("find", [affordwire.load, find_backbone])
@pytest.mark.parametrize(
    "name", ["runs/paper", "paper", "./runs/paper", "a/b/c", "~/nowhere", "here/x", "here/x@1"]
)
def test_a_mistyped_path_never_reaches_the_hub(hub, find, name):
    Path("here").mkdir()
    with pytest.raises(AffordwireError, match="does not exist"):
        find(name)
    assert hub == []


def test_a_hub_id_needs_a_revision_or_an_earlier_download(hub, tmp_path):
    with pytest.raises(AffordwireError, match="add a revision: you/policy@main"):
        affordwire.load("you/policy")
    assert affordwire.load("you/policy@v1").fingerprint == "3e0129ab2b74524b"
    repository, commit = tmp_path / "hub/models--you--policy", "0" * 40
    (repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    shutil.copy(NANO, repository / "snapshots" / commit / WEIGHTS)
    affordwire.load("you/policy")
    find_backbone("you/backbone@v2")
    assert hub == [("you/policy", "v1"), ("you/policy", None), ("you/backbone", "v2")]
    assert find_backbone("Qwen/Qwen3-VL-4B-Instruct") == "Qwen/Qwen3-VL-4B-Instruct"
    with pytest.raises(AffordwireError, match=r"could not be downloaded.*again"):
        affordwire.load("someone/dropped@main")
