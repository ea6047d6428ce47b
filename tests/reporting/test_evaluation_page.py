import pytest

from affordwire.cli import main
from affordwire.evaluation.records import read_outcomes
from affordwire.reporting.report import write_report
from affordwire.sim.installation import STOCK_ASSETS
from tests.invented import film, read_table, write_evaluation


def test_a_short_limit_on_two_tasks_shows_in_the_page_and_in_every_table(tmp_path):
    write_evaluation(tmp_path, {"libero_goal/1": "1000", "libero_goal/8": "0000"}, max_steps=150)
    page = write_report(tmp_path)
    (row,) = read_table(tmp_path, "suites")
    assert (row["Suite"], row["Success (%)"]) == ("libero_goal (2 of 10 tasks)", "12.5")
    tables = list(tmp_path.glob("tables/*"))
    assert {path.suffix for path in tables} == {".md", ".csv", ".tex"}
    for path in [page, *tables]:
        assert "Step limit 150" in path.read_text() and "2 of the 10" in path.read_text(), path


def test_the_benchmarks_own_protocol_has_no_caution(tmp_path):
    write_evaluation(tmp_path, {f"libero_goal/{index}": "1" * 50 for index in range(10)})
    assert 'class="cautions"' not in write_report(tmp_path).read_text()
    (row,) = read_table(tmp_path, "suites")
    assert row["Suite"] == "libero_goal" and "Protocol notes" not in row


@pytest.mark.parametrize("assets, named", [(STOCK_ASSETS, False), (None, False), ("0a1b", True)])
def test_custom_assets_are_a_departure(tmp_path, assets, named):
    write_evaluation(tmp_path, {"libero_goal/0": "10"}, assets=assets)
    assert ("Custom assets" in write_report(tmp_path).read_text()) == named


def test_an_unfinished_evaluation_is_named_by_the_tasks_that_it_has_reached(tmp_path):
    write_evaluation(tmp_path, {f"libero_goal/{i}": "1" * 50 * (i < 3) for i in range(10)})
    write_report(tmp_path)
    (row,) = read_table(tmp_path, "suites")
    assert row["Suite"] == "libero_goal (3 of 10 tasks)"
    assert "150 of its 500 episodes" in row["Protocol notes"]


def test_each_cause_of_each_task_is_counted_and_has_one_filmstrip(tmp_path):
    write_evaluation(tmp_path, {"libero_goal/0": "1ddw", "libero_goal/1": "1111", "x/0": "d111"})
    for outcome in read_outcomes(tmp_path):
        film(tmp_path, outcome, video=False)
    page = write_report(tmp_path).read_text()
    counts = {
        row["Task"]: [row[name] for name in ("Failures", "dropped", "wrong-object", "no-contact")]
        for row in read_table(tmp_path, "failures")
    }
    assert counts == {"libero_goal/0": [*"3210"], "x/0": [*"1100"], "all": [*"4310"]}
    assert (page.count(">dropped</span>"), page.count(">wrong-object</span>")) == (2, 1)
    assert page.count("data:image/jpeg") == 3


def test_a_deleted_filmstrip_or_video_leaves_the_rest(tmp_path):
    success, failure = read_outcomes(write_evaluation(tmp_path, {"libero_goal/0": "1d"}))
    film(tmp_path, success)
    film(tmp_path, failure)
    success.filmstrip(tmp_path).unlink()
    failure.video(tmp_path).unlink()
    page = write_report(tmp_path).read_text()
    assert (page.count("<video"), page.count("data:image/jpeg")) == (1, 1)


@pytest.mark.parametrize("name", ["report.html", "tables/tasks.csv"])
def test_someone_elses_file_is_not_replaced_and_an_earlier_report_is(tmp_path, name):
    theirs = write_evaluation(tmp_path, {"libero_goal/0": "1"}) / name
    theirs.parent.mkdir(exist_ok=True)
    theirs.write_text("mine")
    with pytest.raises(SystemExit, match="did not write it"):
        main(["report", str(tmp_path)])
    assert theirs.read_text() == "mine"
    theirs.unlink()
    for deleted in "report.html", "tables/protocol.md":
        write_report(tmp_path)
        (tmp_path / deleted).unlink()
    write_evaluation(tmp_path, {"libero_goal/0": "0"})
    assert "0.0% (0.0 to" in write_report(tmp_path).read_text()


def test_a_folder_without_results_is_named(tmp_path):
    with pytest.raises(SystemExit, match="holds no results"):
        main(["report", str(tmp_path)])
