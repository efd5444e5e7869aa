"""Collections with features of their own or without thumbnails, over gRPC and HTTP."""

import json
import os
import sys
from contextlib import closing, contextmanager

import grpc
import numpy as np
import pytest
from PIL import Image

import palettedb
import palettedb_client
from animations import animation
from palettedb_core import InvalidArgumentError, Item
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.v1.palettedb_pb2_grpc import PaletteDBStub
from palettedb_server.folders import FolderCollections
from palettedb_server.server import Server
from palettedb_server.service import Service
from palettedb_server.settings import Settings
from pictures import encoded, jpeg, photo
from serving import FORM, Awaited, Http, form

HASH = "5a" * 32


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def server(root):
    with FolderCollections(root, 3, 300) as folders, Server(folders, Settings(port=0, http_port=0)) as server:
        yield server


@pytest.fixture
def client(server):
    with palettedb_client.connect(server.address, collection="list") as client:
        yield client


@pytest.fixture
def http(server):
    call = Http(server.http_url)
    return lambda *request, **parameters: call(*request, collection="list", **parameters)


@pytest.mark.parametrize("side", ["grpc", "asyncio", "http"])
@pytest.mark.parametrize(
    ("options", "features"),
    [
        ({}, {"copies", "similar", "colors", "gmrf", "csd"}),
        ({"features": ["similar", "pdq"]}, {"similar", "pdq"}),
        ({"features": "pdq"}, {"pdq"}),
        ({"thumbnails": False}, {"pdq"}),
    ],
    ids=["default", "two", "one", "unviewable"],
)
def test_a_collection_is_made_with_its_own_features(server, client, http, side, options, features):
    if side == "http":
        assert http("POST", "/v1/collections", name="list", **options).status == 204
    elif side == "grpc":
        client.create_collection("list", **options)
    else:
        with closing(Awaited(server.address)) as awaited:
            awaited.create_collection("list", **options)
    assert (set(client.info().features), client.info().thumbnails) == (features, "thumbnails" not in options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"features": ["pdf"]}, "pdf"),
        ({"features": ["copies"], "thumbnails": False}, "thumbnails"),
        ({"thumbnails": "false"}, "True or False"),
    ],
    ids=str,
)
def test_a_mistaken_schema_creates_nothing(client, root, options, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        client.create_collection("list", **options)
    assert os.listdir(root) == []


def test_a_server_that_would_keep_thumbnails_or_drop_vectors_is_not_asked(root, monkeypatch):
    monkeypatch.setattr(Service, "ListCollections", lambda *_: pb.ListCollectionsResponse())  # as in 0.2.0
    with FolderCollections(root, 3, 300) as folders, Server(folders, Settings(port=0)) as server:
        with palettedb_client.connect(server.address) as client:
            for options in ({"thumbnails": False}, {"features": []}):
                with pytest.raises(InvalidArgumentError, match="too old"):
                    client.create_collection("list", **options)
            client.create_collection("plain")
        with palettedb_client.connect(server.address, collection="plain") as client:
            with pytest.raises(InvalidArgumentError, match="too old to store vectors"):
                client.index([Item("a", vectors={"v": [1]})])
            assert client.count() == 0
        assert folders.names() == ["plain"]


def test_a_call_that_an_older_server_lacks_says_so(server, client):
    client._stub().Hashes = next(iter(client._channels.values()))[0].unary_unary(
        "/palettedb.v1.PaletteDB/Later", pb.HashesRequest.SerializeToString
    )
    with pytest.raises(palettedb.PaletteDBError, match="earlier release"):
        client.hashes("a")


def test_hashes_and_descriptions_over_http(client, http):
    client.create_collection("list", ["copies", "similar"])
    assert http("POST", "/v1/index", id="listed", pdq=HASH).json["reason"] == "missing_feature"
    (described,) = palettedb.describe([Item("any", jpeg(1))], ["copies", "similar"])
    body = form(('"description"; filename="a"', described.description))
    assert http("POST", "/v1/index", body, FORM, id="a").json["indexed"] == 1

    *progress, last = map(json.loads, http("POST", "/v1/add-feature", name="pdq").body.splitlines())
    assert progress[-1]["progress"]["done"] and last == {"result": None}
    assert http("POST", "/v1/index", id="listed", pdq=HASH).json["indexed"] == 1
    assert [hit["id"] for hit in http("POST", "/v1/query", pdq=HASH).json["hits"]] == ["listed"]
    both = http("POST", "/v1/query", jpeg(1), pdq=HASH).json["hits"]
    assert [(hit["id"], hit["relation"]) for hit in both] == [("a", "identical"), ("listed", "edited")]
    page = http("GET", "/v1/records", limit=1).json
    assert (page["records"], page["more"]) == ([http("GET", "/v1/record", id="a").json], True)
    assert http("GET", "/v1/records", after="a").json["records"][0]["pdq"] == HASH
    missing = http("GET", "/v1/thumbnail", id="listed")
    assert (missing.status, missing.json["reason"]) == (404, "no_thumbnail")

    assert json.loads(http("POST", "/v1/drop-feature", name="similar").body.splitlines()[-1]) == last
    refused = http("POST", "/v1/query", jpeg(1), method="similar")
    assert (refused.status, refused.json["reason"]) == (400, "missing_feature")


def test_frames_over_http(client, http):
    client.create_collection("list")
    frames = [photo(name).resize((256, 192)) for name in ("coffee", "chelsea")]
    assert http("POST", "/v1/index", animation(frames, "WebP", 500), id="clip").json["indexed"] == 1
    assert http("POST", "/v1/query", encoded(frames[1])).json["hits"][0]["spans"] == [[0.5, 1, 0, 0]]
    later = http("GET", "/v1/thumbnail", id="clip", at=0.7).body
    assert later == client.thumbnail("clip", 0.7) != client.thumbnail("clip")
    assert client.hashes("clip") == [] and "pdq" not in client.info().methods
    client.add_feature("pdq")
    hashes = http("GET", "/v1/hashes", id="clip").json["hashes"]
    assert [client.query(pdq=each)[0].spans[0].start for each in hashes] == [0, 0.5]
    assert "pdq" in client.info().methods and http("GET", "/v1/hashes", id="other").status == 404


def test_a_page_of_records_fits_a_client_with_grpc_s_own_limit(server, client):
    client.create_collection("list", thumbnails=False)
    client.index(Item(f"{n:03}", pdq=HASH, metadata={"note": "x" * 60_000}) for n in range(100))
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        page = PaletteDBStub(channel).ListRecords(
            pb.ListRecordsRequest(), metadata=[("palettedb-collection", "list")]
        )
    assert page.more and 30 < len(page.records) < 100
    assert [record.id for record in client.records()] == [f"{n:03}" for n in range(100)]


def test_small_pictures_fill_a_request_unless_each_is_searched_for(client, monkeypatch):
    monkeypatch.setattr("palettedb_core.batches.BATCH_SECONDS", 1e6)
    client.create_collection("list", thumbnails=False)
    for skip_copies, ends in ((False, [500, 501]), (True, [250, 500, 501])):
        reports = []
        client.index(
            (Item(str(n), b"") for n in range(501)), skip_copies=skip_copies, progress=reports.append
        )
        assert [len(each.failed) for each in reports] == ends


def test_a_file_is_sent_once_to_a_collection_that_keeps_no_path(server, client, tmp_path):
    client.create_collection("list", thumbnails=False)
    (path := tmp_path / "a.jpg").write_bytes(jpeg(1))
    assert [client.index([Item("a", path)]).unchanged for _ in range(2)] == [0, 1]
    assert (
        server.metrics.registry.get_sample_value("palettedb_calls_total", {"method": "Index", "code": "OK"})
        == 1
    )


@contextmanager
def files_written():
    """The paths that Python opens for writing in the block. An audit hook can only be silenced."""
    paths, is_on = [], True

    def hook(event, arguments):
        if is_on and event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            paths.append(str(arguments[0]))

    sys.addaudithook(hook)
    try:
        yield paths
    finally:
        is_on = False


def test_no_upload_to_a_collection_without_thumbnails_reaches_the_disk(client, http, root):
    client.create_collection("list", thumbnails=False)
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (1000, 1000, 3), np.uint8))
    large = encoded(noise, "PNG", compress_level=0)  # past the size at which a form's parser would spool it
    client.index([Item("first", large)])
    client.query(large)  # these two may compile and cache kernels
    with files_written() as written:
        assert client.index([Item("grpc", large), Item("pixels", noise)]).indexed == 2
        assert http("POST", "/v1/index", large, id="bare").status == 200
        in_a_form = form(('"image"; filename="a.png"', large))
        assert http("POST", "/v1/index", in_a_form, FORM, id="form").status == 200
        assert len(http("POST", "/v1/query", in_a_form, FORM).json["hits"]) == 5
        assert http("POST", "/v1/preview", large).status == 200
    assert [path for path in written if not path.endswith((".mdb", ".pyc"))] == []
    backup = http("POST", "/v1/backup").body
    assert sorted(os.listdir(root / "list")) == ["data.mdb", "lock.mdb"]
    for stored in (backup, (root / "list" / "data.mdb").read_bytes()):
        assert (
            b"\xff\xd8\xff" not in stored and large[5000:5016] not in stored and len(stored) < len(large) / 3
        )
