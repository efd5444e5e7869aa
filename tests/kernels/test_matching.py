"""The postings, the votes and RANSAC, against brute force and known transforms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palettedb.indexes import postings
from palettedb.indexes.scanning import rows_within
from palettedb.indexes.view import Segments, View
from palettedb.methods.copies.aligning.ransac import propose
from palettedb.methods.copies.describing import hamming
from palettedb.methods.copies.describing.columns import (
    KEYPOINT_COUNT,
    KEYPOINTS,
    PLACE_STEPS,
    SIZE_STEPS,
)
from palettedb.methods.copies.describing.feature import describe_query
from palettedb.methods.copies.shortlisting.shortlist import by_keypoints
from palettedb.pictures.decoding import decode
from samples import floats, homography, moved, seeds, texture

MIRROR = hamming.basis().mirror_bits
EVERYTHING = postings.Reach(probes=10**6, distance=4, crowd=10**6)


def random_codes(random, shape):
    return random.integers(0, 2**64, shape, np.uint64)


def random_spots(random, shape):
    return random.integers((20, 20, 64, 0), (220, 160, 128, 256), (*shape, 4)).astype(np.uint8)


def view_over(codes, spots=None, allowed=None, rows=40):
    parts = [slice(start, start + rows) for start in range(0, len(codes), rows)]
    arrays = [postings.build(codes[part], np.full(len(codes[part]), KEYPOINTS), MIRROR) for part in parts]
    if spots is not None:
        arrays = [each | {"copies.spots": spots[part]} for each, part in zip(arrays, parts, strict=True)]
    allowed = np.ones(len(codes), bool) if allowed is None else allowed
    return View(Segments(arrays, [len(codes[part]) for part in parts]), allowed, allowed.sum(), None)


def sure_of(codes):
    """Coefficients that leave no bit in doubt, and a mask that counts each bit once."""
    bits = np.unpackbits(codes.astype(">u8").view(np.uint8)).reshape(-1, 64)
    return floats(6.0 * bits - 3), codes, np.zeros(len(codes), np.uint64)


@settings(max_examples=15)
@given(seeds, st.integers(1, 100))
def test_the_postings_find_each_planted_code_plain_or_mirrored(seed, count):
    random = np.random.default_rng(seed)
    codes, allowed = random_codes(random, (count, KEYPOINTS)), random.random(count) < 0.7
    rows, spots, mirrored = random.integers(0, (count, KEYPOINTS, 2), (30, 3)).T
    noise = np.uint64(0b10101 << 34)  # three bits of the signature, however long the words are
    asked = codes[rows, spots] ^ (mirrored.astype(np.uint64) * MIRROR) ^ noise
    found = postings.matches(view_over(codes, allowed=allowed), *sure_of(asked), MIRROR, EVERYTHING)
    expected = {(rows[n], n, spots[n], mirrored[n], 3) for n in range(30) if allowed[rows[n]]}
    assert expected <= set(map(tuple, found.tolist()))
    assert allowed[found[:, 0]].all() and len(found) < 2 * len(expected) + 10


def test_a_crowded_list_gives_its_nearest_allowed_entries():
    codes = np.tile(random_codes(np.random.default_rng(0), KEYPOINTS), (700, 1))
    asked, allowed = codes[0, :1].copy(), np.arange(700) >= 100
    codes[:690] ^= np.uint64(1 << 30)
    view = view_over(codes, allowed=allowed, rows=700)
    found = postings.matches(view, *sure_of(asked), MIRROR, EVERYTHING._replace(crowd=15))
    assert sorted(found[:, 0]) == [*range(100, 105), *range(690, 700)]


def seen_through(transform, codes, spots):
    """A query whose keypoints are the stored ones, moved."""
    xs, ys = spots[:, :2].T / PLACE_STEPS
    turn, zoom = np.arctan2(transform[1, 0], transform[0, 0]), np.linalg.det(transform[:2, :2]) ** 0.5
    sizes, angles = zoom * 2 ** (spots[:, 2] / SIZE_STEPS), spots[:, 3] * np.pi / 128 + turn
    coefficients, codes, sure = sure_of(codes.copy())
    return describe_query(decode(texture(0).astype(np.uint8)))._replace(
        spots=floats(np.column_stack([*moved(transform, xs, ys), sizes, angles])),
        coefficients=coefficients,
        codes=codes,
        sure=sure,
    )


@settings(max_examples=10)
@given(seeds)
def test_a_few_keypoints_in_order_outvote_many_that_are_scattered(seed):
    random = np.random.default_rng(seed)
    codes, spots = random_codes(random, (60, KEYPOINTS)), random_spots(random, (60, KEYPOINTS))
    query = seen_through(homography(seed, 0.3), codes[50, :40], spots[50, :40])
    codes[7, :40], codes[50, 12:40] = codes[50, :40], random_codes(random, 28)
    assert by_keypoints(query, view_over(codes, spots), 2, EVERYTHING, 60).tolist() == [50, 7]


@settings(max_examples=20)
@given(seeds)
def test_ransac_recovers_a_homography_among_outliers(seed):
    random, truth = np.random.default_rng(seed), homography(seed)
    codes, spots = random_codes(random, (1, KEYPOINTS)), random_spots(random, (1, KEYPOINTS))
    query = seen_through(truth, codes[0, :60], spots[0, :60])
    spots[0, :60:2] = random_spots(random, (30,))
    outline = np.array([[0, 0, 160, 120, 160, 120, 28, 36, 0]], np.uint8)
    outline[0, KEYPOINT_COUNT] = KEYPOINTS
    transforms, confidence = propose(query, MIRROR, outline, np.zeros((1, 64), np.int8), codes, spots)
    points = np.array([20.0, 140, 140, 20]), np.array([20.0, 20, 100, 100])
    assert np.abs(np.subtract(moved(transforms[0, 0], *points), moved(truth, *points))).max() < 1
    assert confidence[0, 0] == pytest.approx(30, abs=2)


@given(seeds, st.integers(1, 30))
def test_a_flat_scan_lists_the_rows_within_a_distance(seed, count):
    random = np.random.default_rng(seed)
    vectors, queries = (random.integers(-40, 40, (n, 64), np.int8) for n in (count, 3))
    rows = np.sort(random.choice(50, count, replace=False)).astype(np.uint16)
    segments = Segments([{"vectors": vectors, "rows": rows}] * 2, [50, 50])
    keys = rows_within(segments.table("vectors"), segments.table("rows"), segments.starts, queries, 62_000)
    least = ((vectors[:, None].astype(int) - queries) ** 2).sum(axis=2).min(axis=1)
    near = [(int(gap), int(row)) for gap, row in zip(least, rows, strict=True) if gap <= 62_000]
    assert keys.tolist() == [gap << 32 | start + row for start in (0, 50) for gap, row in near]
