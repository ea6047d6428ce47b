import pytest

from affordwire.errors import AffordwireError
from affordwire.evaluation import run
from affordwire.evaluation.robustness import evaluate_robustness
from affordwire.evaluation.settings import EvalSettings
from affordwire.evaluation.statistics import tally
from affordwire.reporting.report import write_report
from tests.invented import read_table, write_evaluation


def test_each_variation_runs_alone_at_each_level_after_the_unvaried_episodes(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(
        run, "evaluate", lambda _, out, one: calls.append((out.name, one)) or tally([True])
    )
    evaluate_robustness("policy", tmp_path, EvalSettings(vary=("light", "robot"), trials=2), [2, 5])
    assert [(name, one.vary, one.vary_level, one.trials) for name, one in calls] == [
        ("unvaried", (), 3, 2),
        *(
            (f"{name}-{level}", (name,), level, 2)
            for level in (2, 5)
            for name in ("light", "robot")
        ),
    ]
    with pytest.raises(AffordwireError, match="from 1 to 5, not 6"):
        evaluate_robustness("policy", tmp_path, EvalSettings(), [1, 6])
    assert len(calls) == 5


def test_the_profile_pairs_episodes_and_refuses_a_stranger(tmp_path):
    write_evaluation(tmp_path / "unvaried", {"libero_goal/0": "1110"})
    write_evaluation(tmp_path / "light-3", {"libero_goal/0": "1dw0"}, variations={"light": 3})
    write_evaluation(tmp_path / "camera-1", {"libero_goal/0": "1w"}, variations={"camera": 1})
    assert "Unfinished: camera-1" in write_report(tmp_path).read_text()
    columns = "Variation", "Success (%)", "Against unvaried (points)"
    rows = [[row[name] for name in columns] for row in read_table(tmp_path, "profile")]
    assert rows == [
        ["unvaried", "75.0", ""],
        ["camera", "50.0", "-50.0"],
        ["light", "25.0", "-50.0"],
    ]
    assert [row["wrong-object"] for row in read_table(tmp_path, "failures")] == ["0", "1", "1"]
    write_evaluation(tmp_path / "noise-1", {"libero_goal/0": "1"}, variations={"noise": 1}, seed=8)
    with pytest.raises(AffordwireError, match=r"noise-1 is not of this profile .*seed"):
        write_report(tmp_path)
