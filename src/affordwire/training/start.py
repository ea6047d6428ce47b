"""The trainer with which a run begins or continues."""

from dataclasses import replace
from pathlib import Path

import torch

from affordwire.conventions import Rendering
from affordwire.data.dataset import Dataset
from affordwire.embodiment import Embodiment
from affordwire.errors import AffordwireError
from affordwire.model.checkpoint import read_checkpoint, read_header, read_tensors
from affordwire.model.config import ModelConfig
from affordwire.model.fingerprint import fingerprint
from affordwire.model.grounded import grounded_folder, load_grounded, with_backbone_sizes
from affordwire.model.network import Network, build
from affordwire.model.sources import find_backbone, find_checkpoint
from affordwire.training.distributed import Ranks
from affordwire.training.run import Run, Start
from affordwire.training.state import restore_optimizer
from affordwire.training.trainer import Trainer, require_room
from affordwire.training.warm_start import warm_start


def make_trainer(run: Run, start: Start, origin: str | Path | None, ranks: Ranks) -> Trainer:
    """The trainer as a checkpoint left it, or a new one."""
    config = run.config
    if start.checkpoint is None:
        if origin is None:
            require_room(_without_weights(run), config.runtime, ranks)
        return _trainer(_first_network(run, origin), run, ranks)
    checkpoint = run.folder / start.checkpoint
    network, _ = read_checkpoint(checkpoint)
    trainer = _trainer(network, run, ranks)
    restore_optimizer(trainer, checkpoint, start.step)
    return trainer


def identify_origin(run: Run, origin: str | Path | None) -> str | None:
    """The fingerprint of `--init-from`. If the origin is gone, a run resumes on that alone."""
    if origin is None:
        return None
    if str(origin) == (recorded := run.origin()):
        return recorded
    try:
        path = find_checkpoint(origin)
    except AffordwireError as error:
        if recorded is None:
            raise
        remedy = f"To resume {run.folder} without it, give --init-from {recorded}."
        raise AffordwireError(f"{error} {remedy}") from error
    return fingerprint(read_header(path), read_tensors(path))


def require_large_enough_frames(model: ModelConfig, dataset: Dataset) -> None:
    """Refuse to enlarge frames, unless they are already at the benchmark's full size."""
    size, needed = dataset.settings.rendering.size, min(model.image_size, Rendering().size)
    if size < needed:
        raise AffordwireError(
            f"{dataset.root} has frames of {size} px, and this model ({model.backbone}) needs "
            f"{needed} px or more. Give `train` the same --preset as `prepare`, prepare a new "
            f"dataset with --size {needed}, or give --image-size {size}."
        )


def _trainer(network: Network, run: Run, ranks: Ranks) -> Trainer:
    prompts = network.backbone.prompts([*{episode.instruction for episode in run.dataset.episodes}])
    return Trainer(network, run.config.train, run.config.runtime, ranks, prompts.shape[1])


def _without_weights(run: Run) -> Network:
    """The run's network on the `meta` device, to learn its size before any memory is taken."""
    model, robot = run.config.model, run.dataset.embodiment
    if model.backbone == "nano" or grounded_folder(model.backbone):
        with torch.device("meta"):
            return build(replace(model, backbone="nano"), embodiment=robot)
    from transformers.initialization import no_init_weights

    with no_init_weights():  # Its pages are never touched. A backbone's prompt needs real tensors.
        blank = replace(model, backbone=find_backbone(model.backbone), pretrained=False)
        return build(blank, embodiment=robot).to("meta")


def _first_network(run: Run, origin: str | Path | None) -> Network:
    model, seed = run.config.model, run.config.train.seed
    if origin is not None:
        return warm_start(model, seed, find_checkpoint(origin), run.dataset)
    return new_network(model, seed, run.dataset)


def new_network(model: ModelConfig, seed: int, dataset: Dataset) -> Network:
    """A run's network before its first step, scaled to its dataset."""
    network = initialise(model, seed, dataset.embodiment)
    network.scaling.fit(dataset.actions, dataset.frames["state"])
    return network


def initialise(model: ModelConfig, seed: int, embodiment: Embodiment) -> Network:
    """A network with the backbone's own weights, and the rest new."""
    model = with_backbone_sizes(model)
    if folder := grounded_folder(model.backbone):
        network = build(replace(model, backbone="nano"), seed, embodiment=embodiment)
        load_grounded(folder, network.backbone)
    else:
        located = replace(model, backbone=find_backbone(model.backbone))
        network = build(located, seed, embodiment=embodiment)
        network.config = model
    return network
