"""Only `make test-bounds` names this file. It fails if that pass has lost its checks."""

import numpy as np
import pytest

from palettedb.kernels.geometry import compose
from palettedb.kernels.planes import interpolate


def test_reading_past_an_array_raises():
    too_small = np.zeros(9)[:4].reshape(2, 2)  # of a larger buffer, so that an unchecked read is harmless
    with pytest.raises(IndexError):
        compose(too_small, np.eye(3))


def test_loading_lanes_past_an_array_raises():
    points = np.zeros(32, np.float32)
    with pytest.raises(IndexError):
        interpolate(np.zeros((2, 2), np.float32), points[:19], points, 1.0, np.zeros(20, np.float32))
