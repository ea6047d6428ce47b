"""Making a pretrained backbone from a Hub id, a folder or a checkpoint's description of it."""

from typing import Any

import torch
from PIL import Image
from transformers import AutoConfig, AutoModel, AutoProcessor
from transformers.initialization import no_init_weights

from affordwire.embodiment import Embodiment
from affordwire.errors import AffordwireError
from affordwire.model.config import ModelConfig
from affordwire.model.pretrained import Pretrained
from affordwire.model.qwen import Qwen
from affordwire.model.smol import Smol

FAMILIES: dict[str, type[Qwen] | type[Smol]] = {"qwen3_vl": Qwen, "smolvlm": Smol}
WHOLE_IMAGES: dict[str, dict[str, Any]] = {
    "qwen3_vl": {"do_resize": False},
    "smolvlm": {"do_resize": False, "do_image_splitting": False},
}
LOADING: dict[str, Any] = {"dtype": torch.float32, "attn_implementation": "sdpa"}
MARK = "\N{OBJECT REPLACEMENT CHARACTER}"  # Stands for the instruction in the chat template.


def pretrained_backbone(
    config: ModelConfig, embodiment: Embodiment, description: dict[str, Any] | None
) -> Pretrained:
    """With a description the weights are left unset, for a checkpoint to fill."""
    if description is None:
        try:
            description = describe(config, config.views(embodiment))
            stock = _first_weights(config, description)
        except (OSError, ValueError) as error:
            raise AffordwireError(
                f"The backbone {config.backbone} could not be read: {str(error).splitlines()[0]} "
                "Give --backbone nano, or the Hub id or folder of a Qwen3-VL or SmolVLM model."
            ) from error
    else:
        with no_init_weights():
            stock = _unweighted(description)
    return FAMILIES[stock.config.model_type](stock, description, config.image_size)


def describe(config: ModelConfig, views: int) -> dict[str, Any]:
    """Ask the model's own processor, once, what surrounds the instruction in a user's turn."""
    stock = AutoConfig.from_pretrained(config.backbone, trust_remote_code=False)
    if stock.model_type not in FAMILIES:
        raise ValueError(f"it is a {stock.model_type} model.")
    if (size := FAMILIES[stock.model_type].fit(stock, config.image_size)) != config.image_size:
        raise AffordwireError(
            f"{config.backbone} cannot take {config.image_size} px. Give --image-size {size}."
        )
    processor = AutoProcessor.from_pretrained(config.backbone, trust_remote_code=False)
    content = [{"type": "image"}] * views + [{"type": "text", "text": MARK}]
    turn = processor.apply_chat_template([{"role": "user", "content": content}], tokenize=False)
    before, after = turn.split(MARK)
    blanks = [Image.new("RGB", (size, size))] * views
    prefix = processor(text=[before], images=[blanks], **WHOLE_IMAGES[stock.model_type])
    return {
        "config": stock.to_dict(),
        "prefix": [int(token) for token in prefix["input_ids"][0]],
        "suffix": processor.tokenizer.encode(after.rstrip(), add_special_tokens=False),
        "mean": list(processor.image_processor.image_mean),
        "std": list(processor.image_processor.image_std),
        "tokenizer": processor.tokenizer.backend_tokenizer.to_str(),
    }


def _first_weights(config: ModelConfig, description: dict[str, Any]) -> Any:
    if not config.pretrained:
        return _unweighted(description)
    stock, report = AutoModel.from_pretrained(
        config.backbone, use_safetensors=True, output_loading_info=True, **LOADING
    )
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"its weights lack {missing[0]}.")
    return stock


def _unweighted(description: dict[str, Any]) -> Any:
    return AutoModel.from_config(AutoConfig.for_model(**description["config"]), **LOADING)
