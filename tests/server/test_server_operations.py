"""What an operator relies on, against a server in a process of its own."""

import asyncio
import itertools
import json
import resource
import struct
import subprocess
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from google.protobuf import descriptor_pool
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import palettedb
import palettedb_client
from palettedb_core import DeadlineError, NotFoundError, limits
from palettedb_proto import wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.v1.palettedb_pb2_grpc import PaletteDBStub
from palettedb_server import endpoint
from pictures import encoded, items, jpeg, solid
from serving import COMMAND, ServerProcess, SlowCall, environment, is_healthy, reached, wait_until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operations") / "db"
    with ServerProcess(folder, "--workers", 2, "--log-level", "debug") as server:
        with server.connect() as db:
            db.index(items(60))
        yield server


@pytest.fixture
def client(server):
    with server.connect() as client:
        yield client


@pytest.fixture
def channel(server):
    with server.channel() as channel:
        yield channel


def test_it_listens_on_loopback_and_is_healthy_once_warm(server, channel):
    assert server.address.startswith("127.0.0.1:")
    assert [entry["event"] for entry in server.log()[:2]] == ["warming up", "serving"]
    assert is_healthy(channel)
    assert is_healthy(channel, "palettedb.v1.PaletteDB")


def test_reflection_describes_the_service(channel):
    described = ProtoReflectionDescriptorDatabase(channel)
    assert {"palettedb.v1.PaletteDB", "grpc.health.v1.Health"} <= set(described.get_services())
    service = descriptor_pool.DescriptorPool(described).FindServiceByName("palettedb.v1.PaletteDB")
    assert service.methods_by_name["Tune"].server_streaming
    assert not service.methods_by_name["Query"].client_streaming


def test_the_generated_client_needs_no_sdk(channel):
    stub = PaletteDBStub(channel)
    hits = stub.Query(pb.QueryRequest(image=pb.Image(file=jpeg(7)))).hits
    assert (len(hits), hits[0].id, hits[0].is_copy, hits[0].metadata["n"].integer) == (10, "p00007", True, 7)
    twice = [pb.Item(id="twice", image=pb.Image(file=file)) for file in (b"junk", jpeg(100))]
    results = stub.Index(pb.IndexRequest(items=twice)).results
    assert [result.WhichOneof("outcome") for result in results] == ["failure", "stored"]


def test_a_name_in_a_request_is_never_opened(channel, tmp_path):
    (tmp_path / "on-the-server.jpg").write_bytes(jpeg(1))
    path = str(tmp_path / "on-the-server.jpg")
    for image in (pb.Image(name=path), pb.Image(file=path.encode())):
        with pytest.raises(grpc.RpcError) as caught:
            PaletteDBStub(channel).Query(pb.QueryRequest(image=image))
        assert dict(caught.value.trailing_metadata())["palettedb-error"] == "PictureError"


def test_a_second_server_cannot_share_the_port(server, tmp_path):
    port = server.address.rpartition(":")[2]
    command = [*COMMAND, "serve", tmp_path / "db", "--port", port]
    second = subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=60)
    (line,) = second.stderr.splitlines()
    assert (second.returncode, "the port is in use" in line) == (1, True)


def test_indexing_beside_the_server_is_seen_by_its_next_query(server, client, cli, tmp_path):
    (tmp_path / "beside.jpg").write_bytes(jpeg(200))
    assert client.query(jpeg(200), method="copies") == []
    assert cli("index", server.folder, tmp_path).status == 0
    assert [hit.id for hit in client.query(jpeg(200), method="copies")] == ["beside.jpg"]
    assert cli("delete", server.folder, "beside.jpg").status == 0
    assert client.query(jpeg(200), method="copies") == []


def test_a_remote_backup_during_writes(server, client, cli, tmp_path):
    acknowledged, done = [], threading.Event()

    def write():
        for item in items(300, start=300):
            if done.is_set():
                break
            client.index([item])
            acknowledged.append(item.id)

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        wait_until(lambda: len(acknowledged) > 2)
        earlier = set(acknowledged)
        outcome = cli("backup", server.url, tmp_path / "copy")
        done.set()
        writing.result()
    assert outcome.status == 0
    assert {path.name for path in server.folder.iterdir()} == {"data.mdb", "lock.mdb"}
    assert (tmp_path / "copy" / "data.mdb").stat().st_mode & 0o077 == 0
    assert cli("check", tmp_path / "copy").out.endswith("consistent.\n")
    assert json.loads(cli("check", server.url, "--json").out) == {"records": client.count(), "problems": []}
    with palettedb.open(tmp_path / "copy", create=False) as copy:
        assert earlier <= set(copy.ids())


def test_metrics_count_calls_by_status(server, client):
    def counts():
        calls = [
            server.metric("palettedb_calls_total", method="Thumbnail", code=c) for c in ("OK", "NOT_FOUND")
        ]
        return [*calls, server.metric("palettedb_call_seconds_count", method="Thumbnail")]

    before = counts()
    client.thumbnail("p00000")
    with pytest.raises(NotFoundError):
        client.thumbnail("never")
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [1, 1, 2]
    assert server.metric("palettedb_pictures") == client.count()


def test_an_id_stays_text_in_the_log(server, client):
    with pytest.raises(NotFoundError):
        client.thumbnail('loud\x1b[2J\n{"event": "forged"}\u202e')
    entry = server.log()[-1]
    assert (entry["event"], entry["method"], entry["code"]) == ("call", "Thumbnail", "NOT_FOUND")
    assert "loud" in entry["message"]
    assert all(line.isascii() and line.isprintable() for line in server.log_file.read_text().split("\n"))


def test_slow_uploads_do_not_hold_up_the_workers(server, client, channel):
    slow = [SlowCall(channel, "Count") for _ in range(6)]
    wait_until(lambda: server.metric("palettedb_calls_waiting", lane="reads") == 6)
    assert client.query(jpeg(2))[0].id == "p00002"
    assert {pb.CountResponse.FromString(call.finish(pb.CountRequest())).count for call in slow} == {
        client.count()
    }


def test_a_deadline_stops_the_work(server, client, channel):
    before = client.count()
    file = encoded(solid("teal", (4000, 3000)), "PNG")  # quick to send, slow to decode
    request = pb.IndexRequest(items=[pb.Item(id=f"late/{n}", image=pb.Image(file=file)) for n in range(200)])
    with pytest.raises(grpc.RpcError) as caught:
        PaletteDBStub(channel).Index(request, timeout=1)
    assert caught.value.code() is grpc.StatusCode.DEADLINE_EXCEEDED
    wait_until(lambda: server.metric("palettedb_calls_total", method="Index", code="CANCELLED") == 1)
    assert client.count() < before + 200
    client.delete([item.id for item in request.items])

    with server.connect(job_timeout=0.5) as hasty, pytest.raises(DeadlineError):
        hasty.evaluate(samples=limits.TUNE_SAMPLES)
    wait_until(lambda: server.metric("palettedb_calls_total", method="Evaluate", code="CANCELLED") == 1)
    assert server.metric("palettedb_calls_running") == 0


def test_a_deadline_that_the_server_sees_first_is_still_a_deadline(tmp_path, monkeypatch):
    hours = itertools.count(step=3600)
    monkeypatch.setattr(endpoint, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + next(hours)))
    with palettedb.open(tmp_path) as db, reached(db, "grpc") as client, pytest.raises(DeadlineError):
        client.count()


def test_cancelling_a_task_stops_a_tune(server, client):
    async def abandon():
        async with palettedb_client.connect_async(server.url) as db:
            begun = asyncio.Event()
            tuning = db.tune(
                refit_palette=True, samples=limits.TUNE_SAMPLES, progress=lambda step: begun.set()
            )
            task = asyncio.create_task(tuning)
            await asyncio.wait_for(begun.wait(), 60)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

    before = client.info()
    asyncio.run(abandon())
    wait_until(lambda: server.metric("palettedb_calls_total", method="Tune", code="CANCELLED") == 1)
    assert client.info() == before


def png_header(side):
    """A PNG that states a size and holds next to no pixels."""
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(bytes(99)),
    )
    framed = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def past_the_limits():
    """Requests as a client without the SDK's own checks could send them, with the reason for each refusal."""
    deep = pb.Filter(fields={"n": pb.Condition(exists=True)})
    for _ in range(limits.FILTER_DEPTH + 1):
        deep = pb.Filter(negated=deep)
    many = pb.ValueList.FromString(pb.ValueList(values=[pb.Value(integer=1)]).SerializeToString() * 2_000_000)
    small = pb.Image(file=jpeg(0))
    bitmap = pb.Bitmap(mode="RGB", width=60_000, height=60_000, pixels=bytes(3))
    yield "Query", pb.QueryRequest(image=pb.Image(file=png_header(60_000))), "too_large"
    yield "Query", pb.QueryRequest(image=pb.Image(file=bytes(limits.FILE_BYTES + 1))), "too_large"
    yield "Query", pb.QueryRequest(image=pb.Image(bitmap=bitmap)), "invalid_argument"
    yield "Query", pb.QueryRequest(image=small, k=2**32 - 1), "limit_exceeded"
    yield "QueryBatch", pb.QueryBatchRequest(images=[small] * 100, k=limits.K), "limit_exceeded"
    yield "Index", pb.IndexRequest(items=[pb.Item()] * (limits.BATCH_ITEMS + 1)), "limit_exceeded"
    yield "Count", pb.CountRequest(where=deep), "limit_exceeded"
    yield "Count", pb.CountRequest(where=pb.Filter(fields={"n": pb.Condition(one_of=many)})), "limit_exceeded"
    yield (
        "SetMetadata",
        pb.SetMetadataRequest(id="p00000", metadata={"n": pb.Value(list=many)}),
        "limit_exceeded",
    )
    yield "Tune", pb.TuneRequest(generations=10**9), "limit_exceeded"
    yield "Evaluate", pb.EvaluateRequest(samples=10**9), "limit_exceeded"


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory of a running process")
def test_limits_are_enforced_under_a_cap_on_memory_and_time(server, client, channel):
    pid = server.process.pid
    used = int(Path(f"/proc/{pid}/status").read_text().partition("VmData:")[2].split()[0]) * 1024
    uncapped = resource.prlimit(pid, resource.RLIMIT_DATA)
    resource.prlimit(pid, resource.RLIMIT_DATA, (used + 2**30, uncapped[1]))
    try:
        for method, request, reason in past_the_limits():
            with pytest.raises(grpc.RpcError) as caught:
                list(
                    channel.unary_stream(f"/palettedb.v1.PaletteDB/{method}")(request.SerializeToString(), 20)
                )
            assert caught.value.code() is grpc.StatusCode.INVALID_ARGUMENT
            assert dict(caught.value.trailing_metadata())["palettedb-reason"] == reason
            assert "in memory" not in caught.value.details()
        with pytest.raises(grpc.RpcError, match="larger than max"):
            channel.unary_unary("/palettedb.v1.PaletteDB/Query")(bytes(wire.REQUEST_BYTES + 1), 20)
    finally:
        resource.prlimit(pid, resource.RLIMIT_DATA, uncapped)
    assert client.query(jpeg(2))[0].id == "p00002"
