"""The part of a study's page that goes beyond the paper: shuffled labels, and two sweeps."""

from affordwire.reporting.page import Section
from affordwire.reporting.study_diagnostics import mean_of
from affordwire.reporting.tables import Table, Value
from affordwire.study.paper import versus
from affordwire.study.results import Results


def beyond_the_paper(results: Results) -> list[Section]:
    """Each added variant against the wiring that it changes, and against no head at all."""
    rows: list[list[Value]] = []
    for variant in results.extras:
        cells = results.of(variant.name)
        rows.append(
            [
                variant.name,
                len(cells),
                results.rate(variant.name),
                results.effect(versus(variant.name, variant.wiring), corrected=False),
                results.effect(versus(variant.name, "base"), corrected=False),
                mean_of(cell.initial_loss for cell in cells),
            ]
        )
    header = ["Variant", "Seeds", "Success (%)", "Against its wiring (points)"]
    header += ["Against base (points)", "Initial action loss"]
    shared = results.study
    note = (
        "These 95% intervals are not corrected, and get no verdict. The other cells have a bridge "
        f"scale of {shared.model.get('bridge_scale')} and a λ of "
        f"{shared.train.get('affordance_weight')}. res-lazy is res-active at a scale of 0."
    )
    table = Table(
        "beyond", "Shuffled labels, the bridge's starting scale and λ", header, rows, note
    )
    return [Section("Beyond the paper", tables=[table])] if rows else []
