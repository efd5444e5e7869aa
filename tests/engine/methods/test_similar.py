import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps

from palettedb import Item
from palettedb.collection.palettes import built_in
from palettedb.indexes.view import Segments, View
from palettedb.methods.base import QueryFrame, view_of
from palettedb.methods.similar import SIMILAR, SIMILAR_FEATURE, method
from palettedb.methods.similar.kernels.projection import DIMS, LENGTH, PART_DIMS
from palettedb.methods.similar.method import VECTOR
from palettedb.pictures.decoding import decode
from palettedb_core.options import QueryOptions
from pictures import photo, photos, solid, synthetic

DEFAULTS = SIMILAR.defaults()
PART_STARTS = np.cumsum(PART_DIMS)[:-1]
weights = st.fixed_dictionaries({each.name: st.floats(each.low, each.high) for each in SIMILAR.parameters})


def score_table(queries, stored, palettes=None, weights=DEFAULTS):
    palettes = palettes or built_in()
    rows = [SIMILAR_FEATURE.describe(decode(image), palettes) for image in stored]
    view = view_of(rows, [SIMILAR_FEATURE], palettes, bytes)
    table = np.full((len(queries), len(stored)), np.nan)
    for row, image in zip(table, queries, strict=True):
        for hit in SIMILAR.search(QueryFrame(decode(image), palettes), view, len(stored), weights):
            row[hit.position] = hit.score
    return table


def another_shot(image):
    box = np.tile(image.size, 2) * (0.15, 0.08, 0.94, 0.9)
    framed = image.rotate(6, Image.Resampling.BILINEAR).crop(tuple(box))
    return ImageEnhance.Brightness(framed).enhance(0.9)


def found_again(images, palettes=None):
    table = score_table([another_shot(image) for image in images], images, palettes)
    return np.mean(table.argmax(axis=1) == np.arange(len(images)))


@pytest.fixture(scope="module")
def gallery():
    return [*photos(200).values(), *(synthetic(seed) for seed in range(45))]


def test_another_shot_of_a_picture_finds_it(gallery):
    assert found_again(gallery) >= 0.9


def test_mirroring_hardly_matters(gallery):
    assert np.diag(score_table([ImageOps.mirror(image) for image in gallery], gallery)).min() > 0.98


def test_a_score_depends_on_the_two_pictures_alone(gallery):
    table = score_table(gallery, gallery)
    assert np.array_equal(table, table.T) and (np.diag(table) == 1).all()
    assert np.array_equal(score_table(gallery[:3], gallery[20:22]), table[:3, 20:22])
    assert 0.2 < np.median(table) < 0.45


@pytest.mark.parametrize(
    ("name", "turn"), [("texture", Image.Transpose.TRANSPOSE), ("layout", Image.Transpose.FLIP_TOP_BOTTOM)]
)
def test_texture_and_layout_tell_apart_what_colour_cannot(name, turn):
    image, unweighted = photo("rocket"), dict.fromkeys(DEFAULTS, 0.0)
    by_color, by_both = (
        score_table([image], [image.transpose(turn)], None, unweighted | {name: w})[0, 0] for w in (0, 1)
    )
    assert by_color > 0.99 and by_both < 0.95


@given(st.integers(1, 160), st.integers(1, 160), st.sampled_from([1, 2, 256]), st.integers(0, 99))
@settings(max_examples=40)
def test_any_picture_gives_parts_of_one_length(height, width, levels, seed):
    pixels = (255 - np.random.default_rng(seed).integers(levels, size=(height, width, 3))).astype(np.uint8)
    vector = SIMILAR_FEATURE.describe(decode(pixels), built_in())[VECTOR].astype(float)
    assert [np.linalg.norm(part) for part in np.split(vector, PART_STARTS)] == pytest.approx(
        [LENGTH] * 3, abs=2
    )


@pytest.fixture(scope="module")
def crowd(gallery):
    """Blends of real vectors, in segments large and small."""
    rng, sizes = np.random.default_rng(0), [20_000, 12_000, 1500, 40]
    real = np.array([SIMILAR_FEATURE.describe(decode(image), built_in())[VECTOR] for image in gallery])
    blends = rng.normal(0, 2, (sum(sizes), DIMS))
    for weight in (1, 0.6, 0.4):
        blends += weight * real[rng.integers(len(real), size=len(blends))]
    parts = [p * LENGTH / np.linalg.norm(p, axis=1)[:, None] for p in np.split(blends, PART_STARTS, axis=1)]
    vectors = np.hstack(parts).round().astype(np.int8)
    columns = [{VECTOR: part} for part in np.split(vectors, np.cumsum(sizes)[:-1])]
    segments = Segments([part | SIMILAR_FEATURE.build(part, built_in()) for part in columns], sizes)
    return vectors, View(segments, np.ones(len(vectors), bool), len(vectors), bytes)


def query_of(vector):
    return QueryFrame(None, built_in(), {VECTOR: vector})


def ranked(found):
    return [hit.position for hit in sorted(found, key=lambda hit: (-hit.score, hit.position))]


@given(weights, st.integers(0, 30_000))
@settings(max_examples=10)
def test_exact_scores_follow_the_formula(crowd, weights, position):
    vectors, view = crowd
    view = view.only(np.arange(len(vectors)) % 7 == 0)
    squares = np.split((vectors[::7] - vectors[position].astype(float)) ** 2, PART_STARTS, axis=1)
    cosines = [1 - part.sum(axis=1) / (2 * LENGTH**2) for part in squares]
    expected = ((1 + np.average(cosines, 0, [1, weights["texture"], weights["layout"]])) / 2) ** 2
    found = SIMILAR.search(query_of(vectors[position]), view, 5, weights, QueryOptions(exact=True))
    assert [hit.score for hit in found] == pytest.approx([expected[hit.position // 7] for hit in found])
    assert min(hit.score for hit in found) == pytest.approx(np.sort(expected)[-5])


@pytest.mark.parametrize("weights", [DEFAULTS, {"texture": 1.5, "layout": 0.0}])
@pytest.mark.parametrize("share", [1, 0.5, 0.2])
def test_the_index_returns_the_exact_top_ten(crowd, share, weights):
    vectors, view = crowd
    view = view.only(np.random.default_rng(1).random(len(vectors)) < share)
    recalls = []
    for vector in vectors[::2000]:
        fast, exact = (
            ranked(SIMILAR.search(query_of(vector), view, 10, weights, QueryOptions(exact=e)))
            for e in (False, True)
        )
        recalls.append(np.isin(exact, fast).mean())
    assert view.count > method.EXACT_ROWS and np.mean(recalls) >= 0.95


@given(st.integers(1, 1000), st.floats(0, 1))
@settings(max_examples=25)
def test_a_search_gives_k_allowed_hits_or_all_there_are(crowd, k, share):
    vectors, view = crowd
    view = view.only(np.arange(len(vectors))[::-1] <= share**3 * len(vectors))
    found = ranked(SIMILAR.search(query_of(vectors[k]), view, k, DEFAULTS))
    assert len(set(found)) == len(found) >= min(k, view.count) and view.allowed[found].all()


@given(weights)
@settings(max_examples=15)
def test_a_rehearsal_ranks_as_a_search_does(crowd, weights):
    vectors, view = crowd
    view, query = view.only(np.arange(len(vectors)) < 3000), query_of(vectors[-1])
    assert ranked(SIMILAR.rehearse(query, view, 10)(weights)) == ranked(
        SIMILAR.search(query, view, 10, weights, QueryOptions(exact=True))
    )


def test_a_refit_to_one_flat_picture_still_serves_later_ones(gallery):
    palettes = SIMILAR_FEATURE.fit([decode(solid("white", (1, 1)))], 0)
    assert {name: array.shape for name, array in palettes.items()} == {
        name: array.shape for name, array in built_in().items() if name.startswith("similar.")
    }
    assert all(np.isfinite(array).all() for array in palettes.values())
    assert found_again(gallery, palettes) >= 0.85
    flats = [solid(color) for color in ("white", "black", "blue")]
    assert (score_table(flats, flats, palettes)[~np.eye(3, dtype=bool)] < 0.8).all()


def test_a_refit_is_repeatable_and_does_no_harm(gallery):
    first, second = (SIMILAR_FEATURE.fit([decode(image) for image in gallery], 3) for _ in range(2))
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert found_again(gallery, first) >= found_again(gallery) - 0.02


def test_the_database_finds_a_lookalike(db):
    db.index(Item(name, image) for name, image in photos(200).items())
    assert db.query(photo("motorcycle_right"), k=1, method="similar")[0].id == "motorcycle_left"
