"""What a client without the SDK meets, and what the server does about ports and large pictures."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2

import palettedb_client
from palettedb_core import StorageError, UnavailableError
from palettedb_core.effort import large_work
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.v1.palettedb_pb2_grpc import PaletteDBStub
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import items, jpeg
from serving import Http, wait_until


@pytest.fixture
def server(db):
    with Server(db, Settings(port=0, http_port=0, workers=2, grace=1e10)) as server:
        yield server


@pytest.fixture
def stub(server):
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield PaletteDBStub(channel)


ODD = pb.Filter(fields={"even": pb.Condition(eq=pb.Value(boolean=False))})


@pytest.mark.parametrize(
    "where",
    [
        pb.Filter(),
        pb.Filter(all_of=pb.FilterList()),
        pb.Filter(any_of=pb.FilterList(filters=[ODD, pb.Filter()])),
        pb.Filter(negated=pb.Filter()),
        pb.Filter(fields={"even": pb.Condition()}),
        pb.Filter(fields={"even": pb.Condition(ne=pb.Value())}),
    ],
    ids=lambda where: " ".join(str(where).split()),
)
def test_what_is_left_of_a_misspelt_filter_is_refused_by_every_call(db, stub, where):
    db.index(items(2))
    refused = set()
    for method in pb.DESCRIPTOR.services_by_name["PaletteDB"].methods:
        for field in method.input_type.fields:
            if field.message_type is pb.Filter.DESCRIPTOR:
                usable = {"like": "p00000", "skip_copies": True, "colors": [{"color": "red"}]}
                given = {name: usable[name] for name in usable if name in method.input_type.fields_by_name}
                with pytest.raises(grpc.RpcError, match=r"is empty|has no operator"):
                    answer = getattr(stub, method.name)(
                        getattr(pb, method.input_type.name)(**given, **{field.name: where})
                    )
                    list(answer) if method.server_streaming else None
                refused.add(method.name)
    assert {"Query", "Index", "Delete", "Duplicates"} < refused and db.count() == 2


def test_an_empty_value_does_not_remove_a_field(db, stub):
    db.index(items(1))
    with pytest.raises(grpc.RpcError, match="a Value is empty"):
        stub.UpdateMetadata(pb.UpdateMetadataRequest(id="p00000", changes={"n": pb.Value()}))
    assert "n" in db.get("p00000").metadata


def test_an_incomplete_record_is_not_unchanged(db, stub, monkeypatch):
    db.index([palettedb_client.Item("a", jpeg(1))])
    record = db.get("a")
    request = pb.FindUnchangedRequest(candidates=[{"id": "a", "digest": record.digest}])
    for is_complete, unchanged in ((True, ["a"]), (False, [])):
        monkeypatch.setattr(db, "get", lambda id, has=is_complete: replace(record, is_complete=has))
        assert stub.FindUnchanged(request).ids == unchanged


def test_an_error_carries_its_error_info_however_long_it_is(db, stub, monkeypatch):
    def full():
        raise StorageError("é" * 9000, "disk_full")

    monkeypatch.setattr(db, "info", full)
    with pytest.raises(grpc.RpcError) as caught:
        stub.Info(pb.InfoRequest())
    trailers, info = dict(caught.value.trailing_metadata()), error_details_pb2.ErrorInfo()
    status = status_pb2.Status.FromString(trailers["grpc-status-details-bin"])
    assert (status.code, status.message) == (caught.value.code().value[0], caught.value.details())
    assert status.details[0].Unpack(info)
    assert (info.reason, info.domain, info.metadata["kind"]) == ("DISK_FULL", "palettedb", "StorageError")
    assert trailers["palettedb-reason"] == "disk_full"


def loopbacks():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return ["127.0.0.1", "localhost"]
    return ["127.0.0.1", "localhost", "::1"]


@pytest.mark.parametrize("first", loopbacks())
def test_no_second_server_takes_the_port_under_another_name_for_loopback(db, first):
    with Server(db, Settings(first, port=0, http_port=0)) as server:
        for port in (int(url.rpartition(":")[2]) for url in (server.address, server.http_url)):
            for second in loopbacks():
                for ports in ({"port": port}, {"port": 0, "http_port": port}):
                    with pytest.raises(UnavailableError, match="the port is in use"):
                        Server(db, Settings(second, **ports))


def test_large_pictures_take_turns_and_leave_their_slots_to_small_calls(db, server, monkeypatch):
    waiting, decoding, proceed = [], [], threading.Event()

    def large(image):
        waiting.append(image)
        with large_work():
            decoding.append(image)
            proceed.wait(60)
        return ()

    monkeypatch.setattr(db, "colors", large)
    http, metric = Http(server.http_url), server.metrics.registry.get_sample_value
    with ThreadPoolExecutor(8) as pool, palettedb_client.connect(server.address, timeout=20) as client:
        try:
            answers = [pool.submit(http, "POST", "/v1/colors", b"large") for _ in range(8)]
            wait_until(
                lambda: decoding and metric("palettedb_calls_running", {"lane": "reads"}) == len(waiting) == 8
            )
            assert client.count() == 0
            assert len(decoding) <= server.gate.lanes.reads._large.most
            assert http("POST", "/v1/colors", b"large").status == 429
        finally:
            proceed.set()
        assert {answer.result().status for answer in answers} == {200}
    assert metric("palettedb_calls_running", {"lane": "reads"}) == 0


def test_what_is_given_twice_is_refused_and_not_taken_from_the_last(db):
    shares = [{"color": "red", "share": 0.2}, {"color": "red", "share": 0.5}]
    with Server(db, Settings(port=0)) as server, grpc.insecure_channel(server.address) as channel:
        stub = PaletteDBStub(channel)
        with pytest.raises(grpc.RpcError, match="given twice"):
            stub.QueryColors(pb.QueryColorsRequest(colors=shares))
        with pytest.raises(grpc.RpcError, match=r"a,b.* cannot name a collection"):
            stub.Count(pb.CountRequest(), metadata=[("palettedb-collection", name) for name in "ab"])
