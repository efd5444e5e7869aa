"""Records without a thumbnail, and collections that lack a feature, in a real browser."""

import pytest
from playwright.sync_api import expect

import palettedb
from driving import open_view, pick, press, verdict
from palettedb_core import Item
from pictures import encoded, photo


@pytest.fixture
def blocklist(tmp_path):
    with palettedb.open(tmp_path / "db", thumbnails=False) as db:
        db.index([Item("cat", encoded(photo("chelsea"), quality=90), {"reason": "spam"})])
        db.index([Item("listed", metadata={"source": "partner"}, pdq=db.get("cat").pdq)])
        yield db


def test_a_collection_without_thumbnails_is_browsed_and_searched(visit, reach, blocklist):
    page = visit(reach(blocklist))
    expect(page.get_by_text("This collection was made without thumbnails")).to_be_visible()
    tiles = ["No thumbnail is keptreasonspamcat", "Only a hash, and no picturesourcepartnerlisted"]
    expect(page.locator(".tile")).to_have_text(tiles)
    page.get_by_role("link", name="listed").click()
    expect(verdict(page)).to_have_text("Found 1 copy")
    expect(page.locator("#query-facts")).to_contain_text("No picture")
    expect(page.get_by_role("button", name="Select a part")).to_be_hidden()

    pick(page, "cat.jpg", encoded(photo("chelsea", 300)))
    expect(verdict(page)).to_have_text("Found 2 copies")
    press(page, "Details of listed")
    expect(page.get_by_role("dialog", name="An edited copy")).to_contain_text("No picture")
    page.keyboard.press("Escape")

    expect(page.locator("#method option:not([disabled])")).to_have_text(["auto", "copies", "pdq"])


def test_the_other_views_open_without_their_features(visit, blocklist):
    page = visit(blocklist)
    for name, view in (("Colours", "colors"), ("Duplicates", "duplicates"), ("Tune", "tune")):
        open_view(page, name)
        expect(page.locator(f"#{view} .state h2").first).to_be_visible()


def test_a_record_of_vectors_alone_stands_among_thumbnails(visit, db):
    db.index([Item("cat", photo("chelsea")), Item("idea", metadata={"n": 1}, vectors={"v": [1, 2]})])
    page = visit(db)
    expect(page.locator(".tile")).to_have_text(["cat", "Only 1 vector, and no picturen1idea"])
    expect(page.locator("#no-thumbnails")).to_be_hidden()
