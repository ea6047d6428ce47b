"""Writing the report of an evaluation, a study or a comparison."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from affordwire.errors import AffordwireError
from affordwire.evaluation.comparison import Comparison, Pair, find_evaluation, read_evaluation
from affordwire.evaluation.protocol import departures
from affordwire.files import read_json, write_json
from affordwire.reporting.comparison_page import comparison_page, notes
from affordwire.reporting.evaluation_page import evaluation_page
from affordwire.reporting.page import PAGE, write_files

COMPARISON = "comparison.json"
SIGNATURE = {"format_version": 1, "generator": "affordwire compare"}


def write_report(folder: Path | str) -> Path:
    """Write `folder/report.html`, and its tables under `folder/tables/`.

    Args:
        folder: The `--out` folder of `eval`, `quickstart` or `study`, or a study's results/.

    Returns:
        The page's path.

    Raises:
        AffordwireError: If the folder holds no results, or damaged ones.
    """
    folder = Path(folder)
    if studies := [one for one in (folder, folder / "results") if (one / "study.json").is_file()]:
        # SciPy and Matplotlib take longer to import than an evaluation's page takes to write.
        from affordwire.reporting.study_page import study_page
        from affordwire.study.results import Results

        page = study_page(Results(studies[0]))
    elif find_evaluation(folder):
        page = evaluation_page(read_evaluation(folder), folder / "run")
    else:
        raise AffordwireError(
            f"{folder} holds no results: it has no protocol.json or study.json. Give the --out "
            "folder of `eval`, `quickstart` or `study`."
        )
    write_files(folder, page.files())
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
    out, files = Path(out), comparison_page(comparison).files()
    _require_free(out, [COMPARISON, *files])
    write_json(out / COMPARISON, _as_json(comparison))  # First, as it marks the others as ours.
    write_files(out, files)
    return out / PAGE


def _require_free(out: Path, names: Iterable[str]) -> None:
    if find_evaluation(out) or any(out.glob("study.json")) or any(out.glob("results/study.json")):
        raise AffordwireError(
            f"{out} holds results, whose report goes there. Choose another --out."
        )
    if (out / COMPARISON).is_file():
        found = read_json(out / COMPARISON, "Choose another --out.")
        if isinstance(found, dict) and SIGNATURE.items() <= found.items():
            return
    for path in (out / name for name in names):
        if path.exists() or path.is_symlink() or path.parent.is_file():
            theirs = path.parent if path.parent.is_file() else path
            raise AffordwireError(
                f"{theirs} exists, and `compare` did not write it. Choose another --out."
            )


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
