"""Each probe is shown a case whose answer is known, and one in which it must find nothing."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from affordwire.conventions import Rendering
from affordwire.model.heatmap import gaussian
from affordwire.sim.episode import Episode
from affordwire.study.baselines import blind_guesses, oracle_agreement
from affordwire.study.linear import find_points, read_points
from affordwire.study.probes import visual_dependence
from affordwire.study.scenes import draw_scenes, scene_of
from affordwire.study.swaps import instruction_swaps
from affordwire.suites.tasks import find_tasks
from affordwire.suites.variations import find_variations
from affordwire.training.batches import Batches
from affordwire.training.start import new_network
from tests.toy import INSTRUCTIONS, tiny_config, toy_scenes, write_dataset


def test_the_oracles_agreement_counts_frames_that_have_a_label(tmp_path):
    dataset = write_dataset(tmp_path, size=32, episodes=2, steps=10)
    frames = dataset.frames = dataset.frames.copy()
    frames["oracle"][:2] += [0.05, 0]
    frames["oracle"][2:4] = np.nan
    frames["targets"][10:15] = np.nan
    counts = {r.task: (r.frames, r.near, r.not_apart) for r in oracle_agreement(dataset)}
    assert counts == {
        f"toy: {INSTRUCTIONS[0]}": (10, 0.6, 0.8),
        f"toy: {INSTRUCTIONS[1]}": (5, 1, 1),
        "all": (15, 11 / 15, 13 / 15),
    }


def test_the_blind_guess_knows_the_task_and_the_stage_but_not_the_episode(tmp_path):
    dataset = write_dataset(tmp_path, size=32, episodes=4, steps=4)
    frames = dataset.frames = dataset.frames.copy()
    usual = np.array([0.1, 0.1, 0.3, 0.3, 0.5, 0.7, 0.7, 0.7])
    frames["targets"][:] = np.concatenate([usual, usual + 0.05])[:, None, None]
    guesses = blind_guesses(dataset, np.arange(8), np.arange(8, 16))
    np.testing.assert_allclose(guesses, np.stack([usual, usual], axis=1), atol=1e-3)


@pytest.mark.parametrize("informed", [True, False])
def test_linear_probes_find_a_point_only_where_it_is_written(informed):
    random = np.random.default_rng(0)
    points = random.uniform(0.05, 0.95, (300, 2))
    cells = random.normal(0, 0.02, (300, 4, 4, 8))
    column, row = (4 * points).astype(int).T
    centres = np.stack(np.meshgrid(range(4), range(4)), axis=-1) + 0.5
    cells[..., :2] += informed * (4 * points[:, None, None] - centres)
    cells[range(300), row, column, 2] += informed
    found = find_points(cells[:200], points[:200], cells[200:])
    read = read_points(cells.reshape(300, -1), points, np.arange(300))[200:]
    for error in (np.median(np.linalg.norm(one - points[200:], axis=1)) for one in (found, read)):
        assert error < 0.02 if informed else error > 0.3


@pytest.mark.parametrize("listens, followed, moved", [(True, 1, 16), (False, 0, 0)])
def test_swaps_tell_a_head_that_listens_from_one_that_does_not(tmp_path, listens, followed, moved):
    scenes = toy_scenes(write_dataset(tmp_path, size=32))
    points = torch.tensor(scenes.targets if listens else scenes.targets[[0] * 12])
    probe = instruction_swaps(scenes, gaussian(points, 16, 0.1).numpy(), tmp_path)
    assert (probe.swaps, probe.followed) == (6, followed)
    assert probe.moved_pixels == pytest.approx(moved, abs=0.01)
    assert len(list(tmp_path.glob("instructions/*.jpg"))) == len(probe.pictured) == 2
    assert (
        instruction_swaps(replace(scenes, targets=0 * scenes.targets), np.ones((12, 4, 4))) is None
    )


def test_an_expert_that_cannot_attend_to_visual_tokens_does_not_depend_on_them(
    tmp_path, monkeypatch
):
    dataset, config = write_dataset(tmp_path), tiny_config()
    network = new_network(config.model, 0, dataset)
    batches = Batches(dataset, network, config.train)
    assert visual_dependence(network, batches) > 0.5
    read, visual = network.expert.read, network.backbone.positions.flatten()
    monkeypatch.setattr(
        network.expert,
        "read",
        lambda v, mask, state: read(v, mask.index_fill(1, visual, False), state),
    )
    assert visual_dependence(network, batches) == 0


def test_goals_tasks_share_a_scene_and_objects_do_not():
    assert len({scene_of(task) for task in find_tasks(["libero_goal"])}) == 1
    assert len({scene_of(task) for task in find_tasks(["libero_object"])}) == 10


def test_each_instructions_target_lies_on_its_object_in_the_drawn_frame():
    tasks, layout = find_tasks(["results/study/tasks/one-object"]), find_variations(["layout"])
    episodes = [Episode(task, 0, fresh_scene=True, variations=layout) for task in tasks]
    scenes = draw_scenes(episodes, Rendering(256))
    assert scenes.own.reshape(3, 3).tolist() == np.eye(3, dtype=bool).tolist()
    for frame, words, target in zip(
        scenes.frames, scenes.instructions, scenes.targets, strict=True
    ):
        u, v = (256 * target).astype(int)
        red, _, blue = scenes.images[frame, 0, v - 3 : v + 4, u - 3 : u + 4].mean(axis=(0, 1))
        assert (blue > red) == ("cream cheese" in words)  # The only blue thing on a beige table.
        assert blue + red < 300
