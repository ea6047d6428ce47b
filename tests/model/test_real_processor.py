"""Our prompt and pixels against Qwen3-VL-2B-Instruct's own processor, tokenizer and config."""

import os
import shutil
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModelForImageTextToText, Qwen3VLConfig

from benchmarks.policy.folders import INSTRUCTION, shape_2b, shape_tiny
from tests.model.test_backbones import check_against_stock
from tests.toy import tiny_config


@pytest.fixture(scope="module")
def real():
    """The model's folder from the Hub. Its weights are not needed."""
    demos = Path(
        os.environ.get("AFFORDWIRE_TEST_DEMOS", Path(__file__).parents[3] / "shared/demos")
    )
    folder = Path(os.environ.get("AFFORDWIRE_TEST_QWEN", demos.parent / "qwen3-vl-2b"))
    if not folder.is_dir():
        pytest.skip("no Qwen3-VL-2B processor files: set AFFORDWIRE_TEST_QWEN")
    return folder


def test_the_benchmark_has_the_real_shape(real):
    found, ours = AutoConfig.from_pretrained(real), Qwen3VLConfig(**shape_2b())
    for part, settings in shape_2b().items():
        for name in settings:
            assert getattr(getattr(ours, part), name) == getattr(getattr(found, part), name), name


def test_a_narrow_model_sees_what_the_real_processor_would_give_it(real, tmp_path):
    for file in [*real.glob("*.json"), real / "merges.txt"]:
        shutil.copyfile(file, tmp_path / file.name)
    config = AutoConfig.from_pretrained(real)
    words = config.text_config.vocab_size
    for part, settings in shape_tiny().items():
        getattr(config, part).update(settings)
    config.text_config.vocab_size = words
    torch.manual_seed(0)
    AutoModelForImageTextToText.from_config(config, dtype=torch.float32).save_pretrained(tmp_path)
    model = tiny_config(backbone=str(tmp_path), image_size=256).model
    check_against_stock(model, [INSTRUCTION, "turn on the stove"], 1e-5)
