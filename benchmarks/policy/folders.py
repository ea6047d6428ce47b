"""A Hub-style Qwen3-VL folder without weights, so that nothing has to be downloaded."""

import json
from pathlib import Path
from typing import Any

from tokenizers import ByteLevelBPETokenizer
from transformers import (
    Qwen2Tokenizer,
    Qwen2VLImageProcessor,
    Qwen3VLConfig,
    Qwen3VLProcessor,
    Qwen3VLVideoProcessor,
)

INSTRUCTION = "pick up the black bowl next to the cookie box and place it on the plate"
MARKERS = ("im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad")
TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}{{ '\\n' }}{% for part in turn.content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}<|im_end|>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
)


def rope(sections: list[int]) -> dict[str, Any]:
    return {
        "rope_type": "default",
        "rope_theta": 5e6,
        "mrope_section": sections,
        "mrope_interleaved": True,
    }


def shape_2b(layers: int = 28) -> dict[str, Any]:
    """Qwen3-VL-2B's shape. With fewer text layers, the vision tower shrinks in proportion."""
    depth = max(round(layers * 24 / 28), 3)
    text = {
        "num_hidden_layers": layers,
        "hidden_size": 2048,
        "intermediate_size": 6144,
        "num_attention_heads": 16,
        "num_key_value_heads": 8,
        "head_dim": 128,
        "vocab_size": 151_936,
        "rope_parameters": rope([24, 20, 20]),
    }
    vision = {
        "depth": depth,
        "hidden_size": 1024,
        "intermediate_size": 4096,
        "num_heads": 16,
        "out_hidden_size": 2048,
        "num_position_embeddings": 2304,
        "deepstack_visual_indexes": [(quarter * depth - 1) // 4 for quarter in (1, 2, 3)],
    }
    return {"text_config": text, "vision_config": vision}


def shape_tiny() -> dict[str, Any]:
    shape = shape_2b(layers=4)
    shape["text_config"] |= {
        "hidden_size": 48,
        "intermediate_size": 64,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "vocab_size": 512,
        "rope_parameters": rope([4, 2, 2]),
    }
    shape["vision_config"] |= {
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_heads": 2,
        "out_hidden_size": 48,
        "num_position_embeddings": 49,
    }
    return shape


def tokenizer(special: list[str]) -> Qwen2Tokenizer:
    """Byte-level BPE in which each word of `INSTRUCTION` is one token, as it is for Qwen's."""
    trainer = ByteLevelBPETokenizer()
    words = [INSTRUCTION, f" {INSTRUCTION}", "user", "assistant"]
    trainer.train_from_iterator(words, 450, min_frequency=1, show_progress=False)
    learnt = json.loads(trainer.to_str())["model"]
    made = Qwen2Tokenizer(learnt["vocab"], [tuple(pair) for pair in learnt["merges"]])
    made.add_tokens(special, special_tokens=True)
    return made


def write_qwen(folder: Path, shape: dict[str, Any]) -> Qwen3VLConfig:
    words = tokenizer([f"<|{marker}|>" for marker in MARKERS])
    images = Qwen2VLImageProcessor(
        patch_size=16,
        image_mean=[0.5] * 3,
        image_std=[0.5] * 3,
        size={"shortest_edge": 256**2, "longest_edge": 4096**2},
    )
    Qwen3VLProcessor(images, words, Qwen3VLVideoProcessor(), TEMPLATE).save_pretrained(folder)
    config = Qwen3VLConfig(
        **shape,
        tie_word_embeddings=True,
        image_token_id=words.convert_tokens_to_ids("<|image_pad|>"),
        video_token_id=words.convert_tokens_to_ids("<|video_pad|>"),
        vision_start_token_id=words.convert_tokens_to_ids("<|vision_start|>"),
        vision_end_token_id=words.convert_tokens_to_ids("<|vision_end|>"),
    )
    config.save_pretrained(folder)
    return config
