"""The committed results still open, come from their configs, and say what the docs say."""

import re
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from affordwire.config import resolve
from affordwire.evaluation.episodes import describe_tasks
from affordwire.evaluation.protocol import read_protocol
from affordwire.evaluation.records import read_outcomes, summarise
from affordwire.files import read_json
from affordwire.model.grounded import with_backbone_sizes
from affordwire.model.migration import from_format_1
from affordwire.reporting.report import write_report
from affordwire.study.record import read_record
from affordwire.study.results import Results
from affordwire.study.summary import summarise_study
from affordwire.suites.tasks import find_tasks
from affordwire.training.record import hash_backbone
from tests.invented import read_table

ROOT = Path(__file__).parents[2]
RESULTS, FIGURE = ROOT / "results", ROOT / "docs/effects.svg"


def rows(*pages):
    """The cells of each row of these pages' Markdown tables, by its first cell."""
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages).replace("`", "")
    lines = [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("|")]
    return {first.strip(): [cell.strip() for cell in rest] for first, *rest in lines}


@pytest.mark.parametrize(
    "name, tables, quoted",
    [("headline", ["suites"], 2), ("study", ["suites", "effects", "beyond"], 14)],
)
def test_the_docs_quote_the_reports_estimates(tmp_path, name, tables, quoted):
    folder = write_report(shutil.copytree(RESULTS / name, tmp_path / name)).parent
    reported = rows(*(folder / f"tables/{table}.md" for table in tables))
    documented = rows(ROOT / "docs/results.md")
    shared = [row for row in reported if row in documented and " to " in documented[row][0]]
    assert len(shared) == quoted
    for row in shared:
        assert documented[row][0] in reported[row]


def test_the_docs_open_with_the_studys_own_finding_and_figure(tmp_path):
    folder = write_report(shutil.copytree(RESULTS / "study", tmp_path / "study")).parent
    documented = " ".join((ROOT / "docs/results.md").read_text(encoding="utf-8").split())
    assert " ".join(summarise_study(Results(folder))) in documented
    drawn, shown = (path.read_text() for path in (folder / "tables/effects.svg", FIGURE))
    assert re.findall(r'<use [^>]*x="(.*?)"', drawn) == re.findall(r'<use [^>]*x="(.*?)"', shown)


def test_the_studys_tasks_and_backbone_are_those_that_its_cells_had():
    record, folder = read_record(RESULTS / "study"), RESULTS / "study"
    tasks = find_tasks([str(path) for path in sorted(folder.glob("tasks/*"))])
    tasks = [replace(task, max_steps=record.evaluation.max_steps) for task in tasks]
    assert describe_tasks(tasks, 1, True) == record.evaluation.tasks
    assert hash_backbone(str(folder / "backbone")) == record.backbone_digest


def test_a_study_of_format_1_opens_whole(tmp_path):
    write_report(shutil.copytree(ROOT / "tests/stored/study", tmp_path / "study"))
    stored = {}
    for cell in map(read_json, tmp_path.glob("study/cells/*")):
        wiring = cell["wiring"]
        stored[wiring, str(cell["seed"])] = 100 * cell["evaluations"][wiring]["success_rate"]
    by_seed = {row["Seed"]: row for row in read_table(tmp_path / "study", "seeds")}
    assert {key: float(by_seed[key[1]][key[0]]) for key in stored} == pytest.approx(stored)
    assert len(stored) == 4


def test_the_stored_tasks_are_those_that_are_evaluated_today():
    """If not, these results could be neither extended nor compared with new ones."""
    stored = read_protocol(RESULTS / "headline/eval").tasks
    assert describe_tasks(find_tasks(["libero_goal", "libero_object"]), 50, False) == stored
    assert read_record(ROOT / "tests/stored/study").evaluation.tasks.items() <= stored.items()


def test_the_headlines_summary_follows_from_its_episodes():
    folder = RESULTS / "headline/eval"
    summary = summarise(read_outcomes(folder), read_protocol(folder))
    assert summary["complete"]
    assert summary["suites"].keys() == {"libero_goal", "libero_object"}
    for suite, stored in read_json(folder / "summary.json")["suites"].items():
        assert stored["successes"] == summary["suites"][suite]["successes"]


@pytest.mark.parametrize(
    "name, record, preset",
    [("headline", "run/run.json", "nano"), ("study", "study.json", "nano-libero")],
)
def test_each_config_still_gives_the_settings_that_were_run(name, record, preset):
    config = resolve(preset, RESULTS / name / "config.yaml")
    if (backbone := RESULTS / name / "backbone").exists():
        model = with_backbone_sizes(replace(config.model, backbone=str(backbone)))
        config = replace(config, model=replace(model, backbone=str(backbone.relative_to(ROOT))))
    stored = read_json(RESULTS / name / record)
    stored["model"] = from_format_1(stored["model"])
    for section in "model", "train":
        assert stored[section].items() <= asdict(config)[section].items()
