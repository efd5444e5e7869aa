import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import pictures
from benchmarks.papers.baselines import histogram
from palettedb.collection.palettes import built_in
from palettedb.indexes.lower_bounds import contenders
from palettedb.kernels.raster import raster
from palettedb.methods import base
from palettedb.methods.base import QueryFrame, view_of
from palettedb.methods.csd import CSD, CSD_METHODS
from palettedb.methods.csd.kernels import PIXELS, UNIT
from palettedb.methods.palette import PALETTE
from palettedb.pictures.decoding import decode

each_method = pytest.mark.parametrize("method", CSD_METHODS, ids=lambda method: method.name)
steps = st.integers(1, 40).map(lambda step: step / 20)
weightings = st.fixed_dictionaries({"r1": steps, "r2": steps, "weight": steps | st.just(0.0)})


def plain_measures(mask):
    points = np.argwhere(mask) / len(mask)
    radii = np.linalg.norm(points - points.mean(axis=0), axis=1)
    gaps = [np.concatenate([np.diff(np.flatnonzero(line)) for line in lines]) for lines in (mask, mask.T)]
    scatter = [each.mean() / len(mask) if len(each) else 0 for each in gaps]
    rings = np.histogram(radii, [0, 0.125, 0.25, 0.375, 0.5, 0.625, 2])[0]
    return radii.mean(), scatter, rings / len(points)


def plain_distance(a, b, column, r1, r2, weight):
    s, t = a["csd.count"] / PIXELS, b["csd.count"] / PIXELS
    u, v = a[column].astype(float), b[column].astype(float)
    unlike = np.abs(u - v).sum(axis=1) / np.maximum((u + v).sum(axis=1), 1)
    return (np.abs(s - t) ** r1 + weight * (np.minimum(s, t) * unlike) ** r2).sum()


@pytest.fixture(scope="module")
def stored():
    images = [*map(pictures.synthetic, [*range(200), 0, 0]), *map(pictures.solid, ("black", "white", "snow"))]
    described = [decode(image) for image in images]
    rows = [CSD.describe(picture, built_in()) for picture in described]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(base, "SEGMENT_ROWS", 64)
        return described, rows, view_of(rows, [CSD], built_in(), bytes)


@pytest.mark.parametrize("name", pictures.PHOTOS[:4])
def test_the_kernel_agrees_with_plain_numpy(name):
    picture = decode(pictures.photo(name))
    row = CSD.describe(picture, built_in())
    colors = raster(picture.pixels, 64).transpose(1, 2, 0).astype(float)
    labels = np.linalg.norm(colors[:, :, None] - built_in()[PALETTE], axis=3).argmin(axis=2)
    assert row["csd.count"].tolist() == np.bincount(labels.ravel(), minlength=16).tolist()
    for color in range(16):
        spread, scatter, profile = plain_measures(labels == color) if color in labels else (0, 0, 0)
        np.testing.assert_allclose(row["csd.spread"][color] / UNIT, spread, atol=0.51 / UNIT)
        np.testing.assert_allclose(row["csd.scatter"][color] / UNIT, scatter, atol=0.51 / UNIT)
        np.testing.assert_allclose(row["csd.profile"][color] / 255, profile, atol=0.51 / 255)


@each_method
def test_halves_and_stripes_tie_under_the_histogram_and_are_told_apart(method):
    def banded(width):
        colors = np.array([(200, 20, 20), (20, 40, 200)], np.uint8)
        return Image.fromarray(np.tile(colors[np.arange(128) // width % 2], (128, 1, 1)))

    halves, stripes, wider_stripes = images = [banded(width) for width in (64, 2, 4)]
    assert np.array_equal(histogram(halves), histogram(stripes))
    rows = [CSD.describe(decode(image), built_in()) for image in images]
    assert np.array_equal(rows[0]["csd.count"], rows[1]["csd.count"])

    view = view_of(rows[:2], [CSD], built_in(), bytes)
    for query, expected in (halves, 0), (stripes, 1), (wider_stripes, 1):
        found = method.search(QueryFrame(decode(query), built_in()), view, 1, method.defaults())
        assert [hit.position for hit in found] == [expected]


@each_method
@given(st.integers(0, 204), weightings, st.integers(1, 60), st.sampled_from([1, 0.5, 0.02]))
@settings(max_examples=30)
def test_the_fast_filter_never_changes_the_top_k(stored, method, number, weights, k, share):
    described, rows, view = stored
    allowed = np.random.default_rng(k).random(len(rows)) < share
    allowed[k] = True
    view, query = view.only(allowed), QueryFrame(described[number], built_in())
    truth = np.array([plain_distance(rows[number], row, method.column, **weights) for row in rows])
    last = np.sort(truth[allowed])[:k][-1]
    for found in method.search(query, view, k, weights), method.rehearse(query, view, k)(weights):
        assert {hit.position for hit in found} == set(np.flatnonzero(allowed & (truth <= last)))
        for hit in found:
            assert hit.score == pytest.approx(1 / (1 + truth[hit.position] / 16 ** (1 - weights["r1"])))


@given(
    st.integers(0, 999), st.sampled_from([1, 40, 50_000]), st.integers(1, 300), st.sampled_from([1, 0.001])
)
@settings(max_examples=40)
def test_pruning_keeps_the_nearest_and_their_ties_among_many_rows(seed, count, k, share):
    random = np.random.default_rng(seed)
    distances = random.integers(0, 5000, count).astype(float)
    allowed = random.random(count) < share
    allowed[-1] = True
    bounds = np.where(allowed, distances * random.choice([0.3, 0.9, 1], count), np.inf).astype(np.float32)
    positions, found = contenders(bounds, k, distances.__getitem__)
    assert len(set(positions)) == len(positions) and allowed[positions].all()
    assert np.array_equal(found, distances[positions])
    assert set(np.flatnonzero(allowed & (distances <= np.sort(distances[allowed])[:k][-1]))) <= set(positions)
    assert len(positions) < 2000
