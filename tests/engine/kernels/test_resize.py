"""The resizing kernels, against Pillow."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from palettedb.kernels.resize import grey_of, part_of_shrunk, resized_plane, rgb_of
from palettedb.pictures.resize import packed, resized, resized_by_pillow
from samples import floats, seeds

sizes = st.tuples(st.integers(1, 150), st.integers(1, 150))


def noise(seed, size):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size[::-1], 3), np.uint8))


@given(seeds, sizes, sizes, st.floats(0, 0.9))
def test_pixels_are_resized_to_the_very_bytes_that_pillow_gives_across_and_then_down(seed, size, wanted, cut):
    image, box = noise(seed, size), (0, 0, size[0] - cut, size[1] - cut)
    wanted = tuple(max(1, min(length - 1, other)) for length, other in zip(size, wanted, strict=True))
    narrow = resized_by_pillow(image, (wanted[0], size[1]), (0, 0, box[2], size[1]))
    expected = resized_by_pillow(narrow, wanted, (0, 0, wanted[0], box[3]))
    assert resized(image, wanted, box).tobytes() == expected.tobytes()


@given(seeds, sizes)
def test_packed_pixels_unpack_as_pillow_converts_them(seed, size):
    image = noise(seed, size)
    assert np.array_equal(rgb_of(packed(image)), image)
    assert np.array_equal(grey_of(packed(image)), image.convert("L"))


@given(seeds, sizes, sizes, st.booleans())
def test_a_plane_is_resized_as_by_pillow(seed, size, wanted, is_cubic):
    plane = noise(seed, size).convert("F")
    expected = plane.resize(wanted, Image.Resampling.BICUBIC if is_cubic else Image.Resampling.BILINEAR)
    assert np.allclose(resized_plane(floats(np.array(plane)), *wanted[::-1], is_cubic), expected, atol=1e-3)


@given(seeds, sizes, st.booleans(), st.data())
def test_a_part_of_a_shrunk_plane_is_that_of_the_whole(seed, size, is_kept, data):
    plane = floats(np.array(noise(seed, size).convert("F")))
    columns, rows = (side if is_kept else data.draw(st.integers(1, side)) for side in size)
    right, bottom = (data.draw(st.integers(1, side)) for side in (columns, rows))
    left, top = (data.draw(st.integers(0, end - 1)) for end in (right, bottom))
    expected = resized_plane(plane, rows, columns, True)[top:bottom, left:right]
    assert np.allclose(part_of_shrunk(plane, rows, columns, (left, top, right, bottom)), expected, atol=1e-3)
