"""Our network as one of LeRobot's policies."""

from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from lerobot.policies import PreTrainedPolicy
from torch import Tensor

from affordwire.conventions import Rendering
from affordwire.data.lerobot import ACTION, STATE
from affordwire.data.lerobot.robot import embodiment_of
from affordwire.data.lerobot.source import Source
from affordwire.errors import AffordwireError
from affordwire.model.checkpoint import build_described
from affordwire.model.header import Provenance, make_header, parse_header
from affordwire.model.network import Inputs, Supervision
from affordwire.plugins.configuration_affordwire import AffordwireConfig
from affordwire.training.batches import draw_flow, require_labels
from affordwire.training.start import initialise

Batch = dict[str, Any]


class AffordwirePolicy(PreTrainedPolicy):
    """LeRobot's processors drop the `affordance.*` features, so labels are looked up by `index`."""

    config_class = AffordwireConfig
    name = "affordwire"

    def __init__(self, config: AffordwireConfig, dataset_meta: Any = None, **_: Any) -> None:
        super().__init__(config)
        config.validate_features()
        source = Source(Path(dataset_meta.root)) if dataset_meta else None
        if config.header:
            header = parse_header(config.header, path := Path("config.json"))
            self.network = build_described(path, header, header.model)
        elif source:
            self._initialise(source)
        else:
            raise AffordwireError("this policy is untrained. Give --policy.path a checkpoint.")
        if source:
            self._training = config.settings.train
            targets = [source.targets(one, self._cameras) for one in source.episodes]
            self._targets = torch.tensor(np.concatenate(targets), dtype=torch.float32)
            require_labels(self.network.config, self._targets.numpy(), source.root)
        self.reset()

    def reset(self) -> None:
        self._action_queue: deque[Tensor] = deque()

    def get_optim_params(self) -> list[dict[str, Any]]:
        backbone = dict.fromkeys(self.network.backbone.parameters())
        return [
            {"params": [one for one in self.parameters() if one not in backbone]},
            {"params": list(backbone), "lr": self.config.learning_rates[0]},
        ]

    def forward(self, batch: Batch) -> tuple[Tensor, dict[str, float]]:
        """The loss of Eq. 4, and its two terms."""
        actions = batch[ACTION]
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        draws = draw_flow(random, len(actions), self._training.noise_draws, actions.shape[1:])
        parts = self._targets[batch["index"].cpu().flatten()], *map(torch.from_numpy, draws)
        supervision = Supervision(actions, *(part.to(actions.device) for part in parts))
        action, affordance = self.network(self._inputs(batch), supervision)
        if affordance is None:
            return action, {"action_loss": action.item()}
        weight = self.config.affordance_weight
        loss = action + affordance * (
            self._training.affordance_weight if weight is None else weight
        )
        return loss, {"action_loss": action.item(), "affordance_loss": affordance.item()}

    @torch.no_grad()
    def predict_action_chunk(self, batch: Batch, noise: Tensor | None = None) -> Tensor:
        inputs = self._inputs(batch)
        shape = len(inputs.images), self.network.config.chunk, len(self.network.embodiment.actions)
        noise = torch.randn(shape, device=inputs.images.device) if noise is None else noise
        return self.network.predict(inputs, noise)[0]

    def select_action(self, batch: Batch, noise: Tensor | None = None) -> Tensor:
        if not self._action_queue:
            chunk = self.predict_action_chunk(batch, noise)[:, : self.network.config.action_steps]
            self._action_queue.extend(chunk.transpose(0, 1))
        return self._action_queue.popleft()

    @property
    def _cameras(self) -> list[str]:
        return [key for key, one in self.config.image_features.items() if one.shape[0] == 3]

    def _initialise(self, source: Source) -> None:
        if self._cameras != source.cameras:
            raise AffordwireError(
                f"this policy takes the dataset's RGB cameras as they are named there "
                f"({', '.join(source.cameras)}). Drop --rename_map and --policy.input_features."
            )
        if source.action != ACTION or not all(
            one.startswith("observation.") for one in self._cameras
        ):
            raise AffordwireError(
                f"LeRobot passes on only `{ACTION}` and `observation.*`, and {source.root} has "
                "other keys. `affordwire prepare` and then `export` rename them."
            )
        robot = embodiment_of(source, self._cameras)
        self.network = initialise(self.config.model, torch.initial_seed() % 2**32, robot)
        read = source.actions, source.states
        self.network.scaling.fit(*(np.concatenate([*map(f, source.episodes)]) for f in read))
        rendering = Rendering(self.network.config.image_size)
        self.config.header = make_header(self.network, Provenance(rendering, {})).to_json()

    def _inputs(self, batch: Batch) -> Inputs:
        size = (self.network.config.image_size,) * 2
        views = [
            F.interpolate(batch[key], size, mode="bicubic", antialias=True) for key in self._cameras
        ]
        images = (255 * torch.stack(views, 1)).round().clamp(0, 255).byte().permute(0, 1, 3, 4, 2)
        blank = torch.zeros(len(images), 2, device=images.device)
        tasks = [batch["task"]] if isinstance(batch["task"], str) else batch["task"]
        prompts = self.network.backbone.prompts(tasks).to(images.device)
        return Inputs(images, prompts, batch.get(STATE, blank[:, :0]), blank)
