"""The page for a robustness profile: success by variation and level, and how the policy fails."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from affordwire.evaluation.comparison import Evaluation, count_causes
from affordwire.evaluation.estimate import Estimate
from affordwire.evaluation.failures import CAUSES
from affordwire.evaluation.protocol import departures
from affordwire.evaluation.robustness import Varied
from affordwire.evaluation.statistics import describe, tally
from affordwire.reporting.films import failure_filmstrips
from affordwire.reporting.page import Film, Page, Section, protocol_section
from affordwire.reporting.tables import Table, Value

DIFFERENCE = "Against unvaried (points)"


def robustness_page(plain: Evaluation, varied: Sequence[Varied]) -> Page:
    evaluations = [plain, *(one.evaluation for one in varied)]
    lead = f"Unvaried, {describe(_rates(plain))} of {len(plain.outcomes)} episodes succeeded."
    cautions = departures(plain.protocol)
    if unfinished := [one.name for one in evaluations if len(one.outcomes) < plain.planned]:
        cautions.append(f"Unfinished: {', '.join(unfinished)}.")
    films = [film for one in varied for film in _example(one)]
    sections = [
        Section("Profile", tables=[_profile(plain, varied)]),
        Section("Failures", tables=[_failures(evaluations)], films=films),
        protocol_section(asdict(plain.protocol)),
    ]
    return Page("Robustness", lead, cautions, sections)


def _rates(evaluation: Evaluation) -> dict:
    return tally([outcome.success for outcome in evaluation.outcomes.values()])


def _profile(plain: Evaluation, varied: Sequence[Varied]) -> Table:
    def success(evaluation: Evaluation) -> list[Value]:
        rates = _rates(evaluation)
        return [
            rates["episodes"],
            Estimate.from_fractions(rates["success_rate"], rates["interval"]),
        ]

    rows: list[list[Value]] = [[plain.name, None, *success(plain), None]]
    for one in varied:
        change = Estimate.from_fractions(one.paired.difference, one.paired.interval)
        rows.append([one.variation, one.level, *success(one.evaluation), change])
    header = ["Variation", "Level", "Episodes", "Success (%)", DIFFERENCE]
    note = (
        "In brackets, 95% intervals, which are not corrected for their number. A difference pairs "
        "each episode with the unvaried one of the same task and trial."
    )
    return Table(
        "profile", "Success by variation and level", header, rows, note, plotted=DIFFERENCE
    )


def _failures(evaluations: Sequence[Evaluation]) -> Table:
    rows: list[list[Value]] = [
        [one.name, *causes.values()]
        for one in evaluations
        if (causes := count_causes(list(one.outcomes.values())))
    ]
    return Table("failures", "Causes of failure", ["Evaluation", *CAUSES], rows)


def _example(varied: Varied) -> list[Film]:
    one = varied.evaluation
    films = failure_filmstrips(one.folder, one.outcomes.values(), one.protocol.tasks)
    return [replace(film, details=f"{one.name}: {film.details}") for film in films[:1]]
