"""A LeRobot checkpoint as a policy, with its own processors and its own memory for each episode."""

import copy
from collections.abc import Sequence
from hashlib import file_digest
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from affordwire.conventions import ACTION_DIM, STATE_DIM, Rendering
from affordwire.data.lerobot import ACTION, IMAGES, LIBERO_CAMERAS, STATE, require_lerobot
from affordwire.errors import AffordwireError
from affordwire.interface import Observation, Policy, Prediction

VIEW_OF = {LIBERO_CAMERAS[0]: 0, LIBERO_CAMERAS[1]: 1, f"{IMAGES}wrist_image": 1}
VIEW_OF |= {"image": 0, "wrist_image": 1}
HISTORY = (
    "observation_delta_indices",
    "image_observation_delta_indices",
    "state_observation_delta_indices",
)


class LeRobotPolicy(Policy):
    """Acts as under `lerobot-eval`, with random numbers that the observation's noise key decides.

    A policy that looks only at the present has its whole queue of actions taken at once, so that
    no frame is drawn in vain. One with a history of observations gets every frame.

    Raises:
        AffordwireError: If the checkpoint cannot be loaded, or is not for LIBERO's Panda.
    """

    def __init__(self, folder: Path, device: str = "auto") -> None:
        require_lerobot()
        from affordwire.model.hardware import choose_device

        self.device = str(choose_device(device))
        self._parts = policy, preprocessor, _ = _load(folder, self.device)
        config = policy.config
        renamed: dict[str, str] = next(
            (one.rename_map for one in preprocessor.steps if hasattr(one, "rename_map")), {}
        )
        # LeRobot's processors drop a key without their prefix before they would rename it.
        keys = {
            one if one.startswith(IMAGES) else renamed.get(one, ""): n for one, n in VIEW_OF.items()
        }
        self._views = {k: n for k, n in keys.items() if renamed.get(k, k) in config.input_features}
        _require_libero(config, {renamed.get(key, key) for key in self._views}, folder)
        sides = {feature.shape[1:] for feature in config.image_features.values()}
        self.rendering = Rendering(max(map(max, sides), default=Rendering().size))
        histories = (getattr(config, name, None) or [0] for name in HISTORY)
        self._has_history = config.n_obs_steps > 1 or any(len(one) > 1 for one in histories)
        self.parameter_count = sum(parameter.numel() for parameter in policy.parameters())
        self.fingerprint = _fingerprint(folder)
        self._episodes: dict[str | None, tuple[Any, Any, Any]] = {}

    def start_episode(self, episode: str) -> None:
        """Copy all but the weights."""
        from lerobot.processor.relative_action_processor import bind_relative_anchor

        shared = {id(one): one for one in (*self._parts[0].parameters(), *self._parts[0].buffers())}
        self._episodes[episode] = parts = copy.deepcopy(self._parts, shared)
        for part in parts:
            part.reset()
        bind_relative_anchor(*parts[:2])

    def end_episode(self, episode: str) -> None:
        self._episodes.pop(episode, None)

    def act_batch(
        self, observations: Sequence[Observation], heatmaps: bool = False
    ) -> list[Prediction]:
        return [Prediction(self._act(seen)) for seen in observations]

    def _act(self, seen: Observation) -> np.ndarray:
        import torch
        from lerobot.envs.utils import prepare_canonical_observation
        from lerobot.processor.converters import (
            policy_output_to_transition,
            transition_to_policy_action,
        )

        policy, preprocessor, postprocessor = self._episodes[seen.episode]
        arrays = {key: seen.images[None, view].copy() for key, view in self._views.items()}
        arrays[STATE] = np.array([seen.state], np.float32)
        device, actions = torch.device(self.device), list[torch.Tensor]()
        with (
            torch.random.fork_rng([device] if device.type == "cuda" else []),
            torch.inference_mode(),
            torch.autocast(device.type, enabled=policy.config.use_amp),
        ):
            torch.manual_seed(np.random.default_rng(seen.noise_key).integers(2**63))
            batch = preprocessor(
                prepare_canonical_observation(arrays) | {"task": [seen.instruction]}
            )
            while not actions or (policy.count_queued_actions() and not self._has_history):
                output = policy_output_to_transition(policy.select_action(dict(batch)))
                actions.append(postprocessor(transition_to_policy_action(output)))
        return torch.cat(actions).float().cpu().numpy()


def _load(folder: Path, device: str) -> tuple[Any, Any, Any]:
    from lerobot.configs import PreTrainedConfig
    from lerobot.envs.configs import LiberoEnvConfig
    from lerobot.envs.factory import make_env_pre_post_processors
    from lerobot.policies.factory import get_policy_class, make_pre_post_processors
    from lerobot.utils.import_utils import register_third_party_plugins

    register_third_party_plugins()
    try:
        config = PreTrainedConfig.from_pretrained(folder)
        config.device = device
        if config.use_peft:
            raise ValueError("it is an adapter. Merge it into its base model first")
        if any(one.steps for one in make_env_pre_post_processors(LiberoEnvConfig(), config)):
            raise ValueError(
                f"{config.type} needs its own conversion of LIBERO's states and actions"
            )
        policy = get_policy_class(config.type).from_pretrained(folder, config=config, strict=True)
        overrides = {"device_processor": {"device": device}}
        return policy, *make_pre_post_processors(config, folder, preprocessor_overrides=overrides)
    except Exception as error:  # Each of LeRobot's policies has its own libraries.
        raise AffordwireError(f"{folder} cannot be evaluated ({error}).") from error


def _require_libero(config: Any, given: set[str], folder: Path) -> None:
    wanted = {STATE: (STATE_DIM,), ACTION: (ACTION_DIM,)}
    for key, feature in (config.input_features | config.output_features).items():
        if not (key in given or "empty_camera" in key or wanted.get(key) == tuple(feature.shape)):
            raise AffordwireError(
                f"{folder} was trained with {key} of shape {tuple(feature.shape)}. LIBERO has "
                f"{', '.join(LIBERO_CAMERAS)}, {STATE_DIM} states and {ACTION_DIM} actions."
            )


def _fingerprint(folder: Path) -> str:
    digest = xxhash.xxh3_64()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("*.json")]):
        with path.open("rb") as file:
            file_digest(file, lambda: digest)
    return digest.hexdigest()
