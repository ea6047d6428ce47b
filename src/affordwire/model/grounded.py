"""The folder of a `nano` backbone that `pretrain` has grounded."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file

from affordwire.errors import AffordwireError
from affordwire.files import atomic, read_json, validate, write_json
from affordwire.model.backbone import Backbone
from affordwire.model.config import ModelConfig, NanoConfig
from affordwire.model.sources import GROUNDED, backbone_folder
from affordwire.model.tensor_file import write_tensors

FORMAT_VERSION = 1
SIZES, WEIGHTS = "nano.json", GROUNDED
REMEDY = "Copy it again, or run `affordwire pretrain` with a new --out."


@dataclass(frozen=True)
class Sizes:
    format_version: int
    image_size: int
    attention_size: int
    nano: NanoConfig


def write_grounded(folder: Path, backbone: Backbone, config: ModelConfig) -> None:
    sizes = Sizes(FORMAT_VERSION, config.image_size, config.attention_size, config.nano)
    write_json(folder / SIZES, asdict(sizes))
    with atomic(folder / WEIGHTS) as scratch:
        write_tensors(
            scratch, {n: t.cpu().contiguous() for n, t in backbone.state_dict().items()}, {}
        )


def grounded_folder(name: str) -> Path | None:
    """The folder that `--backbone` names, if `pretrain` made it.

    Raises:
        AffordwireError: If its pretraining has not finished.
    """
    folder = backbone_folder(name)
    if folder is None or not any((folder / f).exists() for f in (SIZES, "pretrain.json")):
        return None
    if not (folder / WEIGHTS).exists():
        raise AffordwireError(f"{folder} has no {WEIGHTS}. Let `affordwire pretrain` finish.")
    return folder


def with_backbone_sizes(config: ModelConfig) -> ModelConfig:
    """Like any pretrained backbone, a grounded `nano` brings its own size."""
    if (folder := grounded_folder(config.backbone)) is None:
        return config
    sizes = validate(Sizes, read_json(folder / SIZES, REMEDY), folder / SIZES, REMEDY)
    if sizes.format_version > FORMAT_VERSION:
        raise AffordwireError(f"{folder} has a later format than this affordwire reads. Upgrade.")
    return replace(
        config, image_size=sizes.image_size, attention_size=sizes.attention_size, nano=sizes.nano
    )


def load_grounded(folder: Path, backbone: Backbone) -> None:
    """Fill `backbone`, which has the folder's sizes, with the folder's weights."""
    try:
        backbone.load_state_dict(load_file(folder / WEIGHTS))
    except (SafetensorError, RuntimeError) as error:
        raise AffordwireError(
            f"{folder / WEIGHTS} is damaged, or was made for other cameras "
            f"({' '.join(str(error).split()):.200}). {REMEDY}"
        ) from error
