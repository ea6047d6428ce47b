"""Looking inside a cell's network: its backbone's grounding, its feature r and what it reads."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from affordwire.model.head import normalise
from affordwire.model.heatmap import peaks
from affordwire.model.network import Inputs, Network
from affordwire.study.baselines import Samples, blind_guesses, geometric_median
from affordwire.study.cells import Grounding, HeadErrors
from affordwire.study.linear import find_points, read_points
from affordwire.study.scenes import Scenes
from affordwire.training.batches import Batches

BATCH = 16
KNOWN_FRAMES, ASKED_FRAMES = 1024, 512


def grounding(before: Network, after: Network, scenes: Scenes) -> Grounding:
    """How well the prompt's last tokens tell where the instruction's first target is."""

    def error(points: np.ndarray) -> float:
        return _median_pixels(points, scenes.targets, scenes.images.shape[2])

    def probe(network: Network) -> float:
        features = _gather(network, _last_tokens, _questions(network, scenes))
        return error(read_points(features, scenes.targets, scenes.frames))

    words = np.array(scenes.instructions)
    usual = {one: geometric_median(scenes.targets[words == one]) for one in set(words)}
    return Grounding(probe(before), probe(after), error(np.array([usual[one] for one in words])))


def scene_heatmaps(network: Network, scenes: Scenes) -> Float[np.ndarray, "question y x"]:
    return _gather(network, _heatmaps, _questions(network, scenes))


def head_errors(network: Network, batches: Batches) -> HeadErrors | None:
    """On the frames of held-out demos whose label is in the third-person view, if there are any."""
    dataset = batches.dataset
    labels = dataset.frames["targets"][:, 0]
    in_view = abs(labels - 0.5).max(axis=1) <= 0.5
    every, held_out = (part[in_view[part]] for part in (batches.training, batches.held_out))
    if not (len(every) and len(held_out)):
        return None
    known, asked = _spread(every, KNOWN_FRAMES), _spread(held_out, ASKED_FRAMES)
    error = partial(_median_pixels, targets=labels[asked], size=dataset.settings.rendering.size)

    def probe(read: Callable[[Network, Inputs], Tensor]) -> float:
        fitted, tested = (_gather(network, read, _frames(batches, part)) for part in (known, asked))
        return error(find_points(fitted, labels[known], tested))

    return HeadErrors(
        peak=error(peaks(_gather(network, _heatmaps, _frames(batches, asked))).numpy()),
        feature=probe(_feature),
        tokens=probe(_visual_tokens),
        blind=error(blind_guesses(dataset, every, asked)),
    )


def visual_dependence(network: Network, batches: Batches) -> float:
    """How far the actions move when the expert cannot see the visual tokens, over their spread.

    At 0 it sees the images only through the words' tokens, which no bridge touches.
    """
    pool = batches.held_out if len(batches.held_out) else batches.training
    actions = _gather(network, _with_and_without, _frames(batches, _spread(pool, ASKED_FRAMES)))
    seeing, masked = actions.swapaxes(0, 1)
    return math.sqrt(np.square(masked - seeing).mean() / max(seeing.var(axis=0).mean(), 1e-12))


def _last_tokens(network: Network, inputs: Inputs) -> Float[Tensor, "batch width"]:
    """The last layer at the instruction's last token and at those that follow it."""
    seen = network.backbone(network.pixels(inputs), inputs.prompts)
    back = torch.arange(-len(network.backbone.suffix) - 1, 0, device=seen.mask.device)
    places = seen.mask.sum(1, keepdim=True) + back
    return normalise(seen.hidden[-1].take_along_dim(places[..., None], dim=1)).flatten(1)


def _visual_tokens(network: Network, inputs: Inputs) -> Float[Tensor, "batch row column width"]:
    seen = network.backbone(network.pixels(inputs), inputs.prompts)
    return normalise(seen.hidden[-1][:, network.backbone.positions[0]])


def _feature(network: Network, inputs: Inputs) -> Float[Tensor, "batch row column width"]:
    _, wired = network.observe(inputs)
    assert wired is not None
    return wired.feature[:, 0]


def _heatmaps(network: Network, inputs: Inputs) -> Float[Tensor, "batch y x"]:
    return network.diagnose(inputs)[0][:, 0]


def _with_and_without(network: Network, inputs: Inputs) -> Float[Tensor, "batch 2 chunk action"]:
    context, _ = network.observe(inputs)
    masked = replace(
        context, mask=context.mask.index_fill(1, network.backbone.positions.flatten(), False)
    )
    shape = len(inputs.images), network.config.chunk, len(network.embodiment.actions)
    start = torch.zeros(shape, device=context.mask.device)
    return torch.stack([network.expert.sample(one, start) for one in (context, masked)], dim=1)


@torch.no_grad()
def _gather(
    network: Network, read: Callable[[Network, Inputs], Tensor], batches: Iterator[Inputs]
) -> np.ndarray:
    device = network.backbone.positions.device
    parts = [read(network, Inputs(*(one.to(device) for one in inputs))).cpu() for inputs in batches]
    return torch.cat(parts).numpy()


def _frames(batches: Batches, samples: Samples) -> Iterator[Inputs]:
    return map(batches.inputs, np.array_split(samples, math.ceil(len(samples) / BATCH)))


def _questions(network: Network, scenes: Scenes) -> Iterator[Inputs]:
    """The oracle's view, where there is one, is blank: it would give the answer away."""
    for start in range(0, len(scenes.frames), BATCH):
        frames = scenes.frames[start : start + BATCH]
        yield Inputs(
            torch.from_numpy(scenes.images[frames]),
            network.backbone.prompts(scenes.instructions[start : start + BATCH]),
            torch.from_numpy(scenes.states[frames]),
            torch.full((len(frames), 2), math.nan),
        )


def _spread(samples: Samples, most: int) -> Samples:
    return samples[:: math.ceil(len(samples) / most)]


def _median_pixels(points: np.ndarray, targets: np.ndarray, size: int) -> float:
    return size * float(np.median(np.linalg.norm(points - targets, axis=1)))
