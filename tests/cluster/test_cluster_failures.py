"""What a cluster promises when a server, its folder or PostgreSQL fails."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import palettedb_client
from clusters import Cluster
from palettedb.methods import registry
from palettedb.methods.gmrf.feature import GMRF
from palettedb_client import steps
from palettedb_cluster import node, peers, replica
from palettedb_cluster.ledger import catalog, connections, upkeep
from palettedb_cluster.ledger.commit import committing
from palettedb_cluster.ledger.ledger import Ledger
from palettedb_cluster.shards import Shard
from palettedb_core import Item, StorageError, UnavailableError
from pictures import items, jpeg
from serving import wait_until

SMALL = (32, 24)


@pytest.fixture(autouse=True)
def no_retries(monkeypatch):
    """The SDK's would hide a failure of the server's."""
    monkeypatch.setattr(steps, "_RECONNECTS", 0)


def found(db):
    return sorted(hit.id for hit in db.query(jpeg(0, SMALL), 1000, "gmrf", exact=True))


def ids(*numbers):
    return [f"p{n:05}" for n in numbers]


def test_a_write_through_one_server_is_seen_by_the_next_query_through_another(cluster):
    members = [cluster.add(shard) for shard in ("0/2", "1/2") * 2]
    for member in members:
        member.stop_following()
    for n in range(24):
        writer, reader = members[n % 4].db, members[(n + 1 + n // 4 % 3) % 4].db
        writer.index(items(1, n, SMALL))
        assert found(reader) == ids(*range(max(n - 1, 0), n + 1))
        writer.delete(ids(n - 1))
        assert found(reader) == ids(n)


def test_a_shard_with_no_server_fails_the_query_and_is_named(cluster):
    first, second, third = (cluster.add(shard) for shard in ("0/2", "1/2", "1/2"))
    first.db.index(items(8, size=SMALL))
    second.close()
    assert found(first.db) == ids(*range(8))
    third.close()
    for call in (found, lambda db: db.count({"even": True}), lambda db: db.delete(where={"even": True})):
        with pytest.raises(UnavailableError, match="shard 1/2"):
            call(first.db)
    assert (first.db.delete(ids(*range(4))), first.db.count()) == (4, 4)
    cluster.add("1/2", third.folder)
    assert found(first.db) == ids(4, 5, 6, 7)


def test_a_slow_replica_is_passed_over(cluster, monkeypatch):
    monkeypatch.setattr(peers, "HEDGE_SECONDS", 0.05)
    asker, slow, quick = (cluster.add(shard) for shard in ("0/2", "1/2", "1/2"))
    asker.db.index(items(6, size=SMALL))
    asker.node.peers.refresh()
    asker.node.peers.shun(quick.address)
    asked, released = threading.Event(), threading.Event()
    monkeypatch.setattr(slow.node, "_answer", lambda request: asked.set() or released.wait(60))
    assert found(asker.db) == ids(*range(6))
    assert asked.wait(60)
    released.set()


def test_a_delete_reaches_a_copy_that_nobody_reads_and_one_that_was_away(cluster):
    writer, idle, away = cluster.add(), cluster.add(), cluster.add()
    writer.db.index(items(3, size=SMALL))
    assert found(away.db) == ids(0, 1, 2)
    away.close()
    writer.db.delete(ids(1))
    wait_until(lambda: idle.own_ids() == ids(0, 2))
    assert cluster.add(folder=away.folder).own_ids() == ids(0, 2)


@pytest.mark.parametrize("is_remembered", [True, False], ids=["its last commit", "nothing"])
def test_a_server_that_slept_past_the_tombstones_fills_again(cluster, is_remembered):
    writer, away = cluster.add(), cluster.add()
    writer.db.index(items(3, size=SMALL))
    assert found(away.db) == ids(0, 1, 2)
    away.close()
    writer.db.delete(ids(1))
    cluster.sql("create table kept as select * from palettedb.commits")
    upkeep.forget(writer.node.ledger)
    assert cluster.sql("select count(*) from palettedb.records") == [(3,)]
    upkeep.forget(writer.node.ledger, seconds=0)
    assert cluster.sql("select count(*) from palettedb.records") == [(2,)]
    if is_remembered:
        cluster.sql("insert into palettedb.commits select * from kept on conflict do nothing")
    assert cluster.add(folder=away.folder).own_ids() == found(writer.db) == ids(0, 2)


@pytest.mark.parametrize("later", [0, 2, 5], ids=["shorter", "as long", "longer"])
def test_a_rewound_history_is_noticed(cluster, later):
    writer, reader = cluster.add(), cluster.add()
    reader.stop_following()
    writer.db.index(items(2, size=SMALL))
    tables = ("collections", "commits", "records")
    cluster.sql(";".join(f"create table old_{each} as table palettedb.{each}" for each in tables))
    writer.db.index(items(2, 2, SMALL))
    assert found(reader.db) == ids(0, 1, 2, 3)
    cluster.sql(
        ";".join(f"delete from palettedb.{t}; insert into palettedb.{t} table old_{t}" for t in tables)
    )
    writer.db.index(items(later, 10, SMALL))
    writer.close()
    assert found(reader.db) == ids(0, 1, *range(10, 10 + later))
    assert not reader.node.is_healthy()  # until its follower has seen it whole


def test_a_copy_whose_last_writes_were_for_other_shards_is_kept(cluster):
    idle = cluster.add("1/2")
    idle.db.index([Item(id, jpeg(0, SMALL)) for id in "abcdefgh"])
    idle.db.delete([id for id in "abcdefgh" if Shard(0, 2).holds(id)][:1])
    idle.db.delete([id for id in "abcdefgh" if Shard(0, 2).holds(id)])
    written = time.monotonic()
    wait_until(lambda: idle.node.follower.current_at > written)
    upkeep.forget(idle.node.ledger, seconds=0)
    idle.close()
    assert cluster.add("1/2", idle.folder).node.follower._losses == 0


def test_collections_past_the_limit_are_closed_and_still_followed(cluster):
    member, names = cluster.add(has_names=True, most_open=1), ("a", "b", "c")
    for number, name in enumerate(names):
        member.db.create_collection(name)
        with cluster.connect(collection=name) as db:
            db.index(items(1, number, SMALL))
    wait_until(lambda: member.node.follower.applied == 3 and len(member.node.follower.cache.opened()) == 1)
    for number, name in enumerate(names):
        with cluster.connect(collection=name) as db:
            assert found(db) == ids(number)


def test_a_half_restored_database_gives_no_answer(cluster):
    first = cluster.add()
    first.db.index(items(2, size=SMALL))
    first.close()
    cluster.sql("delete from palettedb.records")
    with pytest.raises(UnavailableError, match="restore"):
        found(cluster.add(wait=False).db)


def test_a_fill_resumes_and_is_healthy_only_when_whole(cluster, monkeypatch):
    monkeypatch.setattr("palettedb_cluster.ledger.ledger.PAGE_ROWS", 4)
    monkeypatch.setattr(replica, "_FEW_WRITES", 0)
    first = cluster.add()
    first.db.index(items(20, size=SMALL))
    wait_until(lambda: len(first.own_ids()) == 20)
    page, starts = Ledger.page, []

    def up_to(limit):
        def limited(ledger, key, shard, after, *more, **options):
            if ledger is not first.node.ledger:
                if after >= limit:
                    raise UnavailableError("held back")
                starts.append(after)
            return page(ledger, key, shard, after, *more, **options)

        monkeypatch.setattr(Ledger, "page", limited)

    up_to(8)
    filling = cluster.add(wait=False)
    filling.node.is_warm = True
    wait_until(lambda: filling.node.follower.applied == 8)
    filling.node.beat()
    first.node.beat()
    assert not filling.node.is_healthy()
    states = {each.address: (each.state, each.lag) for each in first.db.info().servers}
    assert states == {first.address: ("serving", 0), filling.address: ("catching up", 12)}
    lag = {"address": filling.address, "shard": "0/1"}
    assert first.server.metrics.registry.get_sample_value("palettedb_server_lag", lag) == 12
    assert found(filling.db) == ids(*range(20))  # from its replica
    first.db.update_metadata("p00019", {"n": -1})
    first.db.delete(ids(0))
    first.close()
    with pytest.raises(UnavailableError, match="being filled"):
        found(filling.db)
    filling.close()
    up_to(99)
    assert cluster.add(folder=filling.folder).own_ids() == ids(*range(1, 20))
    assert starts[:3] == [0, 4, 8]


def test_a_wiped_or_damaged_folder_is_filled_again(cluster):
    member = cluster.add()
    member.db.index(items(3, size=SMALL))
    assert found(member.db) == ids(0, 1, 2)
    shutil.rmtree(member.folder)
    wait_until(lambda: list(member.folder.glob("*/data.mdb")) and member.node.is_healthy())
    assert found(member.db) == ids(0, 1, 2)
    member.close()
    next(member.folder.glob("*/data.mdb")).write_bytes(b"not a database" * 1000)
    (member.folder / "notes.txt").write_text("mine")
    assert cluster.add(folder=member.folder).own_ids() == ids(0, 1, 2)
    assert (member.folder / "notes.txt").exists()


def test_a_new_set_of_shards_takes_over_with_no_pause(cluster):
    old = [cluster.add(shard) for shard in ("0/2", "1/2")]
    old[0].db.index(items(12, size=SMALL))
    new = []
    for number in range(3):
        new.append(cluster.add(f"{number}/3"))
        new[-1].db.delete(ids(number))
        assert [found(each.db) for each in old + new] == [ids(*range(number + 1, 12))] * (3 + number)
    for each in old:
        each.close()
        assert [found(each.db) for each in new] == [ids(*range(3, 12))] * 3
    assert sorted(id for each in new for id in each.own_ids()) == ids(*range(3, 12))


def test_without_postgresql_a_read_fails_unless_it_may_be_stale(cluster, postgres, monkeypatch):
    strict, lenient, other = cluster.add(), cluster.add("0/2", stale=600), cluster.add("1/2", stale=600)
    strict.db.index(items(4, size=SMALL))
    written = time.monotonic()
    wait_until(lambda: min(each.node.follower.current_at for each in (lenient, other)) > written)
    lenient.node.beat()
    monkeypatch.setattr(node, "_SILENT_SECONDS", 0)
    postgres.stop()
    try:
        for call in (lambda: found(strict.db), lambda: lenient.db.index(items(1, 9, SMALL))):
            with pytest.raises(UnavailableError, match="PostgreSQL cannot be reached"):
                call()
        assert found(lenient.db) == ids(0, 1, 2, 3)
        assert (strict.node.is_healthy(), lenient.node.is_healthy()) == (False, True)
        other.node.role = replace(other.node.role, stale=1e-3)
        with pytest.raises(UnavailableError, match="--stale"):
            found(lenient.db)
    finally:
        postgres.start()
    assert found(strict.db) == ids(0, 1, 2, 3)


def test_a_writer_that_is_slow_and_not_frozen_keeps_its_lock(cluster, monkeypatch):
    monkeypatch.setattr(connections, "STALLED_SECONDS", 2)
    member = cluster.add()
    member.db.index(items(1, size=SMALL))
    with committing(member.node.ledger, "") as slow:
        slow.delete("p00000")
        time.sleep(3)
    assert member.db.count() == 0


def test_a_write_whose_caller_has_left_is_not_committed_later(cluster, monkeypatch):
    late, other = cluster.add(), cluster.add()
    lock, reached, released = catalog.lock, threading.Event(), threading.Event()

    def frozen_once(*given):
        if not reached.is_set():
            reached.set()
            released.wait(60)
        return lock(*given)

    monkeypatch.setattr(catalog, "lock", frozen_once)
    with ThreadPoolExecutor(1) as pool, palettedb_client.connect(late.address) as client:
        pool.submit(client.index, items(1, size=SMALL))
        assert reached.wait(60)
        client.close()
    other.db.index(items(1, size=SMALL))
    other.db.delete(ids(0))
    late.node._ticked_at -= 60
    released.set()
    wait_until(late.server.gate.lanes.are_idle)
    assert found(other.db) == []


def test_a_later_release_describes_the_records_again_and_an_earlier_one_stops(cluster, monkeypatch):
    old = cluster.add()
    old.db.index(items(3, size=SMALL))
    hits = old.db.query(jpeg(1, SMALL), method="gmrf")
    old.close()
    with monkeypatch.context() as patch, Cluster(cluster.root, cluster.url) as later:
        newer = type("Newer", (type(GMRF),), {"version": GMRF.version + 1})()
        patch.setattr(
            registry, "FEATURES", tuple(newer if each is GMRF else each for each in registry.FEATURES)
        )
        for folder in (old.folder, cluster.root / "new"):
            assert later.add(folder=folder).db.query(jpeg(1, SMALL), method="gmrf") == hits
        later.members[0].db.index([Item("new", jpeg(7, SMALL))])
        assert found(later.members[1].db) == ["new", *ids(0, 1, 2)]
    with pytest.raises(StorageError, match="upgrade palettedb"):
        found(cluster.add(wait=False).db)
