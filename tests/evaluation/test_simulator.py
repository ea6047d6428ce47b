"""The evaluator with the real simulator and a real checkpoint."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import affordwire
from affordwire.cli import main
from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.suites.tasks import SUITES, find_tasks
from tests.processes import torchrun
from tests.stand_ins import untrained_checkpoint

SETTINGS = EvalSettings(("libero_goal",), (7,), trials=5, max_steps=17, draft=True)


def watched(checkpoint, log, stop_at=None):
    """The policy, noting all that it sees and does. Equal outcomes alone would prove little."""
    policy = affordwire.load(checkpoint)
    act = policy.act_batch

    def act_batch(observations, heatmaps):
        predictions = act(observations, heatmaps)
        for seen, done in zip(observations, predictions, strict=True):
            if seen.noise_key[2:] == stop_at:
                raise KeyboardInterrupt
            log[seen.noise_key] = [
                part.tobytes() for part in (seen.images, seen.state, done.actions)
            ]
        return predictions

    policy.act_batch = act_batch
    return policy


@pytest.mark.parametrize("changes", [{}, {"batch": 4, "tasks": (0, 7), "draft": False}])
@pytest.mark.slow
def test_every_bit_is_the_same_for_any_worker_count_and_after_a_resume(tmp_path, changes):
    checkpoint, alone, broken = untrained_checkpoint(tmp_path), {}, {}
    one, two = (replace(SETTINGS, workers=count, **changes) for count in (1, 2))
    evaluate(watched(checkpoint, alone), tmp_path / "alone", one)
    with pytest.raises(KeyboardInterrupt):
        evaluate(watched(checkpoint, broken, stop_at=(3, 1)), tmp_path / "broken", two)
    assert 0 < len(read_outcomes(tmp_path / "broken")) < len(read_outcomes(tmp_path / "alone"))
    evaluate(watched(checkpoint, broken), tmp_path / "broken", replace(one, videos=1))
    assert broken == alone
    assert len({actions for *_, actions in alone.values()}) == len(alone) == 15 * len(one.tasks)
    for name in "episodes.jsonl", "summary.json":
        assert (tmp_path / "alone" / name).read_bytes() == (tmp_path / "broken" / name).read_bytes()


@pytest.mark.slow
def test_a_users_own_task_runs_from_the_command_line(tmp_path, capsys):
    stock = find_tasks(["libero_goal"], [7])[0].bddl.read_text()
    bddl = tmp_path / "ma tâche.bddl"
    bddl.write_text(stock)
    command = ["eval", str(untrained_checkpoint(tmp_path)), "--suite", str(bddl), "--draft"]
    command += [
        "--trials",
        "2",
        "--workers",
        "1",
        "--out",
        str(tmp_path / "out"),
        "--zero-bridge",
        "--max-steps",
        "9",
    ]
    with pytest.raises(SystemExit, match="Use --fresh-scenes"):
        main(command)
    main([*command, "--fresh-scenes"])
    assert "0.0% (0.0 to 65.8) in 2 episodes" in (printed := capsys.readouterr().out)
    assert "not one of LIBERO's suites. Its step limit was 9." in printed
    assert [(one.task, one.steps) for one in read_outcomes(tmp_path / "out")] == [
        ("ma tâche", 9)
    ] * 2
    protocol = json.loads((tmp_path / "out/summary.json").read_text())["protocol"]
    assert protocol["zero_bridge"]
    assert protocol["rendering"] == {"size": 32, "draft": True}


@pytest.mark.slow
def test_all_five_suites_survive_a_kill_and_resume_under_torchrun(tmp_path):
    out = tmp_path / "out"
    command = ["-m", "affordwire", "eval", untrained_checkpoint(tmp_path, wiring="oracle-input")]
    command += ["--suite", *SUITES, "--tasks", "2", "--trials", "2", "--max-steps", "9", "--draft"]
    command += ["--out", out, "--workers", "1"]
    with subprocess.Popen([sys.executable, *command]) as first:
        while first.poll() is None and not read_outcomes(out):
            time.sleep(0.1)
        first.kill()
    assert 0 < len(read_outcomes(out)) < 10
    subprocess.run([*torchrun(2), *command], check=True)
    suites = json.loads((out / "summary.json").read_text())["suites"]
    assert {name: rates["episodes"] for name, rates in suites.items()} == dict.fromkeys(SUITES, 2)
