import numpy as np
import pytest

from affordwire.errors import AffordwireError
from affordwire.files import read_json, write_json
from affordwire.reporting.report import write_report
from affordwire.sim.installation import STOCK_ASSETS
from tests.invented import HOSTILE, LIKE_THE_PAPER, read_table, write_study


@pytest.mark.parametrize(
    "rates, seeds",
    [(LIKE_THE_PAPER, 1), (dict.fromkeys(LIKE_THE_PAPER, 0), 3), ({"res-active": 90}, 3)],
    ids=["one seed", "nothing ever succeeds", "one variant"],
)
def test_too_little_evidence_resolves_nothing_and_still_makes_a_page(tmp_path, rates, seeds):
    write_report(write_study(tmp_path, rates, seeds, trials=20))
    on_success = {row["Verdict"] for row in read_table(tmp_path, "claims")[:16]}
    assert on_success <= {"cannot be told", "no verdict"}


def test_tables_hold_the_results_and_pair_only_the_seeds_that_both_sides_have(tmp_path):
    folder = write_study(tmp_path, LIKE_THE_PAPER, instruction=HOSTILE)
    (folder / "cells/base-seed0.json").unlink()
    page = write_report(folder).read_bytes()
    suites = {row["Variant"]: row for row in read_table(folder, "suites")}
    for wiring, row in suites.items():
        low, high = float(row["libero_goal low"]), float(row["libero_goal high"])
        assert low < LIKE_THE_PAPER[wiring] < high
    assert suites["no-stop-grad"]["Paper, libero_goal"] == "62.0"
    assert [row["Paper, libero_goal preliminary"] for row in suites.values()].count("yes") == 1
    head, seeds = read_table(folder, "effects")[0], read_table(folder, "seeds")[1:]
    by_hand = np.mean([float(row["res-active"]) - float(row["base"]) for row in seeds])
    assert (head["Seeds"], float(head["Difference (points)"])) == ("2", pytest.approx(by_hand))
    failures = read_table(folder, "failures")[0]
    failed = round(4000 * (1 - float(suites["base"]["libero_goal"]) / 100))
    assert (failures["Failures"], failures["dropped"]) == (str(failed), str(failed))
    assert b"Unfinished cells: 1" in page
    assert write_report(folder).read_bytes() == page


def test_every_table_says_how_the_protocol_departs(tmp_path):
    write_report(write_study(tmp_path, {"base": 50}, seeds=1, trials=5, tasks=2, max_steps=150))
    assert "libero_goal (2 of 10 tasks)" in read_table(tmp_path, "suites")[0]
    for path in [tmp_path / "report.html", *tmp_path.glob("tables/*")]:
        assert "Step limit 150" in path.read_text() and "2 of the 10" in path.read_text(), path


def test_custom_assets_are_a_departure(tmp_path):
    write_study(tmp_path, {"base": 50}, seeds=1, trials=5, tasks=2)
    assert "Custom assets" not in write_report(tmp_path).read_text()
    for path in tmp_path.rglob("*.json"):
        path.write_text(path.read_text().replace(STOCK_ASSETS, "0a1b"))
    assert "Custom assets (0a1b)" in write_report(tmp_path).read_text()


def test_a_cell_from_another_renderer_is_not_mixed_in(tmp_path):
    path = write_study(tmp_path, {"base": 50}, trials=5) / "cells/base-seed1.json"
    cell = read_json(path)
    cell["evaluations"]["base"]["renderer"] = "NVIDIA H100"
    write_json(path, cell)
    with pytest.raises(AffordwireError, match=r"base-seed1.json was made with another renderer"):
        write_report(tmp_path)
