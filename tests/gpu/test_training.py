"""Training on the GPU: its gradients, its memory, resuming, and a run from demos to a score."""

import json
import shutil
from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from affordwire.config import PRESETS
from affordwire.data.prepare import prepare
from affordwire.errors import AffordwireError
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.model.checkpoint import WEIGHTS, read_tensors
from affordwire.quickstart import CONFIG
from affordwire.scripted.record import record_demos
from affordwire.suites.tasks import find_tasks
from affordwire.training.distributed import Ranks
from affordwire.training.loop import train
from affordwire.training.trainer import Trainer
from benchmarks.policy.folders import INSTRUCTION
from tests.model.batch import random_batch
from tests.toy import tiny_config, write_dataset

pytestmark = pytest.mark.slow
PAPER = PRESETS["paper"]


def test_compiled_bf16_gradients_point_where_those_of_eager_fp32_do(paper, gpu):
    # The benchmark's micro-batch and prompt, whose compiled kernels it then finds in the cache.
    samples = 32 if torch.cuda.mem_get_info(gpu)[1] > 70e9 else 4
    batch = random_batch(paper, [INSTRUCTION] * samples, draws=PAPER.train.noise_draws)
    batch = [part._make(tensor.to(gpu) for tensor in part) for part in batch]
    reference = deepcopy(paper).to(gpu)
    for start in range(0, samples, 4):
        sum(
            reference(*(part._make(t[start : start + 4] for t in part) for part in batch))
        ).backward()
    trainer = Trainer(paper, PAPER.train, PAPER.runtime, Ranks(gpu))
    paper.backbone.recompute = False
    with trainer.autocast():
        losses = paper(*batch)
    sum(losses).backward()
    cosines = {
        name: float(torch.cosine_similarity(ours.grad.flatten(), theirs.grad.flatten(), 0, 0))
        for (name, ours), theirs in zip(
            paper.named_parameters(), reference.parameters(), strict=True
        )
    }
    worst = min(cosines, key=cosines.get)
    print(f"compiled: {trainer.compiled}, least cosine {cosines[worst]:.4f} in {worst}")
    assert cosines[worst] > 0.98


def test_a_step_stays_within_a_small_card_and_a_smaller_is_refused(paper, gpu):
    total, runtime = torch.cuda.mem_get_info(gpu)[1], replace(PAPER.runtime, compile="off")
    config, batch = replace(PAPER.train, batch_size=64), random_batch(paper, [INSTRUCTION] * 64, 8)
    try:
        torch.cuda.set_per_process_memory_fraction(3 * 2**30 / total, gpu)
        with pytest.raises(AffordwireError, match="takes at least"):
            Trainer(paper, config, runtime, Ranks(gpu))
        torch.cuda.set_per_process_memory_fraction(8 * 2**30 / total, gpu)
        trainer = Trainer(paper, config, runtime, Ranks(gpu))
        for step in range(2):
            assert trainer.step(step, *batch).isfinite().all()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0, gpu)
    print(f"micro-batch {trainer.micro_batch} in 8 GiB")
    assert trainer.micro_batch < 64


def test_a_resumed_run_ends_where_an_unbroken_one_does(gpu, tmp_path):
    data, run = write_dataset(tmp_path / "data").root, tmp_path / "run"
    config = tiny_config(device=gpu.type, save_every=3, keep=9)
    unbroken = read_tensors(train(config, data, run))
    for later in [run / WEIGHTS, *sorted(run.glob("checkpoints/step-*"))[1:]]:
        shutil.move(later, tmp_path)
    # A GPU adds some gradients in no fixed order. Lost moments would give 1e-3 and more.
    assert_close(read_tensors(train(config, data, run)), unbroken, rtol=0, atol=1e-4)


def test_a_policy_trained_on_the_gpu_solves_its_task_there(gpu, tmp_path):
    config = replace(
        CONFIG,
        train=replace(CONFIG.train, steps=600),
        runtime=replace(CONFIG.runtime, device=gpu.type),
    )
    demos = record_demos(find_tasks(["libero_goal"], [8]), 16, tmp_path / "demos", workers=4)
    prepare(demos, tmp_path / "data", config.data, workers=4)
    run = train(config, tmp_path / "data", tmp_path / "run")
    last = json.loads(run.with_name("metrics.jsonl").read_text().splitlines()[-1])
    settings = EvalSettings(
        ("libero_goal",), (8,), trials=8, fresh_scenes=True, device=gpu.type, workers=4
    )
    rate = evaluate(run, tmp_path / "eval", settings)["success_rate"]
    print(f"{last['samples_per_second']:.0f} samples/s, success {rate:.0%}")
    assert rate >= 0.5
