"""Starting a new run from the weights of another."""

from dataclasses import asdict
from pathlib import Path

from affordwire.errors import AffordwireError
from affordwire.model.checkpoint import read_header, read_tensors
from affordwire.model.config import WIRINGS, ModelConfig
from affordwire.model.network import Network, build

FREE = ("wiring", "pretrained", "sigma", "flow_steps")  # Settings that the weights do not fix.


def warm_start(config: ModelConfig, seed: int, origin: Path) -> Network:
    """Take the origin's weights and, since they only make sense with them, its data statistics.

    A head and a bridge are new if the origin has none, and dropped if this wiring has none.
    """
    header = read_header(origin)
    theirs, ours = header["model"], asdict(config)
    misfits = [name for name in ours if name not in FREE and ours[name] != theirs[name]]
    wirings = WIRINGS[theirs["wiring"]], config.wiring_config
    topologies = {wiring.topology for wiring in wirings if wiring.head}
    if len(topologies) > 1 or wirings[0].oracle_view != wirings[1].oracle_view:
        misfits.append("wiring")
    if misfits:
        raise AffordwireError(
            f"{origin} has another architecture: its {misfits[0]} is {theirs[misfits[0]]}, not "
            f"{ours[misfits[0]]}. Give --config with the config.json of its run."
        )
    network = build(config, seed, header["backbone"])
    tensors = read_tensors(origin)
    network.load_state_dict(
        {
            name: tensors.get(name, new) if name.startswith("wiring.") else tensors[name]
            for name, new in network.state_dict().items()
        }
    )
    return network
