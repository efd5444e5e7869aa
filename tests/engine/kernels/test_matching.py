"""The postings, the votes and RANSAC, against brute force and known transforms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palettedb.indexes import joint_postings, postings
from palettedb.indexes import postings_kernels as lists
from palettedb.indexes.flat_scan import rows_within
from palettedb.indexes.joined import JoinedSegments
from palettedb.indexes.multiprobe import probes_of
from palettedb.indexes.view import Segments, View
from palettedb.methods.copies.alignment.ransac import HYPOTHESES, propose
from palettedb.methods.copies.features import hamming
from palettedb.methods.copies.features.columns import (
    KEYPOINT_COUNT,
    KEYPOINTS,
    PLACE_STEPS,
    SIZE_STEPS,
)
from palettedb.methods.copies.features.feature import describe_query
from palettedb.methods.copies.features.keypoint_formats import posting_tags
from palettedb.methods.copies.retrieval.shortlist import by_keypoints
from palettedb.methods.copies.retrieval.weights import fitted
from palettedb.pictures.decoding import decode
from samples import floats, homography, moved, seeds, texture

MIRROR = hamming.basis().mirror_bits
EVERYTHING = postings.ProbeLimits(probes=10**6, slack=0.0, max_matches=10**6)


def random_codes(random, shape):
    return random.integers(0, 2**64, shape, np.uint64)


def random_keypoints(random, shape):
    return random.integers((20, 20, 64, 0), (220, 160, 128, 256), (*shape, 4)).astype(np.uint8)


def view_over(codes, keypoints=None, allowed=None, rows=40, members=0):
    """Where no keypoints are given, each one's tag is its number. The first `members` are joined."""
    tags = (
        np.tile(np.arange(KEYPOINTS, dtype=np.uint16), (len(codes), 1))
        if keypoints is None
        else posting_tags(keypoints)
    )
    parts = [slice(start, start + rows) for start in range(0, len(codes), rows)]
    arrays = [postings.build(codes[at], tags[at], np.full(len(codes[at]), KEYPOINTS), MIRROR) for at in parts]
    segments = Segments(arrays, [len(codes[part]) for part in parts])
    segments = JoinedSegments(segments, min(members, len(parts)), postings.join) if members else segments
    allowed = np.ones(len(codes), bool) if allowed is None else allowed
    return View(segments, allowed, allowed.sum(), None)


def sure_of(codes):
    """Coefficients that leave no bit in doubt, and a mask that counts each bit once."""
    bits = np.unpackbits(codes.astype(">u8").view(np.uint8)).reshape(-1, 64)
    return floats(6.0 * bits - 3), codes, np.zeros(len(codes), np.uint64)


def matched(view, coefficients, codes, max_matches=10**6, probes=10**6):
    """(position, the query's keypoint, the stored one's tag, mirrored) of each match."""
    weights, limits = fitted().probes, postings.ProbeLimits(probes, 0.0, max_matches)
    probes = probes_of(coefficients, codes, floats(np.zeros(len(codes))), MIRROR, weights, probes, 0.0)
    found = postings.matches(view, probes, weights, limits).T
    columns = *found[[lists.POSITION, lists.QUERY_KEYPOINT, lists.TAG]], found[lists.SIDE] < 0
    return list(zip(*(column.tolist() for column in columns), strict=True))


@settings(max_examples=15)
@given(seeds, st.integers(1, 100), st.integers(0, 3))
def test_the_postings_find_each_planted_code_plain_or_mirrored(seed, count, members):
    random = np.random.default_rng(seed)
    codes, allowed = random_codes(random, (count, KEYPOINTS)), random.random(count) < 0.7
    rows, keypoints, mirrored = random.integers(0, (count, KEYPOINTS, 2), (30, 3)).T
    noise = np.uint64(0b101 << 34)  # two bits of the signature, however long the words are
    asked = codes[rows, keypoints] ^ (mirrored.astype(np.uint64) * MIRROR) ^ noise
    found = matched(view_over(codes, allowed=allowed, members=members), *sure_of(asked)[:2])
    expected = {(rows[n], n, keypoints[n], mirrored[n]) for n in range(30) if allowed[rows[n]]}
    assert expected <= set(found)
    assert all(allowed[each[0]] for each in found) and len(found) < 2 * len(expected) + 10


@given(seeds, st.integers(1, 4))
def test_two_probes_find_a_code_whose_least_sure_bit_has_flipped(seed, bit):
    codes = random_codes(np.random.default_rng(seed), (3, KEYPOINTS))
    coefficients, asked, _ = sure_of(codes[1, :1] ^ np.uint64(1 << 63 - bit))
    view = view_over(codes)
    assert (1, 0, 0, 0) not in matched(view, coefficients, asked, probes=1)
    coefficients[0, bit] /= 10
    assert (1, 0, 0, 0) in matched(view, coefficients, asked, probes=2)


@pytest.mark.parametrize("members", [0, 1])
@pytest.mark.parametrize("rows", [700, 3000])
def test_a_crowded_list_gives_its_nearest_allowed_entries(rows, members):
    codes = np.tile(random_codes(np.random.default_rng(0), KEYPOINTS), (rows, 1))
    asked, allowed = codes[0, :1].copy(), np.arange(rows) >= 100
    codes[:-10] ^= np.uint64(1 << 30)
    found = matched(
        view_over(codes, allowed=allowed, rows=rows, members=members), *sure_of(asked)[:2], max_matches=15
    )
    assert sorted(each[0] for each in found) == [*range(100, 105), *range(rows - 10, rows)]


@pytest.fixture
def short_leaves(monkeypatch):
    """So that a few rows make deep words and many chunks."""
    monkeypatch.setattr(joint_postings, "LEAF_ENTRIES", 12)
    monkeypatch.setattr(joint_postings, "_CHUNK_ENTRIES", 1500)


@pytest.mark.parametrize("seed", range(5))
def test_a_leaf_is_found_though_a_doubtful_bit_of_it_has_flipped(short_leaves, seed):
    codes = random_codes(np.random.default_rng(seed), (250, KEYPOINTS))
    view = view_over(codes, members=7)  # the last has shorter words than the others
    bits = len(view.segments.chunks[postings.WORDS][0]).bit_length() - 1
    assert len(view.segments.chunks[postings.LEAVES]) > 8
    for row in (0, 100, 249):
        coefficients, asked, _ = sure_of(codes[row, :1] ^ np.uint64(1 << 61 - bits))
        assert (row, 0, 0, 0) not in matched(view, coefficients, asked, probes=1)
        coefficients[0, bits + 2] /= 10
        assert (row, 0, 0, 0) in matched(view, coefficients, asked, probes=2)


def test_a_joint_index_holds_every_keypoint_once(short_leaves):
    codes = random_codes(np.random.default_rng(0), (130, KEYPOINTS))
    found = matched(view_over(codes, members=4), *sure_of(codes.reshape(-1))[:2], probes=codes.size)
    own = [(row, tag) for row, asked, tag, _ in found if asked == row * KEYPOINTS + tag]
    assert sorted(own) == list(np.ndindex(codes.shape))


@settings(max_examples=20)
@given(seeds)
def test_damaged_leaves_and_lost_members_give_only_allowed_rows(seed):
    random = np.random.default_rng(seed)
    codes, allowed = random_codes(random, (120, KEYPOINTS)), random.random(120) < 0.7
    view = view_over(codes, allowed=allowed, members=3)
    view.segments.joint[0].extents[1] = 0
    for chunk in view.segments.chunks[postings.LEAVES]:
        places = random.integers(len(chunk), size=len(chunk) // 20)
        chunk[places] = random.integers(0, 2 ** random.integers(1, 33, len(places)))
    rows = {each[0] for each in matched(view, *sure_of(codes[:, :4].flatten())[:2], probes=500)}
    assert len(rows) > 20 and rows <= set(np.flatnonzero(allowed)) - set(range(40, 80))


def seen_through(transform, codes, keypoints):
    """A query whose keypoints are the stored ones, moved."""
    xs, ys = keypoints[:, :2].T / PLACE_STEPS
    turn, zoom = np.arctan2(transform[1, 0], transform[0, 0]), np.linalg.det(transform[:2, :2]) ** 0.5
    sizes, angles = zoom * 2 ** (keypoints[:, 2] / SIZE_STEPS), keypoints[:, 3] * np.pi / 128 + turn
    coefficients, codes, sure = sure_of(codes.copy())
    return describe_query(decode(texture(0).astype(np.uint8)))._replace(
        keypoints=floats(np.column_stack([*moved(transform, xs, ys), sizes, angles])),
        coefficients=coefficients,
        codes=codes,
        sure=sure,
        priors=floats(np.zeros(len(codes))),
    )


@settings(max_examples=10)
@given(seeds)
def test_a_few_keypoints_in_order_outvote_many_that_are_scattered(seed):
    random = np.random.default_rng(seed)
    codes, keypoints = random_codes(random, (60, KEYPOINTS)), random_keypoints(random, (60, KEYPOINTS))
    query = seen_through(homography(seed, 0.3), codes[50, :40], keypoints[50, :40])
    codes[7, :40], codes[50, 12:40] = codes[50, :40], random_codes(random, 28)
    assert by_keypoints(query, view_over(codes, keypoints), 2, EVERYTHING).tolist() == [50, 7]


@settings(max_examples=20)
@given(seeds)
def test_ransac_recovers_a_homography_among_outliers(seed):
    random, truth = np.random.default_rng(seed), homography(seed)
    codes, keypoints = random_codes(random, (1, KEYPOINTS)), random_keypoints(random, (1, KEYPOINTS))
    query = seen_through(truth, codes[0, :60], keypoints[0, :60])
    keypoints[0, :60:2] = random_keypoints(random, (30,))
    outline = np.array([[0, 0, 160, 120, 160, 120, 28, 36, 0]], np.uint8)
    outline[0, KEYPOINT_COUNT] = KEYPOINTS
    transforms, confidence = np.zeros((HYPOTHESES, 3, 3)), np.zeros(HYPOTHESES, np.float32)
    propose(query, MIRROR, outline[0], np.zeros(64, np.int8), codes[0], keypoints[0], transforms, confidence)
    points = np.array([20.0, 140, 140, 20]), np.array([20.0, 20, 100, 100])
    assert np.abs(np.subtract(moved(transforms[0], *points), moved(truth, *points))).max() < 1
    assert confidence[0] == pytest.approx(30, abs=2)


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


@settings(max_examples=10)
@given(seeds)
def test_damaged_lists_give_no_row_that_is_not_there(seed):
    random = np.random.default_rng(seed)
    codes, keypoints = random_codes(random, (60, KEYPOINTS)), random_keypoints(random, (60, KEYPOINTS))
    view = view_over(codes, keypoints)
    for segment in view.segments.arrays:
        entries = segment["copies.word_lists"]
        entries[::2] = random.integers(0, 2**32, len(entries[::2]))
    found = by_keypoints(seen_through(np.eye(3), codes[50], keypoints[50]), view, 100, EVERYTHING)
    assert 50 in found and set(found) <= set(range(60))


def test_more_matches_than_the_first_buffer_holds_all_come_back():
    codes = np.tile(random_codes(np.random.default_rng(1), KEYPOINTS), (600, 1))
    found = matched(view_over(codes, rows=150), *sure_of(codes[0].copy())[:2])
    assert {(row, n, n, 0) for row in range(600) for n in range(KEYPOINTS)} <= set(found)
