import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from affordwire.model.heatmap import gaussian, peaks


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.floats(0, 1), st.floats(0, 1), st.sampled_from([32, 48, 128]))
def test_the_peak_of_a_label_is_its_point(u, v, side):
    found = peaks(gaussian(torch.tensor([u, v]), side, 0.03).numpy())
    assert found.tolist() == pytest.approx([u, v], abs=1e-4)


def test_a_label_is_equation_2_with_u_rightward_and_v_downward():
    label = gaussian(torch.tensor([0.705, 0.205]), 100, 0.03)
    assert label[20, 70] == pytest.approx(1)
    assert label[24, 73] == pytest.approx(math.exp(-(5**2) / (2 * 3**2)), rel=1e-4)


def test_a_point_outside_the_image_is_not_pulled_to_the_border():
    assert gaussian(torch.tensor([1.025, 0.505]), 100, 0.03).max() == pytest.approx(
        0.6065, abs=1e-3
    )
    for point in [2.0, 0.5], [math.nan, math.nan], [1e30, 0.5]:
        assert not gaussian(torch.tensor(point), 48, 0.03).any()


def test_a_flat_map_has_a_finite_peak():
    assert peaks(np.zeros((2, 8, 8))).isfinite().all()
