"""Only `make test-bounds` names this file. It fails if that pass has lost its checks."""

import numpy as np
import pytest

from palettedb.kernels.geometry import compose


def test_reading_past_an_array_raises():
    too_small = np.zeros(9)[:4].reshape(2, 2)  # of a larger buffer, so that an unchecked read is harmless
    with pytest.raises(IndexError):
        compose(too_small, np.eye(3))
