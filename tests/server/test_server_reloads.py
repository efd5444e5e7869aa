"""A reload leaves nothing in force that its files no longer list."""

import http.client
import signal
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import grpc
import pytest
import trustme

import palettedb_client
from palettedb_core import AccessError, UnavailableError
from palettedb_core.cancellation import checkpoint
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_server.access import Tokens, TokenSource
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from palettedb_server.token_lines import listing_of
from pictures import jpeg
from serving import Http, ServerProcess, SlowCall, wait_until


def hang_up(server, last="tokens"):
    before = len(server.log())
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: any(entry.get("what") == last for entry in server.log()[before:]))
    return [entry["event"] for entry in server.log()[before:] if "what" in entry]


def test_sighup_revokes_whatever_state_the_files_are_in(tmp_path):
    def admitted():
        tried = ("one", "two", "reader", "new", "collections=blog", None)
        return [it for it in tried if Http(server.http_url, it)("GET", "/v1/count").status != 401]

    (writers := tmp_path / "writers").write_text("one\ntwo\n")
    (readers := tmp_path / "readers").write_text("reader\n")
    options = ("--token-file", writers, "--read-token-file", readers, "--http-port", 0)
    with ServerProcess(tmp_path / "db", *options) as server, server.connect(token="two") as two:
        assert (admitted(), two.count()) == (["one", "two", "reader"], 0)
        readers.write_text("")
        writers.write_text("one\n")
        assert (hang_up(server), admitted()) == (["reloaded in part"], ["one"])
        with pytest.raises(AccessError, match="wrong"):  # on the connection that it already has
            two.count()

        readers.write_text("reader\n")
        writers.write_text("one\nnew\n collections=blog\n")
        assert (hang_up(server), admitted()) == (["reloaded in part"], ["one", "reader"])

        readers.unlink()
        writers.unlink()
        writers.mkdir()
        assert (hang_up(server), admitted()) == (["reloaded in part"], [])

        writers.rmdir()
        writers.write_text("new\n")
        readers.write_text("reader\n")
        assert (hang_up(server), admitted()) == (["reloaded"], ["reader", "new"])


def test_sighup_is_heeded_while_the_server_warms_up():
    program = """
import contextlib, os, signal, threading
from palettedb_server.collections import SingleDatabase
from palettedb_server.process import Backend, run
from palettedb_server.settings import Settings

def warm_up():
    os.kill(os.getpid(), signal.SIGHUP)
    assert reloaded.wait(30)
    os.kill(os.getpid(), signal.SIGTERM)
    return {}

reloaded, nothing = threading.Event(), SingleDatabase(None)
nothing.gauges = list
run(contextlib.nullcontext(Backend(nothing, warm_up, reload=reloaded.set)), Settings(port=0), list, print)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def listed(*lines, writes=True):
    return TokenSource(listing_of(("a test", line) for line in lines), writes)


def test_calls_under_way_end_with_their_token(db, monkeypatch):
    begun, may_end = threading.Semaphore(0), threading.Event()

    def long_job(*arguments, **options):
        begun.release()
        wait_until(lambda: checkpoint() or may_end.is_set())
        return []

    monkeypatch.setattr(db, "duplicates", long_job)
    with (
        Server(
            db, Settings(port=0, http_port=0, tokens=Tokens(["gone", "demoted", "kept"]), grace=0)
        ) as server,
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel,
        ThreadPoolExecutor() as pool,
    ):
        jobs = [pool.submit(Http(server.http_url, it), "POST", "/v1/duplicates") for it in ("gone", "kept")]
        stream = channel.unary_stream("/palettedb.v1.PaletteDB/Duplicates")(
            b"", 60, [("authorization", "Bearer gone")]
        )
        upload = SlowCall(channel, "Index", headers=[("authorization", "Bearer demoted")])
        assert all(begun.acquire(timeout=60) for _ in range(3))
        wait_until(lambda: server.gate.lanes.writes.admitted)

        assert server.gate.reload_tokens([listed("kept"), listed("demoted", writes=False)]) == []
        assert (jobs[0].result().status, stream.code()) == (401, grpc.StatusCode.CANCELLED)
        with pytest.raises(grpc.RpcError):
            upload.finish(pb.IndexRequest(items=[pb.Item(id="late", image=pb.Image(file=jpeg(1)))]))
        may_end.set()
        assert jobs[1].result().json == {"result": []}
    assert db.count() == 0


class Authority:
    """With one certificate, which serves a server or a client."""

    def __init__(self, folder, name):
        authority = trustme.CA()
        self.ca, self.identity = folder / f"{name}-ca.pem", folder / f"{name}.pem"
        authority.cert_pem.write_to_path(self.ca)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.identity)

    def context(self, server):
        context = ssl.create_default_context(cafile=server.ca)
        context.load_cert_chain(self.identity)
        return context

    def connect(self, address, server, timeout=30):
        files = {"ca": server.ca, "cert": self.identity, "key": self.identity}
        return palettedb_client.connect(f"grpcs://{address}", timeout=timeout, **files)


def test_sighup_reloads_the_certificate_and_the_client_authorities_each_on_its_own(tmp_path):
    first, second = Authority(tmp_path, "first"), Authority(tmp_path, "second")

    def assert_served(client, by):
        with client.connect(server.address, by) as db:
            assert db.count() == 0
        assert Http(server.http_url, tls=client.context(by))("GET", "/v1/count").status == 200

    def assert_refused(client, by):
        with client.connect(server.address, by, 0.5) as db, pytest.raises(UnavailableError):
            db.count()
        with pytest.raises(OSError):
            Http(server.http_url, tls=client.context(by))("GET", "/v1/count")

    def ask(connection):
        connection.request("GET", "/v1/count")
        return connection.getresponse().read()

    (own := tmp_path / "own.pem").write_bytes(first.identity.read_bytes())
    (trusted := tmp_path / "trusted.pem").write_bytes(first.ca.read_bytes())
    options = ("--tls-cert", own, "--tls-key", own, "--tls-client-ca", trusted, "--http-port", 0)
    with (
        ServerProcess(tmp_path / "db", *options) as server,
        first.connect(server.address, first, 3) as old,
        closing(Http(server.http_url, tls=first.context(first)).connect()) as kept_alive,
    ):
        assert old.count() == 0 and ask(kept_alive)
        trusted.write_bytes(first.ca.read_bytes() + second.ca.read_bytes())
        assert hang_up(server, "certificate") == ["reloaded", "reloaded"]
        assert_served(second, first)
        assert ask(kept_alive)

        own.write_text("half written")
        trusted.write_bytes(second.ca.read_bytes())
        assert hang_up(server, "certificate") == ["reloaded", "reloaded in part"]
        with pytest.raises(UnavailableError):
            old.count()
        with pytest.raises((OSError, http.client.HTTPException)):
            ask(kept_alive)
        assert_refused(first, first)
        assert_served(second, first)

        own.write_bytes(second.identity.read_bytes())
        trusted.write_text("")
        assert hang_up(server, "certificate") == ["reloaded", "reloaded in part"]
        assert_refused(second, second)

        trusted.write_bytes(first.ca.read_bytes())
        assert hang_up(server, "certificate") == ["reloaded", "reloaded"]
        assert_served(first, second)


def test_a_handshake_that_began_before_a_reload_does_not_outlive_it(db, tmp_path):
    first, second = Authority(tmp_path, "first"), Authority(tmp_path, "second")
    (trusted := tmp_path / "trusted.pem").write_bytes(first.ca.read_bytes())
    files = {"tls_cert": first.identity, "tls_key": first.identity, "tls_client_ca": trusted}
    received, to_send = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = first.context(first).wrap_bio(received, to_send, server_hostname="127.0.0.1")
    with (
        Server(db, Settings(port=0, http_port=0, **files)) as server,
        socket.create_connection(("127.0.0.1", int(server.http_url.rpartition(":")[2])), 30) as link,
    ):
        while True:
            with suppress(ssl.SSLWantReadError):
                tls.do_handshake()
                break  # with its own last flight still unsent
            link.sendall(to_send.read())
            received.write(link.recv(65536))
        trusted.write_bytes(second.ca.read_bytes())
        assert server.reload_certificate() == []
        tls.write(b"GET /v1/count HTTP/1.1\r\nHost: localhost\r\n\r\n")
        link.sendall(to_send.read())
        with suppress(ConnectionError):
            assert link.recv(65536) == b""
