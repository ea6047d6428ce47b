"""Settings and tensors that stored files may lack, with the values that leave them as they were."""

from typing import Any

OPTIONAL = {"bridge_scale": 1.0, "output_norm": True}
"""Settings of which the tensors show all the effect. Any header may leave them out."""
ADDED = OPTIONAL | {"state_frequencies": 0, "noise_scale": 1.0, "action_steps": None}
ADDED_TO_NANO = {"stem_blocks": 0, "object_queries": 0}
ADDED_TO_TRAINING = {"shuffle_labels": False}
"""The settings that format 1 lacks."""
EARLY_READOUT = "wiring.head.early.weight"
"""A tensor that loads as zeros where it is absent."""


def from_format_1(model: Any) -> Any:
    """What is damaged is left as it is, for the reader to name."""
    if not isinstance(model, dict) or not isinstance(model.get("nano"), dict):
        return model
    return filled(model, ADDED) | {"nano": filled(model["nano"], ADDED_TO_NANO)}


def to_format_1(model: dict[str, Any]) -> dict[str, Any]:
    nano = {name: value for name, value in model["nano"].items() if name not in ADDED_TO_NANO}
    return {name: value for name, value in model.items() if name not in ADDED} | {"nano": nano}


def filled(settings: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    return settings | {name: value for name, value in added.items() if name not in settings}
