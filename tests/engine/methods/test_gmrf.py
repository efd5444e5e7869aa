import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import pictures
from palettedb.collection.palettes import built_in
from palettedb.kernels.raster import raster
from palettedb.methods import base
from palettedb.methods.base import QueryFrame, view_of
from palettedb.methods.gmrf import GMRF, GmrfMethod
from palettedb.methods.gmrf.feature import texture
from palettedb.methods.gmrf.kernels import BLOCKS
from palettedb.methods.gmrf.method import lower_bounds
from palettedb.methods.palette import PALETTE
from palettedb.pictures.decoding import decode

METHOD = GmrfMethod()
steps = st.integers(1, 40).map(lambda step: step / 20)
weightings = st.fixed_dictionaries({"r1": steps | st.just(0.0), "r2": steps})


def equation_3_2(x, i, j):
    denominator = 2 * (sum(x[i + h, j + k] ** 2 for h in (-1, 0, 1) for k in (-1, 0, 1)) - x[i, j] ** 2)
    pairs = (
        x[i, j - 1] + x[i, j + 1],
        x[i - 1, j] + x[i + 1, j],
        x[i - 1, j + 1] + x[i + 1, j - 1],
        x[i - 1, j - 1] + x[i + 1, j + 1],
    )
    return [x[i, j] * pair / denominator if denominator else 0 for pair in pairs]


def equation_3_1(block):
    return np.mean([equation_3_2(block, i, j) for i in (1, 2) for j in (1, 2)], axis=0)


def plain_feature(planes, palette):
    counts, theta = np.zeros(16), np.zeros((16, 3, 4))
    for top, left in np.ndindex(planes.shape[1] - 3, planes.shape[2] - 3):
        block = planes[:, top : top + 4, left : left + 4].astype(float)
        color = np.linalg.norm(palette - block.mean(axis=(1, 2)), axis=1).argmin()
        counts[color] += 1
        theta[color] += [equation_3_1(channel) for channel in block]
    return counts, theta


def equation_3_3(x, y, r):
    return (np.abs(x - y) ** r).sum(axis=-1) ** (1 / r)


def equation_3_4(a, b, r1, r2):
    gaps = np.abs(a["gmrf.outline"][0].astype(float) - b["gmrf.outline"][0])
    textures = equation_3_3(a["gmrf.theta"].astype(float), b["gmrf.theta"], r2)
    return (np.where(gaps > 0, gaps**r1, 0)[:, None] * textures).sum()


def scaled(distance, r1, r2):
    return distance / (3 * 4 ** (1 / r2) * BLOCKS ** (r1 + 1) / 8)


@pytest.fixture(scope="module")
def stored():
    """Ordinary pictures, exact twins, and dark specks whose theta is far past what the outline can hold."""
    random = np.random.default_rng(0)
    specks = [
        np.where(random.random((128, 128, 3)) < share, 255, 1).astype(np.uint8) for share in (0.02, 0.1)
    ]
    images = [*map(pictures.synthetic, [*range(150), 0, 0]), *pictures.photos(160).values(), *specks]
    images += map(pictures.solid, ("black", "white", "red", (250, 0, 0)))
    described = [decode(image) for image in images]
    rows = [GMRF.describe(picture, built_in()) for picture in described]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(base, "SEGMENT_ROWS", 50)
        return described, rows, view_of(rows, [GMRF], built_in(), bytes)


@pytest.mark.parametrize("kind", ["photo", "noise", "nearly black"])
def test_the_kernel_agrees_with_the_papers_equations(kind):
    random = np.random.default_rng(1)
    planes = {
        "photo": raster(np.array(pictures.photo("astronaut", 160)), 40),
        "noise": random.integers(0, 256, (3, 21, 21), np.uint8),
        "nearly black": random.choice(np.array([0, 0, 0, 0, 0, 1, 255], np.uint8), (3, 21, 21)),
    }[kind]
    counts, theta = texture(planes, built_in()[PALETTE])
    expected_counts, expected_theta = plain_feature(planes, built_in()[PALETTE])
    assert counts.tolist() == expected_counts.tolist()
    np.testing.assert_allclose(theta, expected_theta, rtol=1e-5)


def test_a_flat_channel_gives_an_eighth_in_every_direction_and_a_black_one_nothing():
    row = GMRF.describe(decode(pictures.solid((200, 30, 0))), built_in())
    color = row["gmrf.outline"][0].argmax()
    assert row["gmrf.outline"][0, color] == BLOCKS
    np.testing.assert_allclose(row["gmrf.theta"][color] / BLOCKS, [[1 / 8] * 4, [1 / 8] * 4, [0] * 4], 1e-5)


@given(st.integers(1, 160), st.integers(1, 160))
@settings(max_examples=25)
def test_the_raster_is_a_bilinear_resize_of_any_shape(width, height):
    image = pictures.synthetic(3, (160, 160)).resize((width, height))
    mapping = (width / 128, 0, 0, 0, height / 128, 0)
    expected = np.asarray(
        image.transform((128, 128), Image.Transform.AFFINE, mapping, Image.Resampling.BILINEAR)
    )
    assert np.abs(raster(np.array(image), 128).transpose(1, 2, 0) - expected.astype(int)).max() <= 2


@given(st.integers(0, 172), weightings, st.integers(1, 60), st.sampled_from([1, 0.5, 0.02]))
@settings(max_examples=60)
def test_the_pruned_search_returns_the_nearest_by_equation_3_4(stored, number, weights, k, share):
    described, rows, view = stored
    allowed = np.random.default_rng(k).random(len(rows)) < share
    allowed[k] = True
    view, query = view.only(allowed), QueryFrame(described[number], built_in())
    truth = scaled(np.array([equation_3_4(rows[number], row, **weights) for row in rows]), **weights)

    bounds = lower_bounds(rows[number], view, weights)
    assert (bounds[allowed] <= truth[allowed] * 1.00001).all()
    assert np.isinf(bounds[~allowed]).all()

    last = np.sort(truth[allowed])[:k][-1]
    for found in METHOD.search(query, view, k, weights), METHOD.rehearse(query, view, k)(weights):
        assert {hit.position for hit in found} == set(np.flatnonzero(allowed & (truth <= last)))
        for hit in found:
            assert hit.score == pytest.approx(1 / (1 + 4 * truth[hit.position] ** (1 / (weights["r1"] + 1))))


def test_the_bound_is_tight_enough_to_prune_and_distinct_distances_keep_distinct_scores(stored):
    described, rows, view = stored
    weights = METHOD.defaults()
    truth = scaled(np.array([equation_3_4(rows[7], row, **weights) for row in rows]), **weights)
    assert np.median(lower_bounds(rows[7], view, weights)[8:] / truth[8:]) > 0.8
    found = METHOD.search(QueryFrame(described[7], built_in()), view, len(rows), weights)
    assert len({hit.score for hit in found}) == len(set(truth))
    assert max(found, key=lambda hit: hit.score) == base.Found(7, 1.0)


def test_r2_of_zero_is_refused():
    assert not METHOD.accepts({"r1": 1.0, "r2": 0.0})
    assert METHOD.accepts({"r1": 0.0, "r2": 0.05})


def test_a_fitted_palette_is_seeded_and_nearer_to_its_pictures_than_the_built_in_one():
    sample = [decode(pictures.photo(name, 64)) for name in ("coffee", "chelsea")]
    pixels = np.concatenate([picture.pixels.reshape(-1, 1, 3) for picture in sample])
    fitted = GMRF.fit(sample, 4)[PALETTE]
    np.testing.assert_allclose(fitted, GMRF.fit(sample, 4)[PALETTE], atol=1e-3)
    errors = [np.linalg.norm(pixels - p, axis=2).min(axis=1).mean() for p in (fitted, built_in()[PALETTE])]
    assert errors[0] < 0.7 * errors[1]


def test_a_palette_fitted_to_two_colours_keeps_them_and_has_sixteen_distinct_ones():
    palette = GMRF.fit([decode(pictures.solid(color)) for color in ((1, 2, 250), "white")], 0)[PALETTE]
    colors = set(map(tuple, palette.tolist()))
    assert len(colors) == len(palette) == 16
    assert {(1, 2, 250), (255, 255, 255)} <= colors
