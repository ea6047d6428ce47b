"""The public head and bridge, on a policy that is not ours."""

import subprocess
import sys

import h5py
import numpy as np
import pyarrow as pa
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from affordwire.data.label_table import write_labels
from affordwire.errors import AffordwireError
from affordwire.model.heatmap import gaussian, peaks
from affordwire.model.wiring import AffordanceWiring
from examples import own_policy
from tests.toy import action_towards, scene


def write_demo(folder, steps=60):
    """Toy scenes in LIBERO's layout (images raw, and one step late) and their label table."""
    random = np.random.default_rng(0)
    images, points = map(np.stack, zip(*(scene(random, 128) for _ in range(steps)), strict=True))
    targets, late = points[:, :, 0], np.roll(images, -1, axis=0)[:, :, ::-1, ::-1]
    with h5py.File(folder / "demo.hdf5", "w") as file:
        file["data/demo_0/obs/agentview_rgb"] = late[:, 0]
        file["data/demo_0/obs/eye_in_hand_rgb"] = late[:, 1]
        file["data/demo_0/actions"] = [action_towards(point) for point in targets[:, 0]]
    shared = {"source": "demo.hdf5", "demo": "demo_0", "task": "touch_red"}
    columns = ["agentview_u", "agentview_v", "wrist_u", "wrist_v"]
    rows = [
        shared | {"frame": frame, "noop": False} | dict(zip(columns, target.flat, strict=True))
        for frame, target in enumerate(targets)
    ]
    rows[1] |= {"wrist_u": None, "wrist_v": None}
    write_labels(folder / "labels.parquet", pa.Table.from_pylist(rows), {"demo_hashes": []})


@pytest.mark.slow
def test_the_example_learns_where_to_look_and_its_bridge_can_be_zeroed(tmp_path):
    write_demo(tmp_path)
    torch.manual_seed(0)
    model, labels = own_policy.train(tmp_path / "labels.parquet", steps=80, batch_size=4)
    images, words, _, targets = own_policy.read_batch(labels, np.arange(1, 21))
    actions, wired = model(images, words)
    assert (peaks(wired.heatmaps.detach()) - targets).norm(dim=-1).median() < 0.08
    with model.wiring.zero_bridge():
        silenced, still = model(images, words)
    assert_close(silenced, model.policy.decode(model.policy.encode(images, words)[-1]))
    assert torch.equal(still.heatmaps, wired.heatmaps)
    assert not torch.allclose(silenced, actions)
    assert torch.equal(model(images, words)[0], actions)


def test_the_examples_affordance_loss_does_not_rescale_the_backbones_update(tmp_path):
    write_demo(tmp_path, steps=4)
    models = []
    for weight in 1, 1e9:
        torch.manual_seed(0)
        models.append(own_policy.train(tmp_path / "labels.parquet", 1, 2, weight)[0])
    assert_close(models[0].policy.state_dict(), models[1].policy.state_dict(), rtol=0, atol=0)


def test_the_example_explains_demos_without_images(tmp_path):
    write_demo(tmp_path, steps=4)
    with h5py.File(tmp_path / "demo.hdf5", "a") as file:
        del file["data/demo_0/obs"]
    with pytest.raises(SystemExit, match=r"demo\.hdf5 holds no 128 px images"):
        own_policy.train(tmp_path / "labels.parquet")


def arguments(**changes):
    random = torch.Generator().manual_seed(0)
    return {
        "hidden": list(torch.randn(4, 3, 10, 12, generator=random)),
        "positions": torch.arange(8).view(2, 2, 2),
        "instruction": torch.randn(3, 5, generator=random),
        "tokens": [torch.randn(3, 10, 8, generator=random)],
        "targets": torch.rand(3, 2, 2, generator=random),
    } | changes


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"instruction": torch.zeros(3, 12)}, r"\[3, 12\].*instruction_width=5"),
        ({"instruction": torch.zeros(3, 7, 5)}, r"instruction has shape \[3, 7, 5\]"),
        ({"hidden": [torch.zeros(3, 10, 8)]}, "hidden_width=12"),
        ({"hidden": [torch.zeros(3, 10, 12), torch.zeros(3, 9, 12)]}, r"hidden\[1\].*length=10"),
        ({"hidden": torch.zeros(3, 10, 12)}, "hidden must be a list"),
        ({"tokens": []}, "tokens must be a list"),
        ({"tokens": [torch.zeros(3, 10, 12)]}, "token_width=8"),
        ({"tokens": [torch.zeros(2, 10, 8)]}, "batch=3"),
        ({"positions": torch.arange(8).view(2, 4)}, "view, row, column"),
        ({"positions": torch.arange(8).view(2, 1, 2, 2)}, "batch=3"),
        ({"positions": torch.zeros(2, 2, 2)}, "indices"),
        ({"positions": torch.arange(18).view(2, 3, 3)}, "18 visual tokens, in a sequence of 10"),
        ({"targets": torch.zeros(3, 1, 2)}, "view=2"),
    ],
)
def test_wrong_shapes_are_explained(changes, cause):
    with pytest.raises(AffordwireError, match=cause):
        AffordanceWiring(12, 8, 5, head_width=8)(**arguments(**changes))


@pytest.mark.parametrize("changes", [{"head_width": 6}, {"upsample": 0}, {"sigma": 8}])
def test_wrong_settings_are_explained(changes):
    with pytest.raises(AffordwireError, match=next(iter(changes))):
        AffordanceWiring(12, 8, **changes)


def test_no_label_gives_no_loss_and_a_target_behind_one_camera_gives_an_empty_map():
    given = arguments()
    given["targets"][0] = given["targets"][1, 1] = torch.nan
    wired = AffordanceWiring(12, 8, 5, head_width=8)(**given, heatmaps=True)
    labels = gaussian(given["targets"], 32, 0.03)
    assert not labels[1, 1].any()
    each = F.binary_cross_entropy(wired.heatmaps, labels, reduction="none").mean(dim=(1, 2, 3))
    assert_close(wired.loss, each[1:].sum() / 3)


def test_each_sample_may_have_its_own_positions_on_a_grid_of_any_shape():
    wiring = AffordanceWiring(12, 8, 5, topology="concat", head_width=8)
    hidden, tokens = torch.randn(3, 1, 20, 12), torch.randn(2, 1, 20, 8)
    instruction, grid = torch.randn(1, 5).expand(2, -1), torch.arange(15).view(1, 3, 5)

    def left_padded(layers):
        return [torch.cat([layer, layer.roll(4, dims=1)]) for layer in layers]

    wired = wiring(
        left_padded(hidden),
        torch.stack([grid, grid + 4]),
        instruction,
        left_padded(tokens),
        targets=torch.rand(2, 1, 2),
        heatmaps=True,
    )
    assert wired.heatmaps.shape == (2, 1, 48, 80)
    assert_close(wired.heatmaps[0], wired.heatmaps[1])
    assert_close(wired.tokens[1][0].roll(4, dims=0), wired.tokens[1][1])


def test_the_public_modules_import_nothing_but_torch():
    script = (
        "import sys, torch; before = set(sys.modules); import affordwire.model.wiring; "
        "print({name.split('.')[0] for name in set(sys.modules) - before})"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == "{'affordwire'}"
