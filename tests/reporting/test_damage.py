"""A results file with a key missing, added or changed gives a whole page or one clear message."""

import copy
import json
import shutil

import pytest

from affordwire.errors import AffordwireError
from affordwire.reporting import report, study_diagnostics, study_page
from affordwire.reporting.report import write_report
from tests.invented import write_evaluation, write_study


def places(content, path=()):
    """The path to every value, at any depth."""
    if isinstance(content, dict | list):
        for key in list(content) if isinstance(content, dict) else range(len(content)):
            yield (*path, key)
            yield from places(content[key], (*path, key))


def damaged(content):
    for *parents, last in places(content):
        for change in "delete", "null", "text", "add":
            parent = changed = copy.deepcopy(content)
            for key in parents:
                parent = parent[key]
            if change == "delete":
                del parent[last]
            elif change != "add":
                parent[last] = None if change == "null" else "x"
            elif isinstance(parent, dict) and last == next(iter(parent)):
                parent["extra"] = parent[last]
            else:
                continue
            yield changed


@pytest.fixture(autouse=True)
def pages(monkeypatch):
    """Pages are kept as text and have no charts, which would take most of the time."""
    monkeypatch.setattr(study_page, "effects_chart", lambda *_: None)
    monkeypatch.setattr(study_diagnostics, "training_chart", lambda _: None)
    written = []
    monkeypatch.setattr(report, "write_files", lambda _, files: written.append(files))
    return written


@pytest.mark.parametrize(
    "name",
    ["study.json", "oracle.json", "cells/res-lazy-seed0.json", "protocol.json", "episodes.jsonl"],
)
def test_no_key_of_any_file_gives_a_traceback(tmp_path, pages, name):
    if name in ("protocol.json", "episodes.jsonl"):
        write_evaluation(tmp_path, {"libero_goal/0": "d"})
    else:
        write_study(tmp_path, {"res-lazy": 50, "res-active": 50}, seeds=1, trials=2, tasks=1)
    path, refusals = tmp_path / name, 0
    whole = path.read_text()
    for text in ["", whole[:40] + "\n", "[]\n", *map(json.dumps, damaged(json.loads(whole)))]:
        path.write_text(text + "\n")
        try:
            write_report(tmp_path)
            assert pages[-1]["report.html"].endswith("</html>")
        except AffordwireError as error:
            assert str(tmp_path) in str(error)
            refusals += 1
    assert refusals > 10


@pytest.mark.parametrize(
    "old, new, cause",
    [('"successes": 2', '"successes": 1', "do not add up"), ('"11"', '"1"', "do not add up")],
)
def test_a_cell_whose_episodes_changed_is_not_taken_for_whole(tmp_path, old, new, cause):
    cell = write_study(tmp_path, {"base": 100}, 1, trials=2, tasks=1) / "cells/base-seed0.json"
    cell.write_text(cell.read_text().replace(old, new))
    with pytest.raises(AffordwireError, match=cause):
        write_report(tmp_path)


def test_a_copy_of_a_cell_is_not_counted_as_a_seed(tmp_path):
    cell = write_study(tmp_path, {"base": 100}, 1, trials=2, tasks=1) / "cells/base-seed0.json"
    shutil.copy(cell, cell.with_name("base-seed0 copy.json"))
    with pytest.raises(AffordwireError, match=r"copy\.json holds base with seed 0"):
        write_report(tmp_path)


def test_a_missing_oracle_file_and_a_damaged_log_are_named(tmp_path):
    (write_study(tmp_path / "a", {"base": 100}, 1, trials=2) / "oracle.json").unlink()
    with pytest.raises(AffordwireError, match=r"oracle\.json is missing"):
        write_report(tmp_path / "a")
    write_evaluation(tmp_path / "b/eval", {"libero_goal/0": "1"})
    (tmp_path / "b/run").mkdir()
    (tmp_path / "b/run/metrics.jsonl").write_text('{"step": 1}\n{"action_loss": 1.0}\n')
    with pytest.raises(AffordwireError, match=r"Line 2 of .*metrics\.jsonl"):
        write_report(tmp_path / "b")
