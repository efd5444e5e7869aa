"""JSON over HTTP."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import IncompleteRead

import pytest
from openapi_schema_validator import validate as validate_answer
from openapi_spec_validator import validate

import palettedb
import palettedb_client
from palettedb_core import BusyError, File, Item, limits
from palettedb_core.cancellation import checkpoint
from palettedb_core.options import OPTION_NAMES
from palettedb_proto.verbs import VERBS
from palettedb_server import admission
from palettedb_server.access import Tokens
from palettedb_server.http import exchange
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import items, jpeg
from serving import Http, fill, wait_until


@pytest.fixture
def server(db):
    with Server(db, Settings(port=0, http_port=0, workers=1, queue=0, grace=0)) as server:
        yield server


@pytest.fixture
def http(server):
    return Http(server.http_url)


@pytest.fixture(scope="module")
def shown(gallery_folder):
    with palettedb.open(gallery_folder) as db, Server(db, Settings(port=0, http_port=0)) as server:
        yield db, Http(server.http_url)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 3, "method": "similar", "offset": 2},
        {"where": {"n": {"lt": 5}}, "group_by": "even"},
        {"level": "edited"},
    ],
    ids=str,
)
def test_a_query_answers_as_python_does(shown, edited_cat, options):
    db, http = shown
    as_curl_sends = {"Content-Type": "application/x-www-form-urlencoded"}
    hits = http("POST", "/v1/query", edited_cat, as_curl_sends, **options).json["hits"]
    expected = [(hit.id, hit.score, hit.relation, hit.metadata) for hit in db.query(edited_cat, **options)]
    assert [(hit["id"], hit["score"], hit["relation"], hit["metadata"]) for hit in hits] == expected != []


def test_the_description_is_valid_and_true(shown, edited_cat):
    _, http = shown
    description = http("GET", "/v1/openapi.json").json
    validate(description)
    assert {each["name"] for each in description["paths"]["/v1/query"]["post"]["parameters"]} > {
        *OPTION_NAMES
    }
    for method, path, body, given in [
        ("post", "/v1/query", edited_cat, {}),
        ("post", "/v1/colors", edited_cat, {}),
        ("get", "/v1/record", None, {"id": "p00001"}),
        ("get", "/v1/info", None, {}),
    ]:
        content = description["paths"][path][method]["responses"]["200"]["content"]
        schema = content["application/json"]["schema"] | {"components": description["components"]}
        validate_answer(http(method.upper(), path, body, **given).json, schema)


def test_the_bounds_in_the_description_are_the_server_s(shown):
    _, http = shown
    paths, tried = http("GET", "/v1/openapi.json").json["paths"], set()
    for method, path, given in [("post", "/v1/query", {"like": "moon"}), ("get", "/v1/ids", {})]:
        for parameter in paths[path][method]["parameters"]:
            for end, step in (("minimum", -1), ("maximum", 1)):
                if (bound := parameter.get("schema", {}).get(end)) is not None:
                    tried.add(name := parameter["name"])
                    answers = [
                        http(method.upper(), path, **given, **{name: it}) for it in (bound, bound + step)
                    ]
                    assert [answer.status for answer in answers] == [200, 400], name
    assert tried == {"k", "offset", "limit"}


def test_an_answer_has_what_python_works_out(shown, edited_cat):
    db, http = shown
    hits = http("POST", "/v1/query", edited_cat).json["hits"]
    assert [hit["box"] for hit in hits] == [hit.box and list(hit.box) for hit in db.query(edited_cat)]
    assert hits[0]["box"]
    schemas = http("GET", "/v1/openapi.json").json["components"]["schemas"]
    assert schemas["Hit"]["properties"].keys() == hits[0].keys()


def test_every_verb_has_a_route_with_its_options(http):
    paths = http("GET", "/v1/openapi.json").json["paths"]
    taken = {
        operation["operationId"]: {each["name"] for each in operation["parameters"]}
        for operations in paths.values()
        for operation in operations.values()
    }
    in_the_body = {"image", "images", "a", "b", "items", "metadata", "changes", "vectors"}
    for verb in VERBS.values():
        assert verb.sent.keys() - in_the_body - taken[verb.rpc.name] == (
            {"ids"} if verb.name == "delete" else set()
        )
    assert "destination" not in taken["Backup"] and "as_indexed" not in taken["Duplicates"]


def events(answer):
    return [json.loads(line) for line in answer.body.splitlines()]


def test_the_jobs_of_an_operator(http, db):
    db.index(items(3))
    db.delete("p00002")
    assert events(http("POST", "/v1/check"))[-1] == {"result": {"records": 2, "problems": []}}
    assert events(http("POST", "/v1/compact"))[-1] == {"result": None}
    labels = [{"like": "p00000", "relevant": ["p00001"]}]
    *progress, last = events(http("POST", "/v1/evaluate", labels=labels, method="similar"))
    assert last["result"]["overall"]["acc_at_1"] == 1 and all("progress" in each for each in progress)


def test_a_record_is_moved_to_a_new_id_and_file(http, db):
    db.index([Item("a", jpeg(1), origin="/card", file=File("/card/a.jpg", "stamp"))])
    (stored,) = http("GET", "/v1/files?ids=a&ids=never").json["files"]
    assert (stored["digest"], stored["file"]["path"]) == (db.get("a").digest, "/card/a.jpg")
    assert events(http("POST", "/v1/stamps", folder="/card")) == [{"result": db.stamps("/card")}]
    move = {"id": "a", "digest": stored["digest"], "new_id": "b", "origin": "/", "file": {"path": "/b.jpg"}}
    assert http("POST", "/v1/move", moves=[move]).json == {"moved": 1}
    assert (list(db.ids()), db.get("b").path) == (["b"], "/b.jpg")


def test_a_downloaded_backup_opens(http, db, tmp_path, monkeypatch):
    monkeypatch.setattr(exchange, "_CHUNK_BYTES", 4096)
    db.index(items(3))
    answer = http("POST", "/v1/backup")
    assert answer.headers["Content-Length"] == str(len(answer.body))
    with palettedb.open(fill(tmp_path / "copy", {"data.mdb": answer.body})) as copy:
        assert (copy.check().problems, list(copy.ids())) == ((), list(db.ids()))


def test_a_download_waits_for_its_reader_and_one_cut_short_shows_it(server, http, db, monkeypatch):
    def large(folder):
        with (folder / "data.mdb").open("wb") as file:
            file.truncate(2**30)

    monkeypatch.setattr(db, "backup", large)
    with closing(http.connect()) as connection:
        connection.request("POST", "/v1/backup")
        response = connection.getresponse()
        assert response.read(2**20) == bytes(2**20) and server.gate.lanes.jobs.admitted == 1
        server._http.begin_stop(0)
        wait_until(server.gate.lanes.are_idle)
        with pytest.raises(IncompleteRead) as caught:
            response.read()
    assert len(caught.value.partial) < 2**26 and not any(caught.value.partial)


def test_duplicates_prefers_protects_and_excludes(http, db):
    db.index(Item(f"{folder}/1", jpeg(1)) for folder in "abc")

    def groups(query):
        found = json.loads(http("POST", f"/v1/duplicates?{query}").body.splitlines()[-1])["result"]
        return [(group["keeper"], sorted(group["ids"]), group["reasons"]) for group in found]

    everyone = ["a/1", "b/1", "c/1"]
    assert groups("prefer=c&prefer=b") == [("c/1", everyone, ["preferred"])]
    assert groups('prefer=["b","c"]') == [("b/1", everyone, ["preferred"])]
    assert groups("protect=b") == [("b/1", everyone, ["protected"])]
    assert groups("prefer=c&exclude=a/1") == [("c/1", ["b/1", "c/1"], ["preferred"])]


def test_tune_takes_labels_and_a_seed(http, db, monkeypatch):
    monkeypatch.setattr(db, "tune", lambda labels, seed, **rest: [labels, seed])
    answer = http("POST", "/v1/tune", labels=[{"like": "a", "relevant": ["b"]}], seed=7).json
    assert answer["result"] == [[{"relevant": ["b"], "image": None, "like": "a", "group": ""}], 7]


def test_a_record_from_upload_to_delete(http, db):
    id, mine = "a/b c&d=é+%", {"seller": "s1"}
    assert http("POST", "/v1/index", jpeg(1), id=id, metadata=mine | {"n": 2**63 - 1}).json["indexed"] == 1
    again = http("POST", "/v1/index", jpeg(1), id="007", skip_copies=True, among=mine).json
    assert again["skipped"] == [{"id": "007", "copy_of": id, "relation": "identical"}]
    assert http("POST", "/v1/index", jpeg(1), id="007", skip_copies="edited", among={"seller": "s2"}).json[
        "indexed"
    ]

    assert http("PATCH", "/v1/metadata", {"seller": None, "ok": True}, id=id).status == 204
    assert http("GET", "/v1/record", id=id).json["metadata"] == {"n": 2**63 - 1, "ok": True}
    assert http("PUT", "/v1/metadata", mine, id="007").status == 204
    assert http("GET", "/v1/thumbnail", id=id).body == db.thumbnail(id)
    assert http("GET", "/v1/ids", limit=1).json == {"ids": ["007"], "more": True}
    assert http("GET", "/v1/ids", after="007").json == {"ids": [id], "more": False}
    last = json.loads(http("POST", "/v1/duplicates").body.splitlines()[-1])
    assert [sorted(group["ids"]) for group in last["result"]] == [["007", id]]

    assert http("POST", "/v1/delete", where=mine).json == {"deleted": 1}
    assert (
        http("POST", "/v1/delete?id=never&id=" + "".join(f"%{byte:02x}" for byte in id.encode())).json[
            "deleted"
        ]
        == 1
    )
    assert http("GET", "/v1/count").json == {"count": 0}


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/v1/query", None, 400, "empty file"),
        ("POST", "/v1/query?like=never", None, 404, "no picture has the id"),
        ("POST", "/v1/query?like=moon&wher={}", None, 400, "unknown parameter 'wher'"),
        ("POST", "/v1/query?like=moon", {"where": {"n": 1}}, 400, "either a picture"),
        ("POST", "/v1/query?like=moon&level=copy", None, 400, "'same'"),
        ("POST", "/v1/query?like=moon&where={n:1}", None, 400, "Invalid JSON"),
        ("GET", "/v1/count?where=", None, 400, "Invalid JSON"),
        ("GET", "/v1/count?where={}&where={}", None, 400, "more than once"),
        ("POST", '/v1/delete?where={"n":{"gte":20},"n":{"lte":30}}', None, 400, "'n' is given twice"),
        ("POST", '/v1/delete?where={"$or":[{"n":{"lt":2,"\\u006ct":9}}]}', None, 400, "'lt' is given twice"),
        ("POST", '/v1/query?like=moon&where={"n":1,"n":2}', None, 400, "given twice"),
        ("POST", '/v1/index?id=a&metadata={"n":1,"n":2}', jpeg(1), 400, "given twice"),
        ("POST", '/v1/index?id=a&skip_copies=true&among={"n":1,"n":2}', jpeg(1), 400, "given twice"),
        ("POST", '/v1/query-colors?colors={"red":0.1,"red":0.9}', None, 400, "given twice"),
        ("PATCH", "/v1/metadata?id=moon", b'{"n": 1, "n": null}', 400, "given twice"),
        ("PUT", "/v1/metadata?id=moon", b'{"n": "\\ud800"}', 400, "Unicode"),
        ("POST", "/v1/duplicates?protect=['/a']", None, 400, "Invalid JSON"),
        (
            "POST",
            '/v1/tune?labels=[{"like":"moon","relevant":[],"image":"a"}]',
            None,
            400,
            "labels cannot be",
        ),
        ("GET", "/v1/count", {"where": {"n": 1}}, 400, "takes no body"),
        ("GET", "/v1/record?id=%ff", None, 400, "UTF-8"),
        ("POST", "/v1/compare", jpeg(1), 400, "needs a form with the files a and b"),
        ("POST", "/v1/compare?a=/a.jpg&b=/b.jpg", None, 400, "unknown parameter 'a'"),
        ("POST", "/v1/query?image=/a.jpg", None, 400, "unknown parameter 'image'"),
        ("POST", "/v1/backup?destination=/copy", None, 400, "unknown parameter 'destination'"),
        ("POST", '/v1/move?moves=[{"id":"moon"}]', None, 400, "it lacks file"),
        ("POST", "/v1/index?id=a", None, 400, "empty file"),
        ("GET", "/v1/record", None, 400, "needs the parameter id"),
        ("POST", "/v1/index?id=a", b"<html>", 400, "not a picture"),
        ("POST", "/v1/delete", None, 400, "either ids or where"),
        ("POST", "/v1/delete?where={}", None, 400, "no condition"),
        ("PUT", "/v1/metadata?id=moon", b"null", 400, "JSON object"),
        ("PUT", "/v1/metadata?id=moon", iter([b" " * 2**20]), 400, "larger than the limit"),
        ("POST", "/v1/duplicates?level=lookalike", None, 400, "the level must be"),
        ("GET", "/v1/delete?id=moon", None, 405, "openapi.json"),
        ("GET", "/", None, 404, "openapi.json"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_names_its_cause_and_changes_nothing(shown, method, path, body, status, cause):
    db, http = shown
    before, answer = db.info(), http(method, path, body)
    assert (answer.status, db.info()) == (status, before)
    assert cause in answer.json["message"]


def test_no_other_site_may_use_it_with_or_without_a_token(db, http):
    assert http("GET", "/v1/count", None, {"Host": "pictures.example"}).status == 403
    with Server(db, Settings(port=0, http_port=0, tokens=Tokens(["t"]))) as protected:
        with_token = Http(protected.http_url, "t")
        assert with_token("GET", "/v1/count", None, {"Host": "pictures.example"}).status == 200
        for call in (http, with_token):
            for headers in ({"Origin": "https://pictures.example"}, {"Sec-Fetch-Site": "cross-site"}):
                for method in ("POST", "OPTIONS"):
                    answer = call(method, "/v1/index", jpeg(1), headers, id="a")
                    assert (answer.status, answer.headers["Access-Control-Allow-Origin"]) == (403, None)
        assert Http(protected.http_url)("POST", "/v1/query", None, {"Content-Length": "1000"}).status == 401
    assert db.count() == 0


def test_a_file_past_the_limit_is_refused_before_it_is_sent(http):
    for start, limit in (
        (b"", limits.LONG_FILE_BYTES),
        (b"%PDF-".ljust(4096), limits.PDF_BYTES),
        (jpeg(1).ljust(4096), limits.FILE_BYTES),
    ):
        answer = http("POST", "/v1/query", start, {"Content-Length": str(limit + 1)})
        assert (answer.status, answer.json["reason"]) == (413, "too_large")


def stalled_upload(server, http):
    connection = http.connect()
    connection.request("POST", "/v1/query", None, {"Content-Length": "1000"})
    return closing(connection)


def waiting(server):
    return server.metrics.registry.get_sample_value("palettedb_calls_waiting", {"lane": "reads"})


def test_it_shares_its_lanes_with_grpc(server, http):
    with stalled_upload(server, http), palettedb_client.connect(server.address, timeout=0.3) as client:
        wait_until(lambda: waiting(server) == 1)
        refused = http("GET", "/v1/count")
        assert (refused.status, refused.json["reason"], refused.headers["Retry-After"]) == (
            429,
            "overloaded",
            "1",
        )
        with pytest.raises(BusyError):
            client.count()
        assert http("POST", "/v1/index", jpeg(1), id="a").status == 200
    wait_until(lambda: waiting(server) == 0)


def test_a_stalled_upload_gives_way_and_does_not_hold_up_a_stop(db, monkeypatch):
    monkeypatch.setattr(admission, "UPLOAD_SECONDS", 0.2)
    monkeypatch.setattr(admission, "_UPLOADS", 0)
    with Server(db, Settings(port=0, http_port=0, workers=1, grace=0)) as server:
        http = Http(server.http_url)
        with stalled_upload(server, http) as first:
            wait_until(lambda: waiting(server) == 1)
            assert http("GET", "/v1/count").status == 200
            assert first.getresponse().status == 503
        with stalled_upload(server, http) as last:
            wait_until(lambda: waiting(server) == 1)
            server.stop()
            assert last.getresponse().status == 503


def test_hanging_up_stops_the_work(server, http, db, monkeypatch):
    begun = threading.Event()
    monkeypatch.setattr(
        db, "count", lambda where=None: (where and (begun.set() or wait_until(checkpoint))) or 0
    )
    with closing(http.connect()) as connection:
        connection.request("GET", '/v1/count?where={"n":1}')
        assert begun.wait(60)
    cancelled = {"method": "Count", "code": "CANCELLED"}
    wait_until(lambda: server.metrics.registry.get_sample_value("palettedb_calls_total", cancelled))


def test_a_stop_lets_a_call_finish(db):
    db.index(items(1))
    with Server(db, Settings(port=0, http_port=0)) as server, ThreadPoolExecutor() as pool:
        with closing(Http(server.http_url).connect()) as connection:
            connection.request("POST", "/v1/query", None, {"Content-Length": str(len(jpeg(0)))})
            wait_until(lambda: waiting(server) == 1)
            stopping = pool.submit(server.stop)
            wait_until(lambda: server._http._server.should_exit)
            connection.send(jpeg(0))
            assert json.load(connection.getresponse())["hits"][0]["id"] == "p00000"
        stopping.result(60)
