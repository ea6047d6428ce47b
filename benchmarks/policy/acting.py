"""One action chunk from host arrays to host arrays, and the head's share of it."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch

from affordwire.conventions import Rendering
from affordwire.interface import Observation
from affordwire.model.checkpoint import Provenance
from affordwire.model.graphs import Graphs, Outputs
from affordwire.model.hardware import uses_bf16
from affordwire.model.network import Network
from affordwire.model.policy import TrainedPolicy
from benchmarks.policy.baseline import Baseline, as_frames
from benchmarks.policy.folders import INSTRUCTION
from benchmarks.policy.setup import Row, race

TOLERANCE = 0.03  # Mean difference of pose actions, which span -1 to 1, between bf16 and fp32.
ORIGIN = Provenance(Rendering(256), {})


def measure(network: Network, baseline: Baseline, device: torch.device) -> list[Row]:
    gpu, bf16 = device.type == "cuda", uses_bf16("auto", device)
    images = np.random.default_rng(0).integers(0, 256, (2, 256, 256, 3), np.uint8)
    seen, frames = [Observation(images, INSTRUCTION, noise_key=(0,))], as_frames(images)
    if gpu or bf16:
        (reference,) = TrainedPolicy(network, ORIGIN, "cpu", "fp32").act_batch(seen)
        baseline = deepcopy(baseline).to(device, torch.bfloat16 if bf16 else torch.float32)
    baseline.eval()
    policy = TrainedPolicy(network, ORIGIN, str(device), compile=gpu)

    def theirs() -> None:
        with torch.autocast(device.type, torch.bfloat16, bf16):
            baseline.act(frames, INSTRUCTION)

    rounds = 30 if gpu else 4
    slow, fast, head = race(
        theirs, lambda: policy.act_batch(seen), _head_alone(policy), rounds=rounds
    )
    rows = [
        Row(
            "Action chunk, batch 1, `paper`",
            f"{1000 * slow:.1f} ms",
            f"{1000 * fast:.1f} ms",
            f"{slow / fast:.2f}x",
            "5x, and at most 10 ms" if gpu else "1.4x",
        ),
        Row(
            "Head and bridge at inference",
            "",
            f"{1000 * head:.2f} ms",
            f"{head / fast:.1%}",
            "under 3%",
        ),
    ]
    if gpu or bf16:
        error = np.abs(policy.act_batch(seen)[0].actions - reference.actions)[:, :6].mean()
        verdict = "agree" if error < TOLERANCE else "DISAGREE"
        rows.append(
            Row(
                "Actions against fp32 on the CPU", "", f"{error:.4f}", verdict, f"under {TOLERANCE}"
            )
        )
    return rows


def _head_alone(policy: TrainedPolicy) -> Callable[[], object]:
    """The head and the bridge on tensors of the right shapes, run as the policy runs them."""
    network, device = policy.network, torch.device(policy.device)
    backbone, wiring = network.backbone, network.wiring
    assert wiring is not None
    length = int(backbone.positions.max()) + 32
    kind = torch.bfloat16 if policy.bf16 else torch.float32
    hidden = torch.randn(backbone.depth, 1, length, backbone.width, device=device).unbind()
    shape = backbone.depth, 1, length, network.config.expert_width
    tokens = torch.randn(shape, device=device, dtype=kind).unbind()
    instruction = torch.randn(1, backbone.width, device=device)

    @torch.no_grad()
    def run() -> Outputs:
        with torch.autocast(device.type, torch.bfloat16, policy.bf16, cache_enabled=False):
            return wiring(hidden, backbone.positions, instruction, tokens).feature, None

    if device.type != "cuda":
        return run
    graphs = Graphs(device)
    return lambda: graphs.run(run, [], variant=None)
