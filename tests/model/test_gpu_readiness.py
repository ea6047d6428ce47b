"""What torch.compile and CUDA graphs need of the network, checked without a GPU."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch._subclasses.fake_tensor import FakeTensorMode

from affordwire.conventions import Rendering
from affordwire.interface import Observation
from affordwire.model.checkpoint import Provenance
from affordwire.model.graphs import batch_bucket
from affordwire.model.network import Network, build
from affordwire.model.policy import TrainedPolicy
from tests.model.batch import random_batch
from tests.toy import tiny_config

KINDS_OF_BLOCK = 4  # Vision, decoder, projection and expert.


class ShapeLog:
    """Stands in for `Graphs`: runs the function, and notes what would need a graph of its own."""

    def __init__(self):
        self.keys = set()

    def run(self, function, tensors, variant):
        self.keys.add((variant, *(tensor.shape for tensor in tensors)))
        return function(*tensors)


@pytest.fixture
def compiled(monkeypatch):
    """The graphs that `compile_blocks` traces. A graph break raises."""
    graphs, compile_blocks = [], Network.compile_blocks

    def trace(network):
        compile_blocks(network, fullgraph=True, backend=lambda one, _: graphs.append(one) or one)

    monkeypatch.setattr(Network, "compile_blocks", trace)
    torch.compiler.reset()
    yield graphs
    torch.compiler.reset()


@pytest.fixture
def qwen(folders):
    return tiny_config(backbone=str(folders["qwen"]), image_size=96).model


def observations(count, instruction="open it"):
    random = np.random.default_rng(count)
    images = random.integers(0, 256, (count, 2, 96, 96, 3), np.uint8)
    return [Observation(views, instruction, np.zeros(8), noise_key=(1,)) for views in images]


@pytest.mark.slow
def test_the_step_compiles_each_kind_of_block_once_and_whole(model, compiled):
    network = build(model())
    batch = random_batch(network)
    with torch.autocast("cpu", torch.bfloat16):
        expected = network(*batch)
        network.compile_blocks()
        torch.testing.assert_close(network(*batch), expected)
    assert len(compiled) == KINDS_OF_BLOCK


@pytest.mark.slow
def test_after_warming_up_no_batch_needs_another_graph_or_compilation(qwen, compiled):
    origin = Provenance(Rendering(96), {})
    plain = TrainedPolicy(build(qwen), origin, "cpu", "fp32")
    policy = TrainedPolicy(build(qwen), origin, "cpu", "fp32", compile=True)
    policy.graphs = log = ShapeLog()
    policy.warm_up(7)
    assert len(log.keys) == 6 and len(compiled) == 2 * KINDS_OF_BLOCK  # Batch 1, and any other.
    for count in range(1, 8):
        found, expected = (p.act_batch(observations(count), count == 5) for p in (policy, plain))
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_allclose(ours.actions, theirs.actions, atol=1e-5)
            assert (ours.heatmaps is None) == (count != 5)
    assert len(log.keys) == 6
    policy.act_batch(observations(2, "open it " * 20))
    assert len(compiled) == 2 * KINDS_OF_BLOCK


@given(st.integers(1, 1024))
def test_a_bucket_holds_its_batch_with_less_than_half_as_much_padding(batch):
    bucket = batch_bucket(batch)
    assert batch <= bucket < 1.5 * batch and batch_bucket(bucket) == bucket


@pytest.mark.parametrize("wiring", ["cat-active", "oracle-input"])
@pytest.mark.slow
def test_no_forward_pass_reads_a_value_back_or_makes_a_tensor_on_the_host(model, wiring):
    """Fake CUDA tensors hold no values and do not mix with the host's, so either would raise."""
    network = build(model(wiring=wiring))
    batch = random_batch(network)
    with FakeTensorMode(), torch.no_grad():

        def faked(tensor):
            return torch.empty(tensor.shape, dtype=tensor.dtype, device="cuda")

        for module in network.modules():
            for name, weight in list(module.named_parameters(recurse=False)):
                setattr(module, name, torch.nn.Parameter(faked(weight), requires_grad=False))
            for name, buffer in list(module.named_buffers(recurse=False)):
                setattr(module, name, faked(buffer))
        inputs, supervision = (part._make(map(faked, part)) for part in batch)
        loss, _ = network(inputs, supervision)
        actions, _ = network.predict(inputs, faked(supervision.actions), heatmaps=True)
    assert loss.is_cuda and actions.is_cuda and actions.shape == (2, 8, 7)
