"""A toy world for the model's tests: two coloured squares, and an instruction that names one."""

from dataclasses import replace

import numpy as np

from affordwire.config import PRESETS
from affordwire.conventions import Rendering
from affordwire.data.dataset import DatasetSettings, EpisodeInfo, finish, write_episode
from affordwire.embodiment import PANDA
from affordwire.model.config import NanoConfig
from affordwire.study.scenes import Scenes

INSTRUCTIONS = ("touch the red square", "now go and touch the green square")


def scene(random, size, views=2):
    """The views, and where each shows the red and the green square: view, colour, (u, v)."""
    images = np.full((views, size, size, 3), 100, np.uint8)
    side = size // 8
    corners = random.integers(0, size - side, (views, 2, 2))
    for view, colour in np.ndindex(views, 2):
        left, top = corners[view, colour]
        images[view, top : top + side, left : left + side, colour] = 255
    return images, (corners + side / 2) / size


def action_towards(point, embodiment=PANDA):
    action = np.zeros(len(embodiment.actions))
    action[:2] = (point - 0.5)[: len(action)]
    if embodiment.gripper:
        action[-1] = embodiment.gripper[int(point[0] > 0.5)]
    return action


def write_dataset(
    root,
    size=32,
    episodes=6,
    steps=10,
    jpeg_quality=None,
    seed=0,
    *,
    embodiment=PANDA,
    draft=False,
    task=None,
    without_oracle=(),
    without_contact=(),
    first_action=None,
):
    """Each frame is a scene of its own, whose action points at the named square.

    `task` is a suite and a task name for every episode. `without_oracle` and `without_contact`
    are numbers of episodes. `first_action` replaces the first number of each episode's actions.
    """
    random = np.random.default_rng(seed)
    settings = DatasetSettings(Rendering(size, draft), jpeg_quality)
    infos = []
    for number in range(episodes):
        colour = number % 2
        scenes = [scene(random, size, len(embodiment.cameras)) for _ in range(steps)]
        images, points = map(np.stack, zip(*scenes, strict=True))
        targets = points[:, :, colour]
        actions = np.stack([action_towards(point, embodiment) for point in targets[:, 0]])
        if first_action is not None:
            actions[0, 0] = first_action
        suite, name = task or ("toy", f"t{colour}")
        info = EpisodeInfo(f"e{number}", suite, name, INSTRUCTIONS[colour], "toy", f"d{number}")
        write_episode(
            root,
            settings,
            info,
            images=images,
            actions=actions,
            states=random.normal(size=(steps, len(embodiment.state))),
            targets=np.where(number in without_contact, np.nan, targets),
            oracle=np.where(number in without_oracle, np.nan, targets[:, 0]),
            embodiment=embodiment,
        )
        infos.append(info)
    return finish(root, settings, infos, {"mujoco": "3.3.2"}, embodiment)


def tiny_config(**changes):
    """The `nano` preset at a size that takes a step in milliseconds. Changes go by field name."""
    config, sections = PRESETS["nano"], {}
    changes = {
        "image_size": 32,
        "expert_width": 32,
        "expert_mlp": 32,
        "attention_size": 16,
        "head_width": 16,
        "nano": NanoConfig(nano_width=32, nano_layers=2, stem_width=8),
        "steps": 6,
        "batch_size": 8,
        "noise_draws": 2,
        "learning_rate": 3e-3,
        "backbone_learning_rate": 3e-3,
        "device": "cpu",
        "precision": "fp32",
    } | changes
    for name in "model", "train", "runtime":
        section = getattr(config, name)
        own = {key: changes.pop(key) for key in list(changes) if hasattr(section, key)}
        sections[name] = replace(section, **own)
    assert not changes, changes
    return replace(config, **sections)


def toy_scenes(dataset, frames=6):
    """Some of the dataset's frames, each with both instructions, whose targets lie far apart."""
    return Scenes(
        dataset.images(range(frames)),
        dataset.frames["state"][:frames].copy(),
        np.arange(frames).repeat(2),
        list(INSTRUCTIONS[:2]) * frames,
        np.tile([[0.25, 0.5], [0.75, 0.5]], (frames, 1)),
        np.tile([True, False], frames),
    )
