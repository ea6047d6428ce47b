"""The study on toy data: real training and the real evaluator, around a stand-in world."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from affordwire.cli import main
from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.evaluation import pool
from affordwire.evaluation.protocol import read_protocol
from affordwire.evaluation.records import read_outcomes
from affordwire.files import read_json, write_json
from affordwire.model.config import WIRINGS
from affordwire.reporting.report import write_report
from affordwire.study import grid, ownership, paper
from affordwire.study.results import Results
from affordwire.study.scenes import FRAMES
from affordwire.study.settings import StudySettings
from affordwire.suites.tasks import find_tasks
from tests.invented import read_table
from tests.processes import torchrun
from tests.stand_ins import line_simulator
from tests.toy import tiny_config, toy_scenes, write_dataset

SETTINGS = StudySettings(suite=("libero_goal",), tasks=(7,), trials=3, max_steps=24, workers=1)
ONE_CELL = replace(SETTINGS, wirings=("base",), seeds=1)
CONFIG = tiny_config(steps=2)


@pytest.fixture
def data(tmp_path, monkeypatch):
    """A toy dataset, on a machine whose simulator is the stand-in."""
    monkeypatch.setattr(pool, "_simulator", line_simulator)
    monkeypatch.setattr(ownership, "machine_renderer", lambda: "line")
    dataset = write_dataset(tmp_path / "data")
    monkeypatch.setattr(grid, "probe_scenes", lambda *_: toy_scenes(dataset))
    return dataset.root


@pytest.mark.slow
def test_the_grid_resumes_grows_and_reports_without_its_weights(tmp_path, monkeypatch, data):
    trained, train, out = [], grid.train, tmp_path / "out"

    def watched(config, *folders, **options):
        trained.append((config.train.seed, config.model.wiring))
        if len(trained) == 3:
            raise KeyboardInterrupt
        return train(config, *folders, **options)

    monkeypatch.setattr(grid, "train", watched)
    pair = replace(SETTINGS, wirings=("base", "res-active"), seeds=2)
    with pytest.raises(KeyboardInterrupt):
        grid.run_study(CONFIG, data, out, pair)
    assert trained == [(42, "base"), (42, "res-active"), (43, "base")]
    results = Results(grid.run_study(CONFIG, data, out, replace(SETTINGS, seeds=1)))
    assert trained[3:] == [(42, wiring) for wiring in WIRINGS if wiring not in pair.wirings]

    zeroed = {arm for cell in results.cells for arm in cell.evaluations} - set(WIRINGS)
    assert zeroed == {f"{t}-{start}-zeroed" for t in ("cat", "res") for start in ("lazy", "active")}
    (cell,), run = results.of("res-active"), out / "runs/res-active-seed42"
    recorded = [replace(one, touched=None, progress=None) for one in read_outcomes(run / "eval")]
    assert results.outcomes(cell) == recorded
    assert read_protocol(run / "eval-zeroed").zero_bridge
    initial = {cell.wiring: cell.initial_loss for cell in results.cells}
    assert initial["base"] == initial["res-lazy"] == initial["cat-lazy"]

    page = write_report(out).read_bytes()
    copy = shutil.copytree(out / "results", tmp_path / "copy")
    assert {path.suffix for path in copy.rglob("*.*")} <= {".json", ".jpg", ".mp4", ".lock"}
    assert not any(str(tmp_path) in path.read_text() for path in copy.rglob("*.json"))
    assert write_report(copy).read_bytes() == page
    assert b"<video" in page


def test_a_study_without_a_cell_takes_a_corrected_command(tmp_path, data):
    misspelt = tiny_config(steps=2, backbone=str(tmp_path / "nanno"))
    with pytest.raises(AffordwireError, match="nanno"):
        grid.run_study(misspelt, data, tmp_path, replace(ONE_CELL, trials=9))
    results = Results(grid.run_study(CONFIG, data, tmp_path, ONE_CELL))
    assert (results.study.backbone, results.successes("base").shape) == ("nano", (1, 1, 3))


def test_episodes_from_before_a_correction_are_kept_aside(tmp_path, data):
    typo = replace(ONE_CELL, max_steps=2)
    (grid.run_study(CONFIG, data, tmp_path, typo) / "cells/base-seed42.json").unlink()
    results = Results(grid.run_study(CONFIG, data, tmp_path, ONE_CELL))
    assert min(outcome.steps for outcome in results.outcomes(results.cells[0])) > 2
    (aside,) = tmp_path.glob("runs/base-seed42/eval-old-*")
    assert [outcome.steps for outcome in read_outcomes(aside)] == [2, 2, 2]


def test_a_backbones_folder_is_known_by_its_files_and_not_by_its_path(tmp_path, data):
    def describe(place, weights):
        folder = tmp_path / place / "model"
        folder.mkdir(parents=True)
        (folder / "model.safetensors").write_text(weights)
        config, tasks = tiny_config(backbone=str(folder)), find_tasks(["libero_goal"], [7])
        return ownership.describe_study(config, Dataset(data), tasks, SETTINGS)

    first = describe("here", "weights")
    assert str(tmp_path) not in repr(first)
    assert describe("moved", "weights") == first != describe("tuned", "WEIGHTS")


def test_seeds_can_be_added_to_a_study_in_format_1(tmp_path, data):
    results = grid.run_study(CONFIG, data, tmp_path, ONE_CELL)
    stored = Path(__file__).parents[1] / "stored/study"
    for name in "study.json", "cells/base-seed42.json":
        record = only_keys_of(read_json(stored / name), read_json(results / name))
        write_json(results / name, record | {"format_version": 1})
    assert Results(results).study.evaluation.renderer is None
    grown = Results(grid.run_study(CONFIG, data, tmp_path, replace(ONE_CELL, seeds=2)))
    assert [cell.evaluations["base"].renderer for cell in grown.cells] == [None, "line"]
    assert "did not record the renderer" in write_report(tmp_path).read_text()


def test_a_head_of_format_1_is_not_joined_by_one_that_reads_more_layers(tmp_path, data):
    one = replace(ONE_CELL, wirings=("no-stop-grad",))
    path = grid.run_study(CONFIG, data, tmp_path, one) / "cells/no-stop-grad-seed42.json"
    write_json(path, read_json(path) | {"format_version": 1})
    with pytest.raises(AffordwireError, match="earlier head"):
        grid.run_study(CONFIG, data, tmp_path, replace(one, seeds=2))
    assert [path.name for path in tmp_path.glob("runs/*")] == ["no-stop-grad-seed42"]


def only_keys_of(old, new):
    """The new record, without the keys that the old one lacks."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {key: only_keys_of(old[key], value) for key, value in new.items() if key in old}


def test_more_trials_and_damaged_cells_reuse_the_run_and_its_episodes(tmp_path, data):
    before = Results(grid.run_study(CONFIG, data, tmp_path, ONE_CELL)).successes("base")
    run, cell = tmp_path / "runs/base-seed42", tmp_path / "results/cells/base-seed42.json"
    kept = [one.actions(run / "eval") for one in read_outcomes(run / "eval")]
    kept.append(run / "run/model.safetensors")
    times = [path.stat().st_mtime_ns for path in kept]
    more = replace(ONE_CELL, trials=5)
    after = Results(grid.run_study(CONFIG, data, tmp_path, more)).successes("base")
    assert after.shape == (1, 1, 5) and (after[..., :3] == before).all()
    whole = cell.read_text()
    for damaged in whole[:100], whole.replace('"steps"', '"step"'):
        cell.write_text(damaged)
        grid.run_study(CONFIG, data, tmp_path, more)
        assert cell.read_text() == whole
    assert len(kept) == 4 and [path.stat().st_mtime_ns for path in kept] == times

    # While some cells lack the new trials, all are cut to those that they share.
    grid.run_study(CONFIG, data, tmp_path, replace(more, wirings=("no-stop-grad",), trials=6))
    assert Results(tmp_path / "results").successes("no-stop-grad").shape == (1, 1, 5)


def test_a_study_with_a_cell_refuses_whatever_would_not_compare(tmp_path, monkeypatch, data):
    record = grid.run_study(CONFIG, data, tmp_path, ONE_CELL) / "study.json"
    before, grown = record.read_text(), replace(ONE_CELL, seeds=2)
    with pytest.raises(AffordwireError, match="steps was 2, now 3"):
        grid.run_study(tiny_config(steps=3), data, tmp_path, grown)
    with pytest.raises(AffordwireError, match="trials was 3, now 2"):
        grid.run_study(CONFIG, data, tmp_path, replace(grown, trials=2))
    for function, key in ("machine_renderer", "renderer"), ("assets_fingerprint", "assets"):
        with monkeypatch.context() as patch:
            patch.setattr(ownership, function, lambda: "other")
            with pytest.raises(AffordwireError, match=f"{key} was .*, now 'other'"):
                grid.run_study(CONFIG, data, tmp_path, grown)
    assert record.read_text() == before
    record.unlink()
    with pytest.raises(AffordwireError, match=r"study\.json is missing"):
        grid.run_study(tiny_config(steps=3), data, tmp_path, grown)
    assert [path.name for path in tmp_path.glob("runs/*")] == ["base-seed42"]


@pytest.mark.slow
def test_variants_beyond_the_paper_get_their_own_settings_seeds_and_scenes(tmp_path, data):
    extras = {
        "shuffled": True,
        "bridge_scales": (0.5,),
        "affordance_weights": (30,),
        "extra_seeds": 1,
    }
    scenes = {"fresh_scenes": True, "scenes_by_seed": True, "zeroed_trials": 2}
    settings = replace(SETTINGS, wirings=("res-active",), seeds=2, videos=0, **extras, **scenes)
    results = Results(grid.run_study(CONFIG, data, tmp_path, settings))

    def recorded(cell, section, name):
        return read_json(tmp_path / f"runs/{cell}-seed42/run/run.json")[section][name]

    assert recorded("res-active-shuffled", "train", "shuffle_labels")
    assert recorded("res-active-scale-0.5", "model", "bridge_scale") == 0.5
    assert recorded("no-stop-grad-lambda-30", "train", "affordance_weight") == 30
    assert [results.seeds(name) for name in results.names] == [[42, 43], [42], [42], [42]]
    protocols = [
        read_protocol(place) for place in sorted(tmp_path.glob("runs/res-active-seed*/eval*"))
    ]
    assert [(one.seed, one.trials) for one in protocols] == [(49, 3), (49, 2), (50, 3), (50, 2)]
    assert results.effect(paper.zeroing("res-active")).interval
    write_report(tmp_path)
    assert len(read_table(tmp_path, "beyond")) == 3
    assert [row["Variant"] for row in read_table(tmp_path, "grounding")] == results.names


def test_the_papers_preset_states_its_cost_before_it_reads_a_demo(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["study", str(tmp_path / "absent"), "--preset", "paper", "--out", str(tmp_path)])
    assert "needs about 95.5 GPU-hours on H100s and 322 GB" in capsys.readouterr().out


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--wiring", "base"], "--wirings"),
        (["--seeds", "0"], "--seeds is 0"),
        (["--tasks", "1"], "Give --suite"),
        (["--scenes-by-seed"], "needs --fresh-scenes"),
        (["--bridge-scales", "-1"], "bridge_scale is -1"),
        (["--per-task", "2"], "other data settings"),
        (["--suite", "libero_goal", "--trials", "60"], "too few"),
        ([], "none of LIBERO's own tasks"),
    ],
)
def test_a_study_that_could_not_finish_is_refused_before_it_trains(tmp_path, flags, cause):
    data, out = write_dataset(tmp_path / "data", steps=2).root, tmp_path / "out"
    with pytest.raises(SystemExit, match=cause):
        main(["study", "--preset", "nano", "--data", str(data), "--out", str(out), *flags])
    assert not out.exists()


def test_a_missing_oracle_is_refused_before_the_first_cell(tmp_path):
    data = write_dataset(tmp_path / "data", steps=2, without_oracle=range(6)).root
    out = tmp_path / "out"
    with pytest.raises(AffordwireError, match="has no oracle"):
        grid.run_study(tiny_config(steps=2), data, out, SETTINGS)
    assert not out.exists()


@pytest.mark.slow
def test_a_study_runs_from_demos_in_the_real_simulator_under_torchrun(tmp_path):
    demos, out = tmp_path / "demos", tmp_path / "study"
    main(["demos", "--suite", "libero_goal", "--tasks", "7", "8", "--per-task=2", f"--out={demos}"])
    command = torchrun(2)
    command += ["-m", "affordwire", "study", demos, "--preset", "nano", "--draft", "--out", out]
    command += [
        "--steps",
        "4",
        "--batch-size",
        "4",
        "--seeds",
        "1",
        "--draft-eval",
        "--vary=layout",
    ]
    command += ["--wirings", "res-active", "oracle-input", "--trials", "1", "--max-steps", "16"]
    subprocess.run(command, check=True)
    results = Results(out / "results")
    assert list(results.tasks) == ["libero_goal/7", "libero_goal/8"]
    assert [results.successes(arm).shape for arm in results.wirings] == [(1, 2, 1)] * 2
    assert results.of("res-active")[0].instructions.swaps == FRAMES
    assert read_protocol(out / "runs/res-active-seed42/eval").variations == {"layout": 3}
    assert (out / "report.html").read_text().count("<video") == 2
