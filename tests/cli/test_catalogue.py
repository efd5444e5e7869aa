"""Catalogues in, results out, and a folder as the query."""

import csv
import json

import pytest

from palettedb_core import Item
from pictures import encoded, jpeg, photo
from serving import fill

PLAIN = "id,path,price,zip,sold,name\n007,img/a.jpg,1200.5,01234,true,Café\n7,img/b.jpg,3,99999,false,\n"
EXPECTED = {
    "007": {"price": 1200.5, "zip": "01234", "sold": True, "name": "Café"},
    "7": {"price": 3, "zip": "99999", "sold": False},
}
SAVED = {
    "plain": PLAIN,
    "by Excel": "\ufeff" + PLAIN.replace("\n", ",,\r\n").replace("true", "TRUE").replace("/", "\\"),
    "in Germany": PLAIN.replace(",", ";").replace("1200.5", "1.200,50"),
    "with thousands": PLAIN.replace("1200.5", '"1,200.50"'),
    "as money": PLAIN.replace("1200.5", "$1200.50").replace(",3,", ",$3.00,"),
    "with an exponent": PLAIN.replace("1200.5", "1.2005E+03"),
    "with a title": "Stock in May\n\n" + PLAIN.replace("id,path", "ID, Path"),
}


@pytest.fixture
def catalogue(tmp_path):
    def write(text):
        files = {"img/a.jpg": jpeg(0), "img/b.jpg": jpeg(1)} if not (tmp_path / "shop").exists() else {}
        return fill(tmp_path / "shop", files | {"stock.csv": text.encode()}) / "stock.csv"

    return write


def stored(db):
    return {id: db.get(id).metadata for id in db.ids()}


@pytest.mark.parametrize("form", SAVED)
def test_a_catalogue_reads_the_same_however_it_was_saved(cli, db, catalogue, tmp_path, form):
    outcome = cli("index", tmp_path / "db", "--csv", catalogue(SAVED[form]))
    assert (stored(db), "price (number), zip (text, because of" in outcome.out) == (EXPECTED, True)


def test_a_product_that_gets_another_photo_keeps_its_fields_but_not_the_old_date(
    cli, db, location, catalogue
):
    cli("index", location, "--csv", catalogue("id,path,price\nsku,img/a.jpg,5\n"))
    db.update_metadata("sku", {"taken": "2020-01-01"})
    assert "Replaced 1" in cli("index", location, "--csv", catalogue("id,path\nsku,img/b.jpg\n")).out
    assert stored(db) == {"sku": {"price": 5}}


def test_a_rerun_takes_changed_cells_and_keeps_other_fields(cli, db, location, catalogue):
    cli("index", location, "--csv", catalogue(PLAIN))
    db.update_metadata("007", {"stars": 5})
    outcome = cli("index", location, "--csv", catalogue(PLAIN.replace("Café", "") + "8,img/typo.jpg\n"))
    assert "Indexed 1 picture; 1 unchanged." in outcome.out and "typo.jpg" in outcome.out
    assert stored(db)["007"] == {"price": 1200.5, "zip": "01234", "sold": True, "stars": 5}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sku,file\n1,a.jpg\n", "no header row with the columns id and path, or pdq"),
        (PLAIN + "007,img/b.jpg\n", "line 4: the id '007' is on an earlier, different row"),
        (PLAIN + "8,\n", "line 4: the path cell is empty"),
        ("id;path;price\n1;img/a.jpg;1.200\n", "line 2: 1.200 in the column 'price' may be"),
        ("id,path,day\n1,img/a.jpg,01/02/2024\n", "may be day or month first"),
        ("id,path,a,a\n1,img/a.jpg,2,3\n", "two columns are named a"),
        ("id,path,day\n1,a.jpg,1/31/24\n2,b.jpg,soon\n", "line 3: soon in the column 'day' is not a date"),
        ("id,path,barcode\n1,img/a.jpg,4.00638E+12\n", "line 2: 4.00638E+12 in the column 'barcode' looks"),
        ("id,path\n4.01E+12,img/a.jpg\n", "in the column 'id' looks like a code that a spreadsheet has"),
        ("id,path\n4.01E+12,img/a.jpg\n4.01E+12,img/b.jpg\n", "a spreadsheet has rounded"),
    ],
)
def test_a_mistake_in_a_catalogue_is_named_and_stores_nothing(cli, db, catalogue, tmp_path, text, cause):
    assert cause in cli("index", tmp_path / "db", "--csv", catalogue(text)).err
    assert db.count() == 0


def test_a_column_has_one_type_and_the_summary_says_which(cli, db, catalogue, tmp_path):
    text = (
        "id;path;day;cost;stock;size\n1;img/a.jpg;01/02/2024;(2,5);1.500;38\n2;img/b.jpg;31/01/2024;#N/A;4;XL"
    )
    assert "size (text, because of 'XL')" in cli("index", tmp_path / "db", "--csv", catalogue(text)).out
    assert stored(db) == {
        "1": {"day": "2024-02-01", "cost": -2.5, "stock": 1500, "size": "38"},
        "2": {"day": "2024-01-31", "stock": 4, "size": "XL"},
    }


def test_dates_as_spreadsheets_write_them_are_in_order(cli, db, location, catalogue):
    text = (
        "id,path,us,excel,uk,words\n"
        '1,img/a.jpg,1/31/24,31-Jan-24,31/01/2024 14:03,"Jan 31, 2024"\n'
        '2,img/b.jpg,10/2/23,2-Oct-23,02/10/2023 9:00,"Oct 2, 2023"\n'
    )
    assert cli("index", location, "--csv", catalogue(text)).out.count("(date)") == 4
    assert stored(db)["1"] == dict.fromkeys(("us", "excel", "words"), "2024-01-31") | {
        "uk": "2024-01-31T14:03:00"
    }
    assert [list(db.ids({name: {"lt": "2024"}})) for name in stored(db)["2"]] == [["2"]] * 4


def test_another_picture_at_a_rows_path_keeps_none_of_the_old_fields(cli, db, location, catalogue):
    cli("index", location, "--csv", file := catalogue(PLAIN), "--metadata", '{"stars": 5}')
    (file.parent / "img" / "a.jpg").write_bytes(jpeg(2))
    assert "Replaced 1 " in cli("index", location, "--csv", file).out
    assert stored(db) == EXPECTED | {"7": EXPECTED["7"] | {"stars": 5}}


def test_a_column_can_be_kept_as_text(cli, db, catalogue, tmp_path):
    cli("index", tmp_path / "db", "--csv", catalogue(PLAIN), "--text", "price")
    assert stored(db)["7"]["price"] == "3"


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_spreadsheet_opens_ids_as_text(cli, db, tmp_path):
    risky, plain = ["=1+1", "@a", "-2", "007", "1E5", "3-4"], ["12", 'é,"\n.jpg', "2024/01.jpg"]
    db.index(Item(id, jpeg(0)) for id in risky + plain)
    for command in (("duplicates", tmp_path / "db"), ("query", tmp_path / "db", "--like", "12")):
        assert cli(*command, "--csv", tmp_path / "out.csv") == (0, "", "")
        assert {row["id"] for row in rows_of(tmp_path / "out.csv")} == {*plain, *(f"'{id}" for id in risky)}
    assert "replaces only" in cli(*command, "--csv", fill(tmp_path, {"a.jpg": jpeg(0)}) / "a.jpg").err


def test_a_folder_is_searched_for_leaks(cli, db, location, tmp_path):
    db.index([Item("train/1", encoded(photo())), Item("train/2", jpeg(0))])
    files = {
        "x/leak.jpg": encoded(photo(side=200)),
        "new.jpg": jpeg(1),
        "cut.jpg": jpeg(2)[:900],
        "a.txt": b"a",
    }
    test_set = fill(tmp_path / "test", files)
    outcome = cli("query", location, test_set)
    assert outcome.out.endswith("1 of 2 pictures had a hit.\n") and "cut.jpg" in outcome.err
    answers = json.loads(cli("query", location, test_set, "--json").out)
    assert {each["query"]: len(each["hits"]) for each in answers} == {"new.jpg": 0, "x/leak.jpg": 1}
    cli("query", location, test_set, "--csv", tmp_path / "leaks.csv")
    assert [(row["query"], row["id"]) for row in rows_of(tmp_path / "leaks.csv")] == [
        ("x/leak.jpg", "train/1")
    ]
