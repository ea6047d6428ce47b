"""A toy world for the model's tests: two coloured squares, and an instruction that names one."""

from dataclasses import replace

import numpy as np

from affordwire.config import PRESETS
from affordwire.conventions import Rendering
from affordwire.data.dataset import DatasetSettings, EpisodeInfo, finish, write_episode
from affordwire.model.config import NanoConfig

INSTRUCTIONS = ("touch the red square", "now go and touch the green square")


def scene(random, size):
    """Two views, and where each view shows the red and the green square: view, colour, (u, v)."""
    images = np.full((2, size, size, 3), 100, np.uint8)
    side = size // 8
    corners = random.integers(0, size - side, (2, 2, 2))
    for view, colour in np.ndindex(2, 2):
        left, top = corners[view, colour]
        images[view, top : top + side, left : left + side, colour] = 255
    return images, (corners + side / 2) / size


def action_towards(point):
    return np.array([*(point - 0.5), 0, 0, 0, 0, 1 if point[0] > 0.5 else -1])


def write_dataset(root, size=32, episodes=6, steps=10, jpeg_quality=None, seed=0):
    """Each frame is a scene of its own, whose action points at the named square."""
    random = np.random.default_rng(seed)
    settings = DatasetSettings(Rendering(size), jpeg_quality)
    infos = []
    for number in range(episodes):
        colour = number % 2
        images, points = map(
            np.stack, zip(*(scene(random, size) for _ in range(steps)), strict=True)
        )
        targets = points[:, :, colour]
        infos.append(
            EpisodeInfo(
                f"e{number}", "toy", f"t{colour}", INSTRUCTIONS[colour], "toy", f"d{number}"
            )
        )
        write_episode(
            root,
            settings,
            infos[-1],
            images=images,
            actions=np.stack([action_towards(point) for point in targets[:, 0]]),
            states=random.normal(size=(steps, 8)),
            targets=targets,
            oracle=targets[:, 0],
        )
    return finish(root, settings, infos, {"mujoco": "3.3.2"})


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
