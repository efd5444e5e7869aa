"""Tokens, accounts, TLS and mutual TLS, mostly against servers in processes of their own."""

import os
import socket
import ssl
import subprocess
import sys

import grpc
import pytest
import trustme

import palettedb_client
from palettedb_client import AccessError, UnavailableError
from palettedb_proto import wire
from palettedb_server import accounts
from palettedb_server.access import Tokens
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from paths import SUPPORT
from pictures import items, jpeg
from serving import Http, ServerProcess, is_healthy

WRITER, SECOND_WRITER, READER = "writer-4f1c", "writer-77aa", "reader-9be2"
ELSEWHERE = "db.example.invalid"  # a reserved name; it is only ever refused, never resolved


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    ours, theirs = trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(folder / "ca.pem")
    theirs.cert_pem.write_to_path(folder / "other-ca.pem")
    for name, authority in (("server", ours), ("client", ours), ("stranger", theirs)):
        issued = authority.issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    (folder / "tokens").write_text(f"# rotated monthly\r\n{WRITER}\r\n\r\n{SECOND_WRITER}\r\n")
    return folder


def tls(keys):
    return "--tls-cert", keys / "server.pem", "--tls-key", keys / "server.key"


@pytest.fixture(scope="module")
def server(keys):
    options = (*tls(keys), "--token-file", keys / "tokens", "--log-level", "debug")
    with ServerProcess(keys / "db", *options, PALETTEDB_READ_TOKEN=READER) as server:
        with server.connect(token=WRITER, ca=keys / "ca.pem") as db:
            db.index(items(3))
        yield server


@pytest.fixture
def channel(server, keys):
    credentials = grpc.ssl_channel_credentials((keys / "ca.pem").read_bytes())
    with grpc.secure_channel(server.address, credentials, [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


def status_of(channel, method, *headers):
    """How a call with an empty request ends."""
    call = channel.unary_stream(method)(b"", metadata=headers, timeout=30)
    try:
        list(call)
    except grpc.RpcError as error:
        return error.code()
    return grpc.StatusCode.OK


def test_every_call_but_the_health_check_needs_a_token(channel):
    methods = [f"/{wire.SERVICE.full_name}/{method.name}" for method in wire.SERVICE.methods]
    methods.append("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo")
    wrong = (
        "Bearer",
        f"Bearer {WRITER[:-1]}",
        f"Bearer {WRITER}x",
        f"Basic {WRITER}",
        "Bearer # rotated monthly",
    )
    for method in methods:
        for headers in [(), *([("authorization", value)] for value in wrong)]:
            assert status_of(channel, method, *headers) is grpc.StatusCode.UNAUTHENTICATED
    assert is_healthy(channel)


def test_the_sdk_says_that_a_token_may_only_read(server, keys):
    with server.connect(token=READER, ca=keys / "ca.pem") as db:
        assert db.query(jpeg(1))[0].id == "p00001"
        with pytest.raises(AccessError, match="may only read") as caught:
            db.delete("p00001")
        assert (caught.value.reason, db.count()) == ("permission_denied", 3)


def test_each_token_of_a_file_writes_and_none_is_logged(server, keys):
    for token in (WRITER, SECOND_WRITER):
        with server.connect(token=token, ca=keys / "ca.pem") as db:
            db.set_metadata("p00000", {"seen": True})
    with (
        server.connect(token="guess-1234", ca=keys / "ca.pem") as db,
        pytest.raises(AccessError, match="wrong"),
    ):
        db.count()
    assert server.log()[-1]["reason"] == "unauthenticated"
    assert not any(token in server.log_file.read_text() for token in (WRITER, SECOND_WRITER, READER, "guess"))


def test_a_client_needs_tls_and_checks_the_certificate(server, keys):
    for options in ({}, {"ca": keys / "other-ca.pem"}):
        db = palettedb_client.connect(server.address, token=WRITER, timeout=0.8, **options)
        with db, pytest.raises(UnavailableError):
            db.count()


def test_the_command_line_takes_its_credentials_from_the_environment(server, keys, cli, monkeypatch):
    monkeypatch.setenv("PALETTEDB_TLS_CA", str(keys / "ca.pem"))
    assert cli("info", server.url) == (1, "", "palettedb: this server needs a token\n")
    monkeypatch.setenv("PALETTEDB_TOKEN", READER)
    assert cli("info", server.url).out.startswith("3 pictures")
    monkeypatch.setenv("PALETTEDB_TOKEN_FILE", str(keys / "tokens"))
    assert cli("delete", server.url, "never").status == 0


def test_mutual_tls_admits_only_its_own_authority(keys):
    def count(name):
        identity = {"cert": keys / f"{name}.pem", "key": keys / f"{name}.key"} if name else {}
        with server.connect(ca=keys / "ca.pem", timeout=30 if name == "client" else 0.8, **identity) as db:
            return db.count()

    def count_by_http(name):
        context = ssl.create_default_context(cafile=keys / "ca.pem")
        if name:
            context.load_cert_chain(keys / f"{name}.pem", keys / f"{name}.key")
        return Http(server.http_url, tls=context)("GET", "/v1/count").json["count"]

    options = ("--tls-client-ca", keys / "ca.pem", "--http-port", 0)
    with ServerProcess(keys / "mutual", *tls(keys), *options) as server:
        assert count("client") == count_by_http("client") == 0
        for name in ("stranger", None):
            with pytest.raises(UnavailableError):
                count(name)
            with pytest.raises((ssl.SSLError, ConnectionError)):
                count_by_http(name)


AS_ANOTHER_ACCOUNT = """
import os, sys, encodings.idna, palettedb_client
from serving import Http, is_healthy, grpc
db = palettedb_client.connect(sys.argv[1])
os.setuid(54321)
try:
    print(db.count())
except palettedb_client.AccessError as error:
    print(error.reason)
print(Http(sys.argv[2])("GET", "/v1/count").status)
print(is_healthy(grpc.insecure_channel(sys.argv[1], [("grpc.enable_http_proxy", 0)])))
"""
tells_owners = pytest.mark.skipif(
    not accounts.are_told(), reason="this system does not tell a socket's owner"
)


@tells_owners
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another account")
@pytest.mark.parametrize(
    ("host", "insecure", "said"),
    [
        ("127.0.0.1", False, ["permission_denied", "403", "True"]),
        ("localhost", False, ["permission_denied", "403", "True"]),
        ("127.0.0.1", True, ["0", "200", "True"]),
    ],
)
def test_without_tokens_it_serves_only_its_own_account(db, host, insecure, said):
    with Server(db, Settings(host, port=0, http_port=0, insecure=insecure)) as server:
        server.set_healthy()
        command = [sys.executable, "-c", AS_ANOTHER_ACCOUNT, server.address, server.http_url]
        other = subprocess.run(command, capture_output=True, text=True, cwd=SUPPORT)
        assert other.stdout.split() == said, other.stderr
        with palettedb_client.connect(server.address) as own:
            assert (own.count(), Http(server.http_url)("GET", "/v1/count").status) == (0, 200)


@tells_owners
def test_a_closed_socket_is_not_taken_for_root_s():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        with socket.create_connection(listening.getsockname()) as client:
            ends = client.getsockname(), client.getpeername()
            assert accounts.owner(*ends) == os.geteuid()
        assert accounts.owner(*ends) is None
        assert accounts.owner(listening.getsockname(), ("127.0.0.1", 1)) is None


@pytest.fixture
def no_sockets(monkeypatch):
    """Fails a test that gets as far as a server or a channel, so that a broken guard opens nothing."""
    for name in ("server", "insecure_channel", "secure_channel"):
        monkeypatch.setattr(grpc, name, lambda *arguments, **options: pytest.fail("it was not refused"))
    monkeypatch.setattr("palettedb_server.process.run", lambda *arguments: pytest.fail("it was not refused"))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", ELSEWHERE])
def test_serving_beyond_loopback_needs_a_token_and_tls(host, keys, cli, tmp_path, no_sockets):
    lacking = {
        "a token (--token-file) and TLS": (),
        "without TLS": ("--token-file", keys / "tokens"),
        "without a token": tls(keys),
    }
    for words, options in lacking.items():
        outcome = cli("serve", tmp_path / "db", "--host", host, *options)
        assert (outcome.status, words in outcome.err) == (1, True)
    assert "--insecure" in cli("serve", tmp_path / "db", "--metrics-host", host, "--metrics-port", 0).err
    assert not (tmp_path / "db").exists()


def test_the_operator_may_allow_it(keys):
    """Settings only decide; nothing listens here."""
    protected = {"tokens": Tokens([WRITER]), "tls_cert": keys / "server.pem", "tls_key": keys / "server.key"}
    assert Settings(ELSEWHERE, **protected).host == Settings(ELSEWHERE, insecure=True).host == ELSEWHERE


def test_credentials_that_failed_to_load_do_not_leave_a_server_open(
    keys, cli, tmp_path, monkeypatch, no_sockets
):
    def refusal(*options):
        outcome = cli("serve", tmp_path / "db", *options)
        assert outcome.status == 1
        return outcome.err

    (tmp_path / "blank").write_text("# none yet\n")
    assert "holds no token" in refusal("--token-file", tmp_path / "blank")
    assert "missing" in refusal("--token-file", tmp_path / "missing")
    assert "needs both" in refusal("--tls-client-ca", keys / "ca.pem")
    assert "cannot use the TLS files" in refusal(
        "--tls-cert", keys / "server.pem", "--tls-key", keys / "client.key"
    )
    monkeypatch.setenv("PALETTEDB_TOKEN", SECOND_WRITER)  # left over from using the command as a client
    assert "also given as a read-write one" in refusal("--read-token-file", keys / "tokens")
    monkeypatch.setenv("PALETTEDB_TOKEN", "")
    assert "set but empty" in refusal()
    monkeypatch.setenv("PALETTEDB_TOKEN", " collections=blog")
    assert "PALETTEDB_TOKEN: the token, or the space after it, is missing" in refusal("--collections")
    monkeypatch.delenv("PALETTEDB_TOKEN")
    monkeypatch.setenv("PALETTEDB_TOKEN_FILE", str(tmp_path / "blank"))
    assert "holds no token" in refusal()


def test_the_sdk_keeps_a_token_off_a_clear_connection(cli, monkeypatch, no_sockets):
    for connect in (palettedb_client.connect, palettedb_client.connect_async):
        with pytest.raises(AccessError, match="clear text"):
            connect(f"{ELSEWHERE}:50051", token=WRITER)
    monkeypatch.setenv("PALETTEDB_TOKEN", WRITER)
    assert "clear text" in cli("info", f"grpc://{ELSEWHERE}:50051").err


def test_the_sdk_sends_it_over_tls_or_when_told_to():
    """`parse_settings` only decides; nothing connects here."""
    for scheme, options in (("grpcs", {}), ("grpc", {"insecure": True})):
        settings = palettedb_client.settings.parse_settings(
            f"{scheme}://{ELSEWHERE}:1", {"token": WRITER, **options}
        )
        assert settings.headers == (("authorization", f"Bearer {WRITER}"),)
        assert WRITER not in repr(settings)
