"""One tenant's stalled or blocked calls hold up no other's."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from random import Random

import grpc
import pytest

import palettedb
import palettedb_client
from palettedb_core import Item
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_server import admission
from palettedb_server.access import Tokens
from palettedb_server.fair_semaphore import FairSemaphore, Tenant
from palettedb_server.folders import FolderCollections
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import jpeg
from serving import Http, SlowCall, wait_until

STALLED = 200
CALLS = {"reads": ("Query", "/v1/query"), "writes": ("Index", "/v1/index"), "jobs": ("Tune", "/v1/tune")}
MANY = [f"many{number}" for number in range(40)]
MADE_UP = [f"none{number}" for number in range(STALLED)]
# The server's tokens, the staller's token and collections, and the other tenant's token.
TENANTS = {
    "by token": (["loud", "quiet"], "loud", ["quiet"], "quiet"),
    "by collection": (["shared"], "shared", ["loud"], "shared"),
    "many collections": ([f"loud collections={','.join(MANY)}", "quiet"], "loud", MANY, "quiet"),
    "no token, and made-up names": ([], None, MADE_UP, None),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    with FolderCollections(tmp_path_factory.mktemp("shares"), 8, 300) as folders:
        for name in ("loud", "quiet", *MANY):
            folders.create(name)
        yield folders


@pytest.fixture(autouse=True)
def endless_patience(monkeypatch):
    """So that a call gets its place by right, and not because a stalled one was cancelled."""
    monkeypatch.setattr(admission, "UPLOAD_SECONDS", 1e9)


def serving(folders, tokens=()):
    return Server(folders, Settings(port=0, http_port=0, tokens=Tokens(tokens), workers=4, grace=0))


@contextmanager
def stalling(server, protocol, lane, token, names):
    method, path = CALLS[lane]
    with ExitStack() as calls:
        channel = calls.enter_context(grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]))
        for number in range(STALLED):
            name, bearer = names[number % len(names)], f"Bearer {token or number}"
            if protocol == "grpc":
                headers = [("authorization", bearer), ("palettedb-collection", name)]
                calls.callback(SlowCall(channel, method, headers=headers).abandon)
            else:
                connection = calls.enter_context(closing(Http(server.http_url).connect()))
                headers = {"Authorization": bearer, "Content-Length": "1000"}
                connection.request("POST", f"{path}?collection={name}", None, headers)
        wait_until(lambda: getattr(server.gate.lanes, lane).admitted + refusals(server) == STALLED)
        yield


def refusals(server):
    samples = (sample for family in server.metrics.calls.collect() for sample in family.samples)
    return sum(
        it.value for it in samples if it.name.endswith("total") and it.labels["code"] == "RESOURCE_EXHAUSTED"
    )


@pytest.mark.parametrize("protocol", ["grpc", "http"])
@pytest.mark.parametrize("lane", CALLS)
@pytest.mark.parametrize("tenants", TENANTS)
def test_200_stalled_uploads_neither_refuse_nor_delay_another_tenant(folders, protocol, lane, tenants):
    tokens, loud, names, quiet = TENANTS[tenants]
    with (
        serving(folders, tokens) as server,
        stalling(server, protocol, lane, loud, names),
        palettedb_client.connect(server.address, token=quiet, collection="quiet", timeout=30) as db,
    ):
        before, http = refusals(server), Http(server.http_url, quiet)
        assert db.index([Item("a", jpeg(1))]).indexed == 1
        assert db.query(jpeg(1))[0].id == "a"
        assert db.duplicates() == []
        for path, body in (("/v1/index?id=a&", jpeg(1)), ("/v1/query?", jpeg(1)), ("/v1/duplicates?", None)):
            assert http("POST", f"{path}collection=quiet", body).status == 200
        assert refusals(server) == before


def test_beside_them_another_tenant_s_calls_still_run_side_by_side(folders, monkeypatch):
    together = threading.Barrier(4, timeout=30)
    monkeypatch.setattr(palettedb.Database, "count", lambda db, where=None: together.wait())
    with (
        serving(folders, ["loud", "quiet"]) as server,
        stalling(server, "http", "reads", "loud", MANY),
        ThreadPoolExecutor(32) as pool,
    ):
        http = Http(server.http_url, "quiet")
        answers = pool.map(lambda _: http("GET", "/v1/count", collection="quiet").status, range(24))
        assert set(answers) == {200}


def test_writes_that_wait_for_one_collection_s_lock_hold_up_no_other_s(folders):
    def write(name, number=0):
        return Http(server.http_url)("POST", "/v1/index", jpeg(2), id=str(number), collection=name).status

    blocked = MANY[:5]
    with serving(folders) as server, ThreadPoolExecutor(100) as pool:
        with ExitStack() as locks:
            for name in blocked:
                locks.enter_context(locks.enter_context(folders.use(name)).collection.store.write())
            waiting = [pool.submit(write, name, number) for name in blocked for number in range(20)]
            wait_until(lambda: server.gate.lanes.writes.admitted == len(waiting))
            assert write("quiet") == 200
            assert not any(call.done() for call in waiting)
        assert {call.result() for call in waiting} == {200}


def test_a_slow_upload_is_not_cancelled_for_a_tenant_that_holds_more(folders, monkeypatch):
    with (
        serving(folders) as server,
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        slow = SlowCall(channel, "Count", headers=[("palettedb-collection", "quiet")])
        wait_until(lambda: server.gate.lanes.reads.admitted == 1)
        loud = [SlowCall(channel, "Count", headers=[("palettedb-collection", "loud")]) for _ in range(20)]
        wait_until(lambda: server.gate.lanes.reads.admitted == 21)
        monkeypatch.setattr(admission, "UPLOAD_SECONDS", 0)
        wait_until(lambda: any(call.answer.done() for call in loud))
        slow.finish(pb.CountRequest())
        for call in loud:
            call.abandon()


def test_a_freed_place_goes_to_the_token_that_holds_least():
    shares, is_waiting = FairSemaphore(2), threading.Semaphore(0)
    held = [shares.take(Tenant(b"loud", name)) for name in "ab"]

    def wait(tenant):
        told = iter([is_waiting.release])
        return shares.wait_for(tenant, lambda: next(told, lambda: None)())

    with ThreadPoolExecutor() as pool:
        waiters = []
        for tenant in (Tenant(b"loud", "c"), Tenant(b"quiet", "d")):
            waiters.append(pool.submit(wait, tenant))
            assert is_waiting.acquire(timeout=30)
        shares.leave(held[0])
        try:
            assert waiters[1].result(30) and not waiters[0].done()
        finally:
            shares.leave(held[1])


@pytest.mark.parametrize("seed", range(3))
def test_places_are_bounded_and_no_token_can_take_another_s_first(seed):
    random, shares, held = Random(seed), FairSemaphore(14, 32), []
    for _ in range(3000):
        if held and random.random() < 0.3:
            shares.leave(held.pop(random.randrange(len(held))))
        elif place := shares.take(Tenant(b"loud", str(random.randrange(10 ** (seed + 1))))):
            held.append(place)
        assert shares.taken == len(held) <= 14 + 16 + 11
        shares.leave(shares.take(Tenant(b"quiet")) or pytest.fail("it was kept out"))
    assert max(Counter(place.tenant for place in held).values()) <= 14
