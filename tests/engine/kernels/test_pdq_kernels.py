"""PDQ's kernels against the algorithm written out plainly, and its scan against counting every distance."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.fft import dctn

from palettedb.indexes.view import Segments
from palettedb.methods.pdq.feature import folded
from palettedb.methods.pdq.hashes import hash_of
from palettedb.methods.pdq.kernels import rows_within, sample_weights
from pictures import photo


def blurred_down(plane):
    window = -(-len(plane) // 128)
    spans = ((max(0, row + window // 2 + 1 - window), row + window // 2 + 1) for row in range(len(plane)))
    return np.array([plane[start:end].mean(0) for start, end in spans])


def plain_hash(plane):
    blurred = plane.astype(float)
    for _ in range(4):
        blurred = blurred_down(blurred).T
    samples = blurred[np.ix_(*(((np.arange(64) + 0.5) * side / 64).astype(int) for side in plane.shape))]
    coefficients = dctn(samples, norm="ortho")[1:17, 1:17].ravel()
    number = sum(1 << int(bit) for bit in np.flatnonzero(coefficients > np.median(coefficients)))
    steps = sum(np.trunc(np.abs(np.diff(samples, axis=axis)) * 100 / 255).sum() for axis in (0, 1))
    return f"{number:064x}", min(100, int(steps) // 90)


@pytest.mark.parametrize("size", [(5, 7), (24, 24), (64, 64), (128, 129), (257, 385), (900, 40), (513, 640)])
@pytest.mark.parametrize("contrast", [1, 0.15])
def test_a_hash_is_that_of_the_plain_algorithm(size, contrast):
    plane = (np.array(photo("chelsea").convert("L").resize(size)) * contrast).astype(np.uint8)
    bits, quality = hash_of(plane, size)
    assert (bits.tobytes().hex(), quality) == plain_hash(plane)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(5, 20_000), st.integers(1, 300))
def test_weights_keep_a_flat_line_flat_however_it_was_shrunk(original, kept):
    assert sample_weights(original, min(kept, original), 0.15).sum(1) == pytest.approx(np.ones(64))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(1, 300), min_size=1, max_size=3), st.integers(0, 2**32))
def test_the_scan_finds_exactly_the_allowed_rows_within_the_distance(counts, seed):
    random, total = np.random.default_rng(seed), sum(counts)
    query = random.integers(0, 256, 32, np.uint8)
    distances = np.where(random.random(total) < 0.04, random.integers(0, 40, total), 128)
    hashes = np.packbits([random.permutation(256) < distance for distance in distances], axis=1) ^ query
    parts, allowed = np.split(hashes, np.cumsum(counts)[:-1]), random.random(total) < 0.8
    segments = Segments([{"hash": part, "folds": folded(part)} for part in parts], counts)
    tables, fold = (segments.table("folds"), segments.table("hash")), folded(query[None]).ravel()
    keys = rows_within(*tables, segments.starts, allowed, fold, query.view(np.uint64), 31)
    rows = np.flatnonzero(allowed & (distances <= 31))
    assert keys.tolist() == (distances[rows] << 32 | rows).tolist()
