"""The kernel that stands in for a thumbnail's encoding and decoding, against libjpeg."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from palettedb.pictures.thumbnails import as_in_thumbnail, decode_thumbnail, encode_thumbnail
from pictures import photos
from samples import seeds


def is_as_libjpeg(pixels):
    return np.array_equal(as_in_thumbnail(pixels), decode_thumbnail(encode_thumbnail(pixels)))


def test_photos_get_the_very_pixels_that_libjpeg_gives():
    assert all(is_as_libjpeg(np.array(image)) for image in photos(160).values())


@given(seeds, st.integers(1, 160), st.integers(1, 160), st.sampled_from((2, 3, 256)), st.integers(1, 9))
def test_so_do_noise_and_the_harshest_edges(seed, height, width, levels, grain):
    shades = np.random.default_rng(seed).integers(0, levels, (height, width, 3)) * 255 // (levels - 1)
    assert is_as_libjpeg(shades.repeat(grain, 0).repeat(grain, 1)[:height, :width].astype(np.uint8))
