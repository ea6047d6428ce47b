"""How a conversion's frames lie to ours: which camera is which, how it is flipped, and how late."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Float

from affordwire.conventions import VIEWS, Rendering
from affordwire.data.demos import read_demo
from affordwire.data.lerobot.matching import Match
from affordwire.data.lerobot.prepare import stretch
from affordwire.data.lerobot.source import Source, SourceEpisode
from affordwire.errors import AffordwireError
from affordwire.sim.cameras import Cameras

EPISODES, FRAMES = 4, 6
"""How many are compared with the simulator's own pictures."""
DRAWN, COMPARED = 128, 64
OFFSETS = (-1, 0, 1)
FLIPS = {"none": (), "left to right": (1,), "top to bottom": (0,), "half a turn": (0, 1)}
"""The axes along which an image is reversed, against our convention."""
LEAST_CORRELATION = 0.7
MAJORITY = 2 / 3
MOST_ZOOM = 1.04
"""Another renderer's whole frames measure up to 1.03. This moves a label by 2% of the side."""
INSTEAD = "Use `prepare` and `export` on the demos instead."


@dataclass(frozen=True)
class Alignment:
    cameras: dict[str, tuple[str, str]]
    """For each of the conversion's cameras that is one of ours, that view and the flip."""
    offset: int
    """The image of row t shows the state of the demo's frame t + offset."""

    def frames(self, match: Match, count: int) -> np.ndarray:
        """The frames that an episode's images show, of a demo that has `count`."""
        return np.clip(match.frames + self.offset, 0, count - 1)

    def targets(self, ours: Float[np.ndarray, "row 2 2"]) -> Float[np.ndarray, "row camera 2"]:
        """Points in our views, as points in the conversion's images."""
        points = []
        for view, flip in self.cameras.values():
            point, reversed_uv = ours[:, VIEWS.index(view)], np.isin([1, 0], FLIPS[flip])
            points.append(np.where(reversed_uv, 1 - point, point))
        return np.stack(points, axis=1)


def find_alignment(source: Source, matched: Sequence[tuple[SourceEpisode, Match]]) -> Alignment:
    """Compare some frames in which the arm moves fastest with those drawn from the demos.

    Raises:
        AffordwireError: If the frames do not agree on one answer.
    """
    chosen = np.unique(np.linspace(0, len(matched) - 1, EPISODES).astype(int))
    pairs = [_pictures(source, *matched[index]) for index in chosen]
    theirs, ours = map(np.concatenate, zip(*pairs, strict=True))
    cameras, evidence = {}, []
    for camera, images in zip(source.cameras, theirs.swapaxes(0, 1), strict=True):
        flipped = np.stack(
            [np.flip(images, tuple(1 + n for n in axes)) for axes in FLIPS.values()], 1
        )
        own = np.einsum("nfyxc,novyxc->nvfo", flipped, ours) / images[0].size
        best = own.max(axis=-1)
        winner = _majority(best.reshape(len(best), -1).argmax(axis=1))
        if winner is not None:
            view, flip = divmod(winner, len(FLIPS))
            if np.median(best[:, view, flip]) >= LEAST_CORRELATION:
                cameras[camera] = VIEWS[view], list(FLIPS)[flip]
                evidence.append(own[:, view, flip])
                nearest = ours[range(len(ours)), evidence[-1].argmax(axis=1), view]
                _require_uncropped(flipped[:, flip], nearest, f"{camera} in {source.root}")
    offset = _majority(np.sum(evidence, axis=0).argmax(axis=1)) if evidence else None
    if offset is None:
        doubt = "which moment they show" if cameras else "that they show these demos"
        raise AffordwireError(
            f"the actions in {source.root} match, but its images leave doubt {doubt}. They may be "
            f"cropped, or drawn by other cameras. {INSTEAD}"
        )
    return Alignment(cameras, OFFSETS[offset])


def _pictures(
    source: Source, episode: SourceEpisode, match: Match
) -> tuple[Float[np.ndarray, "row camera y x 3"], Float[np.ndarray, "row offset view y x 3"]]:
    """The conversion's and the simulator's, standardised so that a product is a correlation."""
    demo = read_demo(match.file, match.demo, visuals=True)
    # A frame's neighbours differ from it only if the hand moves both before and after it.
    speed = np.linalg.norm(demo.actions[match.frames, :3], axis=1)
    rows = np.sort(1 + np.minimum(speed[:-2], speed[1:-1]).argsort()[-FRAMES:])
    with closing(Cameras(demo.scene.model, Rendering(DRAWN))) as cameras:
        drawn = []
        for frame in (match.frames[rows, None] + OFFSETS).ravel():
            demo.scene.restore(demo.states[frame])
            drawn.append([stretch(view, COMPARED) for view in cameras.render(demo.scene)])
    ours = np.reshape(drawn, (len(rows), len(OFFSETS), len(VIEWS), COMPARED, COMPARED, 3))
    theirs = [
        [stretch(image, COMPARED) for image in source.images(episode, camera, rows.tolist())]
        for camera in source.cameras
    ]
    return _standardised(np.swapaxes(theirs, 0, 1)), _standardised(ours)


def _standardised(images: np.ndarray) -> np.ndarray:
    centred = images - images.mean(axis=(-3, -2), keepdims=True)
    return centred / (centred.std(axis=(-3, -2, -1), keepdims=True) + 1e-6)


def _require_uncropped(theirs: np.ndarray, ours: np.ndarray, camera: str) -> None:
    """A slight crop still correlates well, but would move each label."""
    scales = []
    for pair in zip(ours, theirs, strict=True):
        first, second = (image.mean(axis=-1, dtype=np.float32) for image in pair)
        with suppress(cv2.error):  # It does not converge.
            _, warp = cv2.findTransformECC(first, second, np.eye(2, 3, dtype=np.float32))
            scales.append(np.diag(warp))
    zoom = np.median(scales, axis=0) if scales else np.inf
    if np.max(np.abs(np.log(zoom))) > np.log(MOST_ZOOM):
        raise AffordwireError(f"{camera} is cropped or padded, so labels would miss. {INSTEAD}")


def _majority(votes: np.ndarray) -> int | None:
    ranked = Counter(votes.tolist()).most_common(1)
    return ranked[0][0] if ranked and ranked[0][1] >= MAJORITY * len(votes) else None
