"""The policy under evaluation: a checkpoint, a server or an object, behind one face."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import affordwire
from affordwire.conventions import Rendering
from affordwire.errors import AffordwireError
from affordwire.evaluation.plan import Rules
from affordwire.evaluation.settings import EvalSettings
from affordwire.interface import Actor, Observation, Prediction
from affordwire.serving import wire
from affordwire.serving.client import OPENPI_EXECUTE, OPENPI_SIZE, RemotePolicy
from affordwire.threads import fitting_threads

GPU_BATCH = 8


@dataclass(frozen=True)
class Subject:
    actor: Actor
    identity: dict[str, Any]
    """What tells this policy from another when an evaluation resumes."""
    rules: Rules
    batch: int = 1

    def act(self, observations: Sequence[Observation], heatmaps: bool) -> Iterator[Prediction]:
        """Act in batches of one shape: kernels, and so the last bits, change with the shape."""
        for start in range(0, len(observations), self.batch):
            real = list(observations[start : start + self.batch])
            padded = real + real[:1] * (self.batch - len(real))
            yield from self.actor.act_batch(padded, heatmaps)[: len(real)]


@contextmanager
def open_subject(policy: str | Path | Actor, settings: EvalSettings) -> Iterator[Subject]:
    if isinstance(policy, str) and "://" in policy:
        yield _served(policy, settings)
        return
    if isinstance(policy, str | Path):
        policy = affordwire.load(policy, device=settings.device)
    with ExitStack() as stack:
        stack.enter_context(fitting_threads(policy))
        if settings.zero_bridge:
            if not getattr(policy, "has_head", False):
                raise AffordwireError("this policy has no bridge to silence. Drop --zero-bridge.")
            stack.enter_context(policy.zero_bridge())  # type: ignore[attr-defined]
        yield _local(policy, settings)


def _local(actor: Actor, settings: EvalSettings) -> Subject:
    """A checkpoint's policy describes itself. For any other actor the defaults stand."""
    trained = getattr(actor, "rendering", Rendering())
    device = str(getattr(actor, "device", "cpu")).partition(":")[0]
    batch = settings.batch or (1 if device == "cpu" else GPU_BATCH)
    identity = {
        "fingerprint": getattr(actor, "fingerprint", type(actor).__qualname__),
        "rendering": asdict(trained),
        "simulator": getattr(actor, "simulator", None),
        "device": device,
        "bf16": getattr(actor, "bf16", None),
        "batch": batch,
    }
    rules = Rules(
        settings.seed,
        settings.fresh_scenes,
        Rendering(settings.size or trained.size, settings.draft),
        execute=settings.execute or getattr(actor, "chunk", None),
        oracle=getattr(actor, "needs_oracle", False),
    )
    return Subject(actor, identity, rules, batch)


def _served(url: str, settings: EvalSettings) -> Subject:
    """Each worker opens its own connection. This one only asks who is there."""
    if settings.zero_bridge or settings.batch or settings.device != "auto":
        raise AffordwireError(
            "--zero-bridge, --batch and --device apply to a checkpoint, not to a server. Drop them."
        )
    if "@" in url or "?" in url:
        raise AffordwireError(
            "the server's address is saved with the results, so it may hold no password or query. "
            f"Put a key in {wire.API_KEY_VARIABLE}."
        )
    with closing(RemotePolicy(url)) as remote:
        digest = hashlib.sha256(wire.pack(remote.metadata)).hexdigest()[:16]
    # A server that gives its weights' fingerprint may come back at another address.
    fingerprint = remote.metadata.get("fingerprint")
    identity = {"fingerprint": str(fingerprint)} if fingerprint else {"server": url}
    rules = Rules(
        settings.seed,
        settings.fresh_scenes,
        Rendering(settings.size or Rendering().size, settings.draft),
        execute=settings.execute or OPENPI_EXECUTE,
        server=url,
        sent_size=None if settings.size else OPENPI_SIZE,
    )
    return Subject(remote, identity | {"server_metadata": digest}, rules)
