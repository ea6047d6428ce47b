"""Results with known contents, written without a simulator or a policy."""

import csv
import io
from dataclasses import asdict, replace

import numpy as np
from PIL import Image

from affordwire.conventions import Rendering
from affordwire.evaluation.protocol import PolicyRecord, Protocol, TaskRecord
from affordwire.evaluation.records import Outcome, to_lines
from affordwire.evaluation.statistics import tally
from affordwire.files import write_json
from affordwire.overlay import write_video
from affordwire.sim.installation import STOCK_ASSETS
from affordwire.study import paper
from affordwire.study.cells import Cell, CellEvaluation
from affordwire.study.record import StudyProtocol, StudyRecord
from affordwire.study.results import Agreement, OracleRecord
from affordwire.study.variants import Variant
from affordwire.suites.tasks import SUITES

HOSTILE = '=1+1 <img src=x onerror="document.title=1"> | *a* [b](c) &amp; 5% \\input{x} $_^~#'
# The paper's order of the variants, with gaps that three seeds can detect.
LIKE_THE_PAPER = {
    "base": 50,
    "no-stop-grad": 30,
    "oracle-input": 35,
    "cat-lazy": 62,
    "res-lazy": 62,
    "cat-active": 80,
    "res-active": 92,
    "cat-lazy-zeroed": 62,
    "res-lazy-zeroed": 62,
    "cat-active-zeroed": 50,
    "res-active-zeroed": 60,
}
LETTERS = {"1": None, "0": "missed-grasp", "d": "dropped", "w": "wrong-object"}


def task_records(keys, instruction="open the drawer", max_steps=None):
    return {
        key: TaskRecord(f"t{index}", instruction, max_steps or SUITES.get(suite, 520), f"d{index}")
        for key in keys
        for suite, index in [key.split("/")]
    }


def write_evaluation(folder, trials_of, instruction="open the drawer", max_steps=None, **changes):
    """`trials_of` has a string for each `suite/index`, with one of LETTERS for each trial."""
    tasks = task_records(trials_of, instruction, max_steps)
    trials = max(map(len, trials_of.values()))
    protocol = Protocol(PolicyRecord("f"), tasks, trials, 7, False, Rendering(), {"mujoco": "3"})
    write_json(folder / "protocol.json", replace(protocol, **changes).to_json())
    outcomes = [
        Outcome(suite, f"t{index}", int(index), trial, not cause, 40, ("bowl_1",), 0.5, cause)
        for key, letters in trials_of.items()
        for suite, index in [key.split("/")]
        for trial, cause in enumerate(map(LETTERS.get, letters))
    ]
    (folder / "episodes.jsonl").write_bytes(to_lines(outcomes))
    return folder


def write_study(folder, rates, seeds=3, trials=200, tasks=10, lazy_ratio=0.03, **task):
    """Cells on LIBERO-Goal, drawn from each arm's success rate in percent.

    With 40 tasks, the study has the paper's suites, backbone and budget.
    """
    random, full = np.random.default_rng(0), tasks == 40
    suites = paper.SUITES if full else ["libero_goal"]
    keys = [f"{suite}/{index}" for suite in suites for index in range(tasks // len(suites))]
    records = task_records(keys, **task)
    protocol = StudyProtocol(trials, 7, False, False, None, {}, records, "llvmpipe", STOCK_ASSETS)
    shared = {"backbone": "nano"}, {"steps": 100}, {"rendering": {"size": 100}}
    if full:
        budget = {"steps": paper.STEPS, "batch_size": paper.BATCH_SIZE}
        shared = {"backbone": paper.BACKBONE}, budget, {"rendering": {"size": 256}}
    write_json(folder / "study.json", asdict(StudyRecord(*shared, protocol)))
    OracleRecord([Agreement("all", 9, 1.0, 0.8, 0.9)]).write(folder)

    def episodes(rate):
        drawn = dict(zip(records, random.random((tasks, trials)) < rate / 100, strict=True))
        return CellEvaluation(
            **tally(np.concatenate(list(drawn.values())).tolist()),
            policy={},
            success={key: "".join(map("{:d}".format, row.tolist())) for key, row in drawn.items()},
            steps=dict.fromkeys(records, " ".join(["9"] * trials)),
            failures={
                key: dict.fromkeys(np.flatnonzero(~row).tolist(), "dropped")
                for key, row in drawn.items()
            },
            renderer="llvmpipe",
            assets=STOCK_ASSETS,
        )

    for seed in range(seeds):
        for wiring in (arm for arm in rates if not arm.endswith("zeroed")):
            curves = {
                "action_loss": {1: 10.0 if wiring in paper.ACTIVE else 1.0, 100: 0.1},
                "bridge_ratio": {1: 0.5, 100: lazy_ratio if wiring in paper.LAZY else 1.0},
                "peak_error_agentview": {1: 40.0, 100: 2.0},
            }
            arms = {arm: episodes(rates.get(arm, rates[wiring])) for arm in Variant(wiring).arms}
            Cell(wiring, seed, 1000, arms, curves, None).write(folder)
    return folder


def film(folder, outcome, video=True):
    frames = [Image.new("RGB", (512, 256), (shade, 0, 0)) for shade in range(0, 250, 50)]
    outcome.filmstrip(folder).parent.mkdir(parents=True, exist_ok=True)
    frames[-1].save(outcome.filmstrip(folder))
    if video:
        write_video(outcome.video(folder), frames, fps=5)


def read_table(folder, name):
    """The rows of a report's CSV table."""
    text = (folder / f"tables/{name}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(io.StringIO(text)))
