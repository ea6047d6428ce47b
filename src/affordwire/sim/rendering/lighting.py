"""OpenGL's fixed-function lighting, at the corners of faces, as MuJoCo sets it up."""

import mujoco
import numpy as np
from jaxtyping import Float

from affordwire.sim.jit import Record, Scalar, inline, kernel
from affordwire.sim.rendering.primitives import Faces

LIGHT = np.dtype(
    [
        ("position", "f4", 3),
        ("direction", "f4", 3),
        ("ambient", "f4", 3),
        ("diffuse", "f4", 3),
        ("specular", "f4", 3),
        ("attenuation", "f4", 3),
        ("cone", "f4"),  # The cosine of a spotlight's cutoff.
        ("exponent", "f4"),
        ("directional", "i4"),
    ]
)
UNLIT_AMBIENT = 0.3
"""MuJoCo's ambient light in a scene without lights."""
LANES = 48
BATCH = np.dtype(
    [
        ("position", "f4", (3, LANES)),
        ("normal", "f4", (3, LANES)),
        ("to_eye", "f4", (3, LANES)),
        ("shininess", "f4", LANES),
        ("diffuse", "f4", (3, LANES)),
        ("specular", "f4", (3, LANES)),
    ]
)
"""The corners of 16 faces side by side, so that they are lit with vector instructions."""
ZERO, ONE, TINY = np.float32(0), np.float32(1), np.float32(1e-30)
SQRT_HALF_BITS = np.float32(0.5**0.5).view(np.int32)
f32 = np.float32


def list_lights(model: mujoco.MjModel, data: mujoco.MjData, camera: int) -> np.ndarray:
    """The headlight and the model's lights, if they are on, as `LIGHT`s."""
    lights, headlight = np.zeros(model.nlight + 1, LIGHT), model.vis.headlight
    head, fixed = lights[0], lights[1:]
    head["direction"], head["directional"] = -data.cam_xmat[camera, 2::3], True
    head["ambient"], head["diffuse"] = headlight.ambient, headlight.diffuse
    head["specular"] = headlight.specular
    fixed["position"], fixed["direction"] = data.light_xpos, data.light_xdir
    fixed["ambient"], fixed["diffuse"] = model.light_ambient, model.light_diffuse
    fixed["specular"], fixed["directional"] = model.light_specular, model.light_directional
    fixed["attenuation"], fixed["exponent"] = model.light_attenuation, model.light_exponent
    fixed["cone"] = np.cos(np.radians(model.light_cutoff))
    active = np.append(headlight.active, model.light_active).astype(bool)
    if active.any():
        return lights[active]
    head["ambient"], head["diffuse"], head["specular"] = UNLIT_AMBIENT, 0, 0
    return lights[:1]


def light_corners(
    faces: Faces, owners: np.ndarray, geoms: np.ndarray, lights: np.ndarray, eye: np.ndarray
) -> Float[np.ndarray, "face 3 3"]:
    """RGB from 0 to 1 at each corner of the `faces`, which belong to the geoms `owners`."""
    colours = np.empty((len(faces), 3, 3), np.float32)
    viewer, batch = tuple(eye.astype(np.float32)), np.zeros(1, BATCH)
    _light_corners(faces, owners, geoms, lights, viewer, batch, colours)
    return colours


@kernel
def _light_corners(
    faces: np.ndarray,
    owners: np.ndarray,
    geoms: np.ndarray,
    lights: np.ndarray,
    eye: tuple,
    batches: np.ndarray,
    colours: np.ndarray,
) -> None:
    batch = batches[0]
    for first in range(0, len(faces), LANES // 3):
        count = min(LANES // 3, len(faces) - first)
        for index in range(count):
            face = np.uint64(first + index)
            _place(faces[face], geoms[owners[face]], batch, 3 * index)
        _start(batch, eye)
        for light in lights:
            _shine(light, batch)
        for index in range(count):
            face = np.uint64(first + index)
            _colour(geoms[owners[face]], batch, 3 * index, colours[face])


@inline
def _place(face: np.ndarray, geom: Record, batch: Record, lane: int) -> None:
    """Put a face's corners, in the world's frame, into three lanes."""
    x, y, z = _load(geom.pose, 0), _load(geom.pose, 1), _load(geom.pose, 2)
    origin, shininess = _load(geom.pose, 3), f32(128) * geom.shininess
    for corner in range(3):
        p, n, k = _triple(face[corner]), _triple(face[corner, 3:]), np.uint64(lane + corner)
        _store(batch.position, k, _add(_add(_add(origin, p[0], x), p[1], y), p[2], z))
        _store(batch.normal, k, _add(_add(_scale(n[0], x), n[1], y), n[2], z))
        batch.shininess[k] = shininess


@inline
def _colour(geom: Record, batch: Record, lane: int, colours: np.ndarray) -> None:
    rgb, emission, lit, specular = _triple(geom.rgba), geom.emission, geom.lit, geom.specular
    for corner in range(3):
        k = np.uint64(lane + corner)
        for channel in range(3):
            matte = rgb[channel] * (emission + lit * batch.diffuse[channel, k])
            colours[corner, channel] = min(matte + specular * batch.specular[channel, k], ONE)


@kernel
def _start(batch: Record, eye: tuple) -> None:
    for k in range(LANES):
        _store(batch.normal, k, _unit(_load(batch.normal, k)))
        _store(batch.to_eye, k, _unit(_add(eye, -ONE, _load(batch.position, k))))
        _store(batch.diffuse, k, (ZERO, ZERO, ZERO))
        _store(batch.specular, k, (ZERO, ZERO, ZERO))


@kernel
def _shine(light: Record, batch: Record) -> None:
    """Add one light to the batch's diffuse and specular sums."""
    position, attenuation = _triple(light.position), _triple(light.attenuation)
    ambient, diffuse = _triple(light.ambient), _triple(light.diffuse)
    specular, backward = _triple(light.specular), _scale(-ONE, _unit(_triple(light.direction)))
    directional, cone, exponent = light.directional, light.cone, light.exponent
    for k in range(LANES):
        to_light, strength = backward, ONE
        if not directional:
            offset = _add(position, -ONE, _load(batch.position, k))
            distance = np.sqrt(_dot(offset, offset))
            to_light = _scale(ONE / distance, offset)
            aim = _dot(to_light, backward)
            fading = _dot(attenuation, (ONE, distance, distance * distance))
            strength = _power(aim, exponent) / fading if aim > cone else ZERO
        normal = _load(batch.normal, k)
        facing = max(_dot(normal, to_light), ZERO)
        halfway = _unit(_add(to_light, ONE, _load(batch.to_eye, k)))
        alignment, shininess = _dot(normal, halfway), batch.shininess[k]
        if shininess == 0 and not directional:  # Mesa then takes both numbers from `facing`.
            alignment = shininess = facing
        gloss = _power(alignment, shininess) if facing > 0 else ZERO
        scattered = _add(ambient, facing, diffuse)
        _store(batch.diffuse, k, _add(_load(batch.diffuse, k), strength, scattered))
        _store(batch.specular, k, _add(_load(batch.specular, k), strength * gloss, specular))


@inline
def _power(base: Scalar, exponent: Scalar) -> Scalar:
    """`max(base, 0) ** exponent` within 1e-4 for a base up to 1, in steps that vectorise."""
    bits = f32(max(base, TINY)).view(np.int32)
    octaves = (bits - SQRT_HALF_BITS) >> 23
    mantissa = np.int32(bits - (octaves << 23)).view(np.float32)
    t = (mantissa - ONE) / (mantissa + ONE)
    series = t * (f32(2) + t * t * (f32(2 / 3) + t * t * f32(2 / 5)))
    logarithm = f32(np.int32(octaves)) * f32(np.log(2)) + series
    u = max(exponent * logarithm, f32(-16)) * f32(1 / 32)
    result = ONE + u * (ONE + u * (f32(1 / 2) + u * f32(1 / 6)))
    for _ in range(5):
        result *= result
    return result


@inline
def _triple(values: np.ndarray) -> tuple:
    return values[0], values[1], values[2]


@inline
def _load(rows: np.ndarray, k: int) -> tuple:
    return rows[0, k], rows[1, k], rows[2, k]


@inline
def _store(rows: np.ndarray, k: int, vector: tuple) -> None:
    rows[0, k], rows[1, k], rows[2, k] = vector


@inline
def _dot(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _add(a: tuple, weight: float, b: tuple) -> tuple:
    return a[0] + weight * b[0], a[1] + weight * b[1], a[2] + weight * b[2]


@inline
def _scale(weight: float, a: tuple) -> tuple:
    return weight * a[0], weight * a[1], weight * a[2]


@inline
def _unit(a: tuple) -> tuple:
    return _scale(ONE / np.sqrt(max(_dot(a, a), TINY)), a)
