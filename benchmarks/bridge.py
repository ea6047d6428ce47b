"""Two questions about the bridge. docs/method.md has the answers, and the datasets.

python -m benchmarks.bridge opening-loss DATASET
python -m benchmarks.bridge concatenation DATASET
"""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import torch
import tyro

from affordwire.config import resolve
from affordwire.data.dataset import Dataset
from affordwire.model.config import NanoConfig
from affordwire.model.layers import attend
from affordwire.study.probes import visual_dependence
from affordwire.training.batches import Batches
from affordwire.training.distributed import init_distributed
from affordwire.training.start import new_network
from affordwire.training.trainer import Trainer

STUDY = Path(__file__).parents[1] / "results/study"
CONFIG = resolve("nano-libero", STUDY / "config.yaml")


def start(dataset, config, seed=0, **changes):
    network = new_network(replace(config.model, **changes), seed, dataset)
    return network, Batches(dataset, network, config.train)


@torch.no_grad()
def opening_loss(data: tyro.conf.Positional[Path], seeds: int = 3) -> None:
    """The first action loss of res-active over that of res-lazy, by the bridge's starting scale."""
    dataset, scales = Dataset(data), (1, 5, 16, 26, 64, 1024)

    def loss(seed, **changes):
        network, batches = start(dataset, CONFIG, seed, backbone=str(STUDY / "backbone"), **changes)
        return network(*batches.at(0))[0]

    print("| Scale |", " | ".join(map(str, scales)), "|")
    for norm in True, False:
        losses = torch.tensor(
            [
                [loss(seed, bridge_scale=scale, output_norm=norm) for scale in (0, *scales)]
                for seed in range(seeds)
            ]
        )
        ratios = (losses[:, 1:] / losses[:, :1]).mean(0)
        print(f"| output_norm {norm} |", " | ".join(f"{one:.2f}" for one in ratios), "|")


def concatenation(data: tyro.conf.Positional[Path], steps: int = 1500) -> None:
    """What the expert reads in a `nano` from scratch, by the size of the bridge's steps."""
    dataset, ranks, nano = Dataset(data), init_distributed("cpu"), resolve("nano")
    training = replace(
        nano.train, steps=steps, batch_size=16, learning_rate=8e-3, backbone_learning_rate=8e-3
    )
    sizes = {"image_size": 64, "expert_width": 64, "expert_mlp": 128, "head_width": 32}
    config = replace(
        nano, train=training, model=replace(nano.model, nano=NanoConfig(64, 2, 16), **sizes)
    )
    print("| Wiring | The bridge's rate | Attention on visual tokens | Dependence on them |")
    for wiring, rate in ("base", 1), ("cat-lazy", 1), ("cat-lazy", 0.05):
        network, batches = start(dataset, config, wiring=wiring)
        trainer = Trainer(network, training, config.runtime, ranks)
        bridge = network.wiring.bridge.weight.detach() if network.wiring else torch.zeros(1)
        for step in range(steps):
            before = bridge.clone()
            trainer.step(step, *batches.at(step))
            bridge.lerp_(before, 1 - rate)
        share, dependence = visual_attention(network, batches), visual_dependence(network, batches)
        print(f"| {wiring} | {rate} | {share:.1%} | {dependence:.2f} |", flush=True)


@torch.no_grad()
def visual_attention(network, batches):
    """The mean share of the expert's attention that visual tokens get."""
    shares = []

    def watched(query, key, value, mask):
        scores = (query @ key.mT * query.shape[-1] ** -0.5).masked_fill(~mask, -torch.inf)
        shares.append(scores.softmax(-1)[..., network.backbone.positions.flatten()].sum(-1).mean())
        return attend(query, key, value, mask)

    with patch("affordwire.model.expert.attend", watched):
        network(*batches.at(0))
    return torch.stack(shares).mean()


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict(
        {"opening-loss": opening_loss, "concatenation": concatenation}
    )
