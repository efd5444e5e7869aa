"""After a delete and `compact`, no byte of a record is left in PostgreSQL or in any copy."""

import json
import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import local_cluster
import psycopg
import pytest

import palettedb
from animations import film
from make_format_fixture import contents
from palettedb_cluster import erasure, follower, transfer
from palettedb_cluster.ledger import upkeep, vacuum
from palettedb_cluster.ledger.ledger import Ledger
from palettedb_cluster.record_store import LedgerStore
from palettedb_core import AccessError, BusyError, Item, StorageError
from palettedb_server.access import Tokens
from palettedb_server.settings import Settings
from paths import FIXTURES
from pictures import items, jpeg
from serving import wait_until

SMALL = (32, 24)


def store_secrets(db, count=3):
    """Gives the ids, and pieces of their ids, metadata and thumbnails that nothing else holds."""
    ids, marks = [], set()
    for _ in range(count):
        id, old, new = (secrets.token_hex(8) for _ in range(3))
        db.index([Item(id, jpeg(secrets.randbits(32)), {"address": old})])
        db.update_metadata(id, {"address": new})
        db.count({"address": new})  # so that a copy has it too
        thumbnail = db.thumbnail(id)
        ids.append(id)
        marks |= {id.encode(), old.encode(), new.encode(), thumbnail[1000:1016], thumbnail[-200:-184]}
    return ids, marks


def in_files(folder, marks):
    found = set()
    for path in folder.rglob("*"):
        if path.is_file() and "pg_wal" not in path.parts and path.name != "lock.mdb":
            try:
                data = path.read_bytes()
            except FileNotFoundError:
                continue
            found |= {mark for mark in marks if mark in data}
    return found


def in_postgres(cluster, postgres, marks):
    """Long statistics are compressed on disk, so they are also read as they are shown."""
    cluster.sql("checkpoint")
    shown = str(cluster.sql("select s::text from pg_stats s where schemaname = 'palettedb'"))
    on_disk = in_files(postgres.data_folder, marks)
    return on_disk | {mark for mark in marks if mark.hex() in shown or ascii(mark)[2:-1] in shown}


def test_nothing_is_left_in_postgresql_or_in_any_copy(cluster, postgres):
    members = [cluster.add(shard) for shard in ("0/2", "1/2") * 2]
    db = members[0].db
    db.index(items(70, size=SMALL))
    (doomed, marks), (_, kept) = store_secrets(db, 4), store_secrets(db, 1)
    cluster.sql("analyze")
    assert db.delete(doomed) == 4
    for member in members:
        member.db.count({"n": 0})
    assert len(in_postgres(cluster, postgres, marks)) > 12 < len(in_files(cluster.root, marks))
    members[3].close()  # it has applied the delete, and is away for the rest
    db.update_metadata("p00001", {"n": -1})
    hits = db.query(jpeg(1, SMALL), 100, "gmrf")
    db.compact()
    assert in_postgres(cluster, postgres, marks) == set()
    assert [in_files(member.folder, marks) for member in members[:3]] == [set()] * 3
    assert len(in_postgres(cluster, postgres, kept)) > 2 < len(in_files(cluster.root, kept))
    members[3] = cluster.add("1/2", members[3].folder)
    assert in_files(cluster.root, marks) == set()
    assert [member.db.query(jpeg(1, SMALL), 100, "gmrf") for member in members] == [hits] * 4
    assert [member.node.follower._losses for member in members] == [0] * 4
    assert db.check().problems == ()


def test_later_frames_and_a_dropped_feature_are_erased_too(cluster, postgres, monkeypatch):
    member = cluster.add(features=["similar", "pdq"])
    db, seeds = member.db, [secrets.randbits(32) for _ in range(4)]
    db.index([Item("doomed", film(seeds[:2])), Item("kept", film(seeds[2:]))])
    entry, generation = LedgerStore(member.node, "").entry("kept")
    hashes = {generation.schema.unpack(each.row)["pdq.hash"].tobytes() for each in (entry, *entry.later)}
    doomed, kept = ({db.thumbnail(id, 0.15)[at:][:16] for at in (1000, -200)} for id in ("doomed", "kept"))
    with monkeypatch.context() as patch:
        patch.setattr(upkeep, "restate", lambda *_: None)  # as if the server had stopped before that
        db.drop_feature("pdq")
        db.delete("doomed")
        assert in_postgres(cluster, postgres, hashes) and in_postgres(cluster, postgres, doomed)
    db.compact()
    assert in_postgres(cluster, postgres, hashes | doomed) == in_files(cluster.root, hashes | doomed) == set()
    assert in_postgres(cluster, postgres, kept) and in_files(cluster.root, kept)


def test_searches_go_on_while_the_records_are_rewritten_and_writes_wait(cluster, monkeypatch):
    member, rewrite, counts = cluster.add(), vacuum._rewrite, []
    monkeypatch.setattr(follower, "_POLL_SECONDS", 1)
    other = cluster.add()
    outwait = vacuum._outwait_older_snapshots

    def then_write(postgres):
        outwait(postgres)
        member.db.index(items(1, size=SMALL))

    def slowly(postgres, table):
        if table == "palettedb.records":
            writes.append(pool.submit(member.db.index, items(1, 1, SMALL)))
            wait_until(lambda: cluster.sql("select from pg_stat_activity where wait_event_type = 'Lock'"))
            with psycopg.connect(cluster.url) as holder:
                holder.execute("lock palettedb.records")
                counts.extend(len(each.db.query(jpeg(0, SMALL), 5, "gmrf")) for each in (member, other))
        rewrite(postgres, table)

    monkeypatch.setattr(vacuum, "_outwait_older_snapshots", then_write)
    monkeypatch.setattr(vacuum, "_rewrite", slowly)
    with ThreadPoolExecutor(1) as pool:
        writes = []
        member.db.compact()
    assert (counts, writes[0].result().indexed) == ([1, 1], 1)


def test_a_running_server_that_did_not_compact_is_named(cluster, monkeypatch):
    monkeypatch.setattr(erasure, "_PATIENCE_SECONDS", 0)
    member = cluster.add()
    unreachable = cluster.add(advertise=f"127.0.0.1:{local_cluster.free_port()}")
    with pytest.raises(BusyError, match=f"not yet the copy of {unreachable.node.peers.own}"):
        member.db.compact()


def test_a_compacted_copy_keeps_its_place(cluster):
    member = cluster.add()
    member.db.index(items(3, size=SMALL))
    member.db.compact()
    member.close()
    other = cluster.add()
    other.db.delete("p00001")
    again = cluster.add(folder=member.folder)
    assert (again.own_ids(), again.node.follower._losses) == (["p00000", "p00002"], 0)


def test_a_dropped_collection_leaves_nothing_either(cluster, postgres):
    db, name = cluster.add(has_names=True).db, secrets.token_hex(8)
    for each in (name, "other"):
        db.create_collection(each)
    with cluster.connect(collection=name) as doomed, cluster.connect(collection="other") as other:
        marks = store_secrets(doomed)[1] | {name.encode()}
        cluster.sql("analyze")
        db.drop_collection(name)
        other.compact()
    assert in_postgres(cluster, postgres, marks) == in_files(cluster.root, marks) == set()


def test_a_schema_of_the_last_release_opens_whole_and_loses_its_statistics(cluster, postgres, cli, tmp_path):
    cluster.restore_release()
    expected = json.loads((FIXTURES / "format-2.json").read_text())
    assert cli("copy", cluster.url, tmp_path / "out").status == 0
    assert cluster.sql("select version from palettedb.cluster") == [(1,)]
    cluster.sql("analyze")
    marks = {"Füße/写真".encode(), b"deleted by 0.2.0"}
    statistics = str(cluster.sql("select histogram_bounds::text from pg_stats where attname = 'record'"))
    assert all(mark.hex() in statistics for mark in marks)
    db = cluster.add().db
    assert (contents(db), db.info().format_version, db.check().problems) == (expected, 3, ())
    with palettedb.open(tmp_path / "out") as out:
        assert db.query(jpeg(4)) == out.query(jpeg(4))
    analysed = (
        "select attname from pg_stats where schemaname = 'palettedb' and tablename = 'records' order by 1"
    )
    assert cluster.sql(analysed) == [("basis",), ("collection",), ("position",)]
    file = cluster.sql("select pg_relation_filenode('pg_statistic')")
    db.delete("Füße/写真 (1).jpg")
    cluster.sql("analyze")
    db.compact()
    assert cluster.sql("select pg_relation_filenode('pg_statistic')") != file
    assert in_postgres(cluster, postgres, marks) == in_files(cluster.members[0].folder, marks) == set()


def test_a_role_that_does_not_own_the_tables_writes_after_the_upgrade_but_cannot_compact(cluster):
    cluster.restore_release()
    guest = cluster.new_role()
    with pytest.raises(StorageError, match="must be owner"):
        Ledger(guest)
    Ledger(cluster.url).close()
    db = cluster.add(url=guest).db
    assert db.delete("p1") == 1
    with pytest.raises(StorageError, match=r"run VACUUM FULL palettedb\.records"):
        db.compact()


def test_a_snapshot_that_would_keep_the_rows_is_named(cluster, postgres, monkeypatch):
    monkeypatch.setattr(vacuum, "LOCK_SECONDS", 0.5)
    db = cluster.add().db
    doomed, marks = store_secrets(db)
    with psycopg.connect(cluster.url) as old:
        old.execute("set transaction isolation level repeatable read")
        old.execute("select 1")
        db.delete(doomed)
        with pytest.raises(BusyError, match=f"process {old.info.backend_pid}"):
            db.compact()
    monkeypatch.undo()
    db.compact()
    assert in_postgres(cluster, postgres, marks) == set()


KILLED_COPY = """
import os, sys, palettedb
from palettedb_cluster.transfer import copy_in
copy_in(palettedb.open(sys.argv[1]), sys.argv[2], "shop", lambda progress: os._exit(9))
"""


@pytest.mark.parametrize("then", ["copy", "compact", "start", "a while"])
def test_a_killed_copy_is_gone_at_the_next(cluster, db, tmp_path, then):
    db.index(items(2, size=SMALL))
    if then in ("compact", "a while"):
        member = cluster.add()
        if then == "compact":
            member.node.follower._loops[1].stop()
    assert subprocess.run([sys.executable, "-c", KILLED_COPY, tmp_path / "db", cluster.url]).returncode == 9
    wait_until(lambda: not cluster.sql("select from pg_locks where locktype = 'advisory'"))
    hidden = "select count from palettedb.collections where name like '#%'"
    assert then == "a while" or cluster.sql(hidden) == [(2,)]
    if then == "copy":
        transfer.copy_in(db, cluster.url, "shop")
    elif then == "compact":
        member.db.compact()
    elif then == "start":
        cluster.add(wait=False)
    else:
        wait_until(lambda: not cluster.sql(hidden))
    assert cluster.sql(hidden) == []
    assert cluster.sql("select count(*) from palettedb.records") == [(2 if then == "copy" else 0,)]


def test_a_copy_under_way_is_left_alone(cluster, db):
    db.index(items(2, size=SMALL))
    with closing(Ledger(cluster.url)) as other:
        transfer.copy_in(db, cluster.url, "shop", lambda _: upkeep.drop_abandoned_copies(other.postgres))
        assert other.head("shop").count == 2


def test_a_tenants_token_cannot_hold_up_the_others_by_compacting(cluster):
    cluster.add(has_names=True, settings=Settings(port=0, tokens=Tokens(["root", "tenant collections=a"])))
    with cluster.connect(token="tenant", collection="a") as db:
        db.create_collection("a")
        with pytest.raises(AccessError, match="a token for all"):
            db.compact()
