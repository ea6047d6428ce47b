import pytest
import torch
from transformers import AutoModelForImageTextToText, SmolVLMConfig

from benchmarks.policy.folders import shape_tiny, tokenizer, write_qwen
from tests.toy import tiny_config

SMOL_TEMPLATE = (
    "<|im_start|>{% for turn in messages %}User:{% for part in turn.content %}"
    "{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}"
    "<end_of_utterance>{{ '\\n' }}{% endfor %}"
)


def write_smol(folder):
    from transformers import SmolVLMImageProcessor, SmolVLMProcessor, SmolVLMVideoProcessor

    special = ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
    words = tokenizer([*special, "<|im_start|>", "<video>"])
    images = SmolVLMImageProcessor(max_image_size={"longest_edge": 96})
    videos = SmolVLMVideoProcessor()
    SmolVLMProcessor(images, words, videos, 9, SMOL_TEMPLATE).save_pretrained(folder)
    shared = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2}
    return SmolVLMConfig(
        text_config={"model_type": "llama", "num_hidden_layers": 5, "vocab_size": 512, **shared},
        vision_config={"num_hidden_layers": 2, "image_size": 96, "patch_size": 16, **shared},
        scale_factor=2,
        image_token_id=words.convert_tokens_to_ids("<image>"),
        pad_token_id=words.pad_token_id,
    )


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Tiny random models of both families, saved as the Hub has them, language head and all."""
    made = {name: tmp_path_factory.mktemp(name) for name in ("qwen", "smol")}
    configs = {"qwen": write_qwen(made["qwen"], shape_tiny()), "smol": write_smol(made["smol"])}
    torch.manual_seed(0)
    for name, config in configs.items():
        stock = AutoModelForImageTextToText.from_config(config)
        for parameter in stock.parameters():
            # At the stock scale attention is nearly uniform, and wrong positions would not show.
            parameter.data += 0.15 * torch.randn_like(parameter)
        stock.save_pretrained(made[name])
    return made


@pytest.fixture(params=["nano", "qwen", "smol"])
def model(request):
    """A function from changed settings to a tiny ModelConfig, for each backbone."""
    chosen = {}
    if request.param != "nano":
        folder = request.getfixturevalue("folders")[request.param]
        chosen = {"backbone": str(folder), "image_size": 96}
    return lambda **changes: tiny_config(**chosen | changes).model
