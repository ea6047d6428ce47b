"""The shapes in the source's annotations are checked at run time, along the whole pipeline.

This runs in a process of its own, since other tests pass wrong shapes on purpose. Numba's kernels
cannot be wrapped, and are left out.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from beartype import beartype

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src"


def checked_modules():
    for path in sorted(SOURCE.rglob("*.py")):
        text = path.read_text(encoding="utf-8")
        if "jaxtyping" in text and not re.search(r"sim\.jit|import numba", text):
            yield ".".join(path.relative_to(SOURCE).with_suffix("").parts)


def check_arrays(function):
    """beartype, for those of a function's annotations that hold an array. mypy has the rest."""
    hints = function.__annotations__.items()
    arrays = r"\b(Float|Int|UInt8|Bool|Shaped)\w*\["
    function.__annotations__ = {name: hint for name, hint in hints if re.search(arrays, repr(hint))}
    return beartype(function)


def run_the_pipeline(folder):
    import builtins

    import jaxtyping
    import numpy as np

    # The public wiring imports nothing but torch, so its annotations are strings to be looked up.
    vars(builtins).update(Float=jaxtyping.Float, Int=jaxtyping.Int)
    jaxtyping.install_import_hook(list(checked_modules()), "__main__.check_arrays")
    import affordwire
    from affordwire.conventions import Rendering
    from affordwire.data.dataset import DatasetSettings
    from affordwire.data.prepare import prepare
    from affordwire.evaluation.episodes import describe_tasks, list_episodes
    from affordwire.evaluation.job import Job
    from affordwire.evaluation.policy import open_policy
    from affordwire.evaluation.rollout import Simulator
    from affordwire.evaluation.run import make_protocol
    from affordwire.evaluation.settings import EvalSettings
    from affordwire.interface import Prediction
    from affordwire.model.heatmap import gaussian
    from affordwire.scripted.record import record_demos
    from affordwire.suites.tasks import find_tasks
    from affordwire.training.loop import train
    from benchmarks.policy.folders import shape_tiny, write_qwen
    from tests.toy import tiny_config

    tasks = find_tasks(["libero_goal"], [8])
    demos = record_demos(tasks, 2, folder / "demos", workers=1)
    data = prepare(demos, folder / "data", DatasetSettings(Rendering(32), None, 20), workers=1).root
    write_qwen(folder / "qwen", shape_tiny())
    qwen = {"backbone": str(folder / "qwen"), "pretrained": False, "wiring": "cat-active"}
    policy = affordwire.load(train(tiny_config(steps=2, **qwen), data, folder / "qwen-run"))
    policy.act(np.zeros((2, 48, 48, 3), np.uint8), "go", np.zeros(8))
    weights = train(tiny_config(steps=2, shift=2), data, folder / "run")

    settings = EvalSettings(trials=1, max_steps=4, fresh_scenes=True, ensemble=True)
    with open_policy(weights, settings) as opened:
        protocol = make_protocol(opened, describe_tasks(tasks, 1, True), settings)
        (episode,) = list_episodes(find_tasks(["libero_goal"], [8]), protocol)
        job = Job(episode, protocol, folder, opened.policy, videos=frozenset([False]))
        assert Simulator()(job).outcome.failure

    for wrong in (
        (lambda: Prediction(np.zeros(7))),
        (lambda: gaussian(policy.network.backbone.pixel_scale, 8, 0.1)),
    ):
        with pytest.raises(jaxtyping.TypeCheckError):
            wrong()


@pytest.mark.slow
def test_the_pipeline_keeps_to_its_shape_annotations(tmp_path):
    assert len(list(checked_modules())) > 30
    subprocess.run([sys.executable, "-m", "tests.test_shapes", tmp_path], cwd=ROOT, check=True)


if __name__ == "__main__":
    run_the_pipeline(Path(sys.argv[1]))
