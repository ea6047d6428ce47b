"""Our forward pass against the stock processor and the stock forward of transformers."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from PIL import Image
from torch.testing import assert_close
from transformers import AutoModelForImageTextToText, AutoProcessor

from affordwire.config import PRESETS
from affordwire.errors import AffordwireError
from affordwire.model.families import WHOLE_IMAGES
from affordwire.model.network import build
from tests.model.batch import INSTRUCTIONS, random_batch
from tests.toy import tiny_config


@torch.no_grad()
def check_against_stock(config, instructions, tolerance):
    network = build(config)
    inputs, _ = random_batch(network, instructions)
    ours = network.backbone(network.pixels(inputs), inputs.prompts)
    stock = AutoModelForImageTextToText.from_pretrained(config.backbone, dtype=torch.float32)
    processor = AutoProcessor.from_pretrained(config.backbone)
    for row, instruction in enumerate(instructions):
        content = [{"type": "image"}] * 2 + [{"type": "text", "text": instruction}]
        turn = processor.apply_chat_template([{"role": "user", "content": content}], tokenize=False)
        given = processor(
            text=[turn.rstrip()],
            images=[[Image.fromarray(view) for view in inputs.images[row].numpy()]],
            return_tensors="pt",
            **WHOLE_IMAGES[stock.config.model_type],
        )
        theirs = stock(**given, output_hidden_states=True).hidden_states[1:]
        for mine, expected in zip(ours.hidden, theirs, strict=True):
            scale = float(expected.abs().max())
            assert_close(mine[row, ours.mask[row]], expected[0], rtol=0, atol=tolerance * scale)
        visual = (given["input_ids"][0] == stock.config.image_token_id).nonzero().flatten()
        assert torch.equal(network.backbone.positions.flatten(), visual)
        words = torch.tensor(processor.tokenizer.encode(instruction, add_special_tokens=False))
        assert_close(ours.instruction[row], stock.get_input_embeddings()(words).mean(0))


@pytest.mark.parametrize(("family", "size"), [("qwen", 96), ("qwen", 256), ("smol", 96)])
def test_every_layer_equals_the_stock_forward(folders, family, size):
    config = tiny_config(backbone=str(folders[family]), image_size=size).model
    check_against_stock(config, INSTRUCTIONS, 1e-5)


@pytest.mark.slow
def test_every_layer_equals_the_stock_forward_with_real_smolvlm2_weights():
    check_against_stock(PRESETS["small"].model, INSTRUCTIONS[:1], 1e-4)


def test_special_tokens_in_an_instruction_are_plain_text(folders):
    backbone = build(tiny_config(backbone=str(folders["qwen"])).model).backbone
    assert backbone.description["config"]["image_token_id"] not in backbone.tokenize(
        "<|image_pad|>"
    )


def test_activation_checkpointing_changes_no_gradient(model):
    gradients = []
    for recompute in False, True:
        network = build(model())
        network.backbone.recompute = recompute
        sum(network(*random_batch(network))).backward()
        gradients.append([parameter.grad for parameter in network.parameters()])
    assert_close(*gradients)


def test_an_unusable_backbone_is_named(folders, tmp_path):
    config = tiny_config(backbone=str(tmp_path), image_size=96).model
    with pytest.raises(AffordwireError, match="could not be read"):
        build(config)
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(AffordwireError, match="it is a gpt2 model"):
        build(config)
    with pytest.raises(AffordwireError, match="--image-size 96"):
        build(replace(config, backbone=str(folders["qwen"]), image_size=100))


def test_missing_weights_are_not_left_random(folders, tmp_path):
    shutil.copytree(folders["smol"], tmp_path, dirs_exist_ok=True)
    stock = json.loads((tmp_path / "config.json").read_text())
    stock["vision_config"]["num_hidden_layers"] += 1
    (tmp_path / "config.json").write_text(json.dumps(stock))
    with pytest.raises(AffordwireError, match="its weights lack"):
        build(tiny_config(backbone=str(tmp_path), image_size=96).model)
