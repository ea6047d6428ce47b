"""`--init-from`: starting a new run from the weights of another."""

from dataclasses import asdict, replace
from pathlib import Path

from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.files import differences
from affordwire.model.checkpoint import build_described, read_checkpoint, read_header
from affordwire.model.config import ModelConfig
from affordwire.model.header import Header
from affordwire.model.network import Network
from affordwire.model.sources import SHIPPED, portable_name
from affordwire.training.record import hash_backbone

FREE = (
    "wiring",
    "pretrained",
    "bridge_scale",
    "sigma",
    "flow_steps",
    "noise_scale",
    "action_steps",
)
"""Settings that the weights do not fix."""


def warm_start(config: ModelConfig, seed: int, origin: Path, dataset: Dataset) -> Network:
    """A network with the origin's weights, which can predict every action in `dataset`.

    It takes the origin's head if both have one, and its bridge only if that has the same topology
    and had the same start and scale. Otherwise the bridge starts as this wiring's name says.
    """
    header = read_header(origin)
    if header.model.backbone == "nano" and config.backbone != "nano":
        _require_own_backbone(origin, header, config.backbone)
        config = replace(config, backbone="nano")
    _require_fit(origin, header, config, dataset)
    tensors = read_checkpoint(origin)[0].state_dict()
    if _bridge(header.model) != _bridge(config):
        tensors.pop("wiring.bridge.weight", None)
    network = build_described(origin, header, config, seed)
    new = network.state_dict()
    network.load_state_dict({name: tensors.get(name, new[name]) for name in new})
    network.scaling.cover(dataset.actions, dataset.frames["state"])
    return network


def _require_own_backbone(origin: Path, header: Header, backbone: str) -> None:
    """The origin's config.json names the folder of `pretrain` that it began from, if any."""
    run = header.run or {"model": {}}
    same_name = portable_name(backbone) == run["model"].get("backbone")
    files = {hash_backbone(backbone), run.get("backbone_files")}
    if not (len(files) == 1 if None not in files else same_name):
        raise AffordwireError(
            f"{origin} has another architecture or backbone than --backbone {backbone}: it brings "
            f"its own nano. Leave out --backbone or --init-from. {_remedy(origin)}"
        )


def _remedy(origin: Path) -> str:
    if origin == SHIPPED:
        return f"Give --preset {SHIPPED.stem}."
    return "Give the --preset that it was trained with, or --config with its run's config.json."


def _bridge(config: ModelConfig) -> tuple[str, str, float]:
    return config.wiring_config.topology, config.wiring_config.start, config.bridge_scale


def _require_fit(origin: Path, header: Header, config: ModelConfig, dataset: Dataset) -> None:
    robots = asdict(header.embodiment), asdict(dataset.embodiment)
    if change := next(differences(*robots), None):
        raise AffordwireError(
            f"{origin} was trained for another robot than that of {dataset.root} ({change}). "
            "Leave out --init-from."
        )
    theirs, ours = asdict(header.model), asdict(config)
    for settings in theirs, ours:  # A backbone's folder may be anywhere, or nowhere.
        settings["backbone"] = Path(settings["backbone"]).name.partition("@")[0]
    misfits = [name for name in ours if name not in FREE and ours[name] != theirs[name]]
    if header.model.wiring_config.oracle_view != config.wiring_config.oracle_view:
        misfits.append("wiring")
    if misfits:
        name = misfits[0]
        raise AffordwireError(
            f"{origin} has another architecture: its setting `{name}` is {theirs[name]}, and this "
            f"run's is {ours[name]}. {_remedy(origin)}"
        )
