"""The committed results still open, come from their configs, and say what the docs say."""

import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from affordwire.config import resolve
from affordwire.evaluation.episodes import describe_tasks
from affordwire.evaluation.protocol import read_protocol
from affordwire.evaluation.records import read_outcomes, summarise
from affordwire.files import read_json
from affordwire.model.migration import from_format_1
from affordwire.reporting.report import write_report
from affordwire.study.record import read_record
from affordwire.suites.tasks import find_tasks

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "results"


def rows(*pages):
    """The cells of each row of these pages' Markdown tables, by its first cell."""
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages).replace("`", "")
    lines = [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("|")]
    return {first.strip(): [cell.strip() for cell in rest] for first, *rest in lines}


@pytest.mark.parametrize(
    "name, tables, quoted",
    [("headline", ["suites"], 2), ("study", ["suites", "effects", "zeroing"], 16)],
)
def test_the_docs_quote_the_reports_estimates(tmp_path, name, tables, quoted):
    folder = write_report(shutil.copytree(RESULTS / name, tmp_path / name)).parent
    reported = rows(*(folder / f"tables/{table}.md" for table in tables))
    documented = rows(ROOT / "docs/results.md")
    shared = [row for row in reported if row in documented and " to " in documented[row][0]]
    assert len(shared) == quoted
    for row in shared:
        assert documented[row][0] in reported[row]


def test_the_format_1_study_opens_whole(tmp_path):
    page = write_report(shutil.copytree(RESULTS / "study", tmp_path / "study")).read_text()
    assert "3 supported, 6 contradicted, 11 unresolved" in page
    assert page.count("<video") == len(list(tmp_path.rglob("*.mp4"))) == 18
    assert page.count("data:image/jpeg") == len(list(tmp_path.rglob("*.jpg"))) == 28


def test_the_stored_tasks_are_those_that_are_evaluated_today():
    """If not, these results could be neither extended nor compared with new ones."""
    stored = read_protocol(RESULTS / "headline/eval").tasks
    assert describe_tasks(find_tasks(["libero_goal", "libero_object"]), 50, False) == stored
    assert read_record(RESULTS / "study").evaluation.tasks.items() <= stored.items()


def test_the_headlines_summary_follows_from_its_episodes():
    folder = RESULTS / "headline/eval"
    summary = summarise(read_outcomes(folder), read_protocol(folder))
    assert summary["complete"]
    assert summary["suites"].keys() == {"libero_goal", "libero_object"}
    for suite, stored in read_json(folder / "summary.json")["suites"].items():
        assert stored["successes"] == summary["suites"][suite]["successes"]


@pytest.mark.parametrize("name, record", [("headline", "run/run.json"), ("study", "study.json")])
def test_each_config_still_gives_the_settings_that_were_run(name, record):
    config = asdict(resolve("nano", RESULTS / name / "config.yaml"))
    stored = read_json(RESULTS / name / record)
    stored["model"] = from_format_1(stored["model"])
    for section in "model", "train":
        assert stored[section].items() <= config[section].items()
