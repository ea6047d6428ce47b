"""openpi's and StarVLA's requests and replies, in the terms of `affordwire.interface`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np

from affordwire.embodiment import MAX_SIDE, PANDA, Embodiment
from affordwire.errors import AffordwireError
from affordwire.interface import Observation, Prediction
from affordwire.serving.wire import OPENPI_IMAGES, OPENPI_STATE

MAX_EXAMPLES = 64
MAX_PROMPT = 1000


class Openpi:
    """One observation a request. Actions are in the simulator's units. An error is a text frame."""

    def __init__(self, message: Mapping[str, Any], robot: Embodiment = PANDA) -> None:
        self._robot = robot
        self.payload = message

    def observations(self, needs_state: bool) -> list[Observation]:
        own = [f"observation/{camera}" for camera in self._robot.cameras]
        views = OPENPI_IMAGES if self._robot == PANDA else own
        keys = [*views, "prompt"] + [OPENPI_STATE] * needs_state
        if missing := [key for key in keys if key not in self.payload]:
            raise AffordwireError(
                f"the request lacks {', '.join(missing)}. This policy needs {', '.join(keys)}."
            )
        images = [self.payload[key] for key in views]
        state = _state(self.payload[OPENPI_STATE], self._robot) if needs_state else None
        seen = Observation(_views(images, self._robot), _prompt(self.payload["prompt"]), state)
        noise_key, episode, step = map(self.payload.get, ("noise_key", "episode", "step"))
        if noise_key is not None:
            if not (
                isinstance(noise_key, list)
                and len(noise_key) <= 8
                and all(map(_is_count, noise_key))
            ):
                raise AffordwireError("`noise_key` must list up to 8 whole numbers, from 0.")
            seen = replace(seen, noise_key=tuple(noise_key))
        if isinstance(episode, str | int) and _is_count(step):
            seen = replace(seen, episode=str(episode), step=step)
        return [seen]

    def reply(self, predictions: Sequence[Prediction], milliseconds: float) -> dict[str, Any]:
        (prediction,) = predictions
        reply = {"actions": prediction.actions, "server_timing": {"infer_ms": milliseconds}}
        return reply | ({"heatmaps": prediction.heatmaps} if self.payload.get("heatmaps") else {})

    def refusal(self, cause: str) -> str:
        return cause


class StarVla:
    """Many observations a request, in an optional envelope. The gripper is 1 open and 0 closed."""

    def __init__(self, message: Mapping[str, Any], robot: Embodiment = PANDA) -> None:
        self._robot = robot
        self.payload = message.get("payload", message)
        self._type = str(message.get("type", "infer"))[:80]
        identifier = message.get("request_id")
        self._id = identifier if isinstance(identifier, str | int) else "default"

    def observations(self, needs_state: bool) -> list[Observation]:
        if self._type not in ("ping", "infer", "predict_action"):
            raise AffordwireError(f"the type is {self._type!r}. Send infer or ping.")
        if not isinstance(self.payload, dict):
            raise AffordwireError("the payload is not a map. Send a map with `examples`.")
        if self._type == "ping":
            return []
        examples = self.payload.get("examples")
        listed = isinstance(examples, list) and all(isinstance(one, dict) for one in examples)
        if not (examples is not None and listed and 1 <= len(examples) <= MAX_EXAMPLES):
            raise AffordwireError(
                f"`examples` must list 1 to {MAX_EXAMPLES} maps, each with `image` and `lang`."
            )
        if needs_state and any(example.get("state") is None for example in examples):
            raise AffordwireError(
                "this policy needs the robot's state, and StarVLA's LIBERO client sends none. "
                "Add `state` to each example, use openpi's client, or train with --state none."
            )
        return [
            Observation(
                _views(example.get("image"), self._robot),
                _prompt(example.get("lang")),
                _state(example["state"], self._robot) if needs_state else None,
            )
            for example in examples
        ]

    def reply(self, predictions: Sequence[Prediction], milliseconds: float) -> dict[str, Any]:
        if self._type == "ping":
            return self._envelope(ok=True) | {"type": "ping"}
        actions = np.stack([prediction.actions for prediction in predictions])
        if self._robot.gripper:
            opened, closed = self._robot.gripper
            actions[..., -1] = (actions[..., -1] - closed) / (opened - closed)
        data = {"actions": actions}
        if self.payload.get("heatmaps"):
            data["heatmaps"] = np.array([prediction.heatmaps for prediction in predictions])
        return self._envelope(ok=True) | {"data": data, "server_timing": {"infer_ms": milliseconds}}

    def refusal(self, cause: str) -> dict[str, Any]:
        return self._envelope(ok=False) | {"error": {"message": cause}}

    def _envelope(self, ok: bool) -> dict[str, Any]:
        status = "ok" if ok else "error"
        return {"status": status, "ok": ok, "type": "inference_result", "request_id": self._id}


def dialect_of(message: Mapping[str, Any], robot: Embodiment) -> Openpi | StarVla:
    starvla = "prompt" not in message and message.keys() & {"examples", "payload", "type"}
    return (StarVla if starvla else Openpi)(message, robot)


def _is_count(value: Any) -> TypeGuard[int]:
    return isinstance(value, int) and value >= 0


def _views(images: Any, robot: Embodiment) -> Any:
    """One array or, where another robot's cameras differ in size, a list."""
    if not isinstance(images, list) or len(images) != len(robot.cameras):
        from num2words import num2words  # It loads dozens of languages.

        count = num2words(len(robot.cameras))
        raise AffordwireError(f"`image` must list {count} arrays: {', '.join(robot.cameras)}.")
    for image in images:
        if not robot.takes(image) or (robot == PANDA and image.shape != images[0].shape):
            shape = "one shape" if robot == PANDA else "shape"
            raise AffordwireError(
                f"an image is {_kind(image)}. Send all views as uint8 arrays of {shape} "
                f"({robot.view_shape}), at most {MAX_SIDE} px a side."
            )
    return np.stack(images) if len({image.shape for image in images}) == 1 else images


def _prompt(prompt: Any) -> str:
    if not isinstance(prompt, str) or not prompt.strip() or len(prompt) > MAX_PROMPT:
        raise AffordwireError(f"the instruction must be text of 1 to {MAX_PROMPT} characters.")
    return prompt


def _state(state: Any, robot: Embodiment) -> np.ndarray:
    if isinstance(state, list) and all(isinstance(value, int | float) for value in state):
        state = np.array(state, np.float64)
    size = len(robot.state)
    if not isinstance(state, np.ndarray) or state.size != size or not np.isfinite(state).all():
        raise AffordwireError(
            f"the state is {_kind(state)}. Send {size} finite numbers: {', '.join(robot.state)}."
        )
    return state.reshape(size)


def _kind(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} of shape {value.shape}"
    return f"of type {type(value).__name__}"
