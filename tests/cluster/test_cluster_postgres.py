"""PostgreSQL as operators have it: hung, locked, read-only, in another encoding, or behind a pooler."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import local_cluster
import psycopg
import pytest

import palettedb_client
from clusters import Cluster
from links import OUT, Link
from palettedb_client import steps
from palettedb_cluster.ledger import connections
from palettedb_cluster.ledger import postgres as pool_module
from palettedb_cluster.ledger.commit import committing
from palettedb_cluster.ledger.ledger import Ledger
from palettedb_core import BusyError, InvalidArgumentError, PaletteDBError, StorageError, UnavailableError
from pictures import items, jpeg
from serving import wait_until

SMALL = (32, 24)


@pytest.fixture(autouse=True)
def no_retries(monkeypatch):
    """The SDK's would hide a failure of the server's."""
    monkeypatch.setattr(steps, "_RECONNECTS", 0)


@pytest.fixture
def link(postgres):
    with Link(postgres.ports[0]) as link:
        yield link


def through(port, url, postgres):
    return url.replace(f":{postgres.ports[0]}/", f":{port}/")


def found(db):
    return [hit.id for hit in db.query(jpeg(0, SMALL), 10, "gmrf")]


@contextmanager
def backends_paused(cluster):
    """The idle ones, since one that is at work may hold a lock of PostgreSQL's own."""
    pids = cluster.sql(
        """select pid from pg_stat_activity
        where application_name = 'palettedb' and datname = current_database() and state = 'idle'"""
    )
    assert pids
    with ExitStack() as stack:
        for (pid,) in pids:
            os.kill(pid, signal.SIGSTOP)
            stack.callback(os.kill, pid, signal.SIGCONT)
        yield


@pytest.mark.parametrize("how", ["black hole", "paused"])
def test_hung_connections_are_given_up_for_new_ones(cluster, postgres, link, monkeypatch, how):
    member = cluster.add(url=through(link.port, cluster.url, postgres))
    member.db.index(items(1, size=SMALL))
    for loop in member.node.follower._loops:
        loop.stop()
    with link.black_hole(spare_new=True) if how == "black hole" else backends_paused(cluster):
        since = time.monotonic()
        assert found(member.db) == ["p00000"]
        assert member.db.delete("p00000") == 1
        wait_until(lambda: member.node._heard_at > since and member.node.is_healthy())


def test_while_postgresql_is_silent_calls_end_and_health_tells(cluster, postgres, link, monkeypatch):
    url = through(link.port, cluster.url, postgres) + "?connect_timeout=2"
    strict, lenient = cluster.add(url=url), cluster.add(url=url, stale=600)
    strict.db.index(items(1, size=SMALL))
    written = time.monotonic()
    wait_until(lambda: lenient.node.follower.current_at > written)
    with link.black_hole(), ThreadPoolExecutor(2) as pool:
        calls = pool.submit(found, strict.db), pool.submit(lenient.db.index, items(1, 1, SMALL))
        assert found(lenient.db) == ["p00000"]
        assert not any(call.done() for call in calls)  # it did not wait to be sure
        for call in calls:
            with pytest.raises(UnavailableError, match="PostgreSQL cannot be reached"):
                call.result()
        wait_until(lambda: not strict.node.is_healthy())
        assert lenient.node.is_healthy() and found(lenient.db) == ["p00000"]
    wait_until(strict.node.is_healthy)
    assert found(strict.db) == ["p00000"]


def test_a_server_stops_while_it_waits_for_postgresql(cluster, postgres, link, monkeypatch):
    member = cluster.add(url=through(link.port, cluster.url, postgres) + "?connect_timeout=600")
    monkeypatch.setattr(connections, "ANSWER_SECONDS", 600)
    with ThreadPoolExecutor(21) as pool, link.black_hole(), palettedb_client.connect(member.address) as db:
        calls = [pool.submit(db.count) for _ in range(20)]
        wait_until(lambda: member.server.gate.lanes.reads.running)
        pool.submit(member.close).result(60)
        assert all(isinstance(call.exception(), UnavailableError) for call in calls)


@pytest.mark.parametrize("when", ["between statements", "halfway through one"])
def test_a_frozen_writers_lock_is_freed_whatever_its_role(cluster, postgres, link, monkeypatch, when):
    monkeypatch.setattr(connections, "STALLED_SECONDS", 1.0)
    Ledger(cluster.url).close()
    member = cluster.add(url=cluster.new_role())
    member.db.index(items(1, size=SMALL))
    is_frozen = threading.Event()

    def freezes(direction, data):
        if direction == OUT and b"FROZEN" * 100 in data:
            is_frozen.set()
        return direction == OUT and is_frozen.is_set()

    def write(ledger):
        with committing(ledger, "") as commit:
            entry = commit.head("p00000")
            link.is_trapped = freezes
            if when == "between statements":
                is_frozen.set()
            commit.put(entry._replace(thumbnail=bytes(10**5) + b"FROZEN" * 10**4))

    with (
        closing(Ledger(through(link.port, cluster.new_role(), postgres))) as frozen,
        ThreadPoolExecutor(1) as pool,
    ):
        writing = pool.submit(write, frozen)
        assert is_frozen.wait(60)
        member.db.update_metadata("p00000", {"n": 7})
        with pytest.raises(UnavailableError):
            writing.result()
    assert member.db.get("p00000").metadata["n"] == 7 and b"FROZEN" not in member.db.thumbnail("p00000")


def test_writes_that_wait_for_one_collections_lock_hold_up_no_others(cluster):
    member = cluster.add(has_names=True)
    for name in ("locked", "free"):
        member.db.create_collection(name)
    with (
        cluster.connect(collection="locked") as locked,
        cluster.connect(collection="free", timeout=15) as free,
        ThreadPoolExecutor(30) as pool,
    ):
        with psycopg.connect(cluster.url) as holder:
            holder.execute("select from palettedb.collections where name = 'locked' for update")
            waiting = [pool.submit(locked.index, items(1, n, SMALL)) for n in range(30)]
            wait_until(lambda: cluster.sql("select from pg_stat_activity where wait_event_type = 'Lock'"))
            assert free.index(items(1, size=SMALL)).indexed == 1
            assert not any(call.done() for call in waiting)
        assert [call.result().indexed for call in waiting] == [1] * 30


@pytest.mark.parametrize(
    "statement", ["select from palettedb.collections for update", "lock palettedb.records"]
)
def test_a_lock_that_times_out_is_named_and_searches_go_on(cluster, statement):
    member = cluster.add()
    member.db.index(items(1, size=SMALL))
    assert found(member.db) == ["p00000"]
    with psycopg.connect(cluster.url) as holder, cluster.connect(timeout=3) as db:
        holder.execute(statement)
        with pytest.raises(PaletteDBError, match="a lock in PostgreSQL is held") as refused:
            db.update_metadata("p00000", {"n": 1})
        assert isinstance(refused.value, BusyError | TimeoutError)
        assert found(member.db) == ["p00000"] and member.node.is_healthy()


def test_while_postgresql_is_read_only_reads_go_on_and_writes_say_why(cluster, postgres, monkeypatch):
    first, second = cluster.add("0/2"), cluster.add("1/2")
    first.db.index(items(4, size=SMALL))
    database = cluster.url.rpartition("/")[2]
    postgres.execute(f"alter database {database} set default_transaction_read_only = on")
    postgres.execute(f"select pg_terminate_backend(pid) from pg_stat_activity where datname = '{database}'")
    since = time.monotonic()
    cluster.sql("begin read write; update palettedb.servers set seen = now() - interval '1 minute'; commit")
    assert len(found(cluster.add().db)) == 4  # a server can start
    wait_until(lambda: first.node._heard_at > since)
    assert len(found(first.db)) == 4 and first.db.get("p00001").metadata["n"] == 1
    assert first.node.is_healthy() and second.node.is_healthy()
    assert [each.state for each in first.db.info().servers] == ["serving"] * 2
    with pytest.raises(StorageError, match="PostgreSQL is read-only") as refused:
        first.db.delete("p00001")
    assert refused.value.reason == "read_only"
    postgres.execute(f"alter database {database} reset default_transaction_read_only")
    wait_until(lambda: cluster.sql("select from palettedb.servers having min(seen) > now() - interval '5 s'"))
    assert first.db.delete("p00001") == 1


def test_a_statement_that_postgresql_times_out_is_no_outage(cluster):
    with (
        closing(Ledger(f"{cluster.url}?options=-cstatement_timeout%3D1500")) as ledger,
        pytest.raises(StorageError, match=r"PostgreSQL refused: .* statement timeout"),
    ):
        ledger.postgres.rows("select pg_sleep(60)")


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_any_encoding_works(cluster, postgres, encoding):
    cluster.url = postgres.new_database(f"encoding {encoding} template template0")
    cluster.add(has_names=True).db.create_collection("shop")
    with cluster.connect(collection="shop") as db:
        db.index([palettedb_client.Item("写真", jpeg(0, SMALL), {"ß": "写"})])
        assert (found(db), db.get("写真").metadata, db.collections()) == (["写真"], {"ß": "写"}, ["shop"])
        db.delete(where={"ß": "写"})
        db.compact()
        assert (db.count(), db.check().problems) == (0, ())


@pytest.fixture
def pooler(postgres):
    if local_cluster.pgbouncer() is None:
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)("pgbouncer was not found")
    return postgres.pooled


@pytest.mark.parametrize(
    "settings", ["", "server_round_robin = 1\nmin_pool_size = 5", "default_pool_size = 1"]
)
def test_a_pooler_in_transaction_mode_is_refused_before_anything_leaks(cluster, postgres, pooler, settings):
    with pooler(f"pool_mode = transaction\n{settings}") as port:
        url = through(port, cluster.url, postgres)
        if "min_pool" in settings:
            with ExitStack() as stack:
                for _ in range(5):
                    stack.enter_context(psycopg.connect(url)).execute("select 1")
        with pytest.raises(InvalidArgumentError, match="pooler in transaction mode"):
            cluster.add(url=url)
        with psycopg.connect(url) as other:
            assert other.execute("show enable_seqscan").fetchall() == [("on",)]


def test_a_pooler_in_session_mode_works(cluster, postgres, pooler):
    with (
        pooler("pool_mode = session") as port,
        cluster.add(url=through(port, cluster.url, postgres)) as member,
    ):
        member.db.index(items(1, size=SMALL))
        assert found(member.db) == ["p00000"]


def test_index_counts_nothing_as_stored_that_the_standby_lacks(installed, tmp_path, monkeypatch):
    monkeypatch.setattr(pool_module, "DISK_SECONDS", 0)
    with (
        local_cluster.Postgres(standby=True, durable=False) as postgres,
        Cluster(tmp_path, postgres.url()) as cluster,
    ):
        db = cluster.add().db
        postgres.stop(postgres.ports[1])
        with pytest.raises(UnavailableError, match="may or may not be stored"):
            db.index(items(1, size=SMALL))
        for given in (items(1, size=SMALL), []):
            postgres.stop()
            postgres.start()
            assert db.count() == 1
            with pytest.raises(UnavailableError, match="may or may not be stored"):
                db.index(given)
        postgres.start(postgres.ports[1])
        assert db.index(items(1, size=SMALL)).unchanged == 1
