"""Vectors over HTTP, and which models a server may load."""

import json

import pytest

import palettedb
import palettedb_client
from models import PICTURE_MODEL, TEXT_MODEL, needs_models
from palettedb.models import loading
from palettedb_core import AccessError, InvalidArgumentError, Item
from palettedb_server.folders import FolderCollections
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import encoded, items, jpeg, photo, solid
from serving import FORM, Http, form


def ids_of(answer):
    return [hit["id"] for hit in answer.json["hits"]]


def test_vectors_go_in_the_address_a_form_or_the_body(db):
    with Server(db, Settings(port=0, http_port=0)) as server:
        http, long = Http(server.http_url), [0.123456789] * 4096
        assert http("POST", "/v1/index", id="bare", vectors={"v": [1, 0.1]}).json["indexed"] == 1
        assert (
            http("POST", "/v1/index", encoded(solid("blue")), id="blue", vectors={"v": [1, 0.2]}).status
            == 200
        )
        assert ids_of(http("POST", "/v1/query", vector=[1, 0])) == ["bare", "blue"]
        assert ids_of(http("POST", "/v1/query", vector=[1, 0], colors=["blue"])) == ["blue", "bare"]
        assert http("PATCH", "/v1/vectors", {"v": None, "long": long}, id="bare").status == 204
        assert ids_of(
            http("POST", "/v1/query", form(("vector", json.dumps(long).encode())), FORM, using="long")
        ) == ["bare"]
        refused = http("PATCH", "/v1/vectors", {"v": [1]}, id="bare")
        assert refused.status == 400 and "have 2" in refused.body.decode()
        assert http("GET", "/v1/info").json["vectors"] == {"long": 4096, "v": 2}


def test_a_client_cannot_make_a_server_load_a_model_or_look_at_its_folders(db, tmp_path):
    with (
        Server(db, Settings(port=0, http_port=0)) as server,
        palettedb_client.connect(server.address) as client,
    ):
        messages = set()
        for name in (PICTURE_MODEL, str(tmp_path), ".", "./missing"):
            with pytest.raises(AccessError, match="--model") as caught:
                client.add_model(name)
            messages.add(caught.value.message.replace(repr(name), ""))
        assert len(messages) == 1 and Http(server.http_url)("POST", "/v1/add-model").status == 403
    assert db.info().model is None


def test_without_the_extra_the_error_names_it(db, monkeypatch):
    monkeypatch.setattr(loading, "find_spec", lambda name: None)
    with pytest.raises(InvalidArgumentError, match=r"pip install '\.\[models\]'"):
        db.add_model()
    assert db.info().model is None


@needs_models
def test_a_server_loads_the_models_that_it_was_started_with(tmp_path):
    def served(source, *models):
        return Server(source, Settings(port=0, http_port=0, models=models))

    with FolderCollections(tmp_path, 4, 60) as folders:
        folders.create("shop")
        with (
            served(folders, TEXT_MODEL) as server,
            palettedb_client.connect(server.address, collection="shop") as shop,
        ):
            told = []
            shop.index([*items(1), Item("cat", encoded(photo("chelsea")))])
            shop.add_model(TEXT_MODEL, progress=told.append)
            assert shop.info().model.reads_text and told and shop.query(text="a cat")[0].id == "cat"
            assert (
                ids_of(Http(server.http_url)("POST", "/v1/query", text="a cat", collection="shop"))[0]
                == "cat"
            )
        with served(folders) as server, palettedb_client.connect(server.address, collection="shop") as shop:
            with pytest.raises(AccessError):
                shop.query(text="a cat")
            assert shop.query(jpeg(0))[0].relation == "identical"
    with palettedb.open(tmp_path / "shop") as db, served(db) as server:
        assert ids_of(Http(server.http_url)("POST", "/v1/query", text="a cat"))[0] == "cat"
