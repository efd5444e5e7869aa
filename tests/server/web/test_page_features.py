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
        db.index([Item("cat", encoded(photo("chelsea"), quality=90))])
        db.index([Item("listed", pdq=db.get("cat").pdq)])
        yield db


def test_a_collection_without_thumbnails_is_browsed_and_searched(visit, reach, blocklist):
    page = visit(reach(blocklist))
    expect(page.locator('#grid [data-fault="No thumbnail"]')).to_have_count(2)
    page.get_by_role("link", name="listed").click()
    expect(verdict(page)).to_have_text("Found 1 copy")
    expect(page.locator("#query-facts")).to_contain_text("No picture")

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
