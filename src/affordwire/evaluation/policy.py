"""Opening the policy under evaluation: a checkpoint, a server or a user's object."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import affordwire
from affordwire.conventions import Rendering
from affordwire.embodiment import PANDA
from affordwire.errors import AffordwireError
from affordwire.evaluation.lerobot_policy import LeRobotPolicy
from affordwire.evaluation.protocol import PolicyRecord
from affordwire.evaluation.settings import EvalSettings
from affordwire.interface import Actor, Policy
from affordwire.model.sources import find_lerobot_checkpoint
from affordwire.policies import FixedBatch, TemporalEnsemble, as_policy, fingerprint_of
from affordwire.serving.client import RemotePolicy
from affordwire.serving.wire import api_key
from affordwire.threads import fitting_threads

GPU_BATCH = 8


@dataclass(frozen=True)
class OpenPolicy:
    policy: Policy
    record: PolicyRecord
    remote: bool = False
    """Whether each worker gets a copy of `policy`, and talks to the server itself."""
    sent_size: int | None = None

    @property
    def on_gpu(self) -> bool:
        return self.record.device not in (None, "cpu")


@contextmanager
def open_policy(source: str | Path | Actor, settings: EvalSettings) -> Iterator[OpenPolicy]:
    """The policy as `settings` has it act: batched, with its bridge zeroed, ensembled."""
    if isinstance(source, str) and (url := _server_address(source)):
        yield _open_server(url, settings)
        return
    if settings.api_key_env or settings.unnorm_key or settings.dialect != "auto":
        raise AffordwireError(
            "--api-key-env, --unnorm-key and --dialect apply to a server. Drop them."
        )
    policy: Policy
    if isinstance(source, str | Path) and (folder := find_lerobot_checkpoint(source)):
        policy, name = LeRobotPolicy(folder, settings.device), None
    elif isinstance(source, str | Path):
        policy, name = as_policy(affordwire.load(source, device=settings.device)), None
    else:
        policy, name = as_policy(source), type(source).__qualname__
    _require_panda(policy)
    device = str(policy.device).partition(":")[0]
    batch = settings.batch or (1 if device == "cpu" else GPU_BATCH)
    record = PolicyRecord(
        fingerprint_of(policy), name, policy.rendering, policy.simulator, device, policy.bf16, batch
    )
    with ExitStack() as stack:
        stack.enter_context(fitting_threads(policy))
        if settings.zero_bridge:
            stack.enter_context(policy.zero_bridge())
        yield OpenPolicy(_ensembled(FixedBatch(policy, batch), settings), record)


def _require_panda(policy: Policy) -> None:
    if policy.embodiment != PANDA:
        raise AffordwireError(
            f"this policy was trained for {policy.embodiment.name}, and LIBERO has {PANDA.name}."
        )


def _server_address(source: str) -> str | None:
    """The URL, if `source` is one, or is a HOST:PORT and no path."""
    if re.fullmatch(r"[\w.-]+:\d{1,5}", source) and not Path(source).exists():
        return f"ws://{source}"
    return source if "://" in source else None


def _open_server(url: str, settings: EvalSettings) -> OpenPolicy:
    if settings.zero_bridge or settings.batch or settings.device != "auto":
        raise AffordwireError(
            "--zero-bridge, --batch and --device apply to a checkpoint, not to a server. Drop them."
        )
    if "@" in url or "?" in url:
        raise AffordwireError(
            "the server's address is saved with the results, so it may hold no password or query. "
            "Put a key in a variable, and name that with --api-key-env."
        )
    key = api_key(settings.api_key_env) if settings.api_key_env else None
    if key == "":
        raise AffordwireError("the variable that --api-key-env names is not set. Export the key.")
    policy = RemotePolicy(url, key, settings.dialect, settings.unnorm_key)
    _require_panda(policy)
    if settings.size:
        policy.rendering, policy.sent_size = Rendering(settings.size), None
    record = PolicyRecord(policy.fingerprint, name=url, unnorm_key=settings.unnorm_key)
    return OpenPolicy(_ensembled(policy, settings), record, True, policy.sent_size)


def _ensembled(policy: Policy, settings: EvalSettings) -> Policy:
    if not settings.ensemble:
        return policy
    if policy.chunk and (settings.execute or 1) >= policy.chunk:
        raise AffordwireError(
            f"--ensemble averages chunks that overlap, and this policy's have {policy.chunk} "
            "actions. Give a smaller --execute."
        )
    return TemporalEnsemble(policy, settings.ensemble_decay)
