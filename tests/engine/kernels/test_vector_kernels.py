import numpy as np
import pytest

from palettedb.indexes import adaptive_ivf
from palettedb.indexes.joined import JoinedSegments
from palettedb.indexes.view import Segments, View, table_of
from palettedb.methods.vectors import VectorFeature, unit_of
from palettedb.methods.vectors.kernels import codes_of, cosines_at


@pytest.mark.parametrize("length", [1, 3, 32, 33, 100, 768, 4096])
def test_both_stored_forms_keep_the_cosines(length):
    vectors = np.random.default_rng(length).normal(size=(20, length))
    vectors[:, 0] += length**0.5  # half of its length in one number
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    units, cosines = np.array(list(map(unit_of, vectors))), vectors @ vectors[0]
    table, starts = table_of([units, units[:0]]), np.array([0, 20, 25])
    assert cosines_at(table, starts, np.arange(21), units[0]) == pytest.approx([*cosines, -1], abs=1e-4)
    codes = codes_of(units).astype(float)
    assert codes @ codes[0] / (codes[0] @ codes[0]) == pytest.approx(cosines, abs=0.03)


@pytest.mark.parametrize(("members", "length"), [(0, 8), (2, 8), (2, 200)])
def test_a_search_for_more_rows_than_are_allowed_reads_every_cell(members, length):
    rng, feature, sizes = np.random.default_rng(0), VectorFeature("model", length), [1500, 40, 1300, 7]
    units = np.array([unit_of(each) for each in rng.normal(size=(sum(sizes), length))])
    units[1500:1540], units[::3] = 0, 0
    parts = [feature.build({feature.column: it}, {}) for it in np.split(units, np.cumsum(sizes)[:-1])]
    segments = Segments(parts, sizes)
    segments = JoinedSegments(segments, members, feature.join) if members else segments
    allowed = rng.random(len(units)) < 0.3
    view = View(segments, allowed, int(allowed.sum()), bytes)
    found, _ = adaptive_ivf.nearest(view, "model.cells", codes_of(units[1:2])[0], 1000)
    assert sorted(found) == np.flatnonzero(allowed & units.any(axis=1)).tolist()
