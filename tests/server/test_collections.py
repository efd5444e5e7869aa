"""Named collections in one server."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import grpc
import pytest
from PIL import Image

import palettedb
import palettedb_client
from palettedb_core import InvalidArgumentError, NotFoundError
from palettedb_core.cancellation import checkpoint
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.v1.palettedb_pb2_grpc import PaletteDBStub
from palettedb_server.folders import FolderCollections
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import encoded, items, jpeg
from serving import Awaited, Http, ServerProcess, wait_until


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def server(root):
    with FolderCollections(root, 3, 300) as folders, Server(folders, Settings(port=0, http_port=0)) as server:
        yield server


@pytest.fixture
def connect(server):
    with ExitStack() as stack:
        yield lambda name=None: stack.enter_context(palettedb_client.connect(server.address, collection=name))


def open_now(server):
    return server.metrics.registry.get_sample_value("palettedb_collections_open")


def test_each_is_a_database_of_its_own(server, connect, root):
    admin, shop = connect(), connect("shop")
    shop.create_collection("shop")
    admin.create_collection("blog")
    shop.index(items(2))
    shop.reset_tuning("gmrf")
    with palettedb_client.connect(f"grpc://{server.address}/blog") as blog:
        assert blog.index(items(1), skip_copies=True).indexed == 1
        assert (shop.count(), blog.count(), blog.collections()) == (2, 1, ["blog", "shop"])
        assert shop.info().generation > blog.info().generation
    with palettedb.open(root / "shop", create=False) as folder:
        assert folder.query(jpeg(1))[0].id == "p00001"


def test_unknown_taken_and_missing_names(server, connect, root):
    with closing(Awaited(server.address)) as admin:
        admin.create_collection("shop")
        with pytest.raises(InvalidArgumentError, match="already exists") as caught:
            admin.create_collection("shop")
        assert caught.value.reason == "already_exists"
        with pytest.raises(InvalidArgumentError, match="name one"):
            admin.count()
        for call in (lambda: connect("shpo").index(items(1)), lambda: admin.drop_collection("shpo")):
            with pytest.raises(NotFoundError, match="no collection 'shpo'"):
                call()
    assert [path.name for path in root.iterdir()] == ["shop"]
    with pytest.raises(InvalidArgumentError, match="another"):
        palettedb_client.connect(f"{server.address}/shop", collection="blog")


def test_a_server_of_one_database_has_no_names(db):
    with Server(db, Settings(port=0)) as server, palettedb_client.connect(f"{server.address}/shop") as client:
        with pytest.raises(NotFoundError, match="--collections"):
            client.count()
        with pytest.raises(InvalidArgumentError, match="--collections"):
            client.create_collection("shop")


def test_no_name_reaches_outside_the_root(server, db, root, tmp_path):
    db.index(items(1))
    (root / "link").symlink_to(tmp_path / "db")
    (root / "inner").mkdir()
    (root / "inner" / "data.mdb").symlink_to(tmp_path / "db" / "data.mdb")
    before, http = sorted(tmp_path.rglob("*")), Http(server.http_url)
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        stub = PaletteDBStub(channel)
        for name in (
            "../db",
            "..",
            ".",
            str(tmp_path / "db"),
            "a/b",
            "..\\db",
            ".x",
            "x" * 300,
            "link",
            "inner",
        ):
            with pytest.raises(grpc.RpcError):
                stub.Count(pb.CountRequest(), metadata=[("palettedb-collection", name)])
            with pytest.raises(grpc.RpcError):
                stub.CreateCollection(pb.CreateCollectionRequest(name=name))
            with pytest.raises(grpc.RpcError):
                stub.DropCollection(pb.DropCollectionRequest(name=name))
            assert http("GET", "/v1/count", collection=name).status in (400, 404)
    assert {http("POST", "/v1/collections", name=name).status for name in ("", "a\0", "a\n", "é")} == {400}
    assert http("GET", "/v1/collections").json == {"collections": []}
    assert sorted(tmp_path.rglob("*")) == before


def test_a_drop_removes_the_database_and_no_other_file(connect, root):
    for name in ("shop", "blog"):
        connect().create_collection(name)
        connect(name).index(items(1))
    (root / "blog" / "notes.txt").write_text("mine")
    for name in ("shop", "blog"):
        connect().drop_collection(name)
    assert sorted(path.name for path in root.rglob("*")) == ["blog", "notes.txt"]
    connect().create_collection("shop")
    assert (connect("shop").count(), connect().collections()) == (0, ["shop"])


@pytest.mark.parametrize("remove", [shutil.rmtree, lambda folder: folder.rename(folder.with_name("old"))])
def test_an_open_collection_follows_its_folder(connect, root, tmp_path, remove):
    shop = connect("shop")
    shop.create_collection("shop")
    shop.index(items(1))
    shop.backup(tmp_path / "copy")
    shop.index(items(2, start=1))
    shop.compact()
    remove(root / "shop")
    (tmp_path / "copy").rename(root / "shop")
    shop.index(items(1, start=7))
    with palettedb.open(root / "shop", create=False) as restored:
        assert list(restored.ids()) == list(shop.ids()) == ["p00000", "p00007"]
    shutil.rmtree(root / "shop")
    with pytest.raises(NotFoundError, match="no collection"):
        shop.index(items(1))


def test_a_renamed_collection_leaves_its_former_name_alone(connect, root):
    for count, name in enumerate(("shop", "next"), 1):
        connect().create_collection(name)
        connect(name).index(items(count))
    (root / "shop").rename(root / "old")
    (root / "next").rename(root / "shop")
    connect("old").compact()
    assert (connect("old").count(), connect("shop").count()) == (1, 2)


def test_a_drop_ends_the_calls_that_use_the_collection(connect, monkeypatch):
    begun = threading.Event()

    def endless(self, **options):
        begun.set()
        wait_until(checkpoint)

    monkeypatch.setattr(palettedb.Database, "check", endless)
    connect().create_collection("shop")
    with ThreadPoolExecutor() as pool:
        checking = pool.submit(connect("shop").check)
        assert begun.wait(60)
        connect().drop_collection("shop")
        assert isinstance(checking.exception(60), NotFoundError)


def test_only_so_many_stay_open_while_all_are_in_use(server, connect):
    def tenant(number):
        client = connect(f"c{number}")
        client.create_collection(f"c{number}")
        for count, item in enumerate(items(3, start=3 * number), 1):
            assert (client.index([item]).indexed, client.count()) == (1, count)
        return list(client.ids())

    with ThreadPoolExecutor(8) as pool:
        assert [id for ids in pool.map(tenant, range(8)) for id in ids] == [item.id for item in items(24)]
    assert open_now(server) == 3


def test_an_idle_one_is_closed_and_one_in_use_is_not(root):
    with FolderCollections(root, 8, idle_seconds=0.02) as folders:
        for name in ("busy", "idle"):
            folders.create(name)
        with folders.use("busy") as busy:
            with folders.use("idle") as idle:
                pass
            wait_until(lambda: idle._store._is_closed)
            assert busy.count() == 0
        with folders.use("idle") as again:
            assert again.count() == 0


def test_the_command_line(root, cli, db, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "a.jpg").write_bytes(jpeg(1))
    with ServerProcess(root, "--collections", "--decode-memory", 64) as server:
        assert cli("collections", server.url, "--create", "shop").out == "shop\n"
        assert cli("index", f"{server.url}/shop", tmp_path / "photos").status == 0
        assert cli("backup", f"{server.url}/shop", tmp_path / "copy").status == 0
        assert cli("info", tmp_path / "copy").out.startswith("1 picture")
        assert "grpc://" in cli("index", f"{server.address}/shop", tmp_path / "photos").err
        (tmp_path / "large.png").write_bytes(encoded(Image.new("RGB", (4000, 4000)), "PNG", compress_level=1))
        assert "past the limit of 48 MiB" in cli("query", f"{server.url}/shop", tmp_path / "large.png").err
        assert server.metric("palettedb_collections") == 1
        assert "shop" in [entry.get("collection") for entry in server.log()]
        assert cli("collections", server.url, "--drop", "shop", "--json").out == "[]\n"
    with pytest.raises(InvalidArgumentError, match="is a database"):
        FolderCollections(tmp_path / "db", 1, 1)
