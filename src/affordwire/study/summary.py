"""What a study found, in five sentences: where it stands, and its four main comparisons."""

from affordwire.study import paper
from affordwire.study.claims import TOO_WEAK, on_success, too_weak
from affordwire.study.paper import Contrast
from affordwire.study.results import Results

CHANGES = {
    "Adding the head and an active residual bridge": paper.HEAD,
    "Starting the bridge active instead of lazy": paper.INITIALISATION,
    "Adding r to the tokens instead of concatenating it": paper.TOPOLOGY,
    "Keeping the stop-gradient": paper.STOP_GRADIENT,
}
IN_A_SENTENCE = {"cannot be told": "is neither seen nor ruled out"}


def summarise_study(results: Results) -> list[str]:
    return [_setting(results), *(_effect(results, *pair) for pair in CHANGES.items())]


def _setting(results: Results) -> str:
    cell = (results.of("base") or results.cells)[0]
    scale = "at the paper's scale" if results.is_papers_scale else "not at the paper's scale"
    return (
        f"A {cell.name} policy of {cell.parameters / 1e6:,.2f}M parameters succeeds in "
        f"{results.rate(cell.name).mean:.1f}% of episodes, in a study that is {scale} "
        f"(tasks: {len(results.tasks)}, seeds: {len(results.seeds(cell.name))})."
    )


def _effect(results: Results, change: str, contrast: Contrast) -> str:
    if results.effect(contrast) is None:
        return f"{change} has not been tried yet."
    if too_weak(results, contrast.plus + contrast.minus):
        return f"{change} cannot be judged {TOO_WEAK}."
    parts = results.unpooled(contrast)
    if len(parts) == 1:
        return f"{change} {_outcome(results, contrast)}."
    each = "; and ".join(f"{one.name} {_outcome(results, one)}" for one in parts)
    return f"{change} has two different effects: {each}."


def _outcome(results: Results, contrast: Contrast) -> str:
    effect, claimed = results.effect(contrast), results.in_paper(contrast).value
    assert effect is not None and claimed is not None
    interval = " ({:+z.1f} to {:+z.1f})".format(*effect.interval) if effect.interval else ""
    verdict = on_success(results, 1 if claimed >= 0 else -1, [contrast]).verdict.words(results)
    return (
        f"changes success by {effect.mean:+z.1f} points{interval}, so an effect like the paper's "
        f"{claimed:+z.1f} {IN_A_SENTENCE.get(verdict, f'is {verdict}')}"
    )
