"""A checkpoint's header: all that is needed, beside the tensors, to build its policy."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from affordwire.conventions import Rendering
from affordwire.embodiment import PANDA, Embodiment
from affordwire.errors import AffordwireError
from affordwire.files import differences, validate
from affordwire.model.config import MAY_BE_ZERO, ModelConfig
from affordwire.model.migration import OPTIONAL, filled, from_format_1
from affordwire.model.network import Network
from affordwire.model.sources import portable_name

FORMAT_VERSION = 2


class DamagedError(AffordwireError):
    """A checkpoint is not as it was written."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return (
            f"{self.cause}. Copy or download it again (from Git, with `git lfs pull`), or repeat "
            "the `affordwire train` command that made it."
        )


@dataclass(frozen=True)
class Provenance:
    """What a policy was trained on."""

    rendering: Rendering
    simulator: dict[str, str]
    step: int = 0
    fingerprint: str = ""
    """Identifies the policy. It is computed from the tensors whenever they are read."""
    run: dict[str, Any] | None = None
    """A copy of the run's run.json."""
    card: str | None = None
    """The model card, as Markdown."""
    label_version: int = 1
    """That of its dataset. It says which oracle an oracle-input policy knows."""


@dataclass(frozen=True)
class Header:
    format_version: int
    model: ModelConfig
    backbone: dict[str, Any] | None
    """A pretrained backbone's own config, prompt and tokenizer."""
    embodiment: Embodiment
    action_scaling: Literal["min-max"]
    image_convention: Literal["rotated-180"]
    rendering: Rendering
    simulator: dict[str, str]
    step: int
    run: dict[str, Any] | None
    fingerprint: str = ""
    """Of a single file, when it was written. It shows a later change, and identifies nothing."""
    checksums: dict[str, str] | None = None
    """Of each file in a training checkpoint's folder."""
    card: str | None = None
    label_version: int = 1

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def make_header(network: Network, provenance: Provenance) -> Header:
    """The header for a network. It holds no path of this machine."""
    return Header(
        format_version=FORMAT_VERSION,
        model=replace(network.config, backbone=portable_name(network.config.backbone)),
        backbone=_without_paths(network.backbone.description),
        embodiment=network.embodiment,
        action_scaling="min-max",
        image_convention="rotated-180",
        rendering=provenance.rendering,
        simulator=provenance.simulator,
        step=provenance.step,
        run=provenance.run,
        card=provenance.card,
        label_version=provenance.label_version,
    )


def parse_header(text: str | bytes, path: Path) -> Header:
    """Read the JSON of the checkpoint at `path`, in any format up to the present one."""
    try:
        content = json.loads(text)
        is_newer = content["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedError(f"{path} has a damaged header ({error!r:.80})") from error
    if is_newer:
        raise AffordwireError(
            f"{path} has checkpoint format {content['format_version']}, and this affordwire reads "
            f"up to {FORMAT_VERSION}. Upgrade affordwire."
        )
    if content["format_version"] == 1:
        content.pop("control_hz", None)
        content |= {"embodiment": asdict(PANDA), "run": None}
        content["model"] = from_format_1(content.get("model"))
    elif isinstance(content.get("model"), dict):
        content["model"] = filled(content["model"], OPTIONAL)
    try:
        header = validate(Header, content, "its header", remedy="")
        _require_complete(header, content)
    except AffordwireError as error:
        raise DamagedError(f"{path}: {str(error).rstrip('. ')}") from error
    return header


def _require_complete(header: Header, content: dict[str, Any]) -> None:
    """A setting that is absent must not take its default, which the weights were not made for."""
    for key in "model", "embodiment", "rendering":
        found = asdict(vars(header)[key])
        if change := next(differences(content[key], found, f".{key}"), None):
            raise AffordwireError(f"its header is damaged ({change.split()[0]} is not valid).")
    sizes = vars(header.model) | vars(header.model.nano) | vars(header.rendering)
    for name, value in sizes.items():
        if type(value) in (int, float) and not (value > 0 or (value == 0 and name in MAY_BE_ZERO)):
            raise AffordwireError(f"its header is damaged ({name} is {value}).")


def _without_paths(description: Any) -> Any:
    """transformers notes in each config the folder that it was read from."""
    if not isinstance(description, dict):
        return description
    return {
        key: _without_paths(value) for key, value in description.items() if key != "_name_or_path"
    }
