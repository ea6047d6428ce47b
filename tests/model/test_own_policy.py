"""The public head and bridge, on a policy that is not ours."""

import subprocess
import sys

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch.testing import assert_close

from affordwire.model.heatmap import peaks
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
    shared = {"source": str(folder / "demo.hdf5"), "demo": "demo_0", "task": "touch_red"}
    columns = ["agentview_u", "agentview_v", "wrist_u", "wrist_v"]
    rows = [
        shared | {"frame": frame, "noop": False} | dict(zip(columns, target.flat, strict=True))
        for frame, target in enumerate(targets)
    ]
    rows[1] |= {"wrist_u": None, "wrist_v": None}
    pq.write_table(pa.Table.from_pylist(rows), folder / "labels.parquet")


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
