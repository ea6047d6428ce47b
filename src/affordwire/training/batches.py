"""The stream of training batches. A step's samples, noise and shifts follow from the seed alone.

So there is no random state and no data position to save, and the number of processes changes
nothing: each draws the whole step's numbers and keeps its share.
"""

from collections import defaultdict, deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, Int, UInt8
from numpy.lib.stride_tricks import sliding_window_view

from affordwire.data.dataset import Dataset
from affordwire.errors import AffordwireError
from affordwire.model.config import ModelConfig
from affordwire.model.network import Inputs, Network, Supervision
from affordwire.training.config import TrainConfig

Batch = tuple[Inputs, Supervision]
ORDER, DRAWS, LABELS = 0, 1, 2  # Separate streams of random numbers.
LAST_TIME = 0.999


class Batches:
    def __init__(
        self, dataset: Dataset, network: Network, config: TrainConfig, share: slice = slice(None)
    ) -> None:
        if network.config.wiring_config.oracle_view:
            require_oracle(dataset)
        self.dataset, self.config, self.share = dataset, config, share
        self.chunk, self.embodiment = network.config.chunk, network.embodiment
        self.prompts = network.backbone.prompts([e.instruction for e in dataset.episodes]).numpy()
        held_out = held_out_episodes(dataset, config.held_out)
        is_held_out = np.isin(dataset.frames["episode"], held_out)
        self.training, self.held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
        self._labelled_as = np.arange(len(dataset))
        if config.shuffle_labels:
            random = np.random.default_rng([config.seed, LABELS])
            self._labelled_as[self.training] = random.permutation(self.training)
        self._order = lru_cache(maxsize=2)(self._shuffle)

    def inputs(self, samples: Int[np.ndarray, " n"]) -> Inputs:
        rows = self.dataset.frames[samples]
        prompts, state = self.prompts[rows["episode"]], rows["state"].copy()
        arrays = self.dataset.images(samples), prompts, state, rows["oracle"].copy()
        return Inputs(*map(torch.from_numpy, arrays))

    def at(self, step: int) -> Batch:
        """This process's share of a step's batch. The first step is 0."""
        size, draws, shift = self.config.batch_size, self.config.noise_draws, self.config.shift
        action_dim, views = len(self.embodiment.actions), len(self.embodiment.cameras)
        random = np.random.default_rng([self.config.seed, DRAWS, step])
        noise, time = draw_flow(random, size, draws, (self.chunk, action_dim))
        moves = random.integers(-shift, shift + 1, (size, views, 2))
        noise, time, moves = noise[self.share], time[self.share], moves[self.share]

        samples = self._samples(step)
        inputs = self.inputs(samples)
        targets = self.dataset.frames["targets"][self._labelled_as[samples]]
        if shift:
            moved = (moves / self.dataset.settings.rendering.size).astype(np.float32)
            targets = targets + moved
            inputs = inputs._replace(
                images=torch.from_numpy(shift_images(inputs.images.numpy(), moves, shift)),
                oracle=inputs.oracle + torch.from_numpy(moved[:, 0]),
            )
        actions = self.dataset.chunks(samples, self.chunk)
        return inputs, Supervision(*map(torch.from_numpy, (actions, targets, noise, time)))

    def stream(self, start: int, threads: int, pin: bool = False) -> Generator[Batch, None, None]:
        """The batches from `start` on, read ahead. File reads and JPEG decoding release the GIL."""

        def load(step: int) -> Batch:
            inputs, supervision = self.at(step)
            if not pin:
                return inputs, supervision
            pinned = torch.Tensor.pin_memory
            return Inputs(*map(pinned, inputs)), Supervision(*map(pinned, supervision))

        # A new thread starts on GPU 0, where pinning would open a context for every process.
        device = torch.cuda.current_device() if pin else -1
        with ThreadPoolExecutor(threads, "loader", torch.cuda.set_device, (device,)) as pool:
            ahead: deque[Future[Batch]] = deque()
            for step in range(start, self.config.steps):
                ahead.append(pool.submit(load, step))
                if len(ahead) > threads:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def _samples(self, step: int) -> Int[np.ndarray, " n"]:
        """A step takes the next samples of an endless sequence of shuffled epochs."""
        size = self.config.batch_size
        drawn = step * size + np.arange(size)[self.share]
        epochs, places = np.divmod(drawn, len(self.training))
        return np.array([self._order(int(e))[p] for e, p in zip(epochs, places, strict=True)])

    def _shuffle(self, epoch: int) -> Int[np.ndarray, " n"]:
        return np.random.default_rng([self.config.seed, ORDER, epoch]).permutation(self.training)


def draw_flow(
    random: np.random.Generator, size: int, draws: int, chunk_shape: Sequence[int]
) -> tuple[Float[np.ndarray, "size draw chunk action"], Float[np.ndarray, "size draw"]]:
    """The noise and the flow times of Eq. 1."""
    noise = random.standard_normal((size, draws, *chunk_shape), np.float32)
    time = np.maximum(1 - random.beta(1.5, 1, (size, draws)) / LAST_TIME, 0)
    return noise, time.astype(np.float32)


def held_out_episodes(dataset: Dataset, count: int) -> list[int]:
    """The last `count` episodes of each task that has more than that."""
    tasks = defaultdict(list)
    for number, episode in enumerate(dataset.episodes):
        tasks[episode.suite, episode.task].append(number)
    held_out = []
    for episodes in tasks.values():
        if len(episodes) > count > 0:
            held_out += episodes[-count:]
    return held_out


def require_labels(model: ModelConfig, targets: np.ndarray, data: Path) -> None:
    """A head that is never taught would feed the expert noise."""
    if model.wiring_config.head and not np.isfinite(targets).any():
        raise AffordwireError(
            f"{data} has no contact labels, which the head of {model.wiring} needs. Choose the "
            "wiring `base`. A conversion of LIBERO gets labels from `affordwire label --join`."
        )


def require_oracle(dataset: Dataset) -> None:
    """A blank third image in training, and a true one in evaluation, would spoil the probe."""
    has_oracle = np.isfinite(dataset.frames["oracle"]).all(axis=1)
    blank = np.setdiff1d(range(len(dataset.episodes)), dataset.frames["episode"][has_oracle])
    if len(blank):
        episode = dataset.episodes[blank[0]]
        raise AffordwireError(
            f"{episode.source} {episode.demo} has no oracle, which oracle-input needs. Put the "
            "BDDL file that it was recorded with beside it, and run `affordwire prepare` again."
        )


def shift_images(
    images: UInt8[np.ndarray, "n view side side 3"], moves: Int[np.ndarray, "n view 2"], most: int
) -> UInt8[np.ndarray, "n view side side 3"]:
    """Move each image right and down by its own number of pixels, repeating its edges."""
    padded = np.pad(images, [(0, 0), (0, 0), (most, most), (most, most), (0, 0)], mode="edge")
    windows = sliding_window_view(padded, images.shape[2:], axis=(2, 3, 4))
    sample, view = np.indices(moves.shape[:2])
    return windows[sample, view, most - moves[..., 1], most - moves[..., 0], 0]
