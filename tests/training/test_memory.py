"""The choice of micro-batch, and the estimate behind it against a whole step on `meta` tensors."""

import weakref
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoModel
from transformers.initialization import no_init_weights

from affordwire.config import PRESETS
from affordwire.errors import AffordwireError
from affordwire.model.config import NanoConfig
from affordwire.model.families import LOADING, describe
from affordwire.model.network import Network, build
from affordwire.model.qwen import Qwen
from affordwire.training import memory
from affordwire.training.distributed import Ranks
from affordwire.training.loop import train
from affordwire.training.memory import GIB, Footprint, plan_step
from affordwire.training.runtime import RuntimeConfig
from affordwire.training.trainer import Trainer
from benchmarks.policy.folders import shape_2b, write_qwen
from tests.toy import tiny_config, write_dataset


class PeakMemory(TorchDispatchMode):
    """The most bytes that tensors made within it held at once."""

    def __init__(self, existing):
        super().__init__()
        self.known = weakref.WeakSet(tensor.untyped_storage() for tensor in existing)
        self.held = self.peak = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            if (storage := tensor.untyped_storage()) not in self.known:
                self.known.add(storage)
                self.add(storage.nbytes())
                weakref.finalize(storage, self.add, -storage.nbytes())
        return result

    def add(self, size):
        self.held += size
        self.peak = max(self.peak, self.held)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """The `paper` network with a quarter of its layers, and no values."""
    folder = tmp_path_factory.mktemp("qwen")
    with no_init_weights():
        stock = AutoModel.from_config(write_qwen(folder, shape_2b(layers=7)), **LOADING)
    config = replace(PRESETS["paper"].model, backbone=str(folder))
    backbone = Qwen(stock, describe(config, 2), config.image_size).to("meta")
    with torch.device("meta"):
        return Network(config, backbone)


@pytest.mark.parametrize("recompute", [False, True])
def test_the_estimate_covers_the_peak_of_a_backward_pass_and_is_near_it(paper, recompute):
    paper.backbone.recompute, samples = recompute, 16
    for weight in paper.parameters():
        weight.grad = torch.empty_like(weight)
    held = [*paper.parameters(), *(weight.grad for weight in paper.parameters())]
    with PeakMemory(held) as used:
        sum(paper(*memory.blank_batch(paper, samples, 8, 32))).backward()
    kept = memory.measure_activations(paper, 8, 32, compiled=False)
    weights_and_moments = 4 * sum(weight.nbytes for weight in paper.parameters())
    estimate = memory.state_bytes(paper, 1) + kept.fixed + samples * kept.per_sample
    assert used.peak < estimate - weights_and_moments < 1.6 * used.peak


def footprint(activation_checkpointing):
    return Footprint(45 * GIB, (0.2 if activation_checkpointing else 0.9) * GIB)


@pytest.mark.parametrize(
    ("free", "settings", "plan"),
    [
        (200, {}, (128, False)),
        (79, {}, (32, False)),
        (49, {}, (8, True)),
        (79, {"micro_batch": 5}, (5, False)),
        (79, {"micro_batch": 64}, (64, True)),
        (79, {"activation_checkpointing": True}, (128, True)),
    ],
)
def test_the_plan_is_the_largest_even_part_that_fits(free, settings, plan):
    assert plan_step(footprint, free * GIB, 128, 128, RuntimeConfig(**settings)) == plan


def test_what_cannot_fit_is_refused_with_a_way_out(monkeypatch):
    with pytest.raises(AffordwireError, match=r"at least 47\.\d GiB.*--parallel fsdp"):
        plan_step(footprint, 24 * GIB, 128, 128, RuntimeConfig())
    with pytest.raises(AffordwireError, match=r"micro-batch of 64 does not fit.*at most 10,"):
        plan_step(footprint, 49 * GIB, 128, 128, RuntimeConfig(micro_batch=64))
    config = tiny_config()
    monkeypatch.setattr(memory, "free_memory", lambda: 0)
    with pytest.raises(AffordwireError, match="takes at least"):
        Trainer(build(config.model), config.train, config.runtime, Ranks(torch.device("cpu")))


def test_a_model_that_cannot_fit_is_refused_before_it_is_allocated(tmp_path):
    config = tiny_config(nano=NanoConfig(nano_width=1 << 18))  # Terabytes.
    with pytest.raises(AffordwireError, match="takes at least"):
        train(config, write_dataset(tmp_path / "data").root, tmp_path / "run")


def test_the_plan_allows_for_the_datasets_longest_instruction(data, tmp_path, monkeypatch):
    lengths = set()

    def noting(network, draws, prompt_length, compiled):
        lengths.add(prompt_length)
        return memory.measure_activations(network, draws, prompt_length, compiled)

    monkeypatch.setattr("affordwire.training.trainer.measure_activations", noting)
    train(tiny_config(steps=1), data, tmp_path)
    assert lengths == {len(["now", "go", "and", "touch", "the", "green", "square"])}
