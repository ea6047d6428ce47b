"""Two questions about the bridge, on the dataset and the backbone of results/study.

python -m benchmarks.bridge opening-loss DATASET
python -m benchmarks.bridge concatenation DATASET
"""

from dataclasses import replace
from pathlib import Path

import torch
import tyro

from affordwire.config import resolve
from affordwire.data.dataset import Dataset
from affordwire.study.probes import visual_dependence
from affordwire.training.batches import Batches
from affordwire.training.distributed import init_distributed
from affordwire.training.start import new_network
from affordwire.training.trainer import Trainer

STUDY = Path(__file__).parents[1] / "results/study"
CONFIG = resolve("nano-libero", STUDY / "config.yaml")


def start(dataset, seed=0, **changes):
    model = replace(CONFIG.model, backbone=str(STUDY / "backbone"), **changes)
    network = new_network(model, seed, dataset)
    return network, Batches(dataset, network, CONFIG.train)


@torch.no_grad()
def opening_loss(data: tyro.conf.Positional[Path], seeds: int = 6) -> None:
    """The first action loss of res-active over that of res-lazy, by the bridge's starting scale."""
    dataset, scales = Dataset(data), (1, 4, 16, 32, 64, 128, 1024)

    def loss(seed, **changes):
        network, batches = start(dataset, seed, **changes)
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


def concatenation(data: tyro.conf.Positional[Path], steps: int = 200) -> None:
    """How much the expert depends on visual tokens, by the learning rate of the bridge."""
    dataset, ranks = Dataset(data), init_distributed("cpu")
    for wiring, rate in ("base", 1), ("cat-lazy", 1), ("cat-lazy", 0.1):
        network, batches = start(dataset, wiring=wiring)
        trainer = Trainer(network, replace(CONFIG.train, steps=steps), CONFIG.runtime, ranks)
        for step in range(steps):
            old = network.wiring and network.wiring.bridge.weight.detach().clone()
            loss = trainer.step(step, *batches.at(step))
            if network.wiring:
                network.wiring.bridge.weight.detach().lerp_(old, 1 - rate)
        print(wiring, rate, loss, visual_dependence(network, batches), flush=True)
        if network.wiring:
            print(torch.linalg.svdvals(network.wiring.bridge.weight.detach())[[0, 1, 2, 32, -1]])


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict(
        {"opening-loss": opening_loss, "concatenation": concatenation}
    )
