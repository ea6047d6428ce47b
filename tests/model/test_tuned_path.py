"""The CPU's own kernels, and what CUDA graphs and torch.compile need of the network."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from affordwire.model.hardware import uses_bf16
from affordwire.model.layers import attend, mlp
from affordwire.model.network import build
from affordwire.model.packing import PackedLinear, pack_linears
from tests.model.batch import random_batch


@pytest.mark.parametrize("wiring", ["cat-active", "oracle-input"])
def test_no_pass_reads_a_value_back_or_makes_a_tensor_on_the_host(model, wiring):
    """Meta tensors hold no values and do not mix with the host's, so either would raise."""
    network = build(model(wiring=wiring))
    inputs, supervision = (part._make(t.to("meta") for t in part) for part in random_batch(network))
    network.to("meta")
    network(inputs, supervision)[0].backward()
    actions, _ = network.predict(inputs, supervision.noise[:, 0], heatmaps=True)
    assert actions.is_meta and network.backbone.words.weight.grad.is_meta


def test_the_heatmap_decoder_runs_only_on_request(model):
    network, calls = build(model()), []
    network.wiring.head.stages[2].register_forward_hook(lambda *_: calls.append(1))
    inputs, supervision = random_batch(network)
    assert network.predict(inputs, supervision.noise[:, 0])[1] is None and not calls
    assert network.predict(inputs, supervision.noise[:, 0], heatmaps=True)[1] is not None and calls


@pytest.mark.slow
def test_each_kind_of_block_compiles_once_and_whole(model):
    network, graphs = build(model()), []
    batch = random_batch(network)
    expected = network(*batch)
    torch.compiler.reset()
    network.compile_blocks(fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph)
    torch.testing.assert_close(network(*batch), expected)
    assert len(graphs) == 5  # Vision, decoder, projection, expert and head.


@given(st.integers(1, 40), st.integers(1, 40), st.booleans(), st.integers(0, 1000))
@settings(max_examples=25)
def test_attention_in_bf16_is_pytorchs_in_fp32(queries, keys, masked, seed):
    torch.manual_seed(seed)
    rounded = [torch.randn(2, 3, n, 8).bfloat16().requires_grad_() for n in (queries, keys, keys)]
    mask = (
        (torch.rand(queries, keys) < 0.7).index_fill(1, torch.tensor(0), True) if masked else None
    )
    expected = F.scaled_dot_product_attention(*(part.float() for part in rounded), mask)
    expected, found = expected.transpose(1, 2).flatten(2), attend(*rounded, mask).float()
    pull = torch.randn_like(found)
    torch.testing.assert_close(
        [found, *torch.autograd.grad(found, rounded, pull)],
        [expected, *torch.autograd.grad(expected, rounded, pull)],
        atol=0.06,
        rtol=0.03,
    )


@pytest.mark.skipif(not uses_bf16("auto", torch.device("cpu")), reason="needs a CPU with bf16")
def test_packed_layers_compute_what_they_replace():
    torch.manual_seed(0)
    layers = mlp(1024, 1024, 8).bfloat16().requires_grad_(False)
    rows = torch.randn(2, 1, 5, 1024).transpose(0, 2)
    expected = layers(rows.bfloat16())
    pack_linears(layers)
    assert [type(layer) for layer in layers[::2]] == [PackedLinear, torch.nn.Linear]
    torch.testing.assert_close(layers(rows), expected, atol=0.01, rtol=0.01)
