"""Overload, shutdown and mixed load, against servers in processes of their own."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import palettedb
import palettedb_client
from palettedb_core import BusyError, UnavailableError
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.v1.palettedb_pb2_grpc import PaletteDBStub
from palettedb_server import admission
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from paths import ROOT
from pictures import items, jpeg
from serving import ServerProcess, SlowCall, environment, is_healthy, wait_until

Health = health_pb2.HealthCheckResponse


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One call fills it. The last test that uses it stops it."""
    folder = tmp_path_factory.mktemp("load") / "db"
    with ServerProcess(folder, "--workers", 1, "--queue", 0, "--grace", 600) as server:
        yield server


def test_overload_has_a_status_that_the_sdk_backs_off_from(server):
    def refusals():
        return server.metric("palettedb_calls_total", method="Count", code="RESOURCE_EXHAUSTED")

    with server.channel() as channel, server.connect() as patient, ThreadPoolExecutor() as pool:
        slow = SlowCall(channel, "Info")
        wait_until(lambda: server.metric("palettedb_calls_waiting", lane="reads") == 1)
        with pytest.raises(grpc.RpcError) as caught:
            PaletteDBStub(channel).Count(pb.CountRequest())
        assert caught.value.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
        assert dict(caught.value.trailing_metadata())["palettedb-reason"] == "overloaded"
        assert is_healthy(channel)
        assert patient.index(items(2)).indexed == 2

        with server.connect(timeout=1) as hasty, pytest.raises(BusyError):
            hasty.count()
        so_far = refusals()
        assert 3 <= so_far <= 7  # pauses double from 25 ms or more

        counting = pool.submit(patient.count)
        wait_until(lambda: refusals() >= so_far + 2)
        slow.finish(pb.InfoRequest())
        assert counting.result() == 2


def test_sigterm_lets_a_call_finish_and_refuses_new_ones(server):
    with server.channel() as channel:
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest(), timeout=60)
        assert next(watch).status == Health.SERVING
        slow = SlowCall(channel, "Index")
        wait_until(lambda: server.metric("palettedb_calls_waiting", lane="writes") == 1)

        server.process.send_signal(signal.SIGTERM)
        assert next(watch).status == Health.NOT_SERVING
        wait_until(lambda: is_refused(server))
        answer = slow.finish(pb.IndexRequest(items=[pb.Item(id="last", image=pb.Image(file=jpeg(9)))]))
        assert pb.IndexResponse.FromString(answer).results[0].stored
        assert server.process.wait(30) == 0  # the open watch does not hold it for the grace period
    assert server.log()[-1]["event"] == "stopped"
    with palettedb.open(server.folder) as db:
        assert db.query(jpeg(9))[0].id == "last"


def is_refused(server):
    with server.connect(timeout=1) as db:
        try:
            db.count()
        except UnavailableError:
            return True
    return False


@pytest.fixture
def small_server(db):
    with (
        Server(db, Settings(port=0, workers=1, queue=16, grace=0)) as server,
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel,
        palettedb_client.connect(server.address, timeout=20) as client,
    ):
        server.set_healthy()
        yield server.metrics.registry.get_sample_value, channel, client


def test_a_stalled_upload_gives_way_only_to_a_call_that_needs_its_place(small_server, monkeypatch):
    metric, channel, client = small_server
    monkeypatch.setattr(admission, "UPLOAD_SECONDS", 0.2)
    stalled = []
    for number in range(1, 14):
        stalled.append(SlowCall(channel, "Count"))
        wait_until(lambda number=number: metric("palettedb_calls_waiting", {"lane": "reads"}) == number)
    assert client.count() == 0
    assert stalled[0].answer.exception(20).code() is grpc.StatusCode.CANCELLED
    stalled[0].abandon()
    assert stalled[-1].finish(pb.CountRequest()) == b""
    for call in stalled[1:-1]:
        call.abandon()


def test_strangers_who_stall_health_checks_hold_up_neither_those_nor_other_calls(small_server):
    metric, channel, client = small_server
    stalled = [SlowCall(channel, "Check", "grpc.health.v1.Health") for _ in range(200)]
    try:
        wait_until(lambda: sum(call.answer.done() for call in stalled) == 200 - 12)
        assert metric("palettedb_calls_waiting", {"lane": "health checks"}) == 12
        assert is_healthy(channel)
        assert client.count() == 0
    finally:
        for call in stalled:
            call.abandon()


def test_a_stop_signal_cancels_the_opening():
    program = """
import contextlib, os, signal, time
from palettedb_core.cancellation import checkpoint
from palettedb_server.process import run
from palettedb_server.settings import Settings

@contextlib.contextmanager
def opening():
    os.kill(os.getpid(), signal.SIGTERM)
    while True:
        checkpoint()
        time.sleep(0.01)
    yield

run(opening(), Settings(port=0), list, print)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "", "")


def test_a_short_soak():
    script = ROOT / "benchmarks" / "soak.py"
    command = [sys.executable, script, "--seconds", "4", "--pictures", "40", "--clients", "16", "--json"]
    soak = subprocess.run(command, capture_output=True, text=True, env=environment(), timeout=300)
    report = json.loads(soak.stdout)
    assert (report["faults"], soak.returncode) == ([], 0)
    assert {"query", "write", "bad picture", "abandoned", "http", "health"} <= report["calls"].keys()
