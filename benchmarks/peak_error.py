"""A head's peak error in new layouts, beside that of the best guess that is blind to the image.

    python -m benchmarks.peak_error nano-libero --fit DEMOS --out DIR

The blind guess is told the task and the object to touch next. It answers with the geometric median
of that object's labels in `DEMOS`, which are other demos under `--vary layout`.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import tyro

import affordwire
from affordwire.conventions import Rendering
from affordwire.data.demos import list_demos, read_demo
from affordwire.data.targets import find_targets
from affordwire.evaluation.settings import PAPER_SUITES
from affordwire.model.heatmap import peaks
from affordwire.scripted.record import record_demos
from affordwire.sim.cameras import Cameras
from affordwire.study.baselines import geometric_median
from affordwire.suites.tasks import find_tasks
from affordwire.suites.variations import find_variations

STRIDE = 12


def labelled_frames(paths, visuals):
    """Each frame whose target is in the third-person view: its demo's scene is posed as in it."""
    for file in list_demos(paths):
        for name in file.names:
            demo = read_demo(file, name, visuals)
            targets = find_targets(demo)
            for frame in range(0, len(demo.states), STRIDE):
                if (abs((label := targets.pixels[frame, 0]) - 0.5) <= 0.5).all():
                    demo.scene.restore(demo.states[frame])
                    yield file.task, targets.parts[targets.stage[frame]], demo.scene, label


def main(
    policy: tyro.conf.Positional[str],
    fit: Path,
    out: Path,
    suite: tuple[str, ...] = PAPER_SUITES,
    per_task: int = 3,
    seed: int = 100,
    workers: int | None = None,
) -> None:
    """Record demos under `--vary layout`, and score the third-person view with exact pixels."""
    known = defaultdict(list)
    for task, part, _, label in labelled_frames([fit], visuals=False):
        known[task, part].append(label)
    guesses = {key: geometric_median(np.array(labels)) for key, labels in known.items()}

    loaded, layout = affordwire.load(policy), find_variations(["layout"])
    paths = record_demos(find_tasks(suite), per_task, out, seed, workers, layout)
    size, errors, drawn = loaded.rendering.size, [], None
    for task, part, scene, label in labelled_frames(paths, visuals=True):
        if scene is not drawn:
            drawn, cameras = scene, Cameras(scene.model, Rendering(size))
        if (task, part) in guesses:
            answer = loaded.act(cameras.render(scene), task.instruction, scene.state())
            points = np.array([peaks(answer.heatmaps)[0].numpy(), guesses[task, part]])
            errors.append(size * np.linalg.norm(points - label, axis=1))
    for name, average in ("mean", np.mean), ("median", np.median):
        head, blind = average(errors, axis=0)
        print(f"{name}: head {head:.2f} px, blind {blind:.2f} px, ratio {head / blind:.2f}")
    print(f"{len(errors)} frames of {size} px")


if __name__ == "__main__":
    tyro.cli(main)
