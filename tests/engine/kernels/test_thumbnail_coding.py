"""The kernels that encode a thumbnail and foresee its pixels, against libjpeg."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from imagecodecs import jpeg8_encode

from palettedb.pictures.huffman_kernels import ZIGZAG, huffman_coded
from palettedb.pictures.thumbnail_kernels import BLOCKS, levels_of, pixels_of
from palettedb.pictures.thumbnails import (
    THUMBNAIL_QUALITY,
    _steps,
    as_in_thumbnail,
    decode_thumbnail,
    encode_thumbnail,
)
from pictures import photos
from samples import seeds


def is_as_libjpeg(pixels):
    file = jpeg8_encode(pixels, THUMBNAIL_QUALITY, subsampling="444", optimize=True)
    return encode_thumbnail(pixels) == file and np.array_equal(
        as_in_thumbnail(pixels), decode_thumbnail(file)
    )


def test_photos_get_the_very_bytes_and_pixels_that_libjpeg_gives():
    assert all(is_as_libjpeg(np.array(image)) for image in photos(160).values())


@given(seeds, st.integers(1, 160), st.integers(1, 160), st.sampled_from((2, 3, 256)), st.integers(1, 9))
def test_so_do_noise_and_the_harshest_edges(seed, height, width, levels, grain):
    shades = np.random.default_rng(seed).integers(0, levels, (height, width, 3)) * 255 // (levels - 1)
    assert is_as_libjpeg(shades.repeat(grain, 0).repeat(grain, 1)[:height, :width].astype(np.uint8))


def test_so_does_a_picture_whose_codes_would_pass_16_bits():
    """Its symbols' counts grow as Fibonacci's numbers do, with the ends of its 380 blocks among them."""
    counts = (2700, 1650, 1010, 620, 233, 144, 89, 55, 34, 21, 13, 8, 5, 3, 2, 1)
    symbols = [(zeros, level) for zeros in range(8) for level in (1, 2)]
    waves = [each for each, count in zip(symbols, counts, strict=True) for _ in range(count)]
    levels = np.zeros((-(-380 // BLOCKS), 3, 64, BLOCKS), np.int16)
    for block in range(380):
        zeros, own = np.transpose(waves[block::380])
        levels[block // BLOCKS, 0, ZIGZAG[np.cumsum(zeros + 1)], block % BLOCKS] = own
    pixels = pixels_of(levels, _steps(), 152, 160)
    assert huffman_coded(levels_of(pixels, _steps()), 380)[0][1, 13:16].tolist() == [1, 0, 3]
    assert is_as_libjpeg(pixels)
