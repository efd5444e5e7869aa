from functools import partial

import numpy as np
import pytest

from palettedb.indexes import ivf, joint_ivf
from palettedb.indexes.joined import JoinedSegments
from palettedb.indexes.view import Segments, View


def clustered(count, dims=64, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, 35, (150, dims))
    vectors = centres[rng.integers(len(centres), size=count)] + rng.normal(0, 12, (count, dims))
    return vectors.clip(-128, 127).astype(np.int8)


def indexed(vectors, sizes, members=0):
    """The first `members` are joined."""
    parts = np.split(vectors, np.cumsum(sizes)[:-1])
    segments = Segments([ivf.build("test", part) for part in parts], sizes)
    segments = JoinedSegments(segments, members, partial(joint_ivf.join, "test")) if members else segments
    return View(segments, np.ones(len(vectors), bool), len(vectors), bytes)


def distances(vectors, queries):
    return np.stack([((vectors.astype(int) - query) ** 2).sum(1) for query in queries], 1)


@pytest.fixture(scope="module", params=[0, 2, 5])
def collection(request):
    sizes = [12_000, 9_000, 1_100, 300, 1]
    vectors = clustered(sum(sizes))
    return vectors, indexed(vectors, sizes, request.param)


@pytest.mark.parametrize("dims", [5, 32, 64, 96])
@pytest.mark.parametrize("n", [1, 32])
def test_a_budget_that_covers_the_view_is_exact(dims, n):
    rng = np.random.default_rng(dims)
    vectors, queries = (rng.integers(-128, 128, (count, dims), np.int8) for count in (1500, n))
    view = indexed(vectors, [1000, 500]).only(rng.random(1500) < 0.7)
    positions, found = ivf.nearest(view, "test", queries, 20, view.count)
    table = distances(vectors, queries)
    expected = np.argsort(np.where(view.allowed, table.min(1), np.inf), kind="stable")[:20]
    assert positions.tolist() == expected.tolist()
    assert found.tolist() == table.min(1)[expected].tolist()


@pytest.mark.parametrize("share", [1, 0.5, 0.1])
@pytest.mark.parametrize("n", [1, 3])
def test_a_small_budget_finds_most_neighbours(collection, share, n):
    vectors, view = collection
    rng = np.random.default_rng(1)
    view = view.only(rng.random(len(vectors)) < share)
    recalls = []
    for _ in range(15):
        queries = vectors[rng.integers(len(vectors), size=n)]
        positions, found = ivf.nearest(view, "test", queries, 10, view.count // 10)
        table = distances(vectors, queries)
        assert len(set(positions)) == 10 and view.allowed[positions].all()
        assert found.tolist() == sorted(found) and (table[positions] == found[:, None]).any(axis=1).all()
        recalls.append(np.mean(found <= np.sort(table.min(1)[view.allowed])[9]))
    assert np.mean(recalls) >= 0.95


def test_rows_of_small_segments_are_found(collection):
    vectors, view = collection
    for position in range(21_000, len(vectors), 7):
        assert ivf.nearest(view, "test", vectors[position][None], 1, 600)[0].tolist() == [position]


def test_a_filter_that_empties_the_near_cells_still_fills_the_answer(collection):
    vectors, view = collection
    far = distances(vectors, vectors[:1])[:, 0]
    view = view.only((far > np.quantile(far, 0.9)) & (np.arange(len(far)) < 21_000))
    positions, _ = ivf.nearest(view, "test", vectors[:1], 500, 50)
    assert len(set(positions)) == 500 and view.allowed[positions].all()


@pytest.mark.parametrize("kept", [[], [5, 13_000, 22_400]])
def test_fewer_rows_than_asked_for(collection, kept):
    vectors, view = collection
    view = view.only(np.isin(np.arange(len(vectors)), kept))
    assert sorted(ivf.nearest(view, "test", vectors[:2], 10, 1)[0]) == kept


def test_full_segments_of_equal_vectors():
    vectors = np.repeat(np.array([[7] * 32, [9] * 32], np.int8), 32_768, axis=0)
    positions, found = ivf.nearest(indexed(vectors, [32_768] * 2), "test", vectors[-1:], 3, 10)
    assert positions.tolist() == [32_768, 32_769, 32_770] and not found.any()


def test_a_joint_index_of_many_chunks_finds_each_of_its_vectors(monkeypatch):
    for name, rows in (("_REGION_ROWS", 600), ("_CHUNK_BYTES", 700 * 32), ("_BATCH_BYTES", 2000 * 32)):
        monkeypatch.setattr(joint_ivf, name, rows)
    view = indexed(vectors := clustered(6000), [2500, 2000, 1500], 3)
    assert len(view.segments.chunks["test.vectors"]) > 5
    found = [ivf.nearest(view, "test", vector[None], 1, 3000)[0].item() for vector in vectors]
    assert found == list(range(len(vectors)))


def test_a_crowd_of_equal_vectors_is_split_into_bounded_chunks():
    vectors = np.vstack([np.zeros((150_000, 32), np.int8), clustered(10_000, 32)])
    view = indexed(vectors, [32_000] * 5, 5)
    assert max(each.nbytes for each in view.segments.chunks["test.vectors"]) <= 4 * 2**20
    assert ivf.nearest(view, "test", vectors[-1:], 1, 500)[0].tolist() == [len(vectors) - 1]
    assert ivf.nearest(view, "test", vectors[:1], 3, 500)[1].tolist() == [0, 0, 0]


@pytest.mark.parametrize("share", [1, 0.3])
def test_damaged_entries_and_lost_members_give_only_allowed_rows(share):
    rng, vectors = np.random.default_rng(0), clustered(6000)
    view = indexed(vectors, [2000] * 3, 3).only(rng.random(6000) < share)
    view.segments.joint[0].extents[1] = 0
    entries = view.segments.chunks["test.entries"][0]
    entries[::3] = rng.integers(0, 2 ** rng.integers(1, 33, len(entries[::3])))
    positions, _ = ivf.nearest(view, "test", vectors[:4], 200, 1000)
    assert len(positions) == 200 and view.allowed[positions].all() and not (positions // 2000 == 1).any()


def test_building_is_deterministic_and_keeps_every_row():
    vectors = clustered(3000)
    first, second = ivf.build("test", vectors), ivf.build("test", vectors)
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert first.keys() == ivf.build("test", vectors[:1]).keys()
    assert np.array_equal(first["test.vectors"][first["test.slots"]], vectors)
    assert np.array_equal(first["test.vectors"], vectors[first["test.rows"]])


def test_too_many_queries_are_refused(collection):
    vectors, view = collection
    with pytest.raises(ValueError, match="1 to 32 queries"):
        ivf.nearest(view, "test", vectors[:33], 1, 1)


def test_the_budget_goes_to_the_segment_that_holds_the_neighbours():
    rng = np.random.default_rng(2)
    near, far = (rng.normal(centre, 10, (4000, 32)).astype(np.int8) for centre in (0, 60))
    vectors = np.vstack([near, far, far, far])
    positions, _ = ivf.nearest(indexed(vectors, [4000] * 4), "test", near[:1], 200, 4200)
    assert set(positions) == set(np.argsort(distances(vectors, near[:1])[:, 0], kind="stable")[:200])
