"""Which finished episodes an evaluation reuses, and how processes share the rest."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event

import pytest

from affordwire.errors import AffordwireError
from affordwire.evaluation import pool, run
from affordwire.evaluation.protocol import read_protocol
from affordwire.evaluation.records import read_outcomes
from affordwire.evaluation.run import evaluate
from affordwire.policies import TemporalEnsemble
from tests.evaluation.test_evaluate import SETTINGS, check, in_trial
from tests.stand_ins import Wanderer, line_simulator

pytestmark = pytest.mark.usefixtures("line_world")
STORED = Path(__file__).parents[1] / "stored" / "results"
FEW = replace(SETTINGS, tasks=(7,), trials=3)


def episodes_run(policy):
    return {seen.episode for batch in policy.batches for seen in batch}


def test_a_policy_without_a_fingerprint_reuses_results_only_on_the_users_word(tmp_path, capsys):
    evaluate(Wanderer(fingerprint=None), tmp_path, FEW)
    assert "Reusing" not in capsys.readouterr().err
    with pytest.raises(AffordwireError, match=r"no fingerprint.*--resume"):
        evaluate(Wanderer(fingerprint=None), tmp_path, FEW)
    with pytest.raises(AffordwireError, match="fingerprint was None, now 'wanderer'"):
        evaluate(Wanderer(), tmp_path, replace(FEW, resume=True))
    evaluate(same := Wanderer(fingerprint=None), tmp_path, replace(FEW, resume=True))
    assert not same.batches and "Reusing 3 of 3 episodes" in capsys.readouterr().err


def test_two_policies_without_a_fingerprint_never_share_a_folder_at_once(tmp_path):
    def start_another(observation, _):
        if (observation.noise_key[2], observation.step) == (0, 0):
            with pytest.raises(AffordwireError, match=r"another command.*no fingerprint"):
                evaluate(second, tmp_path, FEW)

    second = Wanderer(lambda *_: 1 / 0, fingerprint=None)
    assert evaluate(Wanderer(start_another, fingerprint=None), tmp_path, FEW)["episodes"] == 3


def test_a_wrapper_that_forwards_everything_does_not_get_its_policys_score(tmp_path):
    class Forwarding:
        def __getattr__(self, name):
            return getattr(inner, name)

    evaluate(inner := Wanderer(), tmp_path, FEW)
    with pytest.raises(AffordwireError, match="fingerprint was 'wanderer', now None"):
        evaluate(Forwarding(), tmp_path, FEW)


@pytest.mark.parametrize("change", [{"steps": 1}, {"success": True, "failure": "dropped"}])
def test_a_line_that_contradicts_another_or_itself_never_counts(tmp_path, change):
    evaluate(Wanderer(), tmp_path, FEW)
    whole = (tmp_path / "episodes.jsonl").read_text()
    extra = json.dumps(json.loads(whole.splitlines()[1]) | change)
    (tmp_path / "episodes.jsonl").write_text(f"{whole}{extra}\n")
    with pytest.raises(AffordwireError, match="Repeat the `affordwire eval`"):
        read_outcomes(tmp_path)
    evaluate(Wanderer(), tmp_path, FEW)
    assert (tmp_path / "episodes.jsonl").read_text() == whole


def test_a_method_is_no_fingerprint(tmp_path):
    with pytest.raises(AffordwireError, match="@property"):
        evaluate(Wanderer(fingerprint=lambda: "v1"), tmp_path, FEW)


def test_an_ensemble_never_gets_the_score_of_its_policy_or_of_another_decay(tmp_path):
    settings = replace(FEW, trials=1, execute=1, max_steps=2)
    evaluate(TemporalEnsemble(Wanderer(), 0.5), tmp_path, settings)
    for other in Wanderer(), TemporalEnsemble(Wanderer(), 0.01):
        with pytest.raises(AffordwireError, match="fingerprint was"):
            evaluate(other, tmp_path, settings)
    evaluate(TemporalEnsemble(same := Wanderer(), 0.5), tmp_path, settings)
    assert not same.batches


@pytest.mark.slow
def test_an_edit_to_a_module_is_noticed_however_it_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, out = tmp_path / "own_objects.py", tmp_path / "out"
    module.write_text("MASS = 1")
    evaluate(Wanderer(), out, replace(FEW, modules="own_objects"))
    evaluate(Wanderer(), out, replace(FEW, modules=module))
    module.write_text("MASS = 2")
    with pytest.raises(AffordwireError, match="digest was"):
        evaluate(Wanderer(), out, replace(FEW, modules="own_objects"))


def test_a_task_that_is_left_out_is_named_and_keeps_its_episodes(tmp_path):
    evaluate(Wanderer(), tmp_path, FEW)
    with pytest.raises(AffordwireError, match=r"\(its tasks include libero_goal/7, now left out\)"):
        evaluate(Wanderer(), tmp_path, replace(FEW, tasks=0))
    check(tmp_path, count=3)


def test_trials_and_tasks_can_be_added(tmp_path):
    evaluate(Wanderer(), tmp_path / "grown", FEW)
    grown = evaluate(policy := Wanderer(), tmp_path / "grown", SETTINGS)
    assert len(episodes_run(policy)) == 9
    assert grown == evaluate(Wanderer(), tmp_path / "whole", SETTINGS)
    check(tmp_path / "grown")


def test_a_growing_evaluation_has_no_summary_until_it_is_whole_again(tmp_path):
    def stop(observation, _):
        if observation.noise_key[2] == 4:
            raise KeyboardInterrupt

    evaluate(Wanderer(), tmp_path, FEW)
    with pytest.raises(KeyboardInterrupt):
        evaluate(Wanderer(stop), tmp_path, replace(FEW, trials=6))
    assert len(read_outcomes(tmp_path)) == 4 and not (tmp_path / "summary.json").exists()


def test_a_summary_does_not_outlive_its_episodes(tmp_path):
    evaluate(Wanderer(fingerprint=None), tmp_path, FEW)
    (tmp_path / "episodes.jsonl").unlink()
    with pytest.raises(ZeroDivisionError):
        evaluate(Wanderer(in_trial(1, lambda _: 1 / 0), fingerprint=None), tmp_path, FEW)
    assert len(read_outcomes(tmp_path)) == 1 and not (tmp_path / "summary.json").exists()


def test_two_renderers_or_sets_of_assets_are_never_mixed(tmp_path, monkeypatch):
    evaluate(Wanderer(), tmp_path, FEW)
    with monkeypatch.context() as patch, pytest.raises(AffordwireError, match="assets was"):
        patch.setattr(run, "assets_fingerprint", lambda: "edited")
        evaluate(Wanderer(), tmp_path, SETTINGS)
    monkeypatch.setattr(pool, "_simulator", partial(line_simulator, "a GPU"))
    with pytest.raises(AffordwireError, match="rendered by line, and this machine has a GPU"):
        evaluate(Wanderer(), tmp_path, SETTINGS)
    assert evaluate(Wanderer(), tmp_path, FEW)["episodes"] == 3


@pytest.mark.parametrize("damage", [b"\0" * 40, b'{"suite": 3}', b"[" * 5000, b""])
def test_a_damaged_line_is_run_again(tmp_path, damage):
    evaluate(Wanderer(), tmp_path, FEW)
    whole = (tmp_path / "episodes.jsonl").read_bytes()
    (tmp_path / "episodes.jsonl").write_bytes(whole.replace(whole.splitlines()[1], damage))
    evaluate(policy := Wanderer(), tmp_path, FEW)
    assert episodes_run(policy) == {"libero_goal-task7-trial1"}
    assert (tmp_path / "episodes.jsonl").read_bytes() == whole


@pytest.mark.parametrize(
    "change, cause", [({"seed": None}, "seed"), ({"extra": 1}, "extra: unknown")]
)
def test_a_damaged_protocol_is_named(tmp_path, change, cause):
    record = json.loads((STORED / "protocol.json").read_text())
    (tmp_path / "protocol.json").write_text(json.dumps(record | change))
    with pytest.raises(AffordwireError, match=rf"protocol\.json is damaged \({cause}"):
        read_protocol(tmp_path)


def test_no_key_that_a_protocol_lost_takes_its_default(tmp_path):
    evaluate(Wanderer(), tmp_path, replace(FEW, trials=1))
    for folder in tmp_path, STORED:
        record = json.loads((folder / "protocol.json").read_text())
        for lost in record.keys() - {"format_version"}:
            rest = {key: value for key, value in record.items() if key != lost}
            (tmp_path / "protocol.json").write_text(json.dumps(rest))
            with pytest.raises(AffordwireError, match=rf"damaged \(it lacks {lost}\)"):
                read_protocol(tmp_path)


def test_a_number_was_a_fingerprint_in_format_1(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "old")
    record = json.loads((folder / "protocol.json").read_text())
    record["policy"]["fingerprint"] = 3
    (folder / "protocol.json").write_text(json.dumps(record))
    evaluate(policy := Wanderer(fingerprint=3), folder, FEW)
    assert not policy.batches


def test_results_of_format_1_open_whole_and_grow(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "old")
    stored, policy = json.loads((folder / "summary.json").read_text()), Wanderer(fingerprint=None)
    summary = evaluate(policy, folder, replace(FEW, resume=True))
    assert not policy.batches
    assert all(summary[key] == stored[key] for key in ("episodes", "successes", "interval"))
    departures = evaluate(policy, folder, replace(SETTINGS, resume=True))["departures"]
    assert "3 episodes had an unrecorded renderer and assets." in departures
    assert len(episodes_run(policy)) == 9
    check(folder)


def test_a_process_that_lags_leaves_its_episodes_to_the_others(tmp_path):
    begun, others_done, count = Event(), Event(), set()

    def lag(*_):
        begun.set()
        assert others_done.wait(60)

    def hurry(observation, _):
        count.add(observation.episode)
        if len(count) == 11:
            others_done.set()

    slow, quick = Wanderer(lag), Wanderer(hurry)
    with ThreadPoolExecutor() as threads:
        lagging = threads.submit(evaluate, slow, tmp_path, SETTINGS)
        assert begun.wait(60)
        assert evaluate(quick, tmp_path, SETTINGS) == lagging.result()
    assert (len(episodes_run(slow)), len(episodes_run(quick))) == (1, 11)
    check(tmp_path)


def test_the_ranks_of_one_launch_trust_each_other_and_no_earlier_launch(tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in "10":
        monkeypatch.setenv("RANK", rank)
        assert evaluate(Wanderer(fingerprint=None), tmp_path, FEW)["episodes"] == 3
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        with pytest.raises(AffordwireError, match="no fingerprint"):
            evaluate(Wanderer(fingerprint=None), tmp_path, FEW)
