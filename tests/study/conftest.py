import numpy as np
import pytest

from affordwire.files import write_json
from affordwire.study import paper
from affordwire.study.results import Cell


@pytest.fixture
def invent(tmp_path):
    """Writes results drawn from known success rates on ten tasks, and returns their folder."""

    def write(rates, seeds=3, trials=200, instruction="open the drawer", lazy_ratio=0.03):
        random, folder = np.random.default_rng(0), tmp_path / "results"
        tasks = {
            f"libero_goal/{i}": {"name": f"t{i}", "instruction": instruction} for i in range(10)
        }
        protocol = {"trials": trials, "draft": False, "fresh_scenes": False, "max_steps": None}
        study = {
            "format_version": 1,
            "model": {"backbone": "nano"},
            "train": {"steps": 100},
            "data": {"rendering": {"size": 100}},
            "evaluation": protocol | {"tasks": tasks},
        }
        write_json(folder / "study.json", study)
        row = {"task": "all", "frames": 9, "median_pixels": 1.0, "near": 0.8, "not_apart": 0.9}
        write_json(folder / "oracle.json", {"format_version": 1, "agreement": [row]})

        def episodes(rate):
            drawn = (random.random((10, trials)) < rate / 100).astype(int).astype(str)
            return {
                "success": dict(zip(tasks, map("".join, drawn), strict=True)),
                "steps": dict.fromkeys(tasks, " ".join(["9"] * trials)),
            }

        for seed in range(seeds):
            for wiring in (arm for arm in rates if not arm.endswith("zeroed")):
                arms = [arm for arm in (wiring, paper.zeroed(wiring)) if arm in rates]
                lazy = wiring in paper.LAZY
                curves = {
                    "action_loss": {"1": 10.0 if wiring in paper.ACTIVE else 1.0, "100": 0.1},
                    "bridge_ratio": {"1": 0.5, "100": lazy_ratio if lazy else 1.0},
                    "peak_error_agentview": {"1": 40.0, "100": 2.0},
                }
                evaluations = {arm: episodes(rates[arm]) for arm in arms}
                Cell(wiring, seed, 1000, evaluations, curves, None).write(folder)
        return folder

    return write
