import shutil

import pytest
from playwright.sync_api import sync_playwright

from affordwire.evaluation.comparison import compare
from affordwire.evaluation.records import read_outcomes
from affordwire.reporting.report import write_comparison, write_report
from affordwire.study.results import Results
from tests.invented import HOSTILE, LIKE_THE_PAPER, film, write_evaluation, write_study

PLAY = """Promise.all([...document.querySelectorAll('video')].map(
    async v => (v.scrollIntoView(), await v.play(), [v.videoWidth, v.duration])))"""


def study_page(folder):
    results = Results(write_study(folder, LIKE_THE_PAPER, trials=5, instruction=HOSTILE))
    cell = results.of("res-active")[0]
    film(results.media(cell), results.outcomes(cell)[0])
    return write_report(folder)


def quick_start_page(folder):
    evaluation = write_evaluation(folder / "eval", {"custom/0": "d1"}, HOSTILE)
    for outcome in read_outcomes(evaluation):
        film(evaluation, outcome)
    (folder / "run").mkdir()
    (folder / "run/metrics.jsonl").write_text('{"step": 1, "action_loss": 1.0}\n{"step": 2, "ac')
    return write_report(folder)


def comparison_page(folder):
    both = [write_evaluation(folder / one, {"custom/0": one}, HOSTILE) for one in ("d1", "11")]
    return write_comparison(compare(both, ["a", HOSTILE]), folder / "out")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_every_page_works_alone_on_a_phone(tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for write, images, videos, shown in (
            (study_page, 3, 1, "not the paper's"),
            (quick_start_page, 4, 2, "50.0% (9.5 to 90.5) of 2 episodes"),
            (comparison_page, 0, 0, f"{HOSTILE} against a: +50.0"),
        ):
            alone = write(tmp_path / f"{write.__name__} é").rename(tmp_path / "alone.html")
            page, events = browser.new_page(viewport={"width": 390, "height": 800}), []
            for kind in "request", "console", "pageerror":
                page.on(kind, lambda event, events=events: events.append(event))
            page.goto(alone.as_uri())
            assert shown in page.inner_text("header")
            assert HOSTILE in page.inner_text("#tasks")
            loaded = page.evaluate("[...document.images].map(i => i.naturalWidth > 0)")
            assert loaded == [True] * images
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert page.evaluate(PLAY) == [[512, 1]] * videos
            urls = [getattr(event, "url", str(event)) for event in events]
            assert [url for url in urls if not url.startswith("data:")] == [alone.as_uri()]
