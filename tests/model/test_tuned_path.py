"""The shortcuts that make the network quick compute what the plain way does."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from affordwire.model.hardware import uses_bf16
from affordwire.model.layers import JointLinear, attend, merge_joint_linears, mlp
from affordwire.model.network import build
from affordwire.model.packing import PackedLinear, pack_linears
from tests.model.batch import random_batch


def test_the_heatmap_decoder_runs_only_on_request(model):
    network, calls = build(model()), []
    network.wiring.head.stages[2].register_forward_hook(lambda *_: calls.append(1))
    inputs, supervision = random_batch(network)
    assert network.predict(inputs, supervision.noise[:, 0])[1] is None and not calls
    assert network.predict(inputs, supervision.noise[:, 0], heatmaps=True)[1] is not None and calls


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


def test_merged_layers_act_alike_and_keep_no_second_copy_of_their_weights(model):
    network = build(model()).eval().requires_grad_(False)
    inputs, supervision = random_batch(network)
    expected = network.predict(inputs, supervision.noise[:, 0], heatmaps=True)
    weights = sum(weight.nbytes for weight in network.parameters())
    merge_joint_linears(network)
    assert not any(isinstance(module, JointLinear) for module in network.modules())
    torch.testing.assert_close(network.predict(inputs, supervision.noise[:, 0], True), expected)
    storages = {weight.untyped_storage() for weight in network.parameters()}
    assert sum(storage.nbytes() for storage in storages) < 1.01 * weights
