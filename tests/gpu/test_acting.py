"""A policy on the GPU against the same weights on the CPU, and graphs against eager kernels."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from affordwire.config import PRESETS
from affordwire.interface import Observation
from affordwire.model.network import build
from affordwire.model.policy import TrainedPolicy
from benchmarks.policy.acting import ORIGIN
from benchmarks.policy.folders import INSTRUCTION

pytestmark = pytest.mark.slow
BF16 = 0.01  # The mean difference of pose actions, which span -1 to 1, that rounding explains.


def observations(count, instruction=INSTRUCTION):
    random = np.random.default_rng(count)
    return [
        Observation(
            random.integers(0, 256, (2, 256, 256, 3), np.uint8),
            " ".join(instruction.split()[row:]),
            random.normal(size=8),
            noise_key=(row,),
        )
        for row in range(count)
    ]


def difference(policy, other, seen):
    ours, theirs = policy.act_batch(seen, True), other.act_batch(seen, True)
    pairs = list(zip(ours, theirs, strict=True))
    for one, another in pairs:
        np.testing.assert_allclose(one.heatmaps, another.heatmaps, rtol=0.3, atol=1e-4)
    error = max(np.abs(one.actions - another.actions)[:, :6].mean() for one, another in pairs)
    print(f"batch {len(seen)}: actions differ by {error:.5f}")
    return error


@pytest.mark.parametrize("batch", [1, 5])
def test_the_default_policy_acts_as_fp32_does_on_the_cpu(paper, gpu, batch):
    reference = TrainedPolicy(deepcopy(paper), ORIGIN, "cpu", "fp32")
    policy = TrainedPolicy(paper, ORIGIN, str(gpu))
    policy.warm_up(batch)
    captured = len(policy.graphs)
    with torch.compiler.set_stance("fail_on_recompile"):
        for count in sorted({1, batch // 2 + 1, batch}):
            assert difference(policy, reference, observations(count)) < BF16
    assert len(policy.graphs) == captured
    assert difference(policy, reference, observations(1, f"{INSTRUCTION} " * 3)) < BF16


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_graphs_replay_what_eager_kernels_compute(gpu, precision):
    graphed, eager = (
        TrainedPolicy(build(PRESETS["nano"].model), ORIGIN, str(gpu), precision) for _ in range(2)
    )
    eager.graphs = None
    with torch.inference_mode():
        graphed.warm_up(4)
    for count in 4, 2, 3, 2, 4:
        assert difference(graphed, eager, observations(count)) < 1e-6
    with graphed.zero_bridge():
        assert difference(graphed, eager, observations(2)) > 1e-4
        with eager.zero_bridge():
            assert difference(graphed, eager, observations(2)) < 1e-6
