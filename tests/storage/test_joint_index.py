"""Building, publishing and retiring joint indexes, with a feature that costs nothing."""

import logging
import threading
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palettedb_core.errors import StorageError
from palettedb_storage import JointIndexer, back_up, compact, joint_build, layout
from palettedb_storage.factory import unheard
from palettedb_storage.manifest import JointIndex, Segment
from palettedb_storage.merge_policy import MOST_MEMBERS, next_join
from plain_store import WIDE, count, delete, fill, open_store, overwrite, problems
from processes import running

SIZES = (2, 4, 10)


def joining(path, **options):
    store = open_store(path, SIZES, **options)
    store.features.joined = True
    return store


@pytest.fixture
def store(tmp_path):
    with closing(joining(tmp_path / "db")) as opened:
        fill(opened, range(40))
        yield opened


def manifest_of(store):
    with store.read() as reader:
        return reader.revision.manifest


def covered(store):
    """The rows that joint indexes cover. What they hold must be what those rows have."""
    rows = 0
    with store.read() as reader:
        numbers = np.concatenate([reader.array(part, "plain.number") for part in reader.revision.parts])
        for joint in reader.revision.sealed.joint:
            part = reader.revision.joint_parts[joint.index.group]
            for member, (start, length) in enumerate(joint.extents.tolist()):
                own, wide = (reader.array(part, f"plain.{name}#{member}") for name in ("numbers", "joint"))
                if length:
                    assert own.tolist() == numbers[start : start + length].tolist()
                    assert (wide == own[:, None] % 251).all() and wide.shape == (length, WIDE)
                rows += length
        assert rows + reader.revision.loose_extents[:, 1].sum() == len(numbers)
    return rows


def groups_stored(store):
    with store.read() as reader:
        return Counter(layout.number_of(key) for key in reader.keys("arrays") if b"#" in key[8:])


def pausing(store, at, meanwhile):
    """Calls `meanwhile` on the builder's thread before chunk number `at` of the next build."""
    join = store.features.join

    def paused(feature, members):
        del store.features.join
        for number, chunk in enumerate(join(feature, members)):
            if number == at:
                meanwhile()
            yield chunk

    store.features.join = paused


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("aaar"), st.integers(0, 10**6), st.integers(1, 400)), max_size=40))
def test_the_policy_settles_on_a_few_indexes_that_never_overlap(steps):
    segments, joint, groups = [], [], iter(range(10**9))
    for step, place, many in steps:
        if step == "a":
            segments += [Segment(next(groups), 10, 0, 0, 0) for _ in range(many if place % 4 == 0 else 1)]
        for number in range(place % len(segments), len(segments))[:many] if step == "r" and segments else ():
            segments[number] = Segment(next(groups), 7, 0, 0, 0)
        for _ in range(50):
            if not (join := next_join(segments, joint, SIZES)):
                break
            joint = [each for each in joint if each.group not in join.retired]
            joint += [JointIndex(next(groups), [it.group for it in join.members], {})] if join.members else []
        present = {each.group for each in segments}
        members = [group for each in joint for group in each.members if group in present]
        assert join is None and len(members) == len(set(members)) >= len(segments) - 1
        assert all(len(each.members) <= MOST_MEMBERS for each in joint)
        assert len(joint) <= 4 + 4 * len(segments) // MOST_MEMBERS


def test_it_follows_growth_and_deletion_and_leaves_nothing_behind(store):
    indexer = JointIndexer(store)
    for change, rows in (
        (lambda: None, 40),
        (lambda: fill(store, range(40, 53)), 50),
        (lambda: delete(store, map(str, range(10, 14))), 46),
        (lambda: delete(store, map(str, range(45))), 0),
    ):
        change()
        covered(store)
        indexer.finish()
        assert covered(store) == rows and problems(store) == []
        assert set(groups_stored(store)) == {each.group for each in manifest_of(store).joint}


def test_a_small_collection_and_one_without_such_features_get_none(tmp_path):
    with (
        closing(joining(tmp_path / "small")) as small,
        closing(open_store(tmp_path / "plain", SIZES)) as plain,
    ):
        for store, rows in ((small, 13), (plain, 40)):
            fill(store, range(rows))
            before = manifest_of(store)
            JointIndexer(store).finish()
            assert manifest_of(store) == before


def test_writes_go_on_between_its_commits_and_its_chunks_leave_readers_their_caches(store):
    def meanwhile():
        assert covered(store) == 0 and problems(store) == []
        with store.read() as reader:
            revisions.append(reader.revision)
        writer = threading.Thread(target=fill, args=(store, [40]))
        writer.start()
        writer.join(30)
        assert count(store) == 41

    revisions, before = [], manifest_of(store).revision
    pausing(store, 5, meanwhile)
    assert joint_build.build_next(store) and covered(store) == 40
    assert revisions[0].manifest.revision == before + 1 == manifest_of(store).revision - 2


@pytest.mark.parametrize("at", [0, 3, 7])
def test_members_that_are_rewritten_meanwhile_use_their_own_indexes(store, at):
    pausing(store, at, lambda: delete(store, map(str, [*range(0, 4), *range(30, 34)])))
    JointIndexer(store).finish()
    assert covered(store) == 32 and problems(store) == [] and len(groups_stored(store)) == 1


def test_a_compaction_ends_a_build_and_a_backup_has_none_of_it(store, tmp_path):
    def meanwhile():
        back_up(store, tmp_path / "during", unheard)
        compact(store, unheard)

    pausing(store, 3, meanwhile)
    with pytest.raises(joint_build.LeaseTakenError):
        joint_build.build_next(store)
    assert not groups_stored(store) and problems(store) == []
    JointIndexer(store).finish()
    back_up(store, tmp_path / "after", unheard)
    assert covered(store) == 40
    for name in ("during", "after"):
        with closing(joining(tmp_path / name)) as copy, copy.records() as records:
            assert not groups_stored(copy) and problems(copy) == [] and count(copy) == 40
            assert records.raw("state", layout.LEASE) is None


STALLED = """
import sys, time
from pathlib import Path
from palettedb_storage import joint_build
from plain_store import open_store
store = open_store(Path(sys.argv[1]), (2, 4, 10))
store.features.joined, join = True, store.features.join
def stalled(feature, members):
    for number, chunk in enumerate(join(feature, members)):
        if number == 3:
            print(flush=True)
            input()
        yield chunk
store.features.join = stalled
try:
    joint_build.build_next(store)
except joint_build.LeaseTakenError:
    print("gave way", flush=True)
"""


@pytest.mark.parametrize("is_killed", [True, False])
def test_one_process_builds_until_it_is_killed_or_stalls(store, tmp_path, monkeypatch, is_killed):
    with running("-c", STALLED, tmp_path / "db") as process:
        process.stdout.readline()
        JointIndexer(store).finish()
        assert covered(store) == 0 and problems(store) == [] and sum(groups_stored(store).values()) == 3
        if is_killed:
            process.kill()
            process.wait()
        else:
            monkeypatch.setattr(joint_build, "_LEASE_SECONDS", -1)
        JointIndexer(store).finish()
        assert is_killed or process.communicate("\n")[0] == "gave way\n"
    assert covered(store) == 40 and problems(store) == [] and len(groups_stored(store)) == 1


@pytest.mark.parametrize("wait", [True, False])
def test_closing_finishes_or_abandons_a_build(store, wait):
    indexer, begun = JointIndexer(store), threading.Event()
    pausing(store, 3, lambda: (begun.set(), indexer._stopping.wait(0.2 if wait else 30)))
    indexer.after_search(manifest_of(store), store.generation().schema)
    assert begun.wait(30)
    indexer.close(wait)
    assert covered(store) == 40 * wait and problems(store) == []
    indexer.finish()
    assert covered(store) == 40 and len(groups_stored(store)) == 1


def test_an_application_may_close_its_environment_during_a_build(tmp_path):
    script = """
import sys, time, lmdb, palettedb_storage as storage
from plain_store import Numbers, fill
for turn in range(40):
    env = lmdb.open(f"{sys.argv[1]}/{turn}", 2**26, max_dbs=8, sync=False)
    store = storage.attach_store(env, Numbers())
    store.sizes, store.features.joined, indexer = (2, 4, 10), True, storage.JointIndexer(store)
    fill(store, range(100))
    with store.records() as records:
        state = records.stored_manifest(), records.stored_schema()
    indexer.after_search(*state)
    time.sleep(turn / 5000)
    print(indexer._building.locked())
    env.close()
    indexer.close(wait=True)
"""
    with running("-c", script, tmp_path) as process:
        assert process.communicate()[0].count("True") > 5 and process.wait() == 0


def test_an_application_that_exits_inside_a_write_transaction_does_not_hang(tmp_path):
    script = """
import sys, lmdb, palettedb_storage as storage
from plain_store import Numbers, fill
storage.joint_indexer._EXIT_SECONDS = 0.2
env = lmdb.open(sys.argv[1], 2**26, max_dbs=8, sync=False)
store = storage.attach_store(env, Numbers())
store.sizes, store.features.joined, indexer = (2, 4, 10), True, storage.JointIndexer(store)
fill(store, range(40))
with store.records() as records:
    state = records.stored_manifest(), records.stored_schema()
txn = env.begin(write=True)
indexer.after_search(*state)
while not store.environment.map.users:
    pass
"""
    with running("-c", script, tmp_path) as process:
        assert process.wait(30) == 0


def test_a_child_forked_during_a_commit_of_a_build_can_close(tmp_path):
    script = """
import os, pathlib, signal, sys, threading, palettedb_storage as storage
from plain_store import fill, open_store
store = open_store(pathlib.Path(sys.argv[1]), (2, 4, 10))
store.features.joined, indexer = True, storage.JointIndexer(store)
fill(store, range(40))
begun, forked = threading.Event(), threading.Event()
storage.joint_build._require_room = lambda *given: (begun.set(), forked.wait())
threading.Thread(target=indexer.finish).start()
begun.wait()
if not (child := os.fork()):
    signal.alarm(10)
forked.set()
indexer.close(wait=True)
store.close()
os._exit(child and os.waitpid(child, 0)[1] != 0)
"""
    with running("-c", script, tmp_path) as process:
        assert process.wait(30) == 0


def test_closing_from_inside_a_build_is_refused(store):
    """As a signal handler may."""
    indexer = JointIndexer(store)

    def close():
        indexer.close(wait=True)
        with pytest.raises(StorageError, match="from inside"):
            store.close()

    pausing(store, 3, close)
    indexer.finish()
    assert covered(store) == 40


def test_a_read_only_store_uses_an_index_and_builds_none(store, tmp_path):
    with closing(joining(tmp_path / "db", readonly=True)) as reading:
        indexer = JointIndexer(reading)
        indexer.after_search(manifest_of(reading), reading.generation().schema)
        indexer.finish()
        assert covered(reading) == 0
        JointIndexer(store).finish()
        assert covered(reading) == 40


def test_it_takes_no_room_that_writers_may_need(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(joint_build, "_ROOM_BYTES", 2**18)
    with closing(joining(tmp_path, map_size=2**23)) as store, caplog.at_level(logging.WARNING):
        fill(store, range(40))
        JointIndexer(store).finish()
        assert covered(store) == 0 and "within map_size" in caplog.text
        fill(store, range(40, 60))
        assert count(store) == 60 and problems(store) == []


def test_a_damaged_member_is_never_copied(store, tmp_path, caplog):
    overwrite(tmp_path / "db", bytes([21]) * WIDE, bytes([21]) * (WIDE - 1) + b"\0")
    JointIndexer(store).finish()
    assert manifest_of(store).joint == [] and "fails its checksum" in caplog.text


def test_damage_to_it_is_found_and_a_compaction_mends_that(store, tmp_path):
    JointIndexer(store).finish()
    with store.records() as records:
        key = layout.array_key(records.stored_manifest().joint[0].group, "plain.joint#2")
        offset = records.pages.extent("arrays", key).offset
    with (tmp_path / "db" / "data.mdb").open("r+b") as file:
        file.seek(offset + 1000)
        file.write(b"\xff")
    (problem,) = problems(store)
    assert "plain.joint#2" in problem and "compact" in problem
    with pytest.raises(StorageError, match="checksum"):
        covered(store)
    compact(store, unheard)
    JointIndexer(store).finish()
    assert covered(store) == 40 and problems(store) == []
