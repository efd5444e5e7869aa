"""Browsing, filters, duplicates, Tune and the page's states, in a real browser."""

import re
from urllib.parse import urlsplit

from playwright.sync_api import expect

import palettedb_client
from driving import MARKUP, Held, add_filter, heading, ids_shown, open_view, press
from palettedb_core import Item
from palettedb_server.access import Tokens
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from palettedb_server.web.site import Site
from pictures import items, solid

PAGE = 240  # the ids that the page asks for at a time


def test_the_grid_holds_only_what_is_near_the_screen(visit, db, album):
    total = 2 * PAGE + 20
    db.index(Item(f"p{n:03}", solid((n % 256, n // 2, 90), (8, 8))) for n in range(total))
    page = visit(db)
    expect(page.locator("#browse-count")).to_contain_text(f"{total} pictures")
    asked = "performance.getEntriesByType('resource').filter(({name}) => name.includes('/v1/ids')).length"
    assert page.evaluate(asked) == 1
    for last in (PAGE - 1, 2 * PAGE - 1, total - 1):
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        expect(page.get_by_role("link", name=f"p{last}")).to_be_in_viewport()
        if last < total - 1:
            expect(page.get_by_role("link", name=f"p{last + 1}")).to_be_attached()
    shown = ids_shown(page).all_inner_texts()
    assert len(shown) < 70 and shown == [f"p{n}" for n in range(total - len(shown), total)]

    page.get_by_role("link", name="p495").click()
    expect(ids_shown(page)).to_have_count(40)
    press(page, "Show more")
    expect(ids_shown(page)).to_have_count(80)
    page.go_back()
    expect(page.get_by_role("link", name="p495")).to_be_in_viewport()
    page.get_by_label("Go to id").fill("p123")
    page.keyboard.press("Enter")
    expect(ids_shown(page).first).to_have_text("p123")

    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    columns = page.locator("#grid").evaluate("it => getComputedStyle(it).gridTemplateColumns").count("px")
    for key in ["ArrowDown"] * 12 + ["ArrowRight"]:
        page.keyboard.press(key)
    reached = f"p{123 + 12 * columns + 1}"
    expect(page.get_by_role("link", name=reached)).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(page.locator("#query-name")).to_have_text(reached)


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


def test_duplicates_are_grouped_with_the_keeper_marked(visit, reach, album):
    held = Held(album)
    page = visit(reach(held), "#duplicates")
    press(page, "Find duplicates")
    expect(page.get_by_role("progressbar")).to_be_visible()
    held.go_on.set()
    expect(page.locator("#duplicates-summary")).to_have_text("1 group, with 2 spare copies")
    expect(ids_shown(page)).to_have_text(list(album.duplicates()[0].ids))
    expect(page.locator(".card", has_text="Keeper")).to_have_text(["Keeper384 × 256Detailscoffee"])  # noqa: RUF001
    press(page, "Details of a mirrored coffee")
    expect(page.get_by_role("dialog")).to_contain_text("The copy has 25% of the pixels")
    page.keyboard.press("Escape")
    add_filter(page, "kind", "is", "photo")
    press(page, "Find duplicates")
    expect(heading(page, "No duplicates")).to_be_visible()


def start_tuning(page):
    page.locator("#tune").get_by_label("Method").select_option("gmrf")
    page.get_by_label("Samples").fill("40")
    press(page, "Start tuning")


def test_tune_draws_its_curve_as_it_goes_then_shows_before_and_after(visit, db, album):
    db.index(items(40))
    expected = db.tune("gmrf", samples=40, dry_run=True)
    held = Held(db)
    page = visit(held, "#tune")
    start_tuning(page)
    expect(page.locator("#curve circle")).to_have_count(3)
    open_view(page, "Browse")
    held.go_on.set()
    open_view(page, "Tune")
    expect(page.get_by_role("row", name="Mean average precision").get_by_role("cell")).to_have_text(
        [f"{metrics.mean_average_precision:.3f}" for metrics in (expected.before, expected.after)]
    )
    expect(page.locator("#curve circle")).to_have_count(len(expected.fitness))
    expect(heading(page, "The result was stored")).to_be_visible()
    assert db.info().parameters["gmrf"] == expected.parameters != album.info().parameters["gmrf"]

    page.once("dialog", lambda question: question.accept())
    press(page, "Restore defaults")
    expect(heading(page, "Defaults restored")).to_be_visible()
    assert db.info().parameters == album.info().parameters


def test_cancel_stops_a_tune_and_a_mistake_is_explained(visit, reach, album):
    held, before = Held(album), album.info()
    page = visit(reach(held), "#tune")
    start_tuning(page)
    expect(page.locator("#curve circle")).to_have_count(3)
    press(page, "Cancel")
    expect(heading(page, "Cancelled")).to_be_visible()
    assert held.cancelled.wait(30)
    page.get_by_label("Samples").fill("999999")
    press(page, "Start tuning")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("past the limit.*Change the settings"))
    page.get_by_label("Learn from").select_option(index=1)
    press(page, "Try again")
    expect(page.get_by_role("alert")).to_contain_text("no group or sub-folder has two pictures")
    assert album.info().generation == before.generation


def test_a_read_only_token_cannot_tune(visit, remote, album):
    page = visit(remote(album, Settings(port=0, tokens=Tokens([], ["reader"])), token="reader"), "#tune")
    start_tuning(page)
    expect(page.get_by_role("alert")).to_contain_text("with a read-write token")


def test_an_empty_database_and_a_first_start_say_what_to_do(visit, closing, db):
    site = closing(Site(db, "album.db", 0, preparing=True))
    page = visit(site)
    expect(page.get_by_text("palettedb index album.db")).to_be_visible()
    expect(page.locator("#preparing")).to_be_visible()
    site.preparing = False
    expect(page.locator("#preparing")).to_be_hidden()


def test_a_stopped_server_is_named_and_the_page_recovers(visit, closing, album):
    with Site(album, "album.db", 0) as site:
        page = visit(site)
        expect(ids_shown(page).first).to_be_visible()
    page.get_by_role("link", name="coins").click()
    expect(page.get_by_role("alert")).to_contain_text("Start “palettedb ui” again")

    with Server(album, Settings(port=0)) as server:
        client = closing(palettedb_client.connect(server.address, timeout=1.5))
        closing(Site(client, "album.db", urlsplit(site.url).port))
        press(page, "Try again")
        expect(page.locator("#query-name")).to_have_text("coins")
    page.locator("#method").select_option("gmrf")
    expect(page.get_by_role("alert")).to_contain_text("Check that “palettedb serve” is running")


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
    open_view(page, "Tune")
    fits("#tune table")
