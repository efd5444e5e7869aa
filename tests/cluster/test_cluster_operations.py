"""Setting a cluster up: addresses, tokens, TLS, passwords, and copying in and out."""

import asyncio
import socket
import subprocess

import grpc
import pytest
import trustme

import palettedb
import palettedb_client
from palettedb.methods.colors import parse
from palettedb.tuning import fitted_palettes
from palettedb_client import steps
from palettedb_cluster import codec, peers, transfer
from palettedb_cluster.requests import Count
from palettedb_cluster.shards import slot_of
from palettedb_core import AccessError, BusyError, InvalidArgumentError, Item, UnavailableError
from palettedb_server.access import Tokens
from palettedb_server.settings import Settings
from pictures import items, jpeg
from serving import COMMAND, wait_until

SMALL = (32, 24)


def calls(member):
    labels = {"method": "Count", "code": "OK"}
    return member.server.metrics.registry.get_sample_value("palettedb_calls_total", labels) or 0


def test_the_slot_of_an_id_never_changes():
    """It is stored: half of the first four bytes of the SHA-256."""
    assert slot_of("abc") == 0xBA7816BF >> 1


def test_the_sdk_spreads_its_calls_over_the_healthy_and_fails_over(cluster):
    first, second, unhealthy = cluster.add(), cluster.add(), cluster.add()
    unhealthy.server.set_healthy(False)
    with cluster.connect() as db:
        wait_until(lambda: db.count() == 0 and calls(first) and calls(second))
        first.close()
        db.index(items(2, size=SMALL))
        assert ([db.count() for _ in range(4)], calls(unhealthy)) == ([2] * 4, 0)

    async def count():
        named = ",".join(each.address.replace("127.0.0.1", "localhost") for each in cluster.members)
        async with palettedb_client.connect_async(f"grpc://{named}") as db:
            return await db.count()

    assert asyncio.run(count()) == 2


def test_the_sdk_says_why_no_server_is_healthy(cluster, monkeypatch):
    monkeypatch.setattr(steps, "_RECONNECTS", 0)
    for _ in range(2):
        cluster.add().server.set_healthy(False)
    with cluster.connect() as db, pytest.raises(UnavailableError, match="cannot reach PostgreSQL"):
        db.count()


def test_the_sdk_looks_names_up_again(cluster, monkeypatch):
    port, known, look_up = cluster.add().address.partition(":")[2], {"old": "127.0.0.2"}, socket.getaddrinfo

    def from_table(host, *more, **options):
        if host in ("old", "new") and host not in known:
            raise socket.gaierror
        return look_up(known.get(host, host), *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", from_table)
    with palettedb_client.connect(f"old:{port},new:{port}") as db:
        known["new"] = "127.0.0.1"
        assert db.count() == 0


def test_a_list_of_addresses_is_checked():
    with pytest.raises(AccessError, match="clear text"):
        palettedb_client.connect("127.0.0.1:1,192.0.2.1:1", token="secret")
    for address in ("a:1,", "a:1,b", "grpc://a:1,grpc://b:1", "a:1/shop,b:1"):
        with pytest.raises(InvalidArgumentError, match="several are"):
            palettedb_client.connect(address)


def test_servers_reach_each_other_with_a_token_and_mutual_tls(cluster, tmp_path):
    authority, stranger, ca, pem = trustme.CA(), trustme.CA(), tmp_path / "ca.pem", tmp_path / "server.pem"
    authority.cert_pem.write_to_path(ca)
    stranger.cert_pem.write_to_path(tmp_path / "stranger.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)

    def add(shard, token, trusted=ca):
        tokens = Tokens(["tenant collections=a", token])
        settings = Settings(port=0, tokens=tokens, tls_cert=pem, tls_key=pem, tls_client_ca=ca)
        return cluster.add(shard, settings=settings, tls={"ca": trusted}, has_names=True)

    add("0/2", "shared"), add("1/2", "shared")
    with cluster.connect(token="tenant", ca=ca, cert=pem, key=pem, collection="a") as db:
        db.create_collection("a")
        db.index(items(6, size=SMALL))
        assert [db.count({"even": True}) for _ in range(4)] == [3] * 4
    for member, cause in (
        (add("0/2", "other"), "the token is wrong"),
        (add("0/2", "shared", tmp_path / "stranger.pem"), "(?i)certificate|handshake"),
    ):
        with pytest.raises(UnavailableError, match=cause):
            member.node.ask(member.node.ledger.head("a"), Count(None))


def test_a_client_cannot_make_the_calls_of_a_peer(cluster):
    with grpc.insecure_channel(cluster.add().address) as channel, pytest.raises(grpc.RpcError) as refused:
        channel.unary_unary(f"/{peers.SERVICE}/{peers.QUICK}")(bytes(32) + codec.encode(None), timeout=60)
    assert refused.value.code() == grpc.StatusCode.PERMISSION_DENIED


def test_no_password_reaches_an_error(cli, postgres, tmp_path):
    place = f"127.0.0.1:{postgres.ports[0]}"
    for url in (
        f"postgresql://palettedb:hunter2@{place}/postgres",
        f"postgresql://palettedb@{place}/postgres?password=hunter2",
        f"postgresql://hunter2:hunter2@{place}/postgres",
        f"postgresql://palettedb:x@hunter2@{place}/postgres",
        f"postgresql://palettedb:hunter2/x@{place}/postgres",
        f"postgresql://palettedb:hunter2%zz@{place}/postgres",
        f"postgresql://palettedb:hunter2@{place}/postgres?nonsense=1",
        f"postgresql://palettedb:hunter2@[{place}/postgres",
    ):
        for command in (("copy", url, tmp_path / "out"), ("info", url), ("serve", tmp_path / "cache", url)):
            status, out, err = cli(*command)
            assert status and err.startswith("palettedb: ") and "hunter2" not in out + err


def test_a_folder_that_is_not_its_own_is_refused(cluster, db, tmp_path):
    with pytest.raises(InvalidArgumentError, match="palettedb copy"):
        cluster.add(folder=tmp_path / "db")
    with pytest.raises(BusyError, match="another server"):
        cluster.add(folder=cluster.add().folder)


@pytest.mark.parametrize("name", ["scratch.palettedb", "shop", f"{'a' * 32}.0of1", f"{'a' * 32}.1of2"])
def test_a_root_of_collections_is_refused_as_a_cache(cluster, tmp_path, name):
    with palettedb.open(tmp_path / "root" / name) as db:
        db.index(items(1, size=SMALL))
    with pytest.raises(InvalidArgumentError, match=f"{name}' is a database"):
        cluster.add(folder=tmp_path / "root")
    with palettedb.open(tmp_path / "root" / name) as db:
        assert db.count() == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--shard", "0/2"], "need --postgres"),
        (["--postgres", "postgresql://", "--shard", "2/2"], "N/COUNT"),
        (["--postgres", "postgresql://", "--host", "0.0.0.0", "--insecure"], "--advertise"),
    ],
)
def test_mistaken_options_are_refused(tmp_path, options, cause):
    done = subprocess.run([*COMMAND, "serve", tmp_path / "cache", *options], capture_output=True, text=True)
    assert done.returncode == 1 and cause in done.stderr


def everything(db):
    with db.collection.store.read() as reader:
        return [reader.entry(reader.serial(id)) for id in db.ids()], db.info().parameters


def test_a_database_goes_into_a_cluster_and_comes_out_whole(cluster, cli, db, tmp_path):
    member = cluster.add()
    db.index([*items(5), Item("large\0", jpeg(9, (640, 480)), {"tags": ["a", 1.0]}, "/there")])
    db.choose(keep="p00001")
    db.collection.refit(fitted_palettes(db.collection), {"gmrf": {"r1": 1.2}})
    assert cli("copy", tmp_path / "db", cluster.url).out == "Copied 6 pictures.\n"
    assert member.db.query(jpeg(2)) == db.query(jpeg(2))
    assert f"Server {member.address}: shard 0/1, " in cli("info", f"grpc://{member.address}").out
    assert "already holds pictures" in cli("copy", tmp_path / "db", cluster.url).err
    assert cli("copy", f"grpc://{member.address}", cluster.url, "--collection", "twin").status == 0
    for folder, options in (("out", ()), ("twin", ("--collection", "twin"))):
        assert cli("copy", cluster.url, tmp_path / folder, *options).out == "Copied 6 pictures.\n"
        with palettedb.open(tmp_path / folder) as copy:
            assert everything(copy) == everything(db)
            assert (copy.info().palette_fitted, copy.check().problems) == (True, ())
    assert "already exists" in cli("copy", cluster.url, tmp_path / "out").err


def test_a_copy_that_is_stopped_leaves_nothing(cluster, db):
    def stop(progress):
        raise KeyboardInterrupt

    db.index(items(2, size=SMALL))
    with pytest.raises(KeyboardInterrupt):
        transfer.copy_in(db, cluster.url, "shop", stop)
    assert cluster.sql("select name from palettedb.collections union select 'a' from palettedb.records") == []


def test_a_question_names_colour_words_only_if_it_has_some():
    shade, family = codec.encode(parse("navy")), codec.encode(parse("blue"))
    assert b"words" not in shade
    assert (codec.decode(shade).words, codec.decode(family).words) == ((), ("blue",))
