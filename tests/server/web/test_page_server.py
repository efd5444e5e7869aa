"""Whom the page's server answers, what it refuses, and the command that starts it."""

import http.client
import json
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from urllib.parse import urlencode, urlsplit

import pytest

from driving import Held
from palettedb_cli.main import run
from palettedb_core import Item, limits
from palettedb_server.folders import FolderCollections
from palettedb_server.http.routes import ROUTES
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from palettedb_server.web.site import Site
from pictures import jpeg


def bearer(url):
    return {"Authorization": f"Bearer {url.partition('=')[2]}"}


def ask(url, path, headers=None, method="GET", body=None):
    """With the secret, if `url` has one."""
    path = f"/?{urlsplit(url).query}" if path == "/" else path
    headers = (bearer(url) if "?" in url else {}) | (headers or {})
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    try:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()
    finally:
        connection.close()


@pytest.fixture(scope="module")
def url(album):
    with Site(album, "album.db", 0) as site:
        yield site.url


def test_all_but_the_pages_own_code_is_refused_without_the_secret(url, album, closing):
    bare, before = url.partition("?")[0], album.info()
    assert ask(url, "/shelf?key=k", None, "PUT", b"kept")[0] == 204
    another = closing(Site(album, "album.db", 0)).url.partition("?")[2]
    for guess in (bare, f"{bare}?token=", f"{bare}?{another}", f"{bare}?token=%C3%A9"):
        status, _, body = ask(guess, "/")
        assert status == 403 and b"the whole address" in body
        others = [("GET", "/status"), ("GET", "/shelf?key=k"), ("PUT", "/shelf?key=k")]
        for method, path in [*((route.method, route.path) for route in ROUTES), *others]:
            assert ask(guess, path, None, method)[0] == 401, path
    assert ask(url, "/shelf?key=k")[2] == b"kept" and album.info() == before
    assert "Set-Cookie" not in ask(url, "/")[1]


def test_ids_are_listed_backwards(many, closing):
    url = closing(Site(many, "db", 0)).url
    befores = ["p000", "p003", "p100", "p1000", "p699", "q", "p5" + "x" * 600]
    for before, where in product(befores, [None, {"n": {"gte": 95}}]):
        query = urlencode({"before": before, "limit": 20, "where": json.dumps(where)})
        earlier = [id for id in many.ids(where) if id < before]
        assert json.loads(ask(url, f"/v1/ids?{query}")[2]) == {
            "ids": earlier[-20:],
            "more": len(earlier) > 20,
        }


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "pictures.example"},
        {"Host": "127.0.0.1.example:80"},
        {"Host": "localhost.example"},
        {"Host": ""},
        {"Origin": "http://pictures.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
    ids=str,
)
def test_other_names_and_origins_are_refused(url, album, headers):
    before = album.info().generation
    for path in ("/", "/static/js/main.js", "/v1/ids", "/v1/thumbnail?id=moon"):
        assert ask(url, path)[0] == 200
        assert ask(url, path, headers)[0] == 403
    assert ask(url, "/v1/reset-tuning?method=gmrf", headers, "POST")[0] == 403
    assert album.info().generation == before


def test_a_link_or_a_tunnel_may_open_the_page_but_a_link_may_not_open_its_data(url):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert (ask(url, "/", link)[0], ask(url, "/v1/ids", link)[0]) == (200, 403)
    status, headers, _ = ask(url, "/", {"Host": "localhost:9000", "Origin": "http://localhost:9000"})
    assert status == 200 and headers["Cross-Origin-Resource-Policy"] == "same-origin"
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_a_page_on_another_port_gets_nothing_even_with_the_secret(browser, closing, db, album):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    attempts = """async ([url, headers]) => {
        const ask = async (path, method) => (await fetch(new URL(path, url), {method, headers})).text();
        const tries = [ask("/v1/thumbnail?id=a"), ask("/v1/reset-tuning?method=gmrf", "POST")];
        return (await Promise.allSettled(tries)).map(({status}) => status);
    }"""
    db.index([Item("a", jpeg(1))])
    site, other = closing(Site(db, "db", 0)), closing(ThreadingHTTPServer(("127.0.0.1", 0), Blank))
    threading.Thread(target=other.serve_forever, args=(0.02,), daemon=True).start()
    page, before = closing(browser.new_context()).new_page(), db.info().generation
    page.goto(f"http://127.0.0.1:{other.server_port}/")
    other.shutdown()
    assert page.evaluate(attempts, [site.url, bearer(site.url)]) == ["rejected", "rejected"]
    assert db.info().generation == before
    page.goto(site.url)
    assert page.evaluate(attempts, [site.url, bearer(site.url)]) == ["fulfilled", "fulfilled"]
    assert db.info().generation > before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "empty file"),
        ("like=", "must not be empty"),
        ("like=moon&k=0", "at least 1"),
        ("like=moon&k=many", "k cannot be 'many'"),
        ("like=moon&k=5000", "past the limit"),
        ("like=moon&method=best", "unknown method"),
        ("like=moon&where=[1]", "should be an object"),
        ("like=moon&box=[0,0,0,1]", "a box is"),
        ("like=moon&box=[0,0,NaN,1]", "a box is"),
        ("like=moon&box=%22abcd%22", "box cannot be"),
    ],
)
def test_bad_arguments_name_their_cause(url, arguments, cause):
    status, _, body = ask(url, f"/v1/query?{arguments}", method="POST")
    assert status == 400 and cause in json.loads(body)["message"]


def test_a_file_past_the_limit_is_refused_before_it_is_sent(url):
    assert ask(url, "/v1/query", {"Content-Length": str(limits.LONG_FILE_BYTES + 1)}, "POST")[0] == 413


def test_a_replaced_picture_is_not_served_from_the_browser_s_cache(closing, db, album):
    db.index([Item("a", jpeg(1))])
    url = closing(Site(db, "db", 0)).url
    known = {"If-None-Match": ask(url, "/v1/thumbnail?id=a")[1]["ETag"]}
    assert ask(url, "/v1/thumbnail?id=a", known)[0] == 304
    db.index([Item("a", jpeg(2))])
    assert ask(url, "/v1/thumbnail?id=a", known)[2] == db.thumbnail("a")


def test_stopping_cancels_a_tune(album):
    held = Held(album)
    with Site(held, "db", 0) as site:
        connection = http.client.HTTPConnection(urlsplit(site.url).netloc, timeout=60)
        connection.request("POST", "/v1/tune?method=gmrf&samples=20", headers=bearer(site.url))
        next(line for line in connection.getresponse() if b'"searching", "done": 3' in line)
    connection.close()
    assert held.cancelled.is_set()


@pytest.mark.parametrize(
    ("side", "stop"),
    [
        ("folder", signal.SIGINT),
        ("grpc", signal.SIGTERM),
        ("root", signal.SIGINT),
        ("grpc root", signal.SIGINT),
    ],
)
def test_the_command_serves_a_folder_or_a_server_until_it_is_stopped(
    closing, db, album, tmp_path, side, stop
):
    db.index([Item("a", jpeg(1))])
    location, collection = ([tmp_path, "--collections"], "db") if "root" in side else ([tmp_path / "db"], "")
    if "grpc" in side:
        served = closing(FolderCollections(tmp_path, 4, 60)) if collection else db
        location = [f"grpc://{closing(Server(served, Settings(port=0))).address}"]
    command = [sys.executable, "-m", "palettedb_cli", "ui", *location, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[1]
            assert url.startswith("http://127.0.0.1:")
            assert json.loads(ask(url, "/status")[2])["collection"] == collection
            assert json.loads(ask(url, f"/v1/ids?collection={collection}")[2])["ids"] == ["a"]
            process.send_signal(stop)
            said = process.communicate(timeout=60)[1]
            assert process.returncode == 0 and "Traceback" not in said, said
        finally:
            process.kill()


def test_a_missing_database_or_a_taken_port_is_one_line(db, tmp_path, capsys):
    assert run(["ui", str(tmp_path / "missing")]) == 1
    assert capsys.readouterr().err.count("\n") == 1 and not (tmp_path / "missing").exists()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert run(["ui", str(tmp_path / "db"), "--port", str(taken.getsockname()[1])]) == 1
    assert capsys.readouterr().err.endswith("choose another --port\n")
