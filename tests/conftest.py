import os
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings
from PIL import ImageOps

import palettedb
from palettedb_cli.compile_notice import NOTICE
from palettedb_cli.main import run
from palettedb_core import Item
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import encoded, items, photo, photos, solid
from serving import SIDES, reached

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def db(tmp_path):
    """An empty embedded database."""
    with palettedb.open(tmp_path / "db") as database:
        yield database


@pytest.fixture(scope="session")
def gallery_folder(tmp_path_factory):
    """A database that no test changes: real photos, a smaller copy of one, and 40 drawings."""
    folder = tmp_path_factory.mktemp("gallery") / "db"
    with palettedb.open(folder) as db:
        db.index(
            Item(name, encoded(image, quality=90), {"kind": "photo"}) for name, image in photos().items()
        )
        db.index([Item("coffee, small", encoded(photo("coffee", 200)), {"kind": "copy"}), *items(40)])
    return folder


@pytest.fixture(scope="session")
def edited_cat():
    """The gallery's "chelsea", cropped and mirrored."""
    return encoded(ImageOps.mirror(ImageOps.crop(photo("chelsea"), 16)), quality=70)


@pytest.fixture
def blues():
    """Pairs in sub-folders, of shades that the built-in palette merges and a refitted one tells apart."""
    return [
        Item(f"{blue}/{width}", solid((0, 0, blue), (width, 32)))
        for blue in (170, 200, 230, 255)
        for width in (32, 48)
    ]


@pytest.fixture(scope="module", params=SIDES)
def gallery(request, gallery_folder):
    with palettedb.open(gallery_folder) as db, reached(db, request.param) as api:
        yield api


@pytest.fixture(params=SIDES)
def api(request, db):
    """An empty database."""
    with reached(db, request.param) as api:
        yield api


@pytest.fixture(params=["folder", "grpc"])
def location(request, db, tmp_path):
    """Where the command line finds the `db` fixture."""
    if request.param == "folder":
        yield tmp_path / "db"
    else:
        with Server(db, Settings(port=0)) as server:
            yield f"grpc://{server.address}"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command line in this process."""
    for name in [name for name in os.environ if name.startswith("PALETTEDB_")]:
        monkeypatch.delenv(name)

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return Outcome(
            status, out, err.replace(f"{NOTICE}\n", "")
        )  # which test compiles depends on the order

    return call
