"""Pretraining from start to finish. Calling it again resumes."""

import shutil
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torch import nn
from tqdm import tqdm

from affordwire.embodiment import PANDA
from affordwire.evaluation.episodes import describe_tasks
from affordwire.files import claim, read_json, require_unused, write_json
from affordwire.model.grounded import WEIGHTS, write_grounded
from affordwire.model.hardware import choose_device, keep_freed_memory, uses_bf16
from affordwire.model.nano import Nano
from affordwire.pretraining.batches import draw_batch
from affordwire.pretraining.checkpoint import restore, save
from affordwire.pretraining.errors import measure
from affordwire.pretraining.frames import PROGRESS_SECONDS, FrameMaker, Frames, make_frames
from affordwire.pretraining.grounding import Grounding
from affordwire.pretraining.settings import TASK_SETTINGS, PretrainSettings
from affordwire.suites.tasks import find_tasks
from affordwire.training.config import TrainConfig
from affordwire.training.optimizers import make_optimizers, schedule

RECORD, ERRORS, WORK = "pretrain.json", "errors.json", "unfinished"
CHECKPOINT = "checkpoint.safetensors"
SAVE_EVERY = 250
WEIGHT_DECAY = 0.03


def pretrain(
    settings: PretrainSettings, out: Path, workers: int | None = None, device: str = "auto"
) -> dict[str, float]:
    """Make `out` a grounded `nano` backbone, for `train --backbone`.

    Args:
        settings: What the backbone sees, and its size.
        out: The backbone's folder. Until the end it also holds the frames and a checkpoint.
        workers: Processes that render. None chooses by the machine.
        device: Where it trains: `cpu`, `cuda` or `auto`.

    Returns:
        Its errors on held-out frames, which `errors.json` also holds.

    Raises:
        AffordwireError: If `out` holds other work, or a task cannot be built.
    """
    out, model, where = Path(out), settings.model, choose_device(device)
    tasks = find_tasks(settings.suite, settings.tasks, settings.modules)
    require_unused(out / RECORD)
    # A task's record has a digest of its files, where the settings have only their paths.
    records = describe_tasks(tasks, trials=1, fresh_scenes=True)
    recipe = {name: value for name, value in asdict(settings).items() if name not in TASK_SETTINGS}
    claim(out / RECORD, recipe | {"tasks": {key: asdict(one) for key, one in records.items()}})
    with FileLock(out / ".pretraining.lock"):
        if (out / WEIGHTS).exists():
            print(f"Reusing the finished backbone in {out}.", file=sys.stderr)
        else:
            maker = FrameMaker(tasks, settings)
            training, held_out = make_frames(maker, tasks, settings.frames, out / WORK, workers)
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(settings.seed)
                grounding = Grounding(Nano(model, PANDA), len(maker.kinds)).to(where)
            _learn(grounding, training, settings, out / WORK / CHECKPOINT)
            write_json(out / ERRORS, measure(grounding.eval(), held_out, training))
            write_grounded(out, grounding.backbone, model)
        shutil.rmtree(out / WORK, ignore_errors=True)
    return read_json(out / ERRORS)


def _learn(
    grounding: Grounding, frames: list[Frames], settings: PretrainSettings, checkpoint: Path
) -> None:
    rate, device = settings.learning_rate, grounding.backbone.positions.device
    config = TrainConfig(
        settings.steps,
        optimizer="muon",
        learning_rate=rate,
        backbone_learning_rate=rate,
        weight_decay=WEIGHT_DECAY,
    )
    optimizers = make_optimizers(grounding, grounding.backbone, config)
    start = restore(checkpoint, grounding, optimizers)
    keep_freed_memory()
    autocast = torch.autocast(device.type, torch.bfloat16, uses_bf16("auto", device))
    steps = range(start, settings.steps)
    for step in tqdm(
        steps, "pretrain", settings.steps, initial=start, mininterval=PROGRESS_SECONDS
    ):
        random = np.random.default_rng([settings.seed, step])
        with autocast:
            loss = grounding(draw_batch(frames, grounding.backbone, settings.batch_size, random))
        loss.backward()
        nn.utils.clip_grad_norm_(grounding.parameters(), config.clip_norm, foreach=True)
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * schedule(step, config)
            with autocast:  # For Muon's matrix products.
                optimizer.step()
            optimizer.zero_grad()
        if (step + 1) % SAVE_EVERY == 0:
            save(checkpoint, step + 1, grounding, optimizers)
