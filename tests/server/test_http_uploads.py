"""Uploads as common HTTP clients make them: in forms, and sent whole before any answer is read."""

import json
import shutil
import socket
import subprocess
from contextlib import closing
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from palettedb_core import limits
from palettedb_server.access import Tokens
from palettedb_server.http import lingering_close
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import items, jpeg
from serving import FORM, Http, form, wait_until


@pytest.fixture
def server(db):
    settings = Settings(
        port=0, http_port=0, tokens=Tokens(["writer"], ["reader"]), workers=1, queue=0, grace=0
    )
    with Server(db, settings) as server:
        yield server


@pytest.fixture
def http(server):
    return Http(server.http_url, "writer")


def refusal(server, path, token, size=8 * 2**20, **headers):
    request = Request(server.http_url + path, bytes(size), {"Authorization": f"Bearer {token}", **headers})
    with pytest.raises(HTTPError) as caught:
        build_opener(ProxyHandler({})).open(request, timeout=60)
    with caught.value as answer:
        return answer.status, json.load(answer)["reason"]


def test_urllib_reads_every_early_refusal(server, http):
    assert refusal(server, "/v1/query", "wrong") == (401, "unauthenticated")
    assert refusal(server, "/v1/index?id=a", "reader") == (403, "permission_denied")
    assert refusal(server, "/v1/query", "writer", Origin="https://pictures.example") == (403, "other_site")
    assert refusal(server, "/v1/nothing", "writer") == (404, "no_route")
    assert refusal(server, "/v1/count", "writer") == (405, "no_route")
    assert refusal(server, "/v1/query?like=%ff", "writer") == (400, "invalid_argument")
    assert refusal(server, "/v1/query", "writer", limits.FILE_BYTES + 1) == (413, "too_large")
    with closing(http.connect()) as stalled:
        stalled.request("POST", "/v1/query", None, {"Content-Length": "9", "Authorization": "Bearer writer"})
        wait_until(lambda: server.gate.lanes.reads.admitted)
        assert refusal(server, "/v1/query", "writer") == (429, "overloaded")


@pytest.mark.parametrize(("bound", "sent"), [("MOST_BYTES", 1000), ("MOST_SECONDS", 0)])
def test_a_refused_upload_is_not_read_without_end(server, monkeypatch, bound, sent):
    monkeypatch.setattr(lingering_close, bound, 0.5)
    address = urlsplit(server.http_url)
    with socket.create_connection((address.hostname, address.port), timeout=20) as client:
        client.sendall(
            b"POST /v1/query HTTP/1.1\r\nHost: a\r\nContent-Length: 99999999999\r\n\r\n" + bytes(sent)
        )
        with client.makefile("rb") as answer:
            assert answer.read().startswith(b"HTTP/1.1 401")  # to its end, so the server has closed


def test_a_connection_is_kept_for_longer_than_balancers_keep_theirs(server, http):
    assert server._http._server.config.timeout_keep_alive > 600
    assert http("POST", "/v1/query", jpeg(1)).headers["Connection"] is None


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_s_forms(server, db, tmp_path):
    def curl(path, *fields):
        command = ["curl", "-sS", "--noproxy", "*", "--oauth2-bearer", "writer", server.http_url + path]
        return json.loads(subprocess.check_output([*command, *(f"-F{it}" for it in fields)], cwd=tmp_path))

    db.index(items(3))
    (tmp_path / "a.jpg").write_bytes(jpeg(1))
    (tmp_path / "where.json").write_text('{"n": 2}')
    assert curl("/v1/index", "image=@a.jpg", "id=é", 'metadata={"n": 7}')["indexed"] == 1
    assert (db.get("é").metadata, db.get("é").digest) == ({"n": 7}, db.get("p00001").digest)
    assert [hit["id"] for hit in curl("/v1/query?k=2", "file=@a.jpg")["hits"]] == ["p00001", "é"]
    assert [hit["id"] for hit in curl("/v1/query", "image=<a.jpg", "where=@where.json")["hits"]] == ["p00002"]
    assert "-F image=@FILE" in curl("/v1/query", "image=a.jpg")["message"]


def test_compare_and_a_batch_take_their_pictures_in_a_form(http, db):
    db.index(items(3))
    for b, relation in ((jpeg(1), "identical"), (jpeg(2), db.compare(jpeg(1), jpeg(2)).relation)):
        assert http("POST", "/v1/compare", form(("b", b), ("a", jpeg(1))), FORM).json["relation"] == relation
    files = [('"images"; filename="a"', each) for each in (jpeg(2), b"<html>", jpeg(0))]
    results = http("POST", "/v1/query-batch", form(*files, ("k", b"1")), FORM).json["results"]
    assert [[hit["id"] for hit in each["hits"]] for each in results] == [["p00002"], [], ["p00000"]]
    assert [each["error"] and each["error"]["reason"] for each in results] == [None, "not_a_picture", None]
    too_many = http("POST", "/v1/query-batch", form(*files * 7), FORM, k=1000)
    assert (too_many.status, too_many.json["reason"]) == (400, "limit_exceeded")


def test_a_bare_picture_is_read_whatever_its_type(http):
    assert http("POST", "/v1/index", jpeg(1), FORM, id="a").json["indexed"] == 1


PICTURE = ('"image"; filename="a.jpg"', jpeg(1))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (form(PICTURE, PICTURE), "2 pictures"),
        (form(PICTURE, ("amung", b"{}")), "unknown parameter 'amung'"),
        (form(PICTURE, ("id", b"b")), "id is given more than once"),
        (form(PICTURE, ("collection", b"b")), "goes in the address"),
        (form(PICTURE, ("metadata", b'{"n": 1, "n": 2}')), "given twice"),
        (form(PICTURE, ("origin", b"\xff")), "UTF-8"),
        (form(PICTURE, ("origin", b"x"), end=b""), "ends before"),
        (form(*[("origin", b"x")] * 100), "limit of 64 parts"),
        (b"--edge\r\nno header\r\n\r\n\r\n--edge--\r\n", "the form cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_in_a_form_names_its_cause(http, db, body, cause):
    answer = http("POST", "/v1/index", body, FORM, id="a")
    assert (answer.status, db.count()) == (400, 0)
    assert cause in answer.json["message"]
