import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palettedb.methods.copies.features.tiles import (
    TILE,
    bold_contrast,
    box_of_overlap,
    code_tiles,
    paint_tiles,
)
from samples import noise, seeds, shapes


@given(seeds, shapes(1, 70))
def test_print_is_painted_back_within_half_a_step_and_the_rest_is_left(seed, shape):
    page = np.where(noise(seed, shape) < 60, noise(seed + 1, shape, 0, 200), 250).astype(np.uint8)
    kept, ends, levels = code_tiles(page)
    painted = np.full(shape, -1, np.float32)
    known = paint_tiles(painted, kept, ends, levels) == 1
    assert (known == kept.repeat(TILE, 0).repeat(TILE, 1)[: shape[0], : shape[1]]).all()
    assert known[:TILE, :TILE].all() or min(shape) < TILE
    assert (np.abs(painted - page)[known] <= 255 / 7 / 2).all() and (painted[~known] == -1).all()


def test_a_bare_page_and_an_even_texture_keep_no_tiles():
    for low, high in (240, 250), (50, 200):
        assert not code_tiles(noise(0, (48, 64), low, high).astype(np.uint8))[0].any()


def test_dense_grey_print_on_rough_paper_is_kept():
    paper, ink = noise(0, (48, 64), 215, 250), noise(1, (48, 64), 90, 200)
    assert code_tiles(np.where(noise(2, (48, 64)) < 80, ink, paper).astype(np.uint8))[0].all()


@given(st.lists(st.tuples(st.integers(0, 255), st.integers(0, 255)).map(sorted), min_size=1))
def test_the_bold_contrast_is_the_ninetieth_percentile(pairs):
    ends = np.array(pairs, np.uint8)
    assert bold_contrast(ends) == pytest.approx(np.percentile(ends[:, 1] - ends[:, 0], 90), abs=1e-6)


def test_the_box_of_an_overlap_holds_only_the_tiles_that_meet():
    kept, other = np.zeros((4, 5), bool), np.zeros((7, 10), bool)
    kept[0, 0] = kept[3, 2] = other[6, 5] = other[0, 9] = True
    assert box_of_overlap(kept, (56, 80), other, (112, 160), 3) == (29, 45, 51, 56)
    left, _, right, _ = box_of_overlap(kept, (56, 80), other[::-1].copy() & other, (112, 160), 3)
    assert left >= right
