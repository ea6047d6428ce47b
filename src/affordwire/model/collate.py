"""From observations, as users give them, to the checked tensors of one batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, UInt8
from torch import Tensor

from affordwire.embodiment import MAX_SIDE, PANDA, Embodiment
from affordwire.errors import AffordwireError
from affordwire.interface import Observation
from affordwire.model.network import Inputs, Network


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
            _frames(seen, network.embodiment, size),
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
    seen: Observation, robot: Embodiment, size: int
) -> UInt8[np.ndarray, "view side side 3"]:
    cameras, given = robot.cameras, seen.images
    if robot != PANDA and isinstance(given, list | tuple):  # Its cameras may differ in size.
        views = arrays = [as_array(view, "images") for view in given]
    else:
        arrays = [as_array(given, "images")]
        views = list(np.atleast_1d(arrays[0]))
    if len(views) != len(cameras) or not all(map(robot.takes, views)):
        kinds = " and ".join(f"{one.dtype} of shape {one.shape}" for one in arrays)
        raise AffordwireError(
            f"The images are {kinds:.200}. Give uint8 of shape "
            f"({len(cameras)}, {robot.view_shape}), with the views in the order "
            f"{', '.join(cameras)}, at most {MAX_SIDE} px a side."
        )
    return np.stack([_resized(view, size) for view in views])


def _resized(view: np.ndarray, size: int) -> UInt8[np.ndarray, "side side 3"]:
    if view.shape[:2] == (size, size):
        return view
    planes = torch.from_numpy(view[None].copy()).permute(0, 3, 1, 2)
    planes = F.interpolate(planes, (size, size), mode="bicubic", antialias=True)
    return planes[0].permute(1, 2, 0).numpy()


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
