"""The page for a study: its finding first, then the verdicts and the evidence."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from affordwire.evaluation.estimate import Estimate
from affordwire.evaluation.protocol import departures
from affordwire.reporting.figures import effects_chart
from affordwire.reporting.films import rollouts
from affordwire.reporting.labels import suite_labels
from affordwire.reporting.page import Page, Picture, Section, protocol_section
from affordwire.reporting.study_diagnostics import diagnostics
from affordwire.reporting.study_extras import beyond_the_paper
from affordwire.reporting.tables import Table, Value
from affordwire.study import paper
from affordwire.study.claims import NEGLIGIBLE, Verdict, judge
from affordwire.study.paper import PaperValue
from affordwire.study.results import APART, NEAR, Results
from affordwire.study.summary import summarise_study

PRELIMINARY = f"{paper.DAGGER} The paper took this figure from a preliminary configuration."
CORRECTION = (
    f"Intervals are corrected by Bonferroni's rule, so that those of the {len(paper.PRIMARY)} main "
    f"comparisons all hold with 95% confidence, as do those of the {len(paper.SECONDARY)} others."
)


def study_page(results: Results) -> Page:
    study, seeds = results.study, {cell.seed for cell in results.cells}
    lead = " ".join(summarise_study(results))
    sections = [_effects(results), _claims(results), _success(results), _probes(results)]
    sections += [*beyond_the_paper(results), diagnostics(results)]
    for cell in results.cells:
        if results.media(cell).is_dir():
            sections += rollouts(results.media(cell), results.outcomes(cell), results.tasks)
    sections.append(protocol_section(asdict(study)))
    return Page("The wiring study", lead, list(_cautions(results, len(seeds))), sections)


def _cautions(results: Results, seeds: int) -> Iterator[str]:
    study = results.study
    if not results.is_papers_scale:
        yield (
            f"This is not the paper's backbone, budget and protocol ({study.backbone}, "
            f"{study.train['steps']:,} steps), so it neither supports nor contradicts the paper."
        )
    yield from departures(study.protocol(results.trials))
    if missing := len(results.wirings) * seeds - len(results.of(*results.wirings)):
        yield f"Unfinished cells: {missing}. Each difference uses the seeds that both sides have."
    if any(cell.intact.trials > results.trials for cell in results.cells):
        yield f"Some cells have more trials. Only the first {results.trials} of each are used."
    if len({cell.intact.renderer for cell in results.cells}) > 1:
        yield "Some cells are in results format 1, which did not record the renderer or the assets."


def _claims(results: Results) -> Section:
    findings = dict(judge(results))
    rows = [
        [claim, one.paper, one.ours, one.verdict.words(results)] for claim, one in findings.items()
    ]
    counts = Counter(one.verdict for one in findings.values())
    holds, fails = Verdict.HOLDS.words(results), Verdict.FAILS.words(results)
    note = (
        f"A difference, in points of success, is {holds} if its interval excludes zero in the "
        f"paper's direction. Otherwise it is {fails} if the interval also excludes the paper's "
        f"value. A tie is a difference within {NEGLIGIBLE:g} points of zero. A claim about single "
        f"runs is decided only if all runs agree. {CORRECTION} {PRELIMINARY}"
    )
    title = ", ".join(f"{counts[verdict]} {verdict.words(results)}" for verdict in Verdict)
    table = Table("claims", f"Verdicts: {title}", ["Claim", "Paper", "Ours", "Verdict"], rows, note)
    return Section("The paper's claims", tables=[table])


def _success(results: Results) -> Section:
    groups = {label: [suite] for suite, label in suite_labels(results.tasks).items()}
    if len(groups) > 1:
        groups["all"] = results.suites
    suites: list[list[Value]] = []
    for wiring in results.wirings:
        suites.append([wiring, len(results.of(wiring))])
        for members in groups.values():
            tasks = [task for suite in members for task in results.tasks_of(suite)]
            published = paper.over(paper.TABLE_I[wiring], members)
            theirs = PaperValue(published, wiring in paper.PRELIMINARY)
            suites[-1] += [results.rate(wiring, tasks), theirs]
    header = ["Variant", "Seeds"]
    for label, members in groups.items():
        header += [label, f"Paper, {members[0] if len(members) == 1 else label}"]
    note = (
        "In brackets, 95% intervals over seeds and episodes; with one seed, over episodes alone. "
        f"The paper's rates are for whole suites, from one seed. {PRELIMINARY}"
    )
    by_task = [
        [f"{task}: {described.instruction}"]
        + [results.rate(wiring, [task]) for wiring in results.wirings]
        for task, described in results.tasks.items()
    ]
    by_seed = [
        [seed]
        + [
            results.rate(wiring, seeds=[seed]) if seed in results.seeds(wiring) else None
            for wiring in results.wirings
        ]
        for seed in sorted({cell.seed for cell in results.cells})
    ]
    tables = [
        Table("suites", "Success by suite (%)", header, suites, note),
        Table("seeds", "Success by seed (%)", ["Seed", *results.wirings], by_seed),
        Table("tasks", "Success by task (%)", ["Task", *results.wirings], by_task),
    ]
    return Section("Success", tables=tables)


def _differences(
    results: Results, name: str, title: str, contrasts: Iterable[paper.Contrast]
) -> list[Table]:
    rows: list[list[Value]] = [
        [
            one.name,
            len(results.seeds(*one.plus, *one.minus)),
            estimate,
            _detectable(estimate),
            results.in_paper(one),
        ]
        for one in contrasts
        if (estimate := results.effect(one))
    ]
    header = ["Comparison", "Seeds", "Difference (points)", "Smallest detectable", "Paper"]
    return [Table(name, title, header, rows, f"{CORRECTION} {PRELIMINARY}")] if rows else []


def _detectable(estimate: Estimate) -> Estimate | None:
    size = estimate.detectable
    return Estimate(size) if size and size <= 100 else None


def _effects(results: Results) -> Section:
    text = (
        "Variants with the same seed start from the same weights, see the same batches and are "
        "evaluated on the same episodes, so differences are paired. An interval needs two seeds. "
        "The smallest detectable effect is the one that this study has 80% power to find. It is "
        "blank where no possible effect is that large."
    )
    main = [part for contrast in paper.PRIMARY for part in results.unpooled(contrast)]
    others = [part for contrast in paper.SECONDARY for part in results.unpooled(contrast)]
    others = [one for one in others if one not in main]
    chart = effects_chart(results, [*main, paper.ORACLE])
    charts = [Picture("Paired differences in success", chart, name="effects")] if chart else []
    tables = _differences(results, "effects", "The main comparisons", main)
    tables += _differences(results, "other-effects", "The other comparisons", others)
    return Section("Effects", text, charts, tables)


def _probes(results: Results) -> Section:
    tables = _differences(results, "oracle", "Probe 1: the true heatmap as input", [paper.ORACLE])
    rows: list[list[Value]] = [
        [row.task, row.frames, row.median_pixels, 100 * row.near, 100 * row.not_apart]
        for row in results.oracle_agreement()
    ]
    header = ["Task", "Frames", "Median distance (px)"]
    header += [f"Within {share:.0%} of the side (%)" for share in (NEAR, APART)]
    note = "The labels look ahead in each demo. The oracle knows only the goal and current state."
    tables.append(Table("oracle-agreement", "The oracle against the labels", header, rows, note))
    zeroed = map(paper.zeroing, paper.BRIDGED)
    tables += _differences(results, "zeroing", "Probe 2: zeroing the bridge", zeroed)
    return Section("Probes", tables=tables)
