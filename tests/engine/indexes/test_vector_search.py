"""Vectors in collections that are large enough for their indexes."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import palettedb
from animations import film
from palettedb import Item
from palettedb_core import batches
from pictures import jpeg

ROWS, SIZES = 12_000, (64, 448, 1024, 2048)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def opened(folder):
    db = palettedb.open(folder, features=[], thumbnails=False)
    db.collection.store.sizes = SIZES
    return db


def of_kind(kind, count, seed):
    rng, centres = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(200, 300))
    if kind == "scattered":  # no cell says much of its rows
        return rng.normal(size=(count, 48))
    if kind == "tags":  # few of its numbers are other than 0
        return (centres[rng.integers(200, size=count)] > 2) * rng.random((count, 300)) + 1e-6
    clustered = centres[rng.integers(200, size=count)] + 0.6 * rng.normal(size=(count, 300))
    return clustered + {"lopsided": 60 * np.eye(300)[3], "crowded": 20}.get(kind, 0)


KINDS = "clustered", "scattered", "lopsided", "crowded", "tags"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Every second record has `sparse` too."""
    stored = {kind: of_kind(kind, ROWS, 1) for kind in KINDS}
    with opened(tmp_path_factory.mktemp("vectors")) as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BATCH_SECONDS", math.inf)
        db.index(
            Item(
                f"{n:05}",
                metadata={"n": n, "third": n % 3, "side": bool(stored["clustered"][n, 0] >= 0)},
                vectors={kind: stored[kind][n] for kind in KINDS}
                | ({"sparse": stored["clustered"][n]} if n % 2 else {}),
            )
            for n in range(ROWS)
        )
        patch.undo()
        db.compact()  # one joint index, whatever was built on the way
        with db.collection.snapshot() as snapshot:
            assert 0 < sum(each.rows for each in snapshot.view.segments.joint) < ROWS
        yield db, stored


def recall(db, stored, using, queries, allowed, **options):
    cosines = np.where(allowed, unit(queries) @ unit(stored).T, -2)
    answers = [[int(hit.id) for hit in db.query(vector=each, using=using, **options)] for each in queries]
    tenth = np.sort(cosines)[:, -10:-9] - 2e-5  # a tie, as far as 16 bits tell
    return np.mean(np.take_along_axis(cosines, np.array(answers), 1) >= tenth)


@pytest.mark.parametrize("kind", KINDS)
def test_the_index_finds_nearly_all_that_an_exact_search_does(large, kind):
    (db, stored), queries, numbers = large, of_kind(kind, 60, 2), np.arange(ROWS)
    assert recall(db, stored[kind], kind, queries, numbers >= 0, exact=True) > 0.995
    assert recall(db, stored[kind], kind, queries, numbers >= 0) >= 0.95
    assert recall(db, stored[kind], kind, queries, numbers % 3 > 0, where={"third": {"gt": 0}}) >= 0.95
    assert recall(db, stored[kind], kind, queries, numbers < 120, where={"n": {"lt": 120}}) > 0.995


def test_a_filter_may_leave_out_all_that_is_near(large):
    """The nearest rows then come in clumps, of which a search may stop short: see docs/vectors.md."""
    (db, stored), queries = large, of_kind("clustered", 400, 2)
    near = queries[queries[:, 0] > 1][:40]
    assert (
        recall(
            db, stored["clustered"], "clustered", near, stored["clustered"][:, 0] < 0, where={"side": False}
        )
        >= 0.9
    )


def test_rows_without_the_vector_are_never_hits(large):
    db, stored = large
    assert recall(db, stored["clustered"], "sparse", of_kind("clustered", 60, 2), np.arange(ROWS) % 2) >= 0.95
    assert all(int(hit.id) % 2 for hit in db.query(vector=-stored["clustered"][1], using="sparse", k=1000))


def test_a_name_that_comes_late_leaves_the_joint_index_and_survives_every_copy(tmp_path):
    stored = of_kind("clustered", 5000, 1)
    with opened(tmp_path / "db") as db:
        db.index(Item(f"{n:05}", vectors={"old": each}) for n, each in enumerate(stored))
        db.collection.joint_indexer.finish()

        def joint():
            with db.collection.store.records() as records:
                return records.stored_manifest().joint

        before = joint()
        for n in (7, 3000):
            db.update_vectors(f"{n:05}", {"new": [n, 1000]})
        assert joint() == before != []
        db.backup(tmp_path / "copy")
        assert db.check().problems == ()
        db.compact()
        with opened(tmp_path / "copy") as copy:
            for each in (db, copy):
                assert [hit.id for hit in each.query(vector=[1, 0], using="new")] == ["03000", "00007"]
                assert each.query(vector=stored[7], using="old")[0].id == "00007"
                assert each.check().problems == ()


def test_a_collection_of_no_other_features_takes_a_picture_with_its_vector(tmp_path):
    with palettedb.open(tmp_path, features=[]) as db:
        db.index(
            [Item("film", film([1, 2]), vectors={"v": [1, 0]}), Item("a", jpeg(3), vectors={"v": [1, 1]})]
        )
        hits = db.query(jpeg(3), vector=[1, 0])
        assert [(it.id, it.relation, it.spans) for it in hits] == [
            ("a", "identical", ()),
            ("film", "lookalike", ()),
        ]
        assert [hit.id for hit in db.query(like="a", using="v")] == ["a", "film"]


def test_pages_of_equal_vectors_go_by_id(tmp_path):
    numbers = np.random.default_rng(0).permutation(5000)
    with opened(tmp_path) as db:
        db.index(Item(f"{n:05}", vectors={"v": [1, 0] if n < 300 else [n, 5000]}) for n in numbers.tolist())
        pages = [db.query(vector=[1, 0], offset=offset) for offset in (0, 10, 20)]
    assert [int(hit.id) for page in pages for hit in page] == list(range(30))


def test_of_writers_that_race_for_a_name_one_length_wins(db):
    def write(length):
        return db.index(
            [Item(f"{length}/{n}", vectors={"v": [1] * length, f"own{length}": [1]}) for n in range(3)]
        )

    with ThreadPoolExecutor(4) as pool:
        reports = dict(zip(range(2, 6), pool.map(write, range(2, 6)), strict=True))
    winner = db.info().vectors["v"]
    assert {length: each.indexed for length, each in reports.items()} == {
        n: 3 * (n == winner) for n in reports
    }
