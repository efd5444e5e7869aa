"""What the SDK and the server add to the database: retries, addresses, and the mapping of errors."""

import asyncio
import inspect
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import palettedb_client
from palettedb_core import (
    BusyError,
    DeadlineError,
    InvalidArgumentError,
    PaletteDB,
    PaletteDBError,
    StorageError,
    UnavailableError,
    batches,
)
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import items, jpeg
from serving import wait_until

VERBS = [name for name in vars(PaletteDB) if not name.startswith("_") and name != "close"]


@pytest.fixture
def server(db):
    with Server(db, Settings(port=0, grace=0)) as server:
        yield server


@pytest.fixture
def client(server):
    with palettedb_client.connect(server.address) as client:
        yield client


def test_the_embedded_database_takes_the_declared_arguments(db):
    def arguments(owner, verb):
        parameters = list(inspect.signature(getattr(owner, verb)).parameters.values())[1:]
        return [(parameter.name, parameter.kind, parameter.default) for parameter in parameters]

    assert {v: arguments(type(db), v) for v in VERBS} == {v: arguments(PaletteDB, v) for v in VERBS}


def test_a_client_s_method_has_its_verb_s_help_and_refuses_an_unknown_argument(client):
    for owner in (palettedb_client.Client, palettedb_client.AsyncClient):
        assert (owner.tune.__doc__, inspect.signature(owner.tune)) == (
            PaletteDB.tune.__doc__,
            inspect.signature(PaletteDB.tune),
        )
    assert inspect.iscoroutinefunction(palettedb_client.AsyncClient.tune)
    with pytest.raises(TypeError, match=r"query\(\) got an unexpected keyword argument 'wher'"):
        client.query(like="a", wher={"n": 1})


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 2 * batches.BATCH_BYTES))))
def test_batches_keep_the_order_and_their_bounds(entries):
    cut = list(batches.batched(entries, size=lambda entry: entry[1], most=3, key=lambda entry: entry[0]))
    assert [entry for batch in cut for entry in batch] == entries
    for batch in cut:
        assert 1 <= len(batch) == len(dict(batch)) <= 3
        assert len(batch) == 1 or sum(dict(batch).values()) <= batches.BATCH_BYTES


@pytest.mark.parametrize("address", ["", "localhost", "http://localhost:1", "localhost:x", "localhost:1#db"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InvalidArgumentError, match="host:port"):
        palettedb_client.connect(address)


@pytest.mark.parametrize("address", ["grpc://me:secret@localhost:1", "https://localhost:1/?token=secret"])
def test_a_secret_in_an_address_is_refused_and_not_repeated(address):
    with pytest.raises(InvalidArgumentError, match="PALETTEDB_TOKEN") as caught:
        palettedb_client.connect(address)
    assert "secret" not in caught.value.message


def test_a_timeout_is_positive_or_endless(server):
    for timeout in (0, -1, math.nan, "5"):
        with pytest.raises(InvalidArgumentError, match="seconds above 0"):
            palettedb_client.connect(server.address, timeout=timeout)
    for timeout in (math.inf, 1e10, 10**400, 9e7):
        with palettedb_client.connect(server.address, timeout=timeout, job_timeout=timeout) as client:
            assert client.count() == client.check().records == 0


def test_the_server_decides_which_methods_exist(db, client, monkeypatch):
    with pytest.raises(InvalidArgumentError, match="unknown method 'newer'; the methods are auto"):
        client.query(jpeg(0), method="newer")
    calls = {
        "query": lambda: client.query(jpeg(0), method="newer"),
        "query_batch": lambda: client.query_batch([jpeg(0)], method="newer"),
        "tune": lambda: client.tune("newer"),
        "evaluate": lambda: client.evaluate("newer"),
        "reset_tuning": lambda: client.reset_tuning("newer"),
    }

    def newer(*arguments, method, **options):
        raise BusyError(f"the server ran {method}")

    for verb, call in calls.items():
        monkeypatch.setattr(db, verb, newer)
        with pytest.raises(BusyError, match="the server ran newer"):
            call()


def test_items_from_a_slow_source_do_not_wait_for_a_full_batch(db, client, monkeypatch):
    def trickle():
        for number, item in enumerate(items(3)):
            assert db.count() == number
            yield item

    monkeypatch.setattr(batches, "BATCH_SECONDS", -1)
    assert client.index(trickle()).indexed == 3


def test_a_closed_client_says_so(client):
    client.close()
    with pytest.raises(StorageError, match="closed"):
        client.count()


def test_unchanged_files_are_not_sent_again(server, client):
    for _ in range(3):
        report = client.index(items(4))
    labels = {"method": "Index", "code": "OK"}
    assert (report.unchanged, server.metrics.registry.get_sample_value("palettedb_calls_total", labels)) == (
        4,
        1,
    )


def test_many_tasks_share_one_asyncio_client(db, server):
    async def search():
        async with palettedb_client.connect_async(server.address) as client:
            return await asyncio.gather(*(client.query(jpeg(n), k=1) for n in range(20)))

    db.index(items(20))
    assert [hits[0].id for hits in asyncio.run(search())] == [item.id for item in items(20)]


def test_a_call_that_gives_up_in_the_queue_never_runs(db, monkeypatch):
    asked, proceed = [], threading.Event()

    def held(id):
        asked.append(id)
        proceed.wait(60)

    monkeypatch.setattr(db, "get", held)
    with Server(db, Settings(port=0, workers=1)) as server, ThreadPoolExecutor() as pool:

        def get(id, timeout):
            with palettedb_client.connect(server.address, timeout=timeout) as client:
                return client.get(id)

        first = pool.submit(get, "first", 60)
        wait_until(lambda: asked)
        last = pool.submit(get, "last", 60)
        with pytest.raises(DeadlineError):
            get("hasty", 0.3)
        left = {"method": "Get", "code": "CANCELLED"}
        wait_until(lambda: server.metrics.registry.get_sample_value("palettedb_calls_total", left))
        assert asked == ["first"]
        proceed.set()
        assert (first.result(), last.result(), asked) == (None, None, ["first", "last"])


def failing(error, calls):
    def call(**arguments):
        calls.append(arguments)
        raise error

    return call


@pytest.mark.parametrize("error", [StorageError("é" * 9000, "disk_full"), BusyError("a refit is under way")])
def test_an_error_keeps_its_kind_and_is_not_retried(db, client, monkeypatch, error):
    calls = []
    monkeypatch.setattr(db, "info", failing(error, calls))
    with pytest.raises(type(error)) as caught:
        client.info()
    assert (caught.value.reason, caught.value.message[:500], len(calls)) == (
        error.reason,
        error.message[:500],
        1,
    )


def test_the_text_of_a_bug_stays_in_the_servers_log(db, client, monkeypatch, caplog):
    monkeypatch.setattr(db, "info", failing(KeyError("private detail"), []))
    with pytest.raises(PaletteDBError, match=r"^internal error: see the server's log$"):
        client.info()
    assert "private detail" in caplog.text


@pytest.mark.parametrize(("verb", "repeats"), [("get", True), ("delete", False)])
def test_a_call_cut_off_by_a_restart_is_repeated_only_if_that_is_safe(
    db, server, client, monkeypatch, verb, repeats
):
    db.index(items(1))
    original, calls, cut = getattr(db, verb), [], threading.Event()

    def unanswered(**arguments):
        calls.append(arguments)
        result = original(**arguments)
        cut.wait(0.5)
        return result

    monkeypatch.setattr(db, verb, unanswered)
    with ThreadPoolExecutor() as pool:
        call = pool.submit(getattr(client, verb), "p00000")
        wait_until(lambda: calls)
        server.stop()
        cut.set()
        with Server(db, Settings(port=int(server.address.rpartition(":")[2]), grace=0)):
            if repeats:
                assert call.result().id == "p00000"
            else:
                with pytest.raises(UnavailableError, match="may or may not have happened"):
                    call.result()
    assert len(calls) == 1 + repeats
