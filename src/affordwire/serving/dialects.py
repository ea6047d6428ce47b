"""openpi's and StarVLA's requests and replies, in the terms of `affordwire.interface`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np

from affordwire.conventions import GRIPPER_CLOSED, GRIPPER_OPEN, STATE_DIM, VIEWS
from affordwire.errors import AffordwireError
from affordwire.interface import Observation, Prediction
from affordwire.serving.wire import OPENPI_IMAGES, OPENPI_STATE

MAX_EXAMPLES = 64
MAX_SIDE = 2048
MAX_PROMPT = 1000


class Openpi:
    """One observation a request. Actions are in the simulator's units. An error is a text frame."""

    def __init__(self, message: Mapping[str, Any]) -> None:
        self.payload = message

    def observations(self, needs_state: bool) -> list[Observation]:
        keys = [*OPENPI_IMAGES, "prompt"] + [OPENPI_STATE] * needs_state
        if missing := [key for key in keys if key not in self.payload]:
            raise AffordwireError(
                f"the request lacks {', '.join(missing)}. This policy needs {', '.join(keys)}."
            )
        images = [self.payload[key] for key in OPENPI_IMAGES]
        state = _state(self.payload[OPENPI_STATE]) if needs_state else None
        seen = Observation(_views(images), _prompt(self.payload["prompt"]), state)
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

    def __init__(self, message: Mapping[str, Any]) -> None:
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
                _views(example.get("image")),
                _prompt(example.get("lang")),
                _state(example["state"]) if needs_state else None,
            )
            for example in examples
        ]

    def reply(self, predictions: Sequence[Prediction], milliseconds: float) -> dict[str, Any]:
        if self._type == "ping":
            return self._envelope(ok=True) | {"type": "ping"}
        actions = np.stack([prediction.actions for prediction in predictions])
        actions[..., -1] = (actions[..., -1] - GRIPPER_CLOSED) / (GRIPPER_OPEN - GRIPPER_CLOSED)
        data = {"actions": actions}
        if self.payload.get("heatmaps"):
            data["heatmaps"] = np.array([prediction.heatmaps for prediction in predictions])
        return self._envelope(ok=True) | {"data": data, "server_timing": {"infer_ms": milliseconds}}

    def refusal(self, cause: str) -> dict[str, Any]:
        return self._envelope(ok=False) | {"error": {"message": cause}}

    def _envelope(self, ok: bool) -> dict[str, Any]:
        status = "ok" if ok else "error"
        return {"status": status, "ok": ok, "type": "inference_result", "request_id": self._id}


def dialect_of(message: Mapping[str, Any]) -> Openpi | StarVla:
    starvla = "prompt" not in message and message.keys() & {"examples", "payload", "type"}
    return StarVla(message) if starvla else Openpi(message)


def _is_count(value: Any) -> TypeGuard[int]:
    return isinstance(value, int) and value >= 0


def _views(images: Any) -> np.ndarray:
    if not isinstance(images, list) or len(images) != len(VIEWS):
        raise AffordwireError("`image` must list two arrays: the third-person and the wrist view.")
    for image in images:
        side = len(images[0]) if getattr(images[0], "ndim", 0) == 3 else 0
        shaped = getattr(image, "shape", None) == (side, side, 3) and 0 < side <= MAX_SIDE
        if not shaped or image.dtype != np.uint8:
            raise AffordwireError(
                f"an image is {_kind(image)}. Send both views as uint8 arrays of one shape, "
                f"(side, side, 3), at most {MAX_SIDE} px a side."
            )
    return np.stack(images)


def _prompt(prompt: Any) -> str:
    if not isinstance(prompt, str) or not prompt.strip() or len(prompt) > MAX_PROMPT:
        raise AffordwireError(f"the instruction must be text of 1 to {MAX_PROMPT} characters.")
    return prompt


def _state(state: Any) -> np.ndarray:
    if isinstance(state, list) and all(isinstance(value, int | float) for value in state):
        state = np.array(state, np.float64)
    if not isinstance(state, np.ndarray) or state.size != STATE_DIM or not np.isfinite(state).all():
        raise AffordwireError(
            f"the state is {_kind(state)}. Send {STATE_DIM} finite numbers: the hand's position, "
            "its axis-angle rotation and the two fingers."
        )
    return state.reshape(STATE_DIM)


def _kind(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} of shape {value.shape}"
    return f"of type {type(value).__name__}"
