"""The paper's wiring, proved on each backbone."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from affordwire.config import PRESETS
from affordwire.model.config import WIRINGS
from affordwire.model.head import AffordanceHead
from affordwire.model.network import build
from benchmarks.policy.folders import shape_2b, write_qwen
from tests.model.batch import INSTRUCTIONS, random_batch


def with_gradient(module):
    return {n for n, p in module.named_parameters() if p.grad is not None and p.grad.any()}


def names(module):
    return {name for name, _ in module.named_parameters()}


def pose_actions(network, inputs, supervision):
    """Before the clamp and the gripper's threshold, which would hide differences."""
    with torch.no_grad():
        return network.expert.sample(network.observe(inputs)[0], supervision.noise[:, 0])


@pytest.mark.parametrize("wiring", ["res-active", "cat-lazy"])
def test_the_affordance_loss_reaches_only_the_head(model, wiring):
    network = build(model(wiring=wiring))
    network(*random_batch(network))[1].backward()
    assert all(parameter.grad is None for parameter in network.backbone.parameters())
    assert with_gradient(network) == {f"wiring.head.{name}" for name in names(network.wiring.head)}


def test_without_the_stop_gradient_it_reaches_the_whole_backbone(model):
    network = build(model(wiring="no-stop-grad"))
    network(*random_batch(network))[1].backward()
    # Image tokens cannot see the text, so the head reads nothing of where the words are.
    assert with_gradient(network.backbone) == names(network.backbone) - {"word_places"}
    assert "words.weight" in with_gradient(network.backbone)


def test_the_action_loss_trains_the_head_through_the_bridge(model):
    network = build(model())
    network(*random_batch(network))[0].backward()
    assert {"stages.0.readout.weight", "instruction.1.weight"} <= with_gradient(network.wiring.head)


def test_r_reads_all_four_taps():
    torch.manual_seed(0)
    taps = [torch.randn(1, 2, 4, 4, 8, requires_grad=True) for _ in range(4)]
    feature, _ = AffordanceHead(8, 8, width=8)(taps, torch.randn(1, 8), decode=False)
    feature[..., 0].sum().backward()
    assert [bool(tap.grad.abs().mean() > 1e-3) for tap in taps] == [True] * 4


def test_a_users_saved_head_without_the_early_readout_loads_and_ignores_those_taps():
    saved = AffordanceHead(8, 8, width=8).state_dict()
    del saved["early.weight"]
    head, taps = AffordanceHead(8, 8, width=8), torch.randn(6, 1, 2, 4, 4, 8)
    head.load_state_dict(saved)
    words = torch.randn(1, 8)
    assert torch.equal(head(taps[:4], words)[0], head([*taps[4:], *taps[2:4]], words)[0])


@pytest.mark.parametrize("wiring", ["res-active", "cat-active"])
def test_the_scale_multiplies_only_the_starting_term_of_r(model, wiring):
    plain, scaled = (build(replace(model(wiring=wiring), bridge_scale=scale)) for scale in (1, 8))
    inputs, _ = random_batch(plain)
    assert_close(scaled.diagnose(inputs)[1], 8 * plain.diagnose(inputs)[1])


def test_only_without_the_output_norm_can_a_bridge_raise_the_first_loss_tenfold(model):
    def growth(norm):
        configs = (replace(model(), bridge_scale=scale, output_norm=norm) for scale in (0, 1000))
        lazy, active = (one(*random_batch(one))[0] for one in map(build, configs))
        return active / lazy

    assert growth(norm=True) < 1.5 and growth(norm=False) > 10


def test_lazy_wirings_start_as_the_base_and_active_ones_do_not(model):
    base = build(model(wiring="base"))
    batch = random_batch(base)
    expected = pose_actions(base, *batch)
    assert base.expert.output[-1].weight.abs().mean() > 0.01
    for wiring, start in ((name, one.start) for name, one in WIRINGS.items() if one.head):
        difference = (pose_actions(build(model(wiring=wiring)), *batch) - expected).abs().max()
        assert difference < 1e-6 if start == "lazy" else difference > 1e-3, wiring


def test_one_seed_gives_every_wiring_the_same_backbone_and_expert(model):
    base = build(model(wiring="base"), seed=3).state_dict()
    for wiring in "cat-active", "oracle-input":
        other = build(model(wiring=wiring), seed=3).state_dict()
        assert all(torch.equal(tensor, other[name]) for name, tensor in base.items())
    reseeded = build(model(wiring="base"), seed=4).state_dict()
    assert not torch.equal(base["expert.places"], reseeded["expert.places"])


@pytest.mark.parametrize("wiring", ["res-active", "cat-active"])
def test_the_bridge_follows_its_equation_and_leaves_text_alone(model, wiring):
    network = build(model(wiring=wiring))
    inputs, _ = random_batch(network)
    seen = network.backbone(network.pixels(inputs), inputs.prompts)
    tokens, places = network.expert.project(seen.hidden), network.backbone.positions
    wired = network.wiring(seen.hidden, places, seen.instruction, tokens)
    text = ~torch.isin(torch.arange(seen.mask.shape[1]), places)
    matrix, r = network.wiring.bridge.weight, wired.feature
    for before, after in zip(tokens, wired.tokens, strict=True):
        assert torch.equal(before[:, text], after[:, text])
        v = before[:, places]
        expected = v + r @ matrix.T if wiring == "res-active" else torch.cat([v, r], -1) @ matrix.T
        assert_close(after[:, places], expected)
    assert 0.5 < network.diagnose(inputs)[1].mean() < 1.5


@pytest.mark.parametrize("wiring", WIRINGS)
def test_every_parameter_gets_a_gradient(model, wiring):
    network = build(model(wiring=wiring))
    sum(loss for loss in network(*random_batch(network)) if loss is not None).backward()
    assert with_gradient(network) == names(network)


def test_a_sample_acts_the_same_alone_and_in_a_padded_batch(model):
    network = build(model())
    inputs, supervision = random_batch(network)
    assert (inputs.prompts[0] < 0).any()
    alone = inputs._make(tensor[:1] for tensor in inputs)
    alone = alone._replace(prompts=network.backbone.prompts(INSTRUCTIONS[:1]))
    first = supervision._make(tensor[:1] for tensor in supervision)
    assert_close(
        pose_actions(network, alone, first), pose_actions(network, inputs, supervision)[:1]
    )
    assert_close(network.diagnose(alone)[0], network.diagnose(inputs)[0][:1])


def test_noise_draws_do_not_see_one_another(model):
    network = build(model())
    inputs, supervision = random_batch(network, draws=3)
    apart = [
        network(
            inputs,
            supervision._replace(noise=supervision.noise[:, [n]], time=supervision.time[:, [n]]),
        )[0]
        for n in range(3)
    ]
    assert_close(network(inputs, supervision)[0], sum(apart) / 3)


def test_heatmaps_depend_on_the_instruction_and_have_half_the_image_side(model):
    network = build(model())
    inputs, _ = random_batch(network)
    heatmaps, _ = network.diagnose(inputs)
    swapped, _ = network.diagnose(inputs._replace(prompts=inputs.prompts.flip(0)))
    assert heatmaps.shape[-1] == network.config.image_size // 2
    assert not torch.allclose(heatmaps, swapped, rtol=1e-3)


@pytest.mark.parametrize("wiring", ["res-active", "cat-active"])
def test_head_and_bridge_are_under_one_percent_of_the_paper_policy(tmp_path, wiring):
    write_qwen(tmp_path, shape_2b())
    config = replace(
        PRESETS["paper"].model, backbone=str(tmp_path), pretrained=False, wiring=wiring
    )
    with pytest.MonkeyPatch.context() as patch:
        empty = torch.empty  # Layers make their weights with it: keep those off the heap.
        patch.setattr(torch, "empty", lambda *a, **k: empty(*a, **k | {"device": "meta"}))
        network = build(config)

    def size(module):
        return sum(parameter.numel() for parameter in module.parameters())

    assert round(size(network.backbone) / 1e6) == 2128
    assert network.backbone.positions.shape == (2, 8, 8)
    assert size(network.wiring) < 0.01 * size(network)
