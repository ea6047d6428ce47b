"""The evaluator's rules, with real worker processes around a stand-in world."""

import json
import zlib
from dataclasses import replace

import imageio_ffmpeg
import numpy as np
import pytest

from affordwire.errors import AffordwireError
from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.run import evaluate
from affordwire.evaluation.settings import EvalSettings
from affordwire.interface import Prediction
from affordwire.suites.tasks import SUITES
from tests.stand_ins import FATAL, Wanderer

pytestmark = pytest.mark.usefixtures("line_world")

SETTINGS = EvalSettings(("libero_goal",), (0, 7), trials=6, max_steps=30, size=16, workers=1)


def expected(task, trial, execute=8):
    """Success and steps, worked out without the evaluator."""
    keys = [(7, zlib.crc32(task.encode()), trial, query) for query in range(30)]
    moves = [np.random.default_rng(key).uniform(-1, 1, (8, 7))[:execute, 0] for key in keys]
    arrived = np.abs(np.concatenate(moves)[:30].cumsum()) > 3
    return (True, int(arrived.argmax()) + 1) if arrived.any() else (False, 30)


def check(folder, count=12, execute=8):
    lines = [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]
    assert len({(line["task"], line["trial"]) for line in lines}) == len(lines) == count
    for line in lines:
        assert (line["success"], line["steps"]) == expected(line["task"], line["trial"], execute)
    return lines


def in_trial(trial, change):
    def meddle(observation, actions):
        if observation.noise_key[2] == trial:
            change(actions)

    return meddle


@pytest.mark.parametrize("workers, execute", [(1, None), (3, 5)])
def test_episodes_end_at_the_first_success_or_the_limit(tmp_path, workers, execute):
    actor = Wanderer()
    summary = evaluate(
        actor, tmp_path, replace(SETTINGS, workers=workers, execute=execute, batch=2)
    )
    successes = [line["success"] for line in check(tmp_path, execute=execute or 8)]
    assert 0 < sum(successes) < 12
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert (summary["episodes"], summary["success_rate"]) == (12, np.mean(successes))
    by_task = [task["successes"] for task in summary["suites"]["libero_goal"]["tasks"]]
    assert by_task == [sum(successes[:6]), sum(successes[6:])]
    assert {len(batch) for batch in actor.batches} == {2}
    assert not any(seen.state[2:4].any() for batch in actor.batches for seen in batch)


def test_each_suite_has_its_own_step_limit_and_fresh_scenes_are_recorded(tmp_path):
    actor = Wanderer(lambda _, actions: actions.fill(0))
    settings = EvalSettings(tuple(SUITES), (1,), trials=1, size=16, workers=1, fresh_scenes=True)
    assert evaluate(actor, tmp_path, settings)["protocol"]["fresh_scenes"]
    assert {outcome.suite: outcome.steps for outcome in read_outcomes(tmp_path)} == {
        "libero_spatial": 220,
        "libero_object": 280,
        "libero_goal": 300,
        "libero_10": 520,
        "libero_90": 400,
    }
    assert all(seen.state[2] for (seen,) in actor.batches)


def test_an_episode_whose_worker_crashes_is_tried_again(tmp_path):
    lives = [FATAL]
    evaluate(Wanderer(in_trial(3, lambda a: lives and a.fill(lives.pop()))), tmp_path, SETTINGS)
    assert not lives
    check(tmp_path)


@pytest.mark.parametrize(
    "value, cause",
    [(FATAL, "both tries at trial 3 .* died .Killed"), (np.nan, "trial 3 .* hold NaN")],
)
def test_a_lasting_fault_stops_the_run_and_is_no_failed_trial(tmp_path, value, cause):
    with pytest.raises(AffordwireError, match=cause):
        evaluate(Wanderer(in_trial(3, lambda actions: actions.fill(value))), tmp_path, SETTINGS)
    assert [line["trial"] for line in check(tmp_path, count=3)] == [0, 1, 2]
    assert not (tmp_path / "summary.json").exists()

    with (tmp_path / "episodes.jsonl").open("a") as file:
        file.write('{"suite": "libero_go')  # As a kill or a full disk leaves it.
    actor = Wanderer()
    evaluate(actor, tmp_path, SETTINGS)
    check(tmp_path)
    assert sum(seen.noise_key[3] == 0 for (seen,) in actor.batches) == 9


def test_a_folder_made_with_another_policy_or_protocol_is_refused(tmp_path):
    evaluate(Wanderer(fingerprint="a"), tmp_path, SETTINGS)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.json*")}
    with pytest.raises(AffordwireError, match="fingerprint was 'a', now 'b'"):
        evaluate(Wanderer(fingerprint="b"), tmp_path, SETTINGS)
    changes = {"seed": 8, "draft": True, "fresh_scenes": True, "size": 32, "execute": 2}
    for name, value in (changes | {"trials": 5, "tasks": (0,), "max_steps": 9, "batch": 2}).items():
        with pytest.raises(AffordwireError, match=f"other settings.*{name}"):
            evaluate(Wanderer(fingerprint="a"), tmp_path, replace(SETTINGS, **{name: value}))
    idle = Wanderer(fingerprint="a")
    assert evaluate(idle, tmp_path, replace(SETTINGS, workers=2))["complete"]
    assert not idle.batches
    assert before == {path: path.read_bytes() for path in tmp_path.glob("*.json*")}

    (tmp_path / "protocol.json").unlink()
    with pytest.raises(AffordwireError, match="without a protocol"):
        evaluate(idle, tmp_path, SETTINGS)


def test_a_run_that_finished_no_episode_leaves_the_folder_free(tmp_path):
    with pytest.raises(AffordwireError, match="fewer than the 9 of --execute"):
        evaluate(Wanderer(), tmp_path, replace(SETTINGS, execute=9))
    assert evaluate(Wanderer(), tmp_path, SETTINGS)["complete"]


@pytest.mark.parametrize("afterwards", [False, True])
def test_each_task_gets_a_video_of_a_success_and_of_a_failure(tmp_path, afterwards):
    settings = replace(SETTINGS, tasks=(7,), workers=2)
    if afterwards:
        evaluate(Wanderer(), tmp_path, settings)
    evaluate(Wanderer(has_head=True), tmp_path, replace(settings, videos=1))
    check(tmp_path, count=6)
    filmed = [one for one in read_outcomes(tmp_path) if one.video(tmp_path).exists()]
    assert sorted(one.success for one in filmed) == [False, True]
    assert len(list(tmp_path.glob("videos/*.mp4"))) == 2
    assert all(one.filmstrip(tmp_path).exists() for one in filmed)
    _, *frames = imageio_ffmpeg.read_frames(filmed[0].video(tmp_path))
    assert len(frames) == -(-filmed[0].steps // 8) + 1
    redness = np.frombuffer(frames[0], np.uint8).reshape(256, 512, 3) @ [1, -1, 0]
    for left in 0, 256:  # The stand-in's heatmap is the diagonal.
        assert redness[:, left:].diagonal().mean() > 120 > 3 * abs(redness[:64, left + 192].mean())


@pytest.mark.parametrize(
    "changes, cause",
    [
        ({"trials": 51}, "50 init states, too few"),
        ({"trials": 0}, "--trials is 0"),
        ({"seed": -1}, "--seed is -1"),
        ({"suite": ("libero_gaol",)}, "no suite"),
        ({"zero_bridge": True}, "no bridge"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, changes, cause):
    with pytest.raises(AffordwireError, match=cause):
        evaluate(Wanderer(), tmp_path / "out", replace(SETTINGS, **changes))
    assert not (tmp_path / "out").exists()


def test_a_later_video_shows_the_recorded_episode_whatever_the_policy_now_does(tmp_path):
    settings = replace(SETTINGS, tasks=(7,))
    evaluate(Wanderer(), tmp_path, settings)
    evaluate(
        Wanderer(lambda _, actions: actions.fill(1), has_head=True),
        tmp_path,
        replace(settings, videos=6),
    )
    for outcome in read_outcomes(tmp_path):
        _, *frames = imageio_ffmpeg.read_frames(outcome.video(tmp_path))
        assert len(frames) == -(-outcome.steps // 8) + 1
    assert len(list(tmp_path.glob("videos/*.mp4"))) == 6


def test_an_episode_without_its_actions_is_filmed_only_if_it_ends_as_recorded(tmp_path, capsys):
    settings = replace(SETTINGS, tasks=(7,))
    evaluate(Wanderer(), tmp_path, settings)
    for path in tmp_path.glob("actions/*"):
        path.write_bytes(path.read_bytes()[:300] + bytes(8) + path.read_bytes()[308:])
    evaluate(Wanderer(lambda _, actions: actions.fill(10)), tmp_path, replace(settings, videos=1))
    assert not list(tmp_path.glob("videos/*.mp4")) and "has no video" in capsys.readouterr().err
    evaluate(Wanderer(), tmp_path, replace(settings, videos=1))
    assert len(list(tmp_path.glob("videos/*.mp4"))) == 2


def test_each_cause_in_each_task_gets_one_filmstrip_without_being_asked(tmp_path):
    summary = evaluate(Wanderer(), tmp_path, replace(SETTINGS, workers=3))
    pictured = [one for one in read_outcomes(tmp_path) if one.filmstrip(tmp_path).exists()]
    assert [(one.task_index, one.failure) for one in pictured] == [
        (0, "no-contact"),
        (7, "no-contact"),
    ]
    assert summary["failures"] == {"no-contact": 12 - summary["successes"]}


def test_the_summary_says_how_its_protocol_departs_from_the_benchmarks(tmp_path):
    assert evaluate(Wanderer(), tmp_path, SETTINGS)["departures"] == [
        "Only 2 of the 10 tasks of libero_goal.",
        "Step limit 30 on libero_goal, not the benchmark's 300.",
        "Trials a task: 6, not the benchmark's 50.",
        "Frames rendered at 16 px, not 256.",
    ]


@pytest.mark.parametrize("shape", [(8, 8), (1, 8, 8), (2, 1, 8, 8)])
def test_heatmaps_of_the_wrong_shape_are_named(tmp_path, shape):
    class Pointing:
        def act_batch(self, observations, heatmaps=False):
            return [Prediction(np.zeros((8, 7)), np.zeros(shape)) for _ in observations]

    with pytest.raises(AffordwireError, match="one map for each view"):
        evaluate(Pointing(), tmp_path, SETTINGS)


@pytest.mark.parametrize("given, tasks", [(0, (0,)), (range(2), (0, 1)), (np.arange(2), (0, 1))])
def test_tasks_as_programs_give_them(given, tasks):
    assert EvalSettings(tasks=given).tasks == tasks
