"""Joint indexes under a real database: nobody asks for them, and no answer depends on them."""

import io
import itertools
import os
import threading
import time
from contextlib import ExitStack
from random import Random

import lmdb
import pytest
from PIL import Image

import palettedb
from joint_worker import SIZE, SIZES, item
from palettedb.indexes import ivf
from palettedb.methods.similar import method as similar
from pictures import jpeg
from processes import running

KILLS = int(os.environ.get("PALETTEDB_TEST_KILLS", "20"))


@pytest.fixture(autouse=True)
def shortlists(monkeypatch):
    """So that a few pictures are searched as many are."""
    monkeypatch.setattr(similar, "EXACT_ROWS", 0)
    monkeypatch.setattr(
        ivf, "nearest", lambda *given, nearest=ivf.nearest: nearest(*given[:4], given[0].count - 1)
    )


def small_segments(db):
    db.collection.store.sizes = SIZES
    return db


def is_joined(db):
    """Whether joint indexes cover most rows. The last few are in segments too small to join."""
    with db.collection.store.read() as reader:
        return sum(joint.rows for joint in reader.revision.sealed.joint) > max(db.count() - 20, 0)


def cropped(number):
    return Image.open(io.BytesIO(jpeg(number, SIZE))).crop((8, 4, 92, 68))


def assert_found(db, numbers, **options):
    for number in numbers:
        for picture in (cropped(number), Image.open(io.BytesIO(jpeg(number, SIZE))).resize((120, 90))):
            hits = db.query(picture, **options)
            assert hits[0].id == f"p{number}" and not any(hit.is_copy for hit in hits[1:])


def test_closing_after_a_load_leaves_it_built_for_a_reader(tmp_path):
    with small_segments(palettedb.open(tmp_path)) as db:
        for start in range(0, 63, 7):
            db.index(map(item, range(start, start + 7)))
    with palettedb.open(tmp_path, readonly=True) as db:
        assert is_joined(db) and db.check().problems == ()
        assert_found(db, range(0, 63, 4))


def test_a_search_starts_it_for_a_backup_and_compacting_builds_it_again(db, tmp_path):
    small_segments(db).index(map(item, range(60)))
    db.backup(tmp_path / "backup")
    with small_segments(palettedb.open(tmp_path / "backup")) as copy:
        assert not is_joined(copy)
        before, deadline = copy.query(cropped(3)), time.monotonic() + 30
        while not is_joined(copy) and time.monotonic() < deadline:
            assert copy.query(cropped(3))[0] == before[0]
        assert is_joined(copy)
        copy.delete([f"p{number}" for number in range(0, 60, 10)])
        copy.compact()
        assert is_joined(copy)
        assert_found(copy, (1, 31, 59))


def test_deletes_edits_and_filters_hold_in_it_at_once(db):
    small_segments(db).index(map(item, range(60)))
    db.collection.joint_indexer.finish()
    db.delete("p5")
    db.set_metadata("p15", {"kept": True})
    assert is_joined(db)
    assert all(hit.id != "p5" and not hit.is_copy for hit in db.query(cropped(5)))
    assert [hit.id for hit in db.query(cropped(15)) if hit.is_copy] == ["p15"]
    assert_found(db, (16, 44), where={"kept": {"exists": False}})
    assert all(hit.id != "p15" for hit in db.query(cropped(15), where={"kept": {"exists": False}}))


@pytest.mark.parametrize("feature", ["similar", "copies"])
def test_it_follows_a_change_of_features(db, feature):
    small_segments(db).index(map(item, range(40)))
    db.drop_feature(feature)
    assert is_joined(db) and db.query(jpeg(7, SIZE))[0].id == "p7"
    db.add_feature(feature)
    assert is_joined(db) and db.check().problems == ()
    assert_found(db, (7, 39))


def test_it_lies_in_an_application_s_environment(tmp_path):
    with lmdb.open(str(tmp_path), map_size=2**28, max_dbs=8) as env:
        with small_segments(palettedb.attach(env)) as db:
            db.index(map(item, range(40)))
            with env.begin(write=True) as txn:
                txn.put(b"own", b"data")
        assert "palettedb-index" not in [thread.name for thread in threading.enumerate()]
        with palettedb.attach(env) as db, env.begin() as txn:
            assert is_joined(db) and txn.get(b"own") == b"data"
            assert_found(db, (0, 39))


def test_two_writers_are_killed_at_seeded_points_of_their_builds(tmp_path):
    with small_segments(palettedb.open(tmp_path)) as db:
        db.index(map(item, stored := list(range(40))))
        assert_found(db, [0])
    unfinished, firsts = 0, itertools.count(1000, 1000)
    for seed in range(0, KILLS, 2):
        chance, first = Random(seed), next(firsts)
        with ExitStack() as stack:
            workers = [
                stack.enter_context(running("joint_worker.py", tmp_path, first + n, 2)) for n in (0, 1)
            ]
            lines = [[worker.stdout.readline()] for worker in workers]
            for worker, printed in zip(workers, lines, strict=True):
                for _ in range(chance.randint(1, 30)):
                    while printed.append(worker.stdout.readline()) or printed[-1] != "commit\n":
                        assert worker.poll() is None
                time.sleep(chance.uniform(0, 0.004))
                worker.kill()
                worker.wait()
                printed += worker.stdout.readlines()
        stored += (new := [int(line) for line in itertools.chain(*lines) if line.strip().isdigit()])
        with palettedb.open(tmp_path, readonly=True) as db:
            assert db.check().problems == () and {f"p{number}" for number in stored} <= set(db.ids())
            assert_found(db, [*chance.sample(stored, 3), *new[-1:]])
            with db.collection.store.read() as reader:
                unfinished += bool(reader.revision.manifest.scraps)
    with small_segments(palettedb.open(tmp_path)) as db:
        db.collection.joint_indexer.finish()
        assert unfinished and is_joined(db) and db.check().problems == ()
