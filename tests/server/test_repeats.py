"""One server applies a write once, however its attempts arrive."""

import hashlib
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import palettedb_client
from links import BACK, OUT, Link
from palettedb_core import DeadlineError, Item
from palettedb_core.attempts import WRITE_HEADER, WriteId
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.v1.palettedb_pb2_grpc import PaletteDBStub
from palettedb_server import idempotency
from palettedb_server.access import Tokens
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import jpeg
from serving import Http, wait_until


@pytest.fixture
def server(db):
    db.index([Item("a", jpeg(0))])
    with Server(db, Settings(port=0, http_port=0, grace=1)) as server:
        yield server


def delete(server, header):
    with grpc.insecure_channel(server.address) as channel:
        return PaletteDBStub(channel).Delete(pb.DeleteRequest(ids=["a"]), metadata=[(WRITE_HEADER, header)])


def test_a_repeat_gets_the_first_answer_and_changes_nothing(server, db):
    assert delete(server, f"{'c' * 16}.7.0").deleted == 1
    db.index([Item("a", jpeg(0))])
    assert (delete(server, f"{'c' * 16}.7.1").deleted, db.count()) == (1, 1)
    with pytest.raises(grpc.RpcError, match="overtaken"):
        delete(server, f"{'c' * 16}.8.0")
    assert (delete(server, f"{'d' * 16}.7.0").deleted, db.count()) == (1, 0)


def test_an_id_that_another_request_or_token_also_has_loses_no_write(db):
    with Server(db, Settings(port=0, http_port=0, tokens=Tokens(["one", "other"]))) as server:
        for token, epoch, seed in (("one", 5, 0), ("one", 5, 1), ("other", 0, 2)):
            header = {WRITE_HEADER: f"{'c' * 16}.1.{epoch}"}
            assert Http(server.http_url, token)("POST", "/v1/index", jpeg(seed), header, id="a").status == 200
            assert db.get("a").digest == hashlib.sha256(jpeg(seed)).hexdigest()


FORKING = """
import os, sys, palettedb_client
db = palettedb_client.connect(sys.argv[1])
for value in (1, 2, 1):
    if not os.fork():
        db.update_metadata("a", {"n": value})
        os._exit(0)
    assert os.wait()[1] == 0
"""


def test_children_that_share_a_client_do_not_share_its_ids(server, db):
    subprocess.run([sys.executable, "-c", FORKING, server.address], check=True, timeout=120)
    assert db.get("a").metadata == {"n": 1}


def test_a_repeat_over_http_gets_the_first_answer(server, db):
    for epoch in (0, 1):
        answer = Http(server.http_url)(
            "POST", "/v1/delete", None, {WRITE_HEADER: f"{'c' * 16}.7.{epoch}"}, id="a"
        )
        assert (answer.json, db.count()) == ({"deleted": 1}, epoch)
        db.index([Item("a", jpeg(0))])


@pytest.mark.parametrize(
    "header", ["short.1.0", f"{'c' * 16}.1", f"{'c' * 16}.-1.0", f"{'c' * 16}.1.{2**64}"]
)
def test_a_malformed_id_is_refused(server, db, header):
    with pytest.raises(grpc.RpcError, match=r"CLIENT\.NUMBER\.EPOCH"):
        delete(server, header)
    assert db.count() == 1


def test_the_sdks_repeat_does_not_undo_a_write_that_came_between(server, db, monkeypatch):
    update = db.update_metadata

    def then_lose_the_answer(id, changes):
        monkeypatch.undo()
        update(id, changes)
        update(id, {"v": "later"})
        with link.cut([BACK]):
            pass

    monkeypatch.setattr(db, "update_metadata", then_lose_the_answer)
    monkeypatch.setattr(grpc._server._Context, "is_active", lambda context: True)
    with Link(server.address.partition(":")[2]) as link, palettedb_client.connect(link.address) as client:
        client.update_metadata("a", {"v": "first"})
    assert db.get("a").metadata == {"v": "later"}


def test_the_sdk_raises_its_epoch_when_it_is_left_in_doubt(server):
    with (
        Link(server.address.partition(":")[2]) as link,
        palettedb_client.connect(link.address, timeout=0.5) as client,
    ):
        client.count()
        with link.black_hole([OUT]), pytest.raises(DeadlineError):
            client.update_metadata("a", {"v": 1})
        assert WriteId.parse(client._settings.write_ids.header(0)[1]).epoch == 1


def test_a_later_epoch_waits_for_the_writes_that_were_given_up():
    once, order, released = idempotency.IdempotencyCache(len), [], threading.Event()

    def work(name):
        order.append(f"{name} begins")
        assert name != "old" or released.wait(60)
        order.append(f"{name} ends")
        return b""

    with ThreadPoolExecutor(2) as pool:
        pool.submit(once.once, WriteId("c", 1, 0), lambda: work("old"))
        wait_until(lambda: order)
        pool.submit(once.once, WriteId("c", 2, 1), lambda: work("new"))
        wait_until(lambda: once._epochs)
        once.once(WriteId("d", 1, 5), lambda: work("another's"))
        released.set()
    assert order == ["old begins", "another's begins", "another's ends", "old ends", "new begins", "new ends"]


def test_only_the_latest_answers_are_remembered(monkeypatch):
    monkeypatch.setattr(idempotency, "_ANSWER_BYTES", 3000)
    once = idempotency.IdempotencyCache(len)
    for number in range(3):
        once.once(WriteId("c", number, 0), lambda: b"1" * 1000)
    assert [once.once(WriteId("c", number, 0), lambda: b"2")[:1] for number in (2, 1, 0)] == [
        b"1",
        b"1",
        b"2",
    ]
