"""What CUDA graphs and torch.compile need of the network, as far as a CPU can show it."""

import pytest
import torch

from affordwire.model.network import build
from tests.model.batch import random_batch


@pytest.mark.parametrize("wiring", ["cat-active", "oracle-input"])
def test_no_pass_reads_a_value_back_or_makes_a_tensor_on_the_host(model, wiring):
    """Meta tensors hold no values and do not mix with the host's, so either would raise."""
    network = build(model(wiring=wiring))
    inputs, lesson = (part._make(t.to("meta") for t in part) for part in random_batch(network))
    network.to("meta")
    network(inputs, lesson)[0].backward()
    actions, _ = network.predict(inputs, lesson.noise[:, 0], heatmaps=True)
    assert actions.is_meta and network.backbone.words.weight.grad.is_meta


def test_the_heatmap_decoder_runs_only_on_request(model):
    network, calls = build(model()), []
    network.wiring.head.stages[2].register_forward_hook(lambda *_: calls.append(1))
    inputs, lesson = random_batch(network)
    assert network.predict(inputs, lesson.noise[:, 0])[1] is None and not calls
    assert network.predict(inputs, lesson.noise[:, 0], heatmaps=True)[1] is not None and calls


@pytest.mark.slow
def test_each_kind_of_block_compiles_once_and_whole(model):
    network, graphs = build(model()), []
    batch = random_batch(network)
    expected = network(*batch)
    torch.compiler.reset()
    network.compile_blocks(fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph)
    torch.testing.assert_close(network(*batch), expected)
    assert len(graphs) == 5  # Vision, decoder, projection, expert and head.
