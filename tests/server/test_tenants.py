"""Every RPC and every HTTP route, from the server's own descriptions, tried with each kind of token."""

import json
from hashlib import sha256

import grpc
import pytest
from google.protobuf import descriptor_pool, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import palettedb_client
from palettedb_core import InvalidArgumentError, Item
from palettedb_server.access import Tokens
from palettedb_server.folders import FolderCollections
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import jpeg
from serving import FORM, Http, form

ADMIN, READER, TENANT = "admin-1", "reader-2", "tenant-3"
TOKENS = Tokens([ADMIN, f"{TENANT} collections=mine"], [READER])
# They need a read-write token, though these requests of theirs change nothing.
HARMLESS_WRITES = {"FindUnchanged", "Tune", "AddModel"}
FEATURES = {
    "AddFeature": "pdq",
    "DropFeature": "csd",
    "AddModel": "unlisted",
}  # their `name` is no collection's
MOVE = {"id": "a", "digest": sha256(jpeg(1)).hexdigest(), "new_id": "a", "origin": "", "file": {"path": "/c"}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = Settings(port=0, http_port=0, tokens=TOKENS)
    with (
        FolderCollections(tmp_path_factory.mktemp("tenants"), 8, 300) as folders,
        Server(folders, settings) as server,
    ):
        yield server


@pytest.fixture
def state(server):
    """Fills two collections, and gives a function that sums up everything that the server holds."""

    def connect(collection=None):
        return palettedb_client.connect(server.address, token=ADMIN, collection=collection)

    def summary():
        return {name: clients[name].info() if name in clients else None for name in admin.collections()}

    def restore():
        for name, client in clients.items():
            changing = {"pdq", "csd", "vector:seen"}
            if name in admin.collections() and set(client.info().features) & changing != {"csd"}:
                admin.drop_collection(name)
            if name not in admin.collections():
                admin.create_collection(name)
            client.index([Item("a", jpeg(1), {"owner": name}), Item("c", jpeg(3))])
        for name in set(admin.collections()) - set(clients):
            admin.drop_collection(name)

    with connect() as admin, connect("mine") as mine, connect("secret") as secret:
        clients = {"mine": mine, "secret": secret}
        summary.restore = restore
        restore()
        yield summary


def grpc_calls(server, channel):
    """By name, a function that makes the call, and gives "OK" or the refusal with all that was said."""
    with_token = grpc.intercept_channel(channel, Bearer())
    pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(with_token))
    image, changes = {"file": jpeg(2)}, {"seen": {"boolean": True}}

    def caller(method):
        def call(token, collection, name):
            known = {"id": "a", "ids": ["a"], "image": image, "a": image, "b": image}
            known |= {"images": [image], "items": [{"id": "b", "image": image}], "colors": [{"color": "red"}]}
            known |= {"keep": ["a"], "moves": [MOVE], "name": FEATURES.get(method.name, name)}
            known |= {
                "metadata": changes,
                "changes": changes,
                "method": "gmrf",
                "samples": 2,
                "generations": 0,
            }
            known |= {"vectors": {"seen": {"values": [1]}}}
            inner = {"query": {"image": image}} if method.name == "StreamedRead" else {}
            known |= {"head": inner or {"index": {"items": [{"id": "d", "image": image}]}}}
            given = {field: known[field] for field in method.input_type.fields_by_name if field in known}
            request = message_factory.GetMessageClass(method.input_type)(**given).SerializeToString()
            headers = [("authorization", f"Bearer {token}"), ("palettedb-collection", collection)]
            path = f"/{method.containing_service.full_name}/{method.name}"
            try:
                return "OK", repr(list(channel.unary_stream(path)(request, 60, headers)))
            except grpc.RpcError as error:
                return dict(error.trailing_metadata())["palettedb-reason"], error.details()

        return call

    return {
        method.name: caller(method) for method in pool.FindServiceByName("palettedb.v1.PaletteDB").methods
    }


class Bearer(grpc.StreamStreamClientInterceptor):
    def intercept_stream_stream(self, go_on, details, requests):
        return go_on(details._replace(metadata=[("authorization", f"Bearer {READER}")]), requests)


def http_calls(server, channel):
    def caller(method, path, operation):
        def call(token, collection, name):
            known = {
                "id": "a",
                "keep": "a",
                "ids": "a",
                "moves": [MOVE],
                "folder": "/",
                "name": FEATURES.get(operation["operationId"], name),
                "colors": ["red"],
                "method": "gmrf",
                "samples": 2,
                "generations": 0,
            }
            given = {
                each["name"]: known[each["name"]] for each in operation["parameters"] if each["name"] in known
            }
            content = operation.get("requestBody", {}).get("content", {})
            body = {"seen": [1]} if "application/json" in content else jpeg(2) if content else None
            headers = FORM if operation["operationId"] == "Compare" else None
            body = form(("a", body), ("b", body)) if headers else body
            http = Http(server.http_url, token)
            answer = http(method.upper(), path, body, headers, collection=collection, **given)
            return "OK" if answer.status < 300 else json.loads(answer.body)["reason"], repr(answer.body)

        return call

    paths = Http(server.http_url, READER)("GET", "/v1/openapi.json").json["paths"]
    return {
        operation["operationId"]: caller(method, path, operation)
        for path, operations in paths.items()
        for method, operation in operations.items()
    }


@pytest.fixture(params=[grpc_calls, http_calls])
def calls(request, server):
    with grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel:
        found = request.param(server, channel)
        assert {"Query", "Index", "Delete", "DropCollection"} < found.keys()
        yield found


def test_a_read_only_token_is_refused_just_what_would_change_something(calls, state):
    for verb, call in calls.items():
        name = "fresh" if verb == "CreateCollection" else "secret"
        before = state()
        outcome, _ = call(READER, "secret", name)
        assert state() == before, verb
        if outcome == "permission_denied":
            call(ADMIN, "secret", name)
            assert state() != before or verb in HARMLESS_WRITES, verb
            state.restore()
        else:
            assert outcome == "OK", verb


def test_a_limited_token_cannot_tell_another_s_collection_from_none(calls, state):
    before = state()
    for verb, call in calls.items():
        outcome, said = call(TENANT, "secret", "secret")
        assert outcome == "not_found", verb
        assert (outcome, said.replace("secret", "absent")) == call(TENANT, "absent", "absent"), verb
    assert state() == before


def test_from_inside_its_own_collection_it_reaches_no_other(calls, state):
    before = state()["secret"]
    for verb, call in calls.items():
        outcome, said = call(TENANT, "mine", "secret")
        if verb in ("CreateCollection", "DropCollection"):
            assert outcome != "OK"
            assert (outcome, said.replace("secret", "absent")) == call(TENANT, "mine", "absent")
        else:
            assert "secret" not in said and (outcome == "OK" or verb in ("Tune", "AddModel")), verb
        assert (state().keys(), state()["secret"]) == ({"mine", "secret"}, before), verb
        state.restore()


def test_a_wrong_token_is_refused_everything(calls, state):
    assert {call("guess", "secret", "secret")[0] for call in calls.values()} == {"unauthenticated"}


def test_a_limited_token_needs_a_server_with_collections(db):
    with pytest.raises(InvalidArgumentError, match="needs --collections"):
        Server(db, Settings(port=0, tokens=TOKENS))
