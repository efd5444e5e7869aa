"""Browsing, filters, collections and the page's states, in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

import palettedb_client
from driving import MARKUP, add_filter, ids_shown, open_view, press, read_filters
from palettedb_core import Item
from palettedb_server.folders import FolderCollections
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from palettedb_server.web.remote import RemoteCollections
from palettedb_server.web.site import Site
from pictures import jpeg, solid

PAGE = 240  # the ids that the page asks for at a time


def tile(page, id):
    return page.get_by_role("link", name=id, exact=True)


def test_the_grid_holds_only_what_is_near_the_screen(visit, many):
    page = visit(many)
    expect(page.locator("#browse-count")).to_contain_text("700 pictures")
    asked = "performance.getEntriesByType('resource').filter(({name}) => name.includes('/v1/ids')).length"
    assert page.evaluate(asked) == 1
    for last in (PAGE - 1, 2 * PAGE - 1, 699):
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        expect(tile(page, f"p{last}")).to_be_in_viewport()
        if last < 699:
            expect(tile(page, f"p{last + 1}")).to_be_attached()
    shown = ids_shown(page).all_inner_texts()
    assert len(shown) < 70 and shown == [f"p{n}" for n in range(700 - len(shown), 700)]


def test_go_to_id_keeps_what_is_before_it_and_names_a_missing_id(visit, remote, many):
    page = visit(remote(many))
    expect(tile(page, "p000")).to_be_in_viewport()
    page.get_by_label("Go to id").fill("p3x")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("No id begins with “p3x”")
    expect(tile(page, "p000")).to_be_in_viewport()

    page.get_by_label("Go to id").fill("p40 ")
    page.keyboard.press("Enter")
    expect(tile(page, "p400")).to_be_focused()
    expect(tile(page, "p399")).to_be_in_viewport()
    expect(page.get_by_role("alert")).to_have_count(0)
    columns = page.locator("#grid").evaluate("it => getComputedStyle(it).gridTemplateColumns").count("px")
    for key in ["ArrowUp"] * 8 + ["ArrowRight"]:
        page.keyboard.press(key)
    expect(tile(page, f"p{400 - 8 * columns + 1}")).to_be_focused()
    page.evaluate("scrollTo(0, 0)")
    expect(tile(page, f"p{400 - PAGE // columns * columns - 1}")).to_be_attached()
    page.evaluate("scrollTo(0, 0)")
    expect(tile(page, "p000")).to_be_in_viewport()

    page.goto(page.url.replace("at=p40", "at=zebra"))
    expect(page.get_by_role("alert")).to_contain_text("No id begins with “zebra")


@pytest.mark.parametrize("width", [1280, 360])
def test_far_down_the_grid_the_controls_and_the_arrow_keys_are_at_hand(visit, many, width):
    page = visit(many, "#browse?at=p600", viewport={"width": width, "height": 720})
    expect(tile(page, "p600")).to_be_focused()
    for _ in range(3):
        page.keyboard.press("PageUp")
        page.evaluate("new Promise((done) => addEventListener('scrollend', done, {once: true}))")
    for control in (page.get_by_label("Go to id"), page.get_by_role("button", name="Filter by metadata")):
        expect(control).to_be_in_viewport(ratio=1)
    page.keyboard.press("ArrowRight")
    first = page.locator(".tile:focus").inner_text()
    for key in ("ArrowUp", "ArrowUp", "ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
        top = page.locator("#browse .heading").bounding_box()
        assert top["y"] + top["height"] <= page.locator(".tile:focus").bounding_box()["y"] < 720
    assert "p500" < first < "p595"
    expect(tile(page, f"p{int(first[1:]) + 1}")).to_be_focused()


TYPED = {
    "a": {"price": 0.5, "new": True, "room": "hall", "date": "2023-12-31", "code": "9", "mixed": 7},
    "b": {
        "price": 100,
        "new": False,
        "room": "bath ",
        "date": "2024-05-01T09:30:00",
        "code": "10",
        "mixed": "7",
    },
    "c": {"price": 1000, "room": "True", "date": "2025-01-01", "mixed": "many"},
}
for record, batch, due in zip(
    TYPED.values(),
    ("2024-05", "2024-05-b", "2024-05-01 trip"),
    ("2024-05-02", "2024-06", "never"),
    strict=True,
):
    record |= {"batch": batch, "due": due}
READINGS = [
    ("price", "in", ".5", "a"),
    ("price", "in", "1e2", "b"),
    ("price", "in", "1,000", "c"),
    (" Price ", "gte", " +100. ", "bc"),
    ("price", "nin", "0100", "ac"),
    ("price", "lt", "99999999999999999999", "abc"),
    ("new", "in", "True", "a"),
    ("new", "in", "no ", "b"),
    ("room", "in", "True", "c"),
    ("room", "in", "hall ", "a"),
    ("room", "in", "bath ", "b"),
    ("room", "gte", "c", "a"),
    ("date", "gte", "2024", "bc"),
    ("date", "lte", "2024", "ab"),
    ("date", "gt", "2024", "c"),
    ("date", "lt", "2024-5", "a"),
    ("date", "in", "2024/5/1", "b"),
    ("date", "nin", "2024-05-01 9:30", "ac"),
    ("date", "in", "May 2024", "b"),
    ("date", "lte", "31 dec 2023", "a"),
    ("date", "gte", "Jan. 1, 2025", "c"),
    ("batch", "in", "2024-05", "a"),
    ("batch", "nin", "2024-05", "bc"),
    ("batch", "in", "2024", ""),
    ("due", "in", "2024-05", "a"),
    ("due", "in", "2024-06", "b"),
    ("due", "in", "never", "c"),
    ("code", "in", "10", "b"),
    ("code", "gte", '"2"', "a"),
    ("mixed", "in", "7", "ab"),
    ("mixed", "gt", "5", "a"),
    ("new", "missing", "", "c"),
]
REFUSALS = [
    ("prize", "in", "5", "No picture has the field “prize”"),
    ("constructor", "exists", "", "No picture has the field"),
    ("price", "in", "cheap", "holds numbers from 0.5 to 1000"),
    ("price", "lt", "0,500", "with a point"),
    ("new", "in", "maybe", "holds true or false"),
    ("new", "gt", "false", "Choose “is”"),
    ("date", "gte", "1/5/2024", "year first"),
    ("date", "in", "01.05.2024", "year first"),
    *(("date", "in", it, "not read as a date") for it in ("2024-13", "2023-02-29", "Mai 2024", "spring")),
    ("due", "nin", "2024-13", "not read as a date"),
    ("code", "gte", "5", "“9” comes after “10”"),
]


def test_a_value_is_read_by_its_fields_type_or_the_cause_is_named(visit, db, album):
    db.index(Item(f"{n:02}", solid((n, 0, 0), (8, 8))) for n in range(41))
    db.index(Item(id, solid("red"), metadata) for id, metadata in TYPED.items())
    page = visit(db)
    for row, where in zip(READINGS, read_filters(page, READINGS), strict=True):
        assert "".join(id for id in db.ids(json.loads(where)) if id in TYPED) == row[3], row
    for row, message in zip(REFUSALS, read_filters(page, REFUSALS), strict=True):
        assert row[3] in message, row

    add_filter(page, "price", "is at least", "1,5")
    expect(page.locator("#fields option")).to_have_text(sorted(TYPED["a"]))
    expect(page.locator("#field-hint")).to_have_text("It holds numbers from 0.5 to 1000.")
    expect(page.get_by_role("alert")).to_contain_text("with a point")
    page.get_by_label("Value").fill("1,000")
    page.keyboard.press("Enter")
    expect(ids_shown(page)).to_have_text(["c"])
    expect(page.locator("#chips span")).to_have_text("price is at least 1000")


def test_filters_narrow_the_grid_and_keep_their_types(visit, remote, album):
    page = visit(remote(album))
    for field, value, found in (("serial", str(2**63 - 2), "red and blue"), ("code", "007", "red")):
        add_filter(page, field, "is", value)
        expect(ids_shown(page)).to_have_text([found])
        press(page, f"Remove {field} is {value}")
    add_filter(page, "kind", "is not set")
    add_filter(page, "code", "is", "7")
    expect(ids_shown(page)).to_have_text(["red and blue"])
    add_filter(page, "rank", "is set")
    press(page, "Clear filters")

    press(page, "Filter by metadata")
    expect(page.locator("#fields option")).to_have_text(["<b>field</b>", "code", "kind", "rank", "serial"])
    page.get_by_text("Write it as JSON").click()
    page.get_by_label("Filter as JSON").fill('{"rank": {"near": 1}}')
    press(page, "Add JSON filter")
    expect(page.get_by_role("alert")).to_contain_text("unknown operator 'near'")
    page.get_by_label("Filter as JSON").fill('{"$or": [{"rank": 0}, {"code": "007"}]}')
    press(page, "Add JSON filter")
    expect(ids_shown(page)).to_have_text(["astronaut", "red"])
    page.get_by_role("link", name="red", exact=True).click()
    expect(page.locator("#query-facts")).to_contain_text(str(2**63 - 1))


def test_no_condition_on_a_field_is_lost_to_another(visit, album):
    page = visit(album)
    add_filter(page, "rank", "is at least", "1")
    add_filter(page, "rank", "is at most", "2")
    expect(ids_shown(page)).to_have_text(list(album.ids({"rank": {"in": [1, 2]}})))
    press(page, "Filter by metadata")
    page.get_by_text("Write it as JSON").click()
    page.get_by_label("Filter as JSON").fill('{"rank": {"gte": 2}, "rank": {"lte": 3}}')
    press(page, "Add JSON filter")
    expect(page.get_by_role("alert")).to_contain_text("'rank' is given twice")


def test_ids_and_metadata_stay_text(visit, album):
    page = visit(album)
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("#query-name")).to_have_text(MARKUP)
    expect(page.get_by_alt_text("The query")).to_have_js_property("naturalWidth", 160)
    page.get_by_role("link", name="Search from moon").click()
    add_filter(page, "<b>field</b>", "is", MARKUP)
    expect(page.locator("#search .card")).to_contain_text([f"{MARKUP}<b>field</b>: {MARKUP}"])
    press(page, f"Details of {MARKUP}")
    expect(page.get_by_role("figure", name="Stored")).to_contain_text(f"<b>field</b>{MARKUP}")
    assert page.locator("b, img[onerror]").count() == 0


@pytest.mark.parametrize("side", ["folders", "grpc"])
def test_a_collection_is_picked_and_stays_in_the_address(visit, closing, tmp_path, album, side):
    source = closing(FolderCollections(tmp_path / "root", 4, 60))
    for name, ids in (("blog", ["post"]), ("shop", ["chair", "chair again"])):
        source.create(name)
        with source.use(name) as db:
            db.index(Item(id, jpeg(1)) for id in ids)
    if side == "grpc":
        address = closing(Server(source, Settings(port=0))).address
        source = closing(RemoteCollections(lambda name: palettedb_client.connect(f"{address}/{name}")))
    page = visit(closing(Site(source, "/srv/root", 0, collection="blog")))
    expect(ids_shown(page)).to_have_text(["post"])
    picker = page.get_by_label("Collection")
    picker.focus()
    expect(picker.locator("option")).to_have_count(2)
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("button", name="Open")).to_be_visible()
    expect(picker).to_be_focused()
    assert "shop" not in page.url
    page.keyboard.press("Enter")
    expect(ids_shown(page)).to_have_text(["chair", "chair again"])
    expect(picker).to_be_focused()
    picker.select_option("blog")
    expect(ids_shown(page)).to_have_text(["post"])
    page.go_back()
    expect(ids_shown(page)).to_have_text(["chair", "chair again"])
    page.go_back()
    expect(ids_shown(page)).to_have_text(["post"])
    expect(page.get_by_label("Collection")).to_have_value("blog")
    page.go_forward()
    open_view(page, "Duplicates")
    press(page, "Find duplicates")
    page.reload()
    expect(page.locator("#move-command")).to_contain_text("palettedb duplicates /srv/root/shop ")
    source.drop("shop")
    expect(page.locator("#outage")).to_contain_text("there is no collection 'shop'")


def test_an_empty_database_and_a_first_start_say_what_to_do(visit, closing, db):
    site = closing(Site(db, "album.db", 0, preparing=True))
    page = visit(site)
    expect(page.get_by_text("palettedb index album.db")).to_be_visible()
    expect(page.locator("#preparing")).to_be_visible()
    site.preparing = False
    expect(page.locator("#preparing")).to_be_hidden()


def test_the_page_follows_light_and_dark_and_every_view_fits_a_phone(visit, album):
    page = visit(album, viewport={"width": 340, "height": 700})
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (max(map(int, re.findall(r"\d+", background))) < 60) == (scheme == "dark")

    def fits(shown):
        expect(page.locator(shown).first).to_be_visible()
        widest = page.locator("html, dialog[open]").last
        assert widest.evaluate("it => it.scrollWidth <= it.clientWidth"), shown

    fits(".tile")
    page.get_by_role("link", name=MARKUP).click()
    fits("#search .card")
    press(page, "Details of coffee")
    fits(".pair")
    press(page, "Close")
    open_view(page, "Colours")
    press(page, "Red")
    fits("#colors .card")
    open_view(page, "Duplicates")
    press(page, "Find duplicates")
    fits(".group")
    press(page, "Compare: a small coffee")
    press(page, "Swipe")
    fits(".overlay")
    press(page, "Close")
    open_view(page, "Tune")
    fits("#tune table")
