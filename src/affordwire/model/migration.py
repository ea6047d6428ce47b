"""A model's settings as format 1 stored them, and as they are now."""

from typing import Any

ADDED = {"state_frequencies": 0, "noise_scale": 1.0, "action_steps": None}
ADDED_TO_NANO = {"stem_blocks": 0, "object_queries": 0}
"""The settings that format 1 lacks, with the values under which a network is as it was then."""


def from_format_1(model: Any) -> Any:
    """What is damaged is left as it is, for the reader to name."""
    if not isinstance(model, dict) or not isinstance(model.get("nano"), dict):
        return model
    return _filled(model, ADDED) | {"nano": _filled(model["nano"], ADDED_TO_NANO)}


def to_format_1(model: dict[str, Any]) -> dict[str, Any]:
    nano = {name: value for name, value in model["nano"].items() if name not in ADDED_TO_NANO}
    return {name: value for name, value in model.items() if name not in ADDED} | {"nano": nano}


def _filled(settings: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    return settings | {name: value for name, value in added.items() if name not in settings}
