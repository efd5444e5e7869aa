"""Programs and commands as the first release's docs gave them. Users run these, so do not update them."""

import json
import shlex
from pathlib import Path

import lmdb
import pytest

import palettedb
import palettedb_client
from palettedb import Item
from palettedb_cli.main import run
from palettedb_core import Label, labels
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import jpeg, photo

LABELS = "query,relevant,group\nchair.jpg,sku-1,chairs\nchair.jpg,sku-2,chairs\nsku-8,sku-7,lamps\n"
COMMANDS = """
index shop.db Pictures
query shop.db photo.jpg -k 5 --where '{"price": {"lte": 100}}'
query shop.db photo.jpg --method region
query shop.db --like trip/a.jpg --json
colors shop.db photo.jpg
colors shop.db --find '#c03020=30%' --find navy
colors shop.db --find '#c03020=0.3' --find navy=20%
duplicates shop.db --json
index shop.db Pictures --skip-copies
eval shop.db --labels labels.csv
tune shop.db --method similar --labels labels.csv
tune shop.db --reset
backup shop.db backups/monday
check backups/monday
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("Pictures/trip").mkdir(parents=True)
    Path("labels.csv").write_text(LABELS)
    photo("chelsea").save("chair.jpg")
    photo("chelsea").save("chair again.jpg")
    photo("chelsea", 300).save("photo.jpg")
    photo("coffee").save("Pictures/trip/a.jpg")


@pytest.fixture
def shop(files):
    with palettedb.open("shop.db") as db:
        chairs = {"sku-1": "chair.jpg", "sku-2": "chair again.jpg"}
        db.index(Item(id, file, {"price": 49, "room": "hall"}) for id, file in chairs.items())
        db.index(Item(f"sku-{n}", jpeg(n)) for n in (7, 8, 9))
        yield db


def test_index_and_query():
    with palettedb.open("shop.db") as db:
        report = db.index([palettedb.Item("sku-1", "chair.jpg", {"room": "kitchen", "price": 49})])
        (hit,) = db.query("photo.jpg", k=5, where={"price": {"lte": 100}})
    assert report.indexed == 1 and not report.failed
    assert (hit.id, hit.is_copy, hit.metadata) == ("sku-1", True, {"room": "kitchen", "price": 49})


def test_the_client(shop):
    with Server(shop, Settings(port=0)) as server, palettedb_client.connect(server.address) as db:
        db.index([palettedb_client.Item("sku-3", "chair.jpg", {"price": 9})])
        (hit,) = db.query("photo.jpg", where={"price": {"lte": 10}})
    assert hit.id == "sku-3" and hit.is_copy


def test_attach_with_room_for_six_tables():
    with lmdb.open("shop.mdb", subdir=False, map_size=2**36, max_dbs=1 + 6) as env:
        products = env.open_db(b"products")
        with palettedb.attach(env) as pictures:
            with env.begin(db=products, write=True) as txn:
                txn.put(b"sku-1", json.dumps({"name": "Oak chair"}).encode())
            pictures.index([palettedb.Item("sku-1", "chair.jpg")])
            (hit,) = pictures.query("photo.jpg", k=3)
        with env.begin(db=products) as txn:
            assert json.loads(txn.get(hit.id.encode()))["name"] == "Oak chair"


def test_colours(shop):
    main = shop.get("sku-1").colors[0]
    assert shop.colors("chair.jpg")[0] == main
    assert shop.query_colors({main.color: main.share}, ignore_background=True)[0].id == "sku-1"
    assert {hit.id for hit in shop.query_colors(["tan"], k=20, where={"room": "hall"})} == {"sku-1", "sku-2"}


def test_duplicates(shop):
    (group,) = shop.duplicates(where={"room": "hall"}, progress=print)
    assert group.keeper in group.ids and set(group.ids) == {"sku-1", "sku-2"}
    (each,) = shop.index([Item("new", "photo.jpg")], skip_copies=True).skipped
    assert each.id == "new" and each.copy_of in group.ids


def test_evaluating_and_tuning(shop):
    assert 0 < shop.evaluate().groups["crop"].acc_at_1 <= 1
    known = [Label(["sku-1", "sku-2"], image="photo.jpg"), Label(["sku-7"], like="sku-8", group="lamps")]
    known += [*labels.from_groups([["sku-7", "sku-8", "sku-9"]]), *labels.from_csv("labels.csv")]
    untuned = shop.info().parameters["similar"]
    result = shop.tune("similar", known)
    assert result.before.queries == result.after.queries > 0
    assert set(result.parameters) >= {"texture", "layout"}
    assert shop.info().parameters["similar"] == (result.parameters if result.applied else untuned)


def test_commands(shop, capsys):
    shop.close()
    for command in COMMANDS.strip().splitlines():
        assert run(shlex.split(command)) == 0, (command, capsys.readouterr().err)
