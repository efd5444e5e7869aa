from random import Random

import numpy as np
import pytest

import pictures
from palettedb.evaluation.edits import EDITS


@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_is_seeded_changes_the_picture_and_leaves_the_original(kind):
    original = pictures.synthetic(1)
    first, again = (EDITS[kind](original, Random(3)) for _ in range(2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, original)
    assert np.array_equal(original, pictures.synthetic(1))


@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_takes_any_shape_and_mode(kind):
    for seed, size in enumerate([(1, 1), (160, 1), (1, 160), (2, 3)] * 3):
        edited = EDITS[kind](pictures.solid("teal", size).convert("L"), Random(seed))
        assert edited.mode == "RGB" and min(edited.size) >= 1
