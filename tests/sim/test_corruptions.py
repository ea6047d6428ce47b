"""LIBERO-plus's noise. benchmarks/ holds it to that benchmark's own code."""

import numpy as np
import pytest
from scipy import ndimage

from affordwire.sim.corruptions import Corruption, corrupt


@pytest.mark.parametrize("side", [96, 256])
def test_a_blur_has_the_same_strength_at_any_size(side):
    edge = np.zeros((2, side, side, 3), np.uint8)
    edge[:, :, side // 2 :] = 250
    expected = ndimage.gaussian_filter1d(edge[0] / 1, 8 * side / 256, axis=1, mode="nearest")
    assert abs(Corruption(18, 0).apply(edge, 0)[0] - expected).max() < 5


def test_each_noise_grows_with_its_severity():
    picture = ndimage.zoom(
        np.random.default_rng(0).uniform(0, 255, (16, 16, 3)), (16, 16, 1), order=1
    )
    picture = picture.astype(np.uint8)
    for first in range(1, 50, 10):
        weak, strong = (corrupt(picture, n, np.random.RandomState(0)) for n in (first, first + 9))
        assert 0 < abs(weak / 1 - picture).mean() < abs(strong / 1 - picture).mean()
