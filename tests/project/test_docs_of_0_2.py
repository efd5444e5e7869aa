"""Programs, commands and requests as the docs of 0.2.0 gave them. Users run these, so do not update them."""

import asyncio
import csv
import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import palettedb
import palettedb_client
from palettedb import Item
from palettedb_cli.main import run
from palettedb_core import Label, labels
from pictures import jpeg, photo, solid
from serving import Http, ServerProcess

CHAIR = {"seller": "s3", "price": 49}


def flag():
    """30% #c03020 and 20% navy, on white."""
    image = solid("white", (200, 100))
    image.paste("#c03020", (0, 0, 60, 100))
    image.paste("navy", (60, 0, 100, 100))
    return image


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """photo.jpg is chair.jpg made smaller, and chats/image.jpg is trip/a.jpg made smaller."""
    monkeypatch.chdir(tmp_path)
    pictures = {
        "chair.jpg": photo("chelsea"),
        "photo.jpg": photo("chelsea", 300),
        "detail.png": photo("coffee").crop((96, 0, 288, 128)),
        "Pictures/trip/a.jpg": photo("coffee"),
        "Pictures/trip/b.jpg": photo("astronaut"),
        "Pictures/chats/image.jpg": photo("coffee", 240),
        "Pictures/flag.png": flag(),
        "test-set/leak.jpg": photo("astronaut", 300),
        "test-set/clean.jpg": photo("rocket"),
    }
    for name, image in pictures.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        image.save(name, quality=90)


@pytest.fixture
def command(capsys):
    """Runs a line that must succeed, and gives what it printed: parsed, if that is JSON."""

    def call(line):
        status = run(shlex.split(line)[1:])
        out, err = capsys.readouterr()
        assert status == 0, err
        return json.loads(out) if "--json" in line else out

    return call


@pytest.fixture(params=["embedded", "client"])
def db(request):
    if request.param == "embedded":
        with palettedb.open("shop.db") as db:
            yield db
    else:
        with ServerProcess("shop.db") as server, palettedb_client.connect(server.address) as db:
            yield db


def test_python_and_the_sdk(db):
    db.index([Item("sku-1", "chair.jpg", CHAIR), Item("dear", "chair.jpg", {"price": 101})])
    (hit,) = hits = db.query("photo.jpg", k=5, where={"price": {"lte": 100}})
    assert (hit.id, hit.relation, hit.is_copy, hit.metadata) == ("sku-1", "same", True, CHAIR)
    assert (hit.path, hit.format, hit.box) == (str(Path("chair.jpg").resolve()), "JPEG", (0, 0, 1, 1))
    assert hit.file_size == Path("chair.jpg").stat().st_size and "<img" in hits._repr_html_()
    assert db.compare("photo.jpg", "chair.jpg").score == hit.score
    found, error = db.query_batch(["photo.jpg", b"no picture"], 1, "copies")
    assert [each.id for each in found] == ["dear"] and isinstance(error, palettedb.PictureError)

    seller, upload = {"seller": "s3"}, Path("photo.jpg").read_bytes()
    (skipped,) = db.index([Item("upload-17", upload, seller)], skip_copies=True, among=seller).skipped
    assert (skipped.id, skipped.copy_of, skipped.relation) == ("upload-17", "sku-1", "same")
    seller = {"seller": "s4"}
    assert db.index([Item("upload-18", upload, seller)], skip_copies=True, among=seller).indexed == 1

    db.index([Item("flag", flag(), {"room": "hall"}), Item("teal", solid("teal"), {"room": "hall"})])
    assert db.query_colors({"#c03020": 0.3, "navy": 0.2})[0].id == "flag"
    assert [hit.id for hit in db.query_colors(["teal", "gold"], k=20, where={"room": "hall"})] == [
        "teal",
        "flag",
    ]
    assert db.get("flag").colors == db.colors(flag())
    assert [each.share for each in db.colors(flag())] == pytest.approx([0.5, 0.3, 0.2], abs=0.03)


def test_duplicates_and_choices(db):
    db.index(Item(id, f"Pictures/{id}", {"album": "2024"}) for id in ("trip/a.jpg", "chats/image.jpg"))
    (group,) = db.duplicates(where={"album": "2024"}, progress=print)
    (spare,), path = group.members[1:], Path("Pictures/chats/image.jpg").resolve()
    assert (group.keeper, group.reasons) == ("trip/a.jpg", (spare.reason,))
    assert (spare.path, spare.relation, spare.file_size) == (str(path), "same", path.stat().st_size)
    db.choose(keep="chats/image.jpg", forget=group.ids)
    assert [group.keeper for group in db.duplicates()] == ["chats/image.jpg"]
    db.choose(apart=["trip/a.jpg", "chats/image.jpg"])
    assert db.duplicates() == []


def test_labels_and_tuning():
    with palettedb.open("shop.db") as db:
        db.index(
            Item(f"{n}/{width}", jpeg(n, (width, width * 3 // 4))) for n in range(3) for width in (96, 128)
        )
        db.index([Item("sku-1", "chair.jpg")])
        assert db.evaluate("similar", labels.from_folders(db.ids())).overall.acc_at_1 == 1
        known = [Label(["sku-1"], image="photo.jpg"), Label(["0/96"], like="0/128", group="lamps")]
        assert db.evaluate("similar", known).groups["lamps"].acc_at_1 == 1
        result = db.tune("similar", labels.from_folders(db.ids()))
        assert (result.before.acc_at_1, result.after.acc_at_1, result.applied) == (1, 1, False)


def test_collections_and_the_asyncio_client(command):
    async def ask(address):
        async with palettedb_client.connect_async(address, collection="shop") as db:
            return await db.query("detail.png"), [id async for id in db.ids()]

    with ServerProcess("root", "--collections") as server:
        command(f"palettedb collections {server.url} --create shop")
        command(f"palettedb index {server.url}/shop Pictures")
        with palettedb_client.connect(server.address, collection="blog") as db:
            db.create_collection("blog")
            assert (list(db.collections()), db.count()) == (["blog", "shop"], 0)
            db.drop_collection("blog")
        assert command(f"palettedb collections {server.url}").split() == ["shop"]
        hits, ids = asyncio.run(ask(server.address))
        assert {hit.id for hit in hits if hit.is_copy} == {"trip/a.jpg", "chats/image.jpg"}
        assert sorted(ids) == ["chats/image.jpg", "flag.png", "trip/a.jpg", "trip/b.jpg"]

        command(f"palettedb backup {server.url}/shop backups/tuesday")
        command("palettedb check backups/tuesday")
        command(f"palettedb delete {server.url}/shop flag.png")
        command(f"palettedb compact {server.url}/shop")
        places = (f"{server.url}/shop", "backups/tuesday")
        assert [command(f"palettedb info {each} --json")["count"] for each in places] == [3, 4]


def test_indexing_and_searching_by_command(command, monkeypatch):
    assert command("palettedb index shop.db Pictures").startswith("Indexed 4 pictures; 0 unchanged.")
    Path("stock.csv").write_text("id,path,price,room\n007,chair.jpg,49.50,kitchen\n")
    command("palettedb index shop.db --csv stock.csv")
    (hit,) = command("""palettedb query shop.db photo.jpg -k 5 --where '{"price": {"lte": 100}}' --json""")
    assert (hit["id"], hit["relation"], hit["is_copy"], hit["format"]) == ("007", "same", True, "JPEG")
    assert hit["metadata"] == {"price": 49.5, "room": "kitchen"}
    assert hit.keys() >= {"score", "path", "file_size", "match", "box"}
    hits = {hit["id"]: hit for hit in command("palettedb query shop.db detail.png --method region --json")}
    assert hits["trip/a.jpg"]["box"] == pytest.approx([0.25, 0, 0.75, 0.5], abs=0.02)
    hits = command("palettedb query shop.db --like trip/a.jpg --json")
    assert [(hit["id"], hit["relation"]) for hit in hits[:2]] == [
        ("trip/a.jpg", "identical"),
        ("chats/image.jpg", "same"),
    ]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("photo.jpg").read_bytes())))
    assert [hit["id"] for hit in command("palettedb query shop.db - --method copies --json")] == ["007"]
    command("palettedb query shop.db test-set/ --csv leaks.csv")
    (leak,) = csv.DictReader(Path("leaks.csv").read_text("utf-8-sig").splitlines())
    assert (Path(leak["query"]).name, leak["id"]) == ("leak.jpg", "trip/b.jpg")
    assert command("palettedb colors shop.db --find '#c03020=30%' --find navy --json")[0]["id"] == "flag.png"
    assert command("palettedb colors shop.db flag.png --json")[0]["color"] == "#ffffff"
    command("palettedb tune shop.db --refit-palette --dry-run --samples 8 --generations 1")
    assert command("palettedb info shop.db --json")["palette_fitted"] is False


def test_cleaning_a_library(command):
    spare, moved = Path("Pictures/chats/image.jpg"), Path("Spares/chats/image.jpg")
    content = spare.read_bytes()
    command("palettedb index photos.db Pictures")
    rows = [line.split()[:3] for line in command("palettedb duplicates photos.db").splitlines()]
    assert rows[1:3] == [["1", "keep", "trip/a.jpg"], ["1", "same", "chats/image.jpg"]]
    command("palettedb duplicates photos.db --move-to Spares --dry-run")
    assert spare.exists() and not moved.exists()
    command("palettedb duplicates photos.db --move-to Spares")
    assert not spare.exists() and moved.read_bytes() == content
    command("palettedb restore Spares")
    assert spare.read_bytes() == content and not moved.exists()
    command("palettedb choose photos.db chats/image.jpg --keep")
    assert [group["keeper"] for group in command("palettedb duplicates photos.db --json")] == [
        "chats/image.jpg"
    ]
    spare.unlink()
    command("palettedb index photos.db Pictures --prune")
    assert command("palettedb info photos.db --json")["count"] == 3


def curl(arguments):
    return json.loads(
        subprocess.check_output(["curl", "--silent", "--noproxy", "*", *shlex.split(arguments)])
    )


def test_http():
    with ServerProcess("shop.db", "--http-port", 0) as server:
        url, http = server.http_url, Http(server.http_url)
        report = curl(
            f"--data-binary @chair.jpg {url}/v1/index"
            """ --url-query id=sku-1 --url-query 'metadata={"seller": "s3", "price": 49}'"""
        )
        (hit,) = curl(
            f"--data-binary @photo.jpg {url}/v1/query"
            """ --url-query k=5 --url-query 'where={"seller": "s3", "price": {"lte": 100}}'"""
        )["hits"]
        assert (report["indexed"], hit["id"], hit["relation"], hit["metadata"]) == (1, "sku-1", "same", CHAIR)

        copy, banner = Path("photo.jpg").read_bytes(), Path("Pictures/flag.png").read_bytes()
        assert (
            http("POST", "/v1/index", copy, id="2", skip_copies=True).json["skipped"][0]["copy_of"] == "sku-1"
        )
        for id, file in (("sku-2", copy), ("flag", banner)):
            assert http("POST", "/v1/index", file, id=id).json["indexed"] == 1
        assert [hit["id"] for hit in http("POST", "/v1/query", like="sku-2", k=2).json["hits"]] == [
            "sku-2",
            "sku-1",
        ]
        assert http("POST", "/v1/query-colors", colors={"navy": 0.2}, k=1).json["hits"][0]["id"] == "flag"
        assert http("POST", "/v1/colors", banner, box=[0.6, 0, 1, 1]).json["colors"] == [
            {"color": "#ffffff", "share": 1}
        ]
        assert Image.open(io.BytesIO(http("POST", "/v1/preview", banner).body)).size == (200, 100)
        assert Image.open(io.BytesIO(http("GET", "/v1/thumbnail", id="flag").body)).size == (160, 80)

        assert http("PUT", "/v1/metadata", {"room": "hall", "price": 5}, id="flag").status == 204
        assert http("PATCH", "/v1/metadata", {"room": None}, id="flag").status == 204
        assert http("GET", "/v1/record", id="flag").json["metadata"] == {"price": 5}
        assert http("GET", "/v1/fields").json["fields"]["price"] == [5, 49]
        assert http("GET", "/v1/count", where={"price": {"lte": 10}}).json == {"count": 1}
        assert http("GET", "/v1/ids", limit=2).json == {"ids": ["flag", "sku-1"], "more": True}

        assert http("POST", "/v1/choose", keep="sku-2").status == 204
        (group,) = json.loads(http("POST", "/v1/duplicates").body.splitlines()[-1])["result"]
        assert group["ids"] == ["sku-2", "sku-1"]
        assert http("POST", "/v1/delete", id="flag").json == {"deleted": 1}
        assert http("GET", "/v1/info").json["count"] == 2
        assert http("GET", "/v1/openapi.json").json["openapi"].startswith("3.1")
        refusals = [
            http("GET", "/v1/record", id="flag"),
            http("GET", "/v1/count", wher={}),
            http("GET", "/v1/x"),
        ]
        assert [(each.status, each.json["reason"]) for each in refusals] == [
            (404, "not_found"),
            (400, "invalid_argument"),
            (404, "no_route"),
        ]
