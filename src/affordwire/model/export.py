"""A policy in half the bytes, with its model card, for shipping."""

from dataclasses import replace
from pathlib import Path

from affordwire.model.checkpoint import read_checkpoint, write_checkpoint
from affordwire.model.layers import round_weights


def export_weights(source: Path, out: Path, card: str | None = None) -> None:
    """Store in bf16 what acting in bf16 rounds anyway. The card leaves the fingerprint alone."""
    network, provenance = read_checkpoint(source)
    round_weights(network)
    write_checkpoint(out, network, replace(provenance, card=card), network.state_dict())
