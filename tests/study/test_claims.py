import pytest

from affordwire.study.claims import judge
from affordwire.study.results import Results
from tests.invented import LIKE_THE_PAPER, write_study


def verdicts(folder):
    """Of the claims that invented results on Goal can decide."""
    silent = ("not run", "on another backbone", "needs the paper's backbone and protocol")
    return [one.verdict for _, one in judge(Results(folder)) if not one.ours.endswith(silent)]


def test_results_like_the_papers_support_it(tmp_path):
    found = verdicts(write_study(tmp_path, LIKE_THE_PAPER, seeds=6, trials=500))
    assert found == ["supported"] * 15


def test_results_the_other_way_round_contradict_it(tmp_path):
    opposite = {arm: 100 - rate for arm, rate in LIKE_THE_PAPER.items()} | {"cat-lazy": 25}
    assert verdicts(write_study(tmp_path, opposite, lazy_ratio=0.5))[:13] == ["contradicted"] * 13


@pytest.mark.parametrize("tasks, verdict", [(10, "contradicted"), (9, "unresolved")])
def test_the_papers_size_of_effect_counts_only_against_whole_suites(tmp_path, tasks, verdict):
    folder = write_study(tmp_path, {"res-active": 100, "no-stop-grad": 100}, tasks=tasks)
    assert verdicts(folder)[0] == verdict
