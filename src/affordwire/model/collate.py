"""From observations, as users give them, to the checked tensors of one batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, UInt8
from torch import Tensor

from affordwire.errors import AffordwireError
from affordwire.interface import Observation
from affordwire.model.network import Inputs, Network

MAX_SIDE = 2048


def collate(
    observations: Sequence[Observation], network: Network, size: int, prompt_multiple: int
) -> tuple[Inputs, Float[Tensor, "batch chunk action"]]:
    """The network's inputs, with frames resized to `size` px, and the flow's noise.

    Raises:
        AffordwireError: If an observation lacks what the network needs, or has it in another form.
    """
    instructions = [_instruction(seen) for seen in observations]
    prompts = network.backbone.prompts(instructions, prompt_multiple)
    rows = [
        (
            _frames(seen, network.embodiment.cameras, size),
            _state(seen, network),
            _oracle(seen, network),
            _noise(seen, network),
        )
        for seen in observations
    ]
    columns = [torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)]
    images, state, oracle, noise = columns
    return Inputs(images, prompts, state, oracle), noise


def as_array(values: Any, name: str, dtype: type | None = None) -> np.ndarray:
    """`np.asarray`, with an error that says which argument is no array of numbers."""
    try:
        return np.asarray(values, dtype)
    except (ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise AffordwireError(
            f"The {name} cannot be read as one array: {error} Give numbers in host memory, with "
            "all parts, such as the views, of one size."
        ) from error


def _instruction(seen: Observation) -> str:
    if not isinstance(seen.instruction, str):
        raise AffordwireError(f"The instruction is {seen.instruction!r:.60}. Give one string.")
    return seen.instruction


def _frames(
    seen: Observation, cameras: Sequence[str], size: int
) -> UInt8[np.ndarray, "view side side 3"]:
    images = as_array(seen.images, "images")
    side = images.shape[1] if images.ndim == 4 else 0
    shaped = images.shape == (len(cameras), side, side, 3) and 0 < side <= MAX_SIDE
    if images.dtype != np.uint8 or not shaped:
        raise AffordwireError(
            f"The images are {images.dtype} of shape {images.shape}. Give uint8 of shape "
            f"({len(cameras)}, side, side, 3), with the views in the order {', '.join(cameras)}, "
            f"at most {MAX_SIDE} px a side."
        )
    if side == size:
        return images
    planes = torch.from_numpy(images.copy()).permute(0, 3, 1, 2)
    planes = F.interpolate(planes, (size, size), mode="bicubic", antialias=True)
    return planes.permute(0, 2, 3, 1).numpy()


def _state(seen: Observation, network: Network) -> Float[np.ndarray, " state"]:
    names = network.embodiment.state
    if network.config.state == "none":
        return np.zeros(len(names), np.float32)
    state = as_array(seen.state, "state", np.float32)
    if state.shape != (len(names),) or not np.isfinite(state).all():
        raise AffordwireError(
            f"This policy needs the robot's state as {len(names)} finite numbers: "
            f"{', '.join(names)}. It got {seen.state!r:.80}."
        )
    return state


def _oracle(seen: Observation, network: Network) -> Float[np.ndarray, "2"]:
    if not network.config.wiring_config.oracle_view:
        return np.zeros(2, np.float32)
    oracle = as_array(seen.oracle, "oracle's point", np.float32)
    if oracle.shape != (2,):
        raise AffordwireError(
            "An oracle-input policy needs the oracle's point, which only the simulator "
            "knows. Run it with `affordwire eval`."
        )
    return oracle


def _noise(seen: Observation, network: Network) -> Float[np.ndarray, "chunk action"]:
    try:
        random = np.random.default_rng(seen.noise_key)
    except (ValueError, TypeError) as error:
        raise AffordwireError(
            f"The noise key is {seen.noise_key!r:.60}. Give non-negative integers, or None."
        ) from error
    shape = network.config.chunk, len(network.embodiment.actions)
    return random.standard_normal(shape, np.float32)
