"""The report's charts, as SVG."""

import io
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from affordwire.study.curves import Curves
from affordwire.study.paper import Contrast
from affordwire.study.results import Results

BLUE, ORANGE = "#1463a8", "#d9600b"
# As in the paper's Fig. 3: blue for concatenation, orange for residual, and light for lazy.
COLOURS = {
    "base": "#555555",
    "cat-lazy": "#8fbfe8",
    "res-lazy": "#f7bd82",
    "cat-active": BLUE,
    "res-active": ORANGE,
    "no-stop-grad": "#a8327f",
    "oracle-input": "#2d9160",
}
TITLES = {
    "action_loss": "Action loss",
    "affordance_loss": "Affordance loss",
    "bridge_ratio": "Bridge ratio",
    "peak_error_agentview": "Held-out peak error (px)",
}


def training_chart(runs: Sequence[tuple[str, Curves]]) -> bytes | None:
    """A panel for each metric, with a line for each run in its wiring's colour."""
    metrics = [name for name in TITLES if any(curves.get(name) for _, curves in runs)]
    if not metrics:
        return None
    figure = Figure(figsize=(11, 3.1), layout="constrained")
    lines = {}
    for name, axes in zip(metrics, figure.subplots(1, len(metrics), squeeze=False)[0], strict=True):
        for wiring, curves in runs:
            if curve := curves.get(name):
                steps, values = list(curve), list(curve.values())
                marker = "." if len(steps) < 15 else ""
                colour = COLOURS.get(wiring, ORANGE)
                (lines[wiring],) = axes.plot(steps, values, color=colour, lw=1.2, marker=marker)
        axes.set(title=TITLES[name], xlabel="step")
        if name == "bridge_ratio":
            axes.set_ylim(bottom=0)
        else:
            axes.set_yscale("log")
            axes.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}")
            axes.yaxis.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    if len(lines) > 1:
        shown = {wiring: lines[wiring] for wiring in COLOURS if wiring in lines}
        figure.legend(
            shown.values(), list(shown), loc="outside lower center", ncols=7, frameon=False
        )
    return _svg(figure)


def effects_chart(results: Results, contrasts: Sequence[Contrast]) -> bytes | None:
    """Each paired difference with its interval, beside the paper's value."""
    found = [(one, estimate) for one in contrasts if (estimate := results.effect(one))]
    if not found:
        return None
    figure = Figure(figsize=(9, 1.2 + 0.35 * len(found)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="#bbbbbb", lw=1)
    marks = {}
    for row, (contrast, estimate) in enumerate(found):
        if estimate.interval:
            axes.plot(estimate.interval, [row, row], color=BLUE)
        (marks["ours"],) = axes.plot(estimate.mean, row, "o", color=BLUE)
        if (theirs := results.in_paper(contrast).value) is not None:
            label = "paper, preliminary" if contrast.preliminary else "paper"
            fill = "none" if contrast.preliminary else "full"
            (marks[label],) = axes.plot(theirs, row, "D", c=ORANGE, fillstyle=fill)
    axes.set_yticks(range(len(found)), [contrast.name for contrast, _ in found])
    axes.set(xlabel="difference in success (points)", ylim=(len(found) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=3, frameon=False)
    return _svg(figure)


def _svg(figure: Figure) -> bytes:
    """The same results give the same bytes, so that a rebuilt page makes no diff."""
    written = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "affordwire"}):
        figure.savefig(written, format="svg", metadata={"Date": None})
    return written.getvalue()
