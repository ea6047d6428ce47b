"""A run's training curves, read from its log."""

import json
from pathlib import Path

from affordwire.errors import AffordwireError

METRICS = (
    "action_loss",
    "affordance_loss",
    "bridge_ratio",
    "peak_error_agentview",
    "peak_error_wrist",
)
Curves = dict[str, dict[int, float]]
"""Each metric's values, by step."""


def read_curves(run: Path) -> Curves:
    """The training log's metrics. A line that a running trainer has not finished is left out."""
    log = run / "metrics.jsonl"
    curves: Curves = {name: {} for name in METRICS}
    for number, line in enumerate(log.read_bytes().split(b"\n")[:-1], start=1):
        try:
            values = json.loads(line)
            for name in values.keys() & curves.keys():
                curves[name][int(values["step"])] = float(f"{values[name]:.4g}")
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise AffordwireError(f"Line {number} of {log} is damaged. Delete it.") from error
    return {name: curve for name, curve in curves.items() if curve}
