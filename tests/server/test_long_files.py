"""Videos and PDFs as streams: what the server holds, refuses and frees, over gRPC and HTTP."""

import asyncio
import hashlib
import json
import os
import queue
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import grpc
import pytest

import palettedb_client
from documents import report
from palettedb import base_database
from palettedb.pictures import isolation
from palettedb_client import Client
from palettedb_client.streaming import Stream
from palettedb_core import (
    AccessError,
    CancelledError,
    Item,
    PictureError,
    Skipped,
    StorageError,
    limits,
    watching,
)
from palettedb_core.batches import BATCH_BYTES
from palettedb_core.cancellation import checkpoint
from palettedb_core.effort import large_work
from palettedb_proto import wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.v1.palettedb_pb2_grpc import PaletteDBStub
from palettedb_server import admission, spool
from palettedb_server.access import Tokens
from palettedb_server.collections import SingleDatabase
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import jpeg
from serving import FORM, Awaited, Http, form, wait_until

MIB = 2**20
SMALL = report(1)
LARGE = report(1, padding=BATCH_BYTES)  # too large for a batch, so that it goes in chunks
START = LARGE[:MIB]


class Watched:
    """A real database. Its calls for long files wait in a large turn while `held` is set."""

    def __init__(self, db):
        self._db, self.held = db, threading.Event()
        self.waiting, self.cancelled, self.indexed = [], [], 0

    def __getattr__(self, name):
        return getattr(self._db, name)

    def query(self, image=None, **options):
        self._wait(image)
        return self._db.query(image, **options)

    def index(self, items, **options):
        self._wait((items := list(items))[0].image)
        self.indexed += 1
        return self._db.index(items, **options)

    def _wait(self, image):
        if self.held.is_set() and not (isinstance(image, bytes) and image.startswith(b"\xff\xd8")):
            self.waiting.append(image)
            try:
                with large_work():
                    while self.held.is_set():
                        checkpoint()
                        threading.Event().wait(0.01)
            except CancelledError:
                self.cancelled.append(image)
                raise


@pytest.fixture
def watched(db):
    return Watched(db)


@pytest.fixture
def scratch(tmp_path):
    (folder := tmp_path / "scratch").mkdir()
    return folder


@pytest.fixture
def server(watched, scratch):
    tokens = Tokens(["one", "two"], ["reader"])
    settings = Settings(
        port=0, http_port=0, tokens=tokens, workers=2, queue=0, grace=0, spool_bytes=100 * MIB
    )
    with Server(SingleDatabase(watched, scratch), settings) as server:
        yield server
        watched.held.clear()


@pytest.fixture
def client(server):
    with palettedb_client.connect(server.address, token="one") as client:
        yield client


@pytest.fixture
def http(server):
    return Http(server.http_url, "one")


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "large.pdf").write_bytes(LARGE)
    return path


def spooled(folder):
    """This process's open files in a folder."""
    found = []
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            found += [link] if os.readlink(link).startswith(str(folder)) else []
    return found


def is_freed(server, scratch):
    return server.gate.lanes.are_idle() and not server.gate.spool.claimed and not spooled(scratch)


def head(*sizes, **request):
    request = request or {"query": pb.QueryRequest(image=pb.Image(attachment=0))}
    return pb.StreamedRequest(head=pb.StreamedRequest.Head(sizes=sizes, **request))


@contextmanager
def raw_call(server, *messages, token="one", method="StreamedRead"):
    """It stays open after its messages, unless the last is None."""
    waiting = queue.SimpleQueue()
    for each in messages:
        waiting.put(pb.StreamedRequest(chunk=each) if isinstance(each, bytes) else each)
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        headers = [("authorization", f"Bearer {token}")]
        try:
            call = getattr(PaletteDBStub(channel), method)(iter(waiting.get, None), 60, metadata=headers)
            yield call
            call.cancel()
        finally:
            waiting.put(None)


def refusal(server, *messages, **options):
    with raw_call(server, *messages, **options) as call, pytest.raises(grpc.RpcError) as caught:
        list(call)
    return wire.error_of(caught.value, server.address)


def begun_over_http(server, size, start=START, token="one"):
    connection = Http(server.http_url).connect()
    headers = {"Content-Length": str(size), "Authorization": f"Bearer {token}"}
    connection.request("POST", "/v1/query", start, headers)
    return closing(connection)


def begun_over_grpc(server, size, start=START):
    return raw_call(server, head(size), start)


BEGUN = {"grpc": begun_over_grpc, "http": begun_over_http}


def test_every_verb_takes_a_file_in_chunks(server, client, db, path, scratch):
    with closing(Awaited(server.address, token="one")) as awaited, path.open("rb") as file:
        for api, image in ((client, path), (awaited, file), (client, LARGE)):
            db.delete(["a", "b", "c"])
            done = api.index([Item("a", image), Item("b", jpeg(1)), Item("c", image)], skip_copies=True)
            assert (done.indexed, done.skipped) == (2, [Skipped("c", "a", "identical")])
            assert db.get("a").digest == hashlib.sha256(LARGE).hexdigest()
            assert api.query(image) == db.query(LARGE)
            hits, error, still = api.query_batch([image, b"<html>", jpeg(1)], k=1)
            assert (hits[0].id, error.reason, still[0].id) == ("a", "not_a_picture", "b")
        assert client.compare(path, file).relation == "identical"
        assert client.compare(SMALL, path) == db.compare(SMALL, path)
        assert client.colors(path) == db.colors(path)
    wait_until(lambda: is_freed(server, scratch))


def test_http_takes_one_as_a_body_with_or_without_a_length_and_in_a_form(server, http, db, path, scratch):
    with path.open("rb") as file:
        assert http("POST", "/v1/index", file, id="a").json["indexed"] == 1
    assert db.get("a").digest == hashlib.sha256(LARGE).hexdigest()
    assert http("POST", "/v1/query", LARGE).json["hits"][0]["relation"] == "identical"
    files = [(f'"{name}"; filename="a"', LARGE) for name in "ab"]
    assert http("POST", "/v1/compare", form(*files), FORM).json["relation"] == "identical"
    mixed = form(*(("images", each) for each in (jpeg(1), LARGE, SMALL)), ("level", b"same"))
    results = http("POST", "/v1/query-batch", mixed, FORM).json["results"]
    assert [[hit["relation"] for hit in each["hits"]] for each in results] == [[], ["identical"], ["same"]]
    assert http("POST", "/v1/preview", LARGE).headers["Content-Type"] == "image/jpeg"
    for name, cause in (("origin", "field is larger"), ("description", "goes as the image")):
        assert cause in http("POST", "/v1/index", form((name, LARGE)), FORM, id="b").json["message"]
    wait_until(lambda: is_freed(server, scratch))


def test_a_plain_request_may_hold_a_small_one(server, db):
    db.index([Item("a", SMALL)])
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        ask, headers = PaletteDBStub(channel).Query, [("authorization", "Bearer reader")]
        assert ask(pb.QueryRequest(image=pb.Image(file=SMALL)), metadata=headers).hits[0].id == "a"
        with pytest.raises(grpc.RpcError, match="an attachment needs StreamedRead"):
            ask(pb.QueryRequest(image=pb.Image(attachment=0)), metadata=headers)


def test_neither_side_holds_the_file_whole(client, http, tmp_path):
    (path := tmp_path / "huge.pdf").write_bytes(report(1, padding=48 * MIB))
    client.query(SMALL)
    tracemalloc.start()
    try:
        assert client.index([Item("a", path)]).indexed == 1
        with path.open("rb") as file:
            assert http("POST", "/v1/query", file).json["hits"][0]["id"] == "a"
        assert tracemalloc.get_traced_memory()[1] < 24 * MIB
    finally:
        tracemalloc.stop()


def test_an_unchanged_file_is_not_sent_and_a_repeated_write_applies_once(server, client, http, watched, path):
    client.index([Item("a", path)])
    assert (client.index([Item("a", path)]).unchanged, watched.indexed) == (1, 1)
    write = {"palettedb-write": f"{'c' * 16}.1.0"}
    answers = [http("POST", "/v1/index", LARGE, write, id="b").json for _ in range(2)]
    assert (answers[0], watched.indexed) == (answers[1], 2)
    assert http("POST", "/v1/index", LARGE + b"\n", write, id="b").json["unchanged"] == 0
    assert watched.indexed == 3


def test_a_lost_upload_is_sent_again_from_its_start(server, client, db, path):
    def cut_once(progress):
        if not cuts:
            cuts.append(progress)
            for caller in list(server.gate._under_way):
                caller.cancel()

    cuts = []
    with watching(cut_once):
        assert client.index([Item("a", path)]).indexed == 1
    assert (cuts[0].stage, db.get("a").digest) == ("sending", hashlib.sha256(LARGE).hexdigest())


def test_a_file_that_changes_or_does_not_fit_fails_alone(client, db, tmp_path, monkeypatch):
    (changing := tmp_path / "changing.pdf").write_bytes(report(2, padding=33 * MIB))  # read in place
    (huge := tmp_path / "huge.pdf").write_bytes(START)
    os.truncate(huge, 101 * MIB)

    def changing_meanwhile(stream, messages=Stream.__iter__):
        os.utime(changing, (1, 1))
        return messages(stream)

    monkeypatch.setattr(Stream, "__iter__", changing_meanwhile)
    failed = client.index([Item("changing", changing), Item("huge", huge), Item("still", jpeg(1))]).failed
    assert [(each.id, each.reason) for each in failed] == [("changing", "unreadable"), ("huge", "too_large")]
    assert ("changed while" in failed[0].message, list(db.ids())) == (True, ["still"])
    error, hits = client.query_batch([huge, jpeg(1)])
    assert (type(error), "--spool" in error.message, hits[0].id) == (PictureError, True, "still")


def test_a_refusal_comes_before_any_chunk(server, scratch, monkeypatch):
    index = pb.IndexRequest(items=[pb.Item(id="a", image=pb.Image(attachment=0))])
    twice = pb.CompareRequest(a=pb.Image(attachment=0), b=pb.Image(attachment=0))
    write = {"method": "StreamedWrite"}
    assert refusal(server, head(MIB), token="wrong").reason == "unauthenticated"
    assert refusal(server, head(MIB, index=index), token="reader", **write).reason == "permission_denied"
    assert "goes in StreamedWrite" in refusal(server, head(MIB, index=index), token="reader").message
    assert "limit of 16 GiB" in refusal(server, head(limits.LONG_FILE_BYTES + 1)).message
    assert "attachment of one image" in refusal(server, head(MIB, compare=twice)).message
    assert "must be a head" in refusal(server, START).message
    monkeypatch.setattr(spool, "MARGIN_BYTES", 2**60)
    assert (type(error := refusal(server, head(MIB))), error.reason) == (StorageError, "disk_full")
    wait_until(lambda: is_freed(server, scratch))


def test_the_asyncio_client_gets_a_refusal_that_overtakes_its_upload(server, path):
    with closing(Awaited(server.address, token="wrong")) as awaited:
        for image in (SMALL, report(1, padding=4 * MIB), path) * 10:
            with pytest.raises(AccessError):
                awaited.query(image)


def test_chunks_must_be_what_the_head_says(server, scratch, monkeypatch):
    assert "ended after 1,048,576 of" in refusal(server, head(2 * MIB), START, None).message
    assert "do not add up" in refusal(server, head(MIB - 1), START).message
    monkeypatch.setattr(limits, "FILE_BYTES", MIB)
    monkeypatch.setattr(limits, "PDF_BYTES", MIB)
    assert "is no video or PDF" in refusal(server, head(3 * MIB), bytes(MIB)).message
    assert "for a PDF" in refusal(server, head(3 * MIB), START).message
    wait_until(lambda: is_freed(server, scratch))


@pytest.mark.parametrize("side", BEGUN)
def test_an_upload_is_private_and_freed_when_it_is_left_or_stalls(server, scratch, side, monkeypatch):
    with BEGUN[side](server, 9 * MIB):
        wait_until(lambda: spooled(scratch) and spooled(scratch)[0].stat().st_size)
        status = spooled(scratch)[0].stat()
        assert (status.st_nlink, status.st_mode & 0o077, server.gate.spool.claimed) == (0, 0, 9 * MIB)
    wait_until(lambda: is_freed(server, scratch))
    monkeypatch.setattr(admission, "STALL_SECONDS", 0.3)
    cancelled = server.metrics.calls.labels("Query" if side == "http" else "StreamedRead", "CANCELLED")._value
    wait_until(lambda: cancelled.get() == 1)
    with BEGUN[side](server, 9 * MIB):
        wait_until(lambda: cancelled.get() == 2)
        assert is_freed(server, scratch)


def test_one_token_cannot_take_the_spool_from_another(server, path):
    with raw_call(server, head(45 * MIB), START):
        wait_until(lambda: server.gate.spool.claimed)
        assert refusal(server, head(9 * MIB)).reason == "overloaded"
        assert Http(server.http_url, "one")("POST", "/v1/query", LARGE).status == 429
        with palettedb_client.connect(server.address, token="two") as other:
            assert other.query(path) == []


def test_a_caller_who_leaves_during_the_work_frees_all(server, client, watched, path, scratch):
    async def cancelled_task():
        async with palettedb_client.connect_async(server.address, token="one") as api:
            task = asyncio.create_task(api.index([Item("a", path)]))
            await asyncio.to_thread(wait_until, lambda: len(watched.waiting) == 2)
            task.cancel()
            await asyncio.to_thread(wait_until, lambda: len(watched.cancelled) == 2)

    watched.held.set()
    with begun_over_http(server, len(LARGE), LARGE):
        wait_until(lambda: watched.waiting)
    wait_until(lambda: watched.cancelled)
    asyncio.run(cancelled_task())
    wait_until(lambda: is_freed(server, scratch))
    assert client.count() == 0


def test_small_calls_pass_more_long_ones_than_any_lane_holds(server, http, watched, db, monkeypatch):
    """With no queue, one long call in a lane of small ones would make the server refuse the next."""
    db.index([Item("still", jpeg(1))])
    watched.held.set()
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(12))
        stack.callback(watched.held.clear)
        client = stack.enter_context(palettedb_client.connect(server.address, token="one"))
        channel = stack.enter_context(grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]))
        plain = pb.QueryRequest(image=pb.Image(file=SMALL)), 60, [("authorization", "Bearer one")]
        lanes, long = server.gate.lanes, []
        stack.enter_context(begun_over_http(server, 9 * MIB))
        wait_until(lambda: lanes.long_reads.admitted)
        for call in (
            lambda: client.query(SMALL),
            lambda: PaletteDBStub(channel).Query(*plain),
            lambda: http("POST", "/v1/query", SMALL),
            lambda: http("POST", "/v1/index", LARGE, id="a"),
            lambda: client.index([Item("b", SMALL)]),
        ):
            long.append(pool.submit(call))
            wait_until(lambda: lanes.long_reads.admitted + lanes.long_writes.admitted == 1 + len(long))
        wait_until(lambda: len(watched.waiting) == 4)  # two have a turn, two a slot, and one neither
        monkeypatch.setattr(base_database, "FEW_FRAMES", 0)  # so that a query needs a large turn
        assert http("POST", "/v1/query", jpeg(1)).json["hits"][0]["id"] == "still"
        assert http("POST", "/v1/index", jpeg(2), id="new").json["indexed"] == 1
        assert (lanes.reads.admitted, lanes.writes.admitted) == (0, 0)
        assert not any(each.done() for each in long)
        watched.held.clear()
        for each in long:
            each.result()
    assert list(db.ids()) == ["a", "b", "new", "still"]


def test_a_long_write_gives_way_to_a_later_epoch_and_is_sent_again(client, watched, db):
    watched.held.set()
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(client.index, [Item("long", SMALL)])
        wait_until(lambda: watched.waiting)
        client._settings.write_ids.fence()  # as after another write's timeout
        assert client.index([Item("still", jpeg(1))]).indexed == 1
        wait_until(lambda: len(watched.waiting) == 2)
        watched.held.clear()
        assert long.result().indexed == 1


def test_progress_reaches_each_kind_of_caller(server, client, http, path):
    with closing(Awaited(server.address, token="one")) as awaited:
        for api in (client, awaited):
            with watching((seen := []).append):
                api.query(path)
            ends = [(each.name, each.stage) for each in seen if each.done == each.total]
            assert ends[:2] == [(repr(str(path)), "sending"), (repr(str(path)), "reading")]
    answer = http("POST", "/v1/index", LARGE, {"Accept": "application/x-ndjson"}, id="a")
    *events, last = map(json.loads, answer.body.splitlines())
    assert ({each["progress"]["stage"] for each in events}, last["result"]["indexed"]) == ({"reading"}, 1)


def test_a_long_file_or_a_long_record_has_the_timeout_of_a_job(server, http, db, path, monkeypatch):
    def noting(client, rpc, begin=Client._begin):
        calls.append((rpc.method, rpc.timeout))
        return begin(client, rpc)

    db.index([Item("long", report(1, 2)), Item("still", jpeg(1))])
    monkeypatch.setattr(base_database, "FEW_FRAMES", 1)
    monkeypatch.setattr(Client, "_begin", noting)
    calls = []
    with palettedb_client.connect(server.address, token="one") as client:
        assert client.query(like="long") == db.query(like="long")
        client.query(like="still")
        client.query(SMALL)
    assert calls == [("Query", 60), ("StreamedRead", None), ("Query", 60), ("StreamedRead", None)]
    monkeypatch.setattr(server.gate.lanes.reads, "_large", None)  # so that it could have no turn there
    assert http("POST", "/v1/query", like="long").json["hits"][0]["id"] == "long"


@pytest.mark.parametrize("side", BEGUN)
def test_a_dropped_connection_ends_the_decoder(server, scratch, side, monkeypatch):
    def stuck(process, file, check):
        decoding.append(process)
        while True:
            check()
            threading.Event().wait(0.01)

    decoding = []
    monkeypatch.setattr(isolation, "_next_message", stuck)
    with BEGUN[side](server, len(SMALL), SMALL):
        wait_until(lambda: decoding)
    wait_until(lambda: is_freed(server, scratch))
    assert decoding.pop()._popen.returncode is not None
