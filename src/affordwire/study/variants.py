"""A row of the grid: one of the paper's wirings, or such a wiring with one setting changed."""

from dataclasses import dataclass, replace
from typing import Literal

from affordwire.model.config import WiringName
from affordwire.study import paper
from affordwire.training.config import Config

Setting = Literal["shuffle_labels", "bridge_scale", "affordance_weight"]
SUFFIXES = {
    None: "",
    "shuffle_labels": "-shuffled",
    "bridge_scale": "-scale-{:g}",
    "affordance_weight": "-lambda-{:g}",
}


@dataclass(frozen=True)
class Variant:
    wiring: WiringName
    setting: Setting | None = None
    value: float = 0

    @property
    def name(self) -> str:
        return self.wiring + SUFFIXES[self.setting].format(self.value)

    @property
    def arms(self) -> list[str]:
        """The names of its evaluations. Probe 2 is run only on the paper's own four bridges."""
        return [self.name, paper.zeroed(self.name)] if self.name in paper.BRIDGED else [self.name]

    def configure(self, config: Config, seed: int) -> Config:
        model, training = (
            replace(config.model, wiring=self.wiring),
            replace(config.train, seed=seed),
        )
        match self.setting:
            case "shuffle_labels":
                training = replace(training, shuffle_labels=True)
            case "bridge_scale":
                model = replace(model, bridge_scale=self.value)
            case "affordance_weight":
                training = replace(training, affordance_weight=self.value)
        return replace(config, model=model, train=training)
