"""A write applies once, and never after its caller has gone on without it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest

import palettedb_client
from links import BACK, Link
from palettedb_client import steps
from palettedb_cluster import node
from palettedb_cluster.ledger import catalog, upkeep
from palettedb_core import Item, UnavailableError
from palettedb_core.attempts import WRITE_HEADER
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.v1.palettedb_pb2_grpc import PaletteDBStub
from palettedb_server.service import Service
from pictures import items, jpeg
from serving import wait_until

SMALL = (32, 24)


class Stranded(ExitStack):
    """A client of two servers. Its next write reaches the first, which is then cut off from it unawares."""

    def __init__(self, cluster, monkeypatch, **options):
        super().__init__()
        has_names = bool(options)
        self.late, self.other = cluster.add(has_names=has_names), cluster.add(has_names=has_names)
        self.link = self.enter_context(Link(self.late.address.partition(":")[2]))
        self._monkeypatch, self._released = monkeypatch, threading.Event()
        self.callback(self._released.set)
        self.other.server.set_healthy(False)
        addresses = f"{self.link.address},{self.other.address}"
        self.db = self.enter_context(palettedb_client.connect(addresses, **options))

    def strand_next_write(self):
        lock = catalog.lock

        def stranded(*given):
            self._monkeypatch.setattr(catalog, "lock", lock)
            self.other.server.set_healthy()
            self.enter_context(self.link.cut([BACK]))
            self._released.wait(60)
            return lock(*given)

        self._monkeypatch.setattr(catalog, "lock", stranded)

    def release(self):
        assert not self.late.server.gate.lanes.are_idle()
        self._released.set()
        wait_until(self.late.server.gate.lanes.are_idle)


@pytest.fixture
def stranded(cluster, monkeypatch):
    with Stranded(cluster, monkeypatch) as stranded:
        yield stranded


@pytest.mark.parametrize("is_compacted", [False, True])
def test_an_index_that_was_repeated_elsewhere_does_not_bring_the_picture_back(stranded, is_compacted):
    stranded.strand_next_write()
    assert stranded.db.index(items(1, size=SMALL)).indexed == 1
    assert stranded.other.db.delete("p00000") == 1
    if is_compacted:
        upkeep.erase_tombstones(stranded.other.node.ledger.postgres, stranded.other.node.ledger.head(""))
    stranded.release()
    assert list(stranded.other.db.ids()) == []


@pytest.mark.parametrize("how", [{"ids": "p00000"}, {"where": {"n": 0}}], ids=str)
@pytest.mark.parametrize(
    "then", [items(1, size=SMALL), [Item("p00000", jpeg(1, SMALL), {"n": 0})]], ids=["as it was", "another"]
)
def test_a_delete_that_was_given_up_does_not_remove_what_the_client_stored_since(stranded, how, then):
    stranded.db.index(items(1, size=SMALL))
    stranded.strand_next_write()
    with pytest.raises(UnavailableError, match="may or may not"):
        stranded.db.delete(**how)
    stranded.db.index(then)
    stranded.release()
    assert list(stranded.other.db.ids()) == ["p00000"]


def test_a_drop_that_was_given_up_does_not_remove_the_next_collection_of_its_name(cluster, monkeypatch):
    with Stranded(cluster, monkeypatch, collection="shop") as stranded:
        stranded.db.create_collection("shop")
        stranded.strand_next_write()
        with pytest.raises(UnavailableError):
            stranded.db.drop_collection("shop")
        stranded.db.drop_collection("shop")
        stranded.db.create_collection("shop")
        stranded.release()
        assert stranded.db.collections() == ["shop"]


def test_a_repeat_stores_what_the_first_attempt_left_and_undoes_no_later_write(cluster, monkeypatch):
    first, second = cluster.add(), cluster.add()
    first.db.index(items(1, size=SMALL))
    change = pb.UpdateMetadataRequest(id="p00000", changes={"n": pb.Value(integer=1)})
    pictures = [
        pb.Item(id=id, image=pb.Image(file=jpeg(v, SMALL)), metadata={"v": pb.Value(integer=v)})
        for v, id in enumerate(["deleted", "twice", "twice", "late"])
    ]
    index = Service._index

    def send(member, epoch):
        with grpc.insecure_channel(member.address) as channel:
            headers = [[(WRITE_HEADER, f"{'c' * 32}.{number}.{epoch}")] for number in (1, 2)]
            PaletteDBStub(channel).UpdateMetadata(change, metadata=headers[0])
            PaletteDBStub(channel).Index(pb.IndexRequest(items=pictures), metadata=headers[1])

    def stop_after_one_commit(*given):
        index(*given)
        raise UnavailableError("lost")

    with monkeypatch.context() as patch, pytest.raises(grpc.RpcError, match="lost"):
        patch.setattr(Service, "_index", stop_after_one_commit)
        send(first, 0)
    assert (first.db.get("p00000").metadata["n"], first.db.delete("deleted")) == (1, 1)
    first.db.update_metadata("p00000", {"n": 2})
    send(second, 1)
    stored = {id: first.db.get(id).metadata for id in first.db.ids()}
    assert stored == {"late": {"v": 3}, "p00000": {"even": True, "n": 2}, "twice": {"v": 2}}
    assert cluster.sql("select count(*) from palettedb.receipts") != [(0,)]
    upkeep.forget(first.node.ledger, seconds=0)
    assert cluster.sql("select count(*) from palettedb.receipts") == [(0,)]


def test_a_write_that_another_threads_failure_overtook_is_sent_again(cluster, monkeypatch):
    monkeypatch.setattr(steps, "_RECONNECTS", 0)
    with Stranded(cluster, monkeypatch) as pair, ThreadPoolExecutor(1) as pool:
        lock, reached, released = catalog.lock, threading.Event(), threading.Event()

        def slow_once(*given):
            monkeypatch.setattr(catalog, "lock", lock)
            reached.set()
            released.wait(60)
            return lock(*given)

        monkeypatch.setattr(catalog, "lock", slow_once)
        slow = pool.submit(pair.db.index, items(1, size=SMALL))
        assert reached.wait(60)
        ids = pair.db._settings.write_ids
        ids.fence()
        with grpc.insecure_channel(pair.other.address) as channel:
            PaletteDBStub(channel).Delete(pb.DeleteRequest(ids=["a"]), metadata=[ids.header(99)])
        released.set()
        assert (slow.result().indexed, pair.db.count()) == (1, 1)
        assert cluster.sql("select distinct epoch from palettedb.receipts") == [(1,)]


def test_no_write_is_committed_past_its_deadline(cluster, monkeypatch):
    member = cluster.add()
    require_caller = member.node.ledger.postgres._before_commit
    monkeypatch.setattr(grpc._server._Context, "is_active", lambda context: True)  # as just after a freeze
    monkeypatch.setattr(node, "_THAW_SECONDS", 0)
    member.db.index(items(1, size=SMALL))
    monkeypatch.setattr(
        member.node.ledger.postgres, "_before_commit", lambda: time.sleep(1) or require_caller()
    )
    with grpc.insecure_channel(member.address) as channel, pytest.raises(grpc.RpcError):
        PaletteDBStub(channel).Delete(pb.DeleteRequest(ids=["p00000"]), timeout=0.9)
    wait_until(member.server.gate.lanes.are_idle)
    assert member.db.count() == 1
