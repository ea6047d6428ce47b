import csv
import io
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image
from playwright.sync_api import sync_playwright

from affordwire.cli import main
from affordwire.evaluation.records import Outcome, Records
from affordwire.files import read_json, write_json
from affordwire.overlay import filmstrip, write_video
from affordwire.reporting.report import write_report
from affordwire.reporting.tables import Table
from affordwire.study.claims import judge
from affordwire.study.results import Results

# The paper's order of the variants, with gaps that three seeds can see.
LIKE_THE_PAPER = {
    "base": 50,
    "no-stop-grad": 30,
    "oracle-input": 35,
    "cat-lazy": 62,
    "res-lazy": 62,
    "cat-active": 80,
    "res-active": 92,
    "cat-lazy-zeroed": 62,
    "res-lazy-zeroed": 62,
    "cat-active-zeroed": 50,
    "res-active-zeroed": 60,
}
HOSTILE = '=1+1 <img src=x onerror="document.title=1"> | *a* [b](c) &amp;'


def verdicts(folder):
    """Of the claims that invented results on Goal speak to."""
    silent = ("not run", "on another backbone", "needs the paper's backbone and protocol")
    return [one.verdict for _, one in judge(Results(folder)) if not one.ours.endswith(silent)]


def rows(path):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8"))))


def test_results_like_the_papers_support_it(invent):
    found = verdicts(invent(LIKE_THE_PAPER, seeds=6, trials=500))
    assert found == ["supported"] * 15


def test_results_the_other_way_round_contradict_it(invent):
    opposite = {arm: 100 - rate for arm, rate in LIKE_THE_PAPER.items()} | {"cat-lazy": 25}
    assert verdicts(invent(opposite, lazy_ratio=0.5))[:13] == ["contradicted"] * 13


def test_the_papers_size_of_effect_counts_only_against_whole_suites(invent):
    folder = invent({"res-active": 100, "no-stop-grad": 100})
    assert verdicts(folder)[0] == "contradicted"
    study = read_json(folder / "study.json")
    del study["evaluation"]["tasks"]["libero_goal/9"]
    write_json(folder / "study.json", study)
    assert verdicts(folder)[0] == "unresolved"


@pytest.mark.parametrize(
    "rates, seeds",
    [(LIKE_THE_PAPER, 1), (dict.fromkeys(LIKE_THE_PAPER, 0), 3), ({"res-active": 90}, 3)],
    ids=["one seed", "nothing ever succeeds", "one variant"],
)
def test_too_little_evidence_resolves_nothing_and_still_makes_a_page(invent, rates, seeds):
    folder = invent(rates, seeds)
    write_report(folder)
    assert [row["Verdict"] for row in rows(folder / "tables/claims.csv")][:14] == [
        "unresolved"
    ] * 14


def test_tables_hold_the_results_and_pair_only_the_seeds_that_both_sides_have(invent):
    folder = invent(LIKE_THE_PAPER, instruction=HOSTILE)
    (folder / "cells/base-seed0.json").unlink()
    page = write_report(folder).read_bytes()
    suites = {row["Variant"]: row for row in rows(folder / "tables/suites.csv")}
    for wiring, row in suites.items():
        assert (
            float(row["libero_goal low"]) < LIKE_THE_PAPER[wiring] < float(row["libero_goal high"])
        )
    assert suites["no-stop-grad"]["Paper, libero_goal"] == "62.0"
    assert [row["Paper, libero_goal preliminary"] for row in suites.values()].count("yes") == 1
    head, seeds = rows(folder / "tables/effects.csv")[0], rows(folder / "tables/seeds.csv")[1:]
    by_hand = np.mean([float(row["res-active"]) - float(row["base"]) for row in seeds])
    assert (head["Seeds"], float(head["Difference (points)"])) == ("2", pytest.approx(by_hand))
    assert b"Unfinished cells: 1" in page
    assert write_report(folder).read_bytes() == page


@given(st.text(st.sampled_from("ab1 _*`[]()<>|&;#!~\\=+-@\"',\n\t")))
def test_text_stays_text_in_markdown_and_csv(words):
    table = Table("name", "title", ["a", "b"], [[words, -1.5]])
    tokens = MarkdownIt("gfm-like", {"linkify": False}).parse(table.markdown())
    cell, _ = [token.children for token in tokens if token.type == "inline"][3:]
    assert {part.type for part in cell} <= {"text"}
    assert "".join(part.content for part in cell) == " ".join(words.split())
    _, (written, number) = csv.reader(io.StringIO(table.csv(), newline=""))
    assert written in (words, f"'{words}") and number == "-1.5"
    assert not written.lstrip().startswith(tuple("=+-@"))


def test_a_folder_without_results_is_named(tmp_path):
    with pytest.raises(SystemExit, match="holds no results"):
        main(["report", str(tmp_path)])


def film(video):
    frames = [Image.new("RGB", (512, 256), (shade, 0, 0)) for shade in range(0, 250, 50)]
    write_video(video, frames, fps=5)
    filmstrip(frames).save(video.with_suffix(".jpg"))


@pytest.fixture
def quick_start(tmp_path):
    folder = tmp_path / "quick start é"
    protocol = {"trials": 2, "rendering": {"draft": True}, "fresh_scenes": False}
    protocol |= {"zero_bridge": False, "tasks": {"custom/0": {"instruction": HOSTILE}}}
    records = Records(folder / "eval", protocol)
    for trial in range(2):
        records.add(outcome := Outcome("custom", "task", 0, trial, bool(trial), 40))
        film(outcome.video(folder / "eval"))
    (folder / "run").mkdir()
    (folder / "run/metrics.jsonl").write_text('{"step": 1, "action_loss": 1.0}\n{"step": 2, "ac')
    return folder


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_both_pages_work_alone_in_a_real_browser(tmp_path, invent, quick_start):
    study = invent(LIKE_THE_PAPER, trials=5, instruction=HOSTILE)
    results = Results(study)
    cell = results.of("res-active")[0]
    film(results.outcomes(cell)[0].video(results.media(cell)))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for folder, images, videos, shown in (
            (study, 3, 1, "not the paper's backbone"),
            (quick_start, 3, 2, "50.0% (9.5 to 90.5) of 2 episodes"),
        ):
            alone = write_report(folder).rename(tmp_path / "alone.html")
            page, events = browser.new_page(viewport={"width": 390, "height": 800}), []
            for kind in "request", "console", "pageerror":
                page.on(kind, lambda event, events=events: events.append(event))
            page.goto(alone.as_uri())
            assert shown in page.inner_text("header")
            assert HOSTILE in page.inner_text("#tasks")
            assert (
                page.evaluate("[...document.images].map(i => i.naturalWidth > 0)")
                == [True] * images
            )
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            played = """Promise.all([...document.querySelectorAll('video')].map(
                async v => (v.scrollIntoView(), await v.play(), [v.videoWidth, v.duration])))"""
            assert page.evaluate(played) == [[512, 1]] * videos
            urls = [getattr(event, "url", str(event)) for event in events]
            assert [url for url in urls if not url.startswith("data:")] == [alone.as_uri()]
