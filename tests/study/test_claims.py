from collections import Counter

import pytest

from affordwire.files import read_json, write_json
from affordwire.study import paper
from affordwire.study.claims import judge
from affordwire.study.results import Results
from affordwire.study.summary import summarise_study
from tests.invented import LIKE_THE_PAPER, write_study

ADDITIVE = LIKE_THE_PAPER | {"cat-active": 92}


def verdicts(folder):
    results = Results(folder)
    return {claim: one.verdict.words(results) for claim, one in judge(results)}


def test_results_like_the_papers_are_seen_but_do_not_support_it_at_another_scale(tmp_path):
    found = verdicts(write_study(tmp_path, LIKE_THE_PAPER, seeds=12, trials=500))
    assert Counter(found.values()) == {"seen at this scale": 17, "no verdict": 6}
    assert found["An active bridge opens with a far higher action loss"] == "no verdict"


def test_results_the_other_way_round_are_ruled_out(tmp_path):
    opposite = {arm: 100 - rate for arm, rate in LIKE_THE_PAPER.items()}
    opposite |= {"cat-lazy": 25, "res-lazy-zeroed": 25}  # So that nothing ties.
    found = verdicts(write_study(tmp_path, opposite, seeds=6, lazy_ratio=0.5))
    assert [claim for claim in found if found[claim] == "seen at this scale"] == [
        "The head's peak is accurate on held-out demos (within 3% of the image side)"
    ]
    assert "cannot be told" not in found.values()


@pytest.mark.parametrize(
    "section, change, words",
    [
        ("train", {}, "supported"),
        ("train", {"steps": 2000}, "seen at this scale"),
        ("model", {"backbone": "nano"}, "seen at this scale"),
        ("evaluation", {"draft": True}, "seen at this scale"),
        ("evaluation", {"variations": {"layout": 3}}, "seen at this scale"),
    ],
)
def test_only_the_papers_backbone_and_protocol_can_support_it(tmp_path, section, change, words):
    path = write_study(tmp_path, {"base": 50, "res-active": 90}, trials=50, tasks=40) / "study.json"
    record = read_json(path)
    write_json(path, record | {section: record[section] | change})
    assert verdicts(tmp_path)["res-active beats base"] == words


def test_cells_that_disagree_are_not_pooled(tmp_path):
    rates = {"cat-lazy": 60, "cat-active": 50, "res-lazy": 60, "res-active": 90}
    found = verdicts(write_study(tmp_path / "apart", rates, seeds=6))
    claim = "An active bridge beats a lazy one"
    assert claim not in found
    assert found[f"{claim}: cat-active against cat-lazy"] == "ruled out at this scale"
    assert found[f"{claim}: res-active against res-lazy"] == "seen at this scale"
    assert "two different effects" in summarise_study(Results(tmp_path / "apart"))[2]
    assert verdicts(write_study(tmp_path / "alike", ADDITIVE, seeds=6))[claim].startswith("seen")


def test_each_interval_is_corrected_for_its_family(tmp_path):
    results = Results(write_study(tmp_path, ADDITIVE, seeds=6))
    for contrast, least in (paper.HEAD, 1.25), (paper.ORACLE, 1.5):
        wide, plain = (results.effect(contrast, flag).interval for flag in (True, False))
        assert wide[1] - wide[0] > least * (plain[1] - plain[0])


def test_policies_that_never_succeed_earn_no_verdict_on_their_heads_either(tmp_path):
    found = verdicts(write_study(tmp_path, dict.fromkeys(LIKE_THE_PAPER, 1), lazy_ratio=0.5))
    assert set(found.values()) == {"cannot be told", "no verdict"}
    assert summarise_study(Results(tmp_path))[1].endswith("almost never succeed.")


def test_the_summary_has_five_sentences_with_the_estimates(tmp_path):
    results = Results(write_study(tmp_path, {"base": 50, "res-active": 90}, seeds=6))
    setting, head, *untried = summarise_study(results)
    assert "not at the paper's scale" in setting
    assert f"{results.effect(paper.HEAD).mean:+.1f} points" in head
    assert head.endswith("the paper's +5.6 is seen at this scale.")
    assert [one.endswith("has not been tried yet.") for one in untried] == [True] * 3
