"""Writing the report of an evaluation, a robustness profile, a study or a comparison."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from affordwire.errors import AffordwireError
from affordwire.evaluation.comparison import Comparison, Pair, find_evaluation, read_evaluation
from affordwire.evaluation.protocol import departures
from affordwire.evaluation.robustness import UNVARIED, read_robustness
from affordwire.files import read_json, write_json
from affordwire.reporting.comparison_page import comparison_page, notes
from affordwire.reporting.evaluation_page import evaluation_page
from affordwire.reporting.page import PAGE, write_files
from affordwire.reporting.robustness_page import robustness_page

COMPARISON = "comparison.json"
OTHER_OUT = "Choose another --out."
PAGE_MARK = b"default-src 'none'; img-src data:; media-src data:;"
"""In the head of every page."""
TABLES_MARK = "tables/protocol.md", b"## Settings\n\n| Setting |"
"""A file that is among the tables of every report, and how it begins."""
SIGNATURE = {"format_version": 1, "generator": "affordwire compare"}


def write_report(folder: Path | str) -> Path:
    """Write `folder/report.html`, and its tables under `folder/tables/`.

    Args:
        folder: The `--out` folder of `eval`, `robustness`, `quickstart` or `study`, or results/.

    Returns:
        The page's path.

    Raises:
        AffordwireError: If the folder holds no results or damaged ones, or if the report would
            replace a file that is not part of a report.
    """
    folder = Path(folder).expanduser()
    if study := _find_study(folder):
        # SciPy and Matplotlib take longer to import than an evaluation's page takes to write.
        from affordwire.reporting.study_page import study_page
        from affordwire.study.results import Results

        page = study_page(Results(study))
    elif find_evaluation(folder):
        page = evaluation_page(read_evaluation(folder), folder / "run")
    elif find_evaluation(folder / UNVARIED):
        page = robustness_page(*read_robustness(folder))
    else:
        raise AffordwireError(
            f"{folder} holds no results: it has no protocol.json or study.json. Give the --out "
            "folder of `eval`, `quickstart` or `study`."
        )
    files = page.files()
    _require_unused(folder, _not_of_a_report(folder, files), "Move it away.")
    write_files(folder, files)
    return folder / PAGE


def write_comparison(comparison: Comparison, out: Path | str) -> Path:
    """Write a comparison's page, its tables and comparison.json.

    Args:
        comparison: What `affordwire.evaluation.comparison.compare` returned.
        out: The folder. An earlier comparison in it is replaced.

    Returns:
        The page's path.

    Raises:
        AffordwireError: If that would replace a file that is not part of a comparison.
    """
    out, files = Path(out).expanduser(), comparison_page(comparison).files()
    if find_evaluation(out) or _find_study(out):
        raise AffordwireError(f"{out} holds results and their own report. {OTHER_OUT}")
    if not _holds_comparison(out):
        _require_unused(out, [COMPARISON, *files], OTHER_OUT)
    write_json(out / COMPARISON, _as_json(comparison))  # First, as it marks the others as ours.
    write_files(out, files)
    return out / PAGE


def _find_study(folder: Path) -> Path | None:
    places = folder, folder / "results"
    return next((place for place in places if (place / "study.json").is_file()), None)


def _holds_comparison(out: Path) -> bool:
    found = (out / COMPARISON).is_file() and read_json(out / COMPARISON, OTHER_OUT)
    return isinstance(found, dict) and SIGNATURE.items() <= found.items()


def _not_of_a_report(folder: Path, names: Iterable[str]) -> list[str]:
    """Those of a report's files that an earlier report here does not account for."""

    def has(name: str, mark: bytes) -> bool:
        if not (folder / name).is_file():
            return False
        with (folder / name).open("rb") as file:
            return mark in file.read(1000).replace(b"\r", b"")

    own_page, own_tables = has(PAGE, PAGE_MARK), has(*TABLES_MARK)
    return [name for name in names if not (own_page if name == PAGE else own_page or own_tables)]


def _require_unused(folder: Path, names: Iterable[str], remedy: str) -> None:
    for path in (folder / name for name in names):
        taken = path.parent if path.parent.is_file() else path
        if taken.exists() or taken.is_symlink():
            raise AffordwireError(f"{taken} exists, and this command did not write it. {remedy}")


def _as_json(comparison: Comparison) -> dict[str, Any]:
    evaluations = [
        {
            "name": evaluation.name,
            "departures": departures(evaluation.protocol),
            "failures": comparison.failures(evaluation),
            "protocol": evaluation.protocol.to_json(),
        }
        for evaluation in comparison.evaluations
    ]
    pairs = [_pair_as_json(pair) for pair in comparison.pairs]
    return SIGNATURE | {
        "comparisons": pairs,
        "notes": notes(comparison),
        "evaluations": evaluations,
    }


def _pair_as_json(pair: Pair) -> dict[str, Any]:
    return {
        "a": pair.a.name,
        "b": pair.b.name,
        **asdict(pair.overall),
        "suites": {suite: asdict(result) for suite, result in pair.suites.items()},
        "tasks": {task: asdict(result) for task, result in pair.tasks.items()},
        "axes": {axis: asdict(result) for axis, result in pair.axes.items()},
        "disagreements": [
            {
                "suite": a.suite,
                "task_index": a.task_index,
                "trial": a.trial,
                "succeeded": "a" if a.success else "b",
            }
            for a, _ in pair.disagreements
        ],
    }
