"""One action chunk from host arrays to host arrays, and the head's share of it."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch

from affordwire.conventions import Rendering
from affordwire.interface import Observation
from affordwire.model.checkpoint import Provenance
from affordwire.model.collate import collate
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
    """Our policy has the defaults of `affordwire.load`."""
    gpu, bf16 = device.type == "cuda", uses_bf16("auto", device)
    images = np.random.default_rng(0).integers(0, 256, (2, 256, 256, 3), np.uint8)
    seen, frames = [Observation(images, INSTRUCTION, noise_key=(0,))], as_frames(images)
    with torch.no_grad():
        reference, _ = network.cpu().predict(*collate(seen, network, 256, 1))
    baseline = deepcopy(baseline.to(device)).to(torch.bfloat16 if bf16 else torch.float32).eval()
    policy = TrainedPolicy(network, ORIGIN, str(device))

    def theirs() -> None:
        with torch.autocast(device.type, torch.bfloat16, bf16):
            baseline.act(frames, INSTRUCTION)

    def ours() -> None:
        policy.act(images, INSTRUCTION, heatmaps=gpu)

    (first,) = race(ours, rounds=1, warm_up=0)
    slow, fast, head = race(theirs, ours, _head_alone(policy), rounds=30 if gpu else 4)
    error = np.abs(policy.act_batch(seen)[0].actions - reference[0].numpy())[:, :6].mean()
    verdict = "agree" if error < TOLERANCE else "DISAGREE"
    times = milliseconds(slow), milliseconds(fast), f"{slow / fast:.2f}x"
    share = milliseconds(head), f"{head / fast:.1%}"
    return [
        Row("Action chunk, batch 1, `paper`", *times, "8 ms" if gpu else "1.4x"),
        Row("Its first call", "", f"{first:.1f} s", "", ""),
        Row("Head and bridge at inference", "", *share, "under 3%"),
        Row("Actions against fp32 on the CPU", "", f"{error:.4f}", verdict, f"under {TOLERANCE}"),
    ]


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.2f} ms"


def _head_alone(policy: TrainedPolicy) -> Callable[[], object]:
    """The head and the bridge on tensors of the right shapes, unfused, which is an upper bound."""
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
        with (
            torch.compiler.set_stance("force_eager"),
            torch.autocast(device.type, torch.bfloat16, policy.bf16, cache_enabled=False),
        ):
            return wiring(hidden, backbone.positions, instruction, tokens).feature, None

    if device.type != "cuda":
        return run
    graphs = Graphs(device)
    return lambda: graphs.run(run, [], variant=None)
