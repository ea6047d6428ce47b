import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from affordwire.cli import main
from affordwire.errors import AffordwireError
from affordwire.model.checkpoint import read_header, read_tensors
from affordwire.model.config import NanoConfig
from affordwire.pretraining import run
from affordwire.pretraining.batches import draw_batch
from affordwire.pretraining.frames import frame_dtype
from affordwire.pretraining.settings import PretrainSettings
from affordwire.pretraining.staging import Stage
from affordwire.pretraining.wording import new_caption
from affordwire.sim.episode import Episode
from affordwire.sim.world import World
from affordwire.suites.tasks import find_tasks
from affordwire.training.loop import train
from tests.toy import INSTRUCTIONS, scene, tiny_config, write_dataset

ROOT = Path(__file__).parents[2]
SMALL = PretrainSettings(
    suite=("libero_goal",),
    tasks=(2,),
    frames=110,
    steps=5,
    batch_size=16,
    learning_rate=1e-2,
    image_size=48,
    attention_size=16,
    nano=NanoConfig(32, 2, 8, stem_blocks=1, object_queries=2),
)
"""Put the wine bottle on the cabinet. The bottle is black, and the table is light."""


class Interrupted(Exception):
    pass


@pytest.fixture(scope="module")
def unfinished(tmp_path_factory):
    """A folder whose pretraining stopped after its first checkpoint."""

    def interrupt(*arguments):
        if (out / run.WORK / run.CHECKPOINT).exists():
            raise Interrupted
        return draw_batch(*arguments)

    out = tmp_path_factory.mktemp("unfinished")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(run, "SAVE_EVERY", 3)
        patch.setattr(run, "draw_batch", interrupt)
        run.pretrain(SMALL, out, workers=1)
    return out


@pytest.fixture(scope="module")
def backbone(unfinished, tmp_path_factory):
    out = shutil.copytree(unfinished, tmp_path_factory.mktemp("resumed") / "backbone")
    run.pretrain(SMALL, out, workers=1)
    return out


def test_the_label_of_the_bottle_lies_on_its_pixels(unfinished):
    frames = np.load(unfinished / run.WORK / "0.npy")
    places = frames["named_places"][:, 0, 0, 0]
    columns, rows = (48 * places).astype(int).clip(0, 47).T

    def dark(rows, columns):
        return (frames["images"][np.arange(len(frames)), 0, rows, columns].max(-1) < 70).mean()

    assert places.std(axis=0).min() > 0.05
    assert dark(rows, columns) > 0.6 > 0.3 > dark(np.roll(rows, 50), np.roll(columns, 50))


@pytest.mark.slow
def test_it_learns_which_square_the_words_mean(tmp_path):
    settings, random = replace(SMALL, steps=250, image_size=32), np.random.default_rng(0)
    frames = np.zeros(3000, frame_dtype(settings, most_things=2))
    frames["kinds"], frames["named_places"], frames["named_offsets"] = (0, 1), np.nan, np.nan
    for number, frame in enumerate(frames):
        frame["images"], points = scene(random, 32)
        frame["places"], frame["captions"] = points.swapaxes(0, 1), INSTRUCTIONS[number % 2]
        frame["named_places"][:, 0] = points[:, number % 2]
        frame["named_offsets"][:, 0] = 0.1 * points[0, number % 2] @ np.eye(2, 3)
    torch.manual_seed(0)
    grounding = run.Grounding(run.Nano(settings.model, run.PANDA), kinds=2)
    run._learn(grounding, [frames[200:]], settings, tmp_path / run.CHECKPOINT)
    errors = run.measure(grounding, [frames[:200]], [frames[200:]])
    assert errors["mean_error_px"] < errors["blind_mean_error_px"] / 3


def test_a_finished_folder_holds_only_the_backbone_and_is_reused(backbone):
    errors = json.loads((backbone / run.ERRORS).read_text())
    assert not (backbone / run.WORK).exists()
    assert run.pretrain(SMALL, backbone) == errors


def test_a_resumed_pretraining_ends_as_an_unbroken_one(unfinished, tmp_path, monkeypatch):
    frames = [np.load(unfinished / run.WORK / "0.npy")]
    monkeypatch.setattr(run, "SAVE_EVERY", 3)
    results = []
    for _ in "unbroken", "resumed from its checkpoint of step 3":
        torch.manual_seed(len(results))
        grounding = run.Grounding(run.Nano(SMALL.model, run.PANDA), kinds=20)
        run._learn(grounding, frames, SMALL, tmp_path / run.CHECKPOINT)
        results.append(grounding.state_dict())
    torch.testing.assert_close(*results, atol=0, rtol=0)


def test_training_starts_from_it_at_its_own_size(backbone, tmp_path):
    data = write_dataset(tmp_path / "data", size=48).root
    config = tiny_config(backbone=str(backbone), backbone_learning_rate=0.0, steps=2)
    weights = train(config, data, tmp_path / "run")
    assert read_header(weights).model.nano == SMALL.nano
    for name, tensor in load_file(backbone / run.WEIGHTS).items():
        assert torch.equal(read_tensors(weights)[f"backbone.{name}"], tensor)
    # The run's own settings fine-tune it, though they no longer say where the backbone is.
    options = f"--config {tmp_path}/run/config.json --init-from {weights} --data {data}"
    main(["train", *options.split(), "--out", str(tmp_path / "tuned")])
    assert read_header(tmp_path / "tuned/model.safetensors").step == 2


def test_faulty_folders_are_named(unfinished, backbone, tmp_path):
    with pytest.raises(AffordwireError, match="steps was 5, now 6"):
        run.pretrain(replace(SMALL, steps=6), backbone)
    data = write_dataset(tmp_path / "data", size=48).root
    with pytest.raises(AffordwireError, match="holds other files"):
        run.pretrain(SMALL, data)
    with pytest.raises(AffordwireError, match="Let `affordwire pretrain` finish"):
        train(tiny_config(backbone=str(unfinished)), data, tmp_path / "run")
    cut = shutil.copytree(backbone, tmp_path / "cut")
    (cut / run.WEIGHTS).write_bytes((cut / run.WEIGHTS).read_bytes()[:-9])
    with pytest.raises(AffordwireError, match="is damaged"):
        train(tiny_config(backbone=str(cut)), data, tmp_path / "run")


def test_an_edit_to_a_task_is_noticed(tmp_path):
    bddl = Path(shutil.copy(ROOT / "examples/ketchup_on_plate.bddl", tmp_path))
    settings = replace(SMALL, suite=(str(bddl),), tasks=None, frames=2, steps=1)
    run.pretrain(settings, tmp_path / "out", workers=1)
    bddl.write_text(bddl.read_text().replace("milk", "butter"))
    with pytest.raises(AffordwireError, match="digest was"):
        run.pretrain(settings, tmp_path / "out", workers=1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--preset nano-libero --backbone {0} --init-from nano-libero", "brings its own nano"),
        ("--preset nano-libero --init-from {0}", "is a backbone, not a policy"),
        ("--preset nano-libero --backbone nano-libero", "Give it to --init-from"),
        ("--preset nano --init-from nano-libero", "Give --preset nano-libero"),
    ],
)
def test_a_backbone_and_a_policy_are_told_apart(backbone, tmp_path, flags, message):
    data = write_dataset(tmp_path / "data", size=96, episodes=2, steps=2).root
    with pytest.raises(SystemExit, match=message):
        main(f"train {flags.format(backbone)} --data {data} --out {tmp_path}/run".split())


def test_made_up_relations_single_out_the_bowl_that_they_label():
    world = World(*find_tasks(["libero_spatial"], [1]), None)
    world.start(Episode(world.task, 0, fresh_scene=True))
    random, checked = np.random.default_rng(0), 0
    stage, position = Stage(world.environment, random), world.environment.position
    landmarks = {"plate": "plate_1", "ramekin": "glazed_rim_porcelain_ramekin_1"}
    for _ in range(150):
        stage.pose()
        caption = new_caption(world.environment, random)
        assert not re.search("black bowl and place", caption.text)  # There are two.
        if found := re.search("black bowl next to the (plate|ramekin)", caption.text):
            bowls = [position(f"akita_black_bowl_{k}")[:2] for k in (1, 2)]
            landmark = position(landmarks[found[1]])[:2]
            nearer = min(bowls, key=lambda bowl: np.linalg.norm(bowl - landmark))
            assert np.linalg.norm(nearer - caption.points[0][:2]) < 0.03
            checked += 1
    assert checked > 10
