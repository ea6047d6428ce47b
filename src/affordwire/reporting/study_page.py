"""The page for a study: verdicts first, then the evidence."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean

from affordwire.files import read_json
from affordwire.reporting.figures import effects_chart, training_chart
from affordwire.reporting.page import Page, Picture, Section, departures, rollouts, settings_table
from affordwire.reporting.tables import MARK, Figure, Table, Value
from affordwire.study import paper
from affordwire.study.claims import NEGLIGIBLE, judge
from affordwire.study.results import APART, NEAR, Results, instruction_picture
from affordwire.study.statistics import Estimate, rate

PRELIMINARY = f"{MARK} The paper took this figure from a preliminary configuration."


def study_page(results: Results) -> Page:
    study, protocol = results.study, results.study["evaluation"]
    backbone, seeds = study["model"]["backbone"], {cell.seed for cell in results.cells}
    lead = (
        f"Backbone: {backbone}. Variants: {len(results.wirings)}. Seeds: {len(seeds)}. Steps: "
        f"{study['train']['steps']:,}. Tasks: {len(results.tasks)}. Trials a task: "
        f"{protocol['trials']}."
    )
    cautions = departures(protocol["draft"], protocol["fresh_scenes"])
    if backbone != paper.BACKBONE:
        cautions.append(
            "This is not the paper's backbone. The verdicts hold for this one at this budget, and "
            "neither confirm nor refute the paper at its own scale."
        )
    if not results.whole_suites:
        cautions.append("Only some of a suite's tasks were run. The paper's figures are for all.")
    if protocol["max_steps"]:
        cautions.append(f"Episodes ended at {protocol['max_steps']} steps, not the suites' limits.")
    if missing := len(results.wirings) * len(seeds) - len(results.cells):
        cautions.append(f"Unfinished cells: {missing}. Each difference uses the seeds it has.")
    sections = [_claims(results), _success(results), _effects(results), _probes(results)]
    sections.append(_diagnostics(results))
    for cell in results.cells:
        media = results.media(cell)
        sections += rollouts(media, results.outcomes(cell), results.tasks)
    sections.append(Section("Protocol", tables=[settings_table("protocol", "Settings", study)]))
    return Page("The wiring study", lead, cautions, sections)


def _claims(results: Results) -> Section:
    rows = [[claim, one.paper, one.ours, one.verdict] for claim, one in judge(results)]
    counts = Counter(row[-1] for row in rows)
    note = (
        "A difference, in points of success, is supported if its 95% interval excludes zero in the "
        "paper's direction. Otherwise it is contradicted if the interval also rules out the "
        f"paper's value. No change means within {NEGLIGIBLE:g} points. A claim about single runs "
        "is decided only if all runs agree. The intervals are not corrected for the number of "
        f"claims. {PRELIMINARY}"
    )
    title = ", ".join(f"{counts[v]} {v}" for v in ("supported", "contradicted", "unresolved"))
    table = Table("claims", title, ["Claim", "Paper", "Ours", "Verdict"], rows, note)
    return Section("The paper's claims", tables=[table])


def _success(results: Results) -> Section:
    groups = {suite: [suite] for suite in results.suites}
    if len(groups) > 1:
        groups["all"] = results.suites
    suites: list[list[Value]] = []
    for wiring in results.wirings:
        suites.append([wiring, len(results.of(wiring))])
        for members in groups.values():
            tasks = [task for suite in members for task in results.tasks_of(suite)]
            theirs = Figure(paper.over(paper.TABLE_I[wiring], members), wiring in paper.PRELIMINARY)
            suites[-1] += [rate(results.successes(wiring, tasks)), theirs]
    header = ["Variant", "Seeds", *(name for g in groups for name in (g, f"Paper, {g}"))]
    note = (
        "In brackets, 95% intervals over seeds and episodes; with one seed, over episodes alone. "
        f"The paper's rates are for whole suites, from one seed. {PRELIMINARY}"
    )
    by_task = [
        [f"{task}: {described['instruction']}"]
        + [rate(results.successes(wiring, [task])) for wiring in results.wirings]
        for task, described in results.tasks.items()
    ]
    by_seed = [
        [seed]
        + [
            rate(results.successes(wiring, seeds=[seed])) if seed in results.seeds(wiring) else None
            for wiring in results.wirings
        ]
        for seed in sorted({cell.seed for cell in results.cells})
    ]
    tables = [
        Table("suites", "By suite (%)", header, suites, note),
        Table("seeds", "By seed (%)", ["Seed", *results.wirings], by_seed),
        Table("tasks", "By task (%)", ["Task", *results.wirings], by_task),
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
            Estimate(estimate.detectable) if estimate.detectable else None,
            Figure(one.in_paper(results.suites), one.preliminary),
        ]
        for one in contrasts
        if (estimate := results.effect(one))
    ]
    header = ["Comparison", "Seeds", "Difference (points)", "Smallest detectable", "Paper"]
    return [Table(name, title, header, rows, PRELIMINARY)] if rows else []


def _effects(results: Results) -> Section:
    text = (
        "Variants that share a seed start from the same weights, see the same batches and meet "
        "the same episodes, so differences are taken pair by pair. An interval needs two seeds. "
        "The smallest detectable effect is the one that such a study finds four times in five."
    )
    chart = effects_chart(results)
    charts = [Picture("Paired differences in success", chart)] if chart else []
    tables = _differences(results, "effects", "Paired differences", paper.EFFECTS)
    return Section("Effects", text, charts, tables)


def _probes(results: Results) -> Section:
    tables = _differences(results, "oracle", "Probe 1: the true heatmap as input", [paper.ORACLE])
    rows = [
        [
            row["task"],
            row["frames"],
            row["median_pixels"],
            100 * row["near"],
            100 * row["not_apart"],
        ]
        for row in read_json(results.folder / "oracle.json")["agreement"]
    ]
    header = ["Task", "Frames", "Median distance (px)"]
    header += [f"Within {share:.0%} of the side (%)" for share in (NEAR, APART)]
    note = "The labels look ahead in each demo. The oracle knows only the goal and the present."
    tables.append(Table("oracle-agreement", "The oracle against the labels", header, rows, note))
    silenced = [
        paper.zeroing(f"{wiring}: zeroed against intact", (wiring,))
        for wiring in paper.LAZY + paper.ACTIVE
    ]
    tables += _differences(results, "zeroing", "Probe 2: zeroing the bridge", silenced)
    return Section("Probes", tables=tables)


def _diagnostics(results: Results) -> Section:
    def mean(values: Iterable[float | None], scale: float = 1) -> float | None:
        known = [value for value in values if value is not None]
        return scale * fmean(known) if known else None

    training: list[list[Value]] = []
    swaps: list[list[Value]] = []
    finals = "action_loss", "bridge_ratio", "peak_error_agentview", "peak_error_wrist"
    for wiring in results.wirings:
        cells = results.of(wiring)
        training.append([wiring, mean(cell.opening_loss for cell in cells)])
        training[-1] += [mean(cell.final(name) for cell in cells) for name in finals]
        if probes := [cell.instructions for cell in cells if cell.instructions]:
            moves = [mean(p[name] for p in probes) for name in ("moved_pixels", "control_pixels")]
            swaps.append([wiring, *moves, mean((probe["followed"] for probe in probes), 100)])
    header = ["Variant", "Opening action loss", "Final action loss", "Final bridge over identity"]
    header += ["Peak error, third-person (px)", "Peak error, wrist (px)"]
    note = f"Means over seeds. Peak errors are medians on held-out demos, at {results.size} px."
    tables = [Table("training", "Losses, bridge and head", header, training, note)]
    header = ["Variant", "Another target: peak moves (px)", "Same target: peak moves (px)"]
    note = (
        "A held-out demo's first frame, under the other instructions of its scene. The peak has "
        "followed if it lies nearer to the new task's usual first target than to the old one's."
    )
    if swaps:
        title = "When only the instruction changes"
        tables.append(Table("instructions", title, [*header, "Followed (%)"], swaps, note))
    gallery = [
        Picture(instruction, picture.read_bytes(), "image/jpeg")
        for cell in results.cells
        for index, instruction in enumerate(
            cell.instructions["pictured"] if cell.instructions else []
        )
        if (picture := instruction_picture(results.media(cell), index)).exists()
    ]
    chart = training_chart([(cell.wiring, cell.curves) for cell in results.cells])
    return Section("Diagnostics", "", [Picture("Training curves", chart)], tables, gallery)
