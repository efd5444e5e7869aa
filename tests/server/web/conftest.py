import tempfile
from contextlib import ExitStack

import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect, sync_playwright

import palettedb
import palettedb_client
from browsers import PATIENCE_MS, program
from driving import MARKUP
from palettedb_core import Item
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from palettedb_server.web.site import Site
from pictures import encoded, photo, photos, solid

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")  # its event loop would be in the way of other modules' asyncio tests
def browser():
    path = program("chromium", "chromium-browser")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=_QUIET) as it:
        yield it


@pytest.fixture(scope="session")
def album(tmp_path_factory):
    """A database that no test changes: photos, two lesser copies of one, two flags and an awkward id."""
    half_red = solid("#2a4f9e", (80, 60))
    half_red.paste("#c8322b", (0, 0, 24, 60))
    coffee = photo("coffee")
    stored = [
        Item(name, encoded(image, quality=90), {"kind": "photo", "rank": rank})
        for rank, (name, image) in enumerate(photos().items())
    ]
    stored += [
        Item("a small coffee", encoded(photo("coffee", 200)), {"kind": "copy"}),
        Item("a mirrored coffee", encoded(ImageOps.mirror(coffee).reduce(2)), {"kind": "copy"}),
        Item("red", solid("#c8322b"), {"serial": 2**63 - 1, "code": "007"}),
        Item("red and blue", half_red, {"serial": 2**63 - 2, "code": "7"}),
        Item(MARKUP, Image.radial_gradient("L"), {"<b>field</b>": MARKUP}),
    ]
    with palettedb.open(tmp_path_factory.mktemp("album") / "db") as db:
        db.warm_up()
        assert db.index(stored).indexed == 20
        yield db


@pytest.fixture(scope="session")
def many(tmp_path_factory):
    """Another that no test changes: "p000" to "p699", each of one colour."""
    with palettedb.open(tmp_path_factory.mktemp("many") / "db") as db:
        db.index(Item(f"p{n:03}", solid((n % 256, n // 3, 90), (8, 8)), {"n": n}) for n in range(700))
        yield db


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path_factory, monkeypatch):
    """The page leaves its lists of spares there."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.getbasetemp()))


@pytest.fixture
def closing():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def remote(closing):
    """Gives a client that reaches a database through a real server."""

    def connect(db, settings=None, **options):
        server = closing(Server(db, settings or Settings(port=0)))
        return closing(palettedb_client.connect(server.address, **options))

    return connect


@pytest.fixture(params=["folder", "grpc"])
def reach(request, remote):
    return remote if request.param == "grpc" else lambda db: db


@pytest.fixture
def visit(browser, closing):
    """Opens the page of a database or a Site. A script error, or a request to elsewhere, fails the test."""
    faults = []

    def open_page(target, route="", **options):
        site = target if isinstance(target, Site) else closing(Site(target, "album.db", 0))
        page = closing(browser.new_context(**options)).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on(
            "request", lambda request: site.url.partition("?")[0] in request.url or faults.append(request.url)
        )
        page.goto(site.url + route)
        expect(page.locator("nav [aria-current]")).to_be_visible()
        return page

    yield open_page
    assert not faults
