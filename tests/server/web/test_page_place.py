"""The page keeps its place through a reload, Back and an outage, and follows the database."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import palettedb_client
from driving import (
    Held,
    add_filter,
    color_of,
    heading,
    ids_shown,
    open_view,
    pick,
    pictures_are_loaded,
    press,
    verdict,
)
from palettedb_core import Item
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from palettedb_server.web import blob_cache
from palettedb_server.web.site import Site
from pictures import encoded, photo, solid


def top_of(element):
    return element.evaluate("it => it.getBoundingClientRect().top")


def returns_to(page, element):
    """Follows a focused link, and checks that Back, and then a reload, leave all as it was."""
    before = top_of(element), ids_shown(page).all_inner_texts()
    address = page.url
    page.keyboard.press("Enter")
    expect(page).not_to_have_url(address)
    expect(page.locator("#search .card").first).to_be_visible()
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(element).to_be_focused()
        assert top_of(element) == pytest.approx(before[0], abs=1)
        expect(ids_shown(page)).to_have_text(before[1])


def test_browse_keeps_its_filter_its_scroll_and_the_keyboards_place(visit, many):
    page = visit(many)
    add_filter(page, "n", "is at least", "100")
    expect(page.locator("#browse-count")).to_contain_text("600 pictures in the filter")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    link = page.get_by_role("link", name="p345")
    link.focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowLeft")
    returns_to(page, link)
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("link", name="p346")).to_be_focused()
    open_view(page, "Tune")
    open_view(page, "Browse")
    expect(page.get_by_role("link", name="p346")).to_be_in_viewport()
    page.evaluate("history.go(-3)")
    expect(page.locator("#browse-count")).to_contain_text("700 pictures.")
    expect(page.locator("#chips li")).to_have_count(0)


def test_a_search_keeps_its_file_method_filter_and_further_hits(visit, many):
    page = visit(many)
    pick(page, "plain.png", encoded(solid((90, 30, 90)), "PNG"))
    page.locator("#method").select_option("csd1")
    add_filter(page, "n", "is more than", "50")
    hits = many.query(solid((90, 30, 90)), 80, "csd1", {"n": {"gt": 50}})
    expect(ids_shown(page)).to_have_text([hit.id for hit in hits[:40]])
    press(page, "Show more")
    expect(ids_shown(page)).to_have_count(80)
    link = page.get_by_role("link", name=f"Search from {hits[60].id}")
    link.focus()
    returns_to(page, link)
    expect(page.locator("#query-name")).to_have_text("plain.png")
    expect(page.locator("#method")).to_have_value("csd1")
    page.go_forward()
    expect(page.locator("#query-name")).to_have_text(hits[60].id)
    expect(page.locator("#method")).to_have_value("csd1")


def test_back_undoes_one_choice_at_a_time(visit, album):
    page = visit(album, "#search?like=rocket")
    method = page.locator("#method")
    method.select_option("gmrf")
    press(page, "Check for copies")
    method.select_option("copies")
    press(page, "Show lookalikes")
    for before in ("copies", "auto", "gmrf", "auto"):
        page.go_back()
        expect(method).to_have_value(before)
    expect(page.locator("#query-name")).to_have_text("rocket")

    open_view(page, "Colours")
    press(page, "Red")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    press(page, "Blue")
    for before in (["33%"], ["30%"], []):
        page.go_back()
        expect(page.locator("#wanted output")).to_have_text(before)
    expect(heading(page, "Add a colour to start")).to_be_visible()


def test_colours_keep_their_shares(visit, many):
    page = visit(many, "#colors")
    press(page, "Purple")
    page.get_by_label("Share of colour 1").fill("80")
    press(page, "Green")
    hits = many.query_colors({"purple": 0.7, "green": 0.3}, 40)
    expect(page.locator("#colors .score")).to_have_text([f"{hit.score:.3f}" for hit in hits])
    link = page.get_by_role("link", name=f"Search from {hits[30].id}")
    link.focus()
    returns_to(page, link)
    expect(page.locator("#wanted output")).to_have_text(["70%", "30%"])


def test_an_upload_that_is_really_gone_is_named(visit, album, monkeypatch):
    first, second = encoded(photo("moon")), encoded(photo("coins"))
    monkeypatch.setattr(blob_cache, "ROOM_BYTES", len(first) + len(second) - 1)
    page = visit(album)
    for id, content in (("moon", first), ("coins", second)):
        pick(page, f"{id}.jpg", content)
        expect(ids_shown(page).first).to_have_text(id)
    page.go_back()
    expect(page.get_by_role("alert")).to_contain_text("moon.jpg is no longer kept")


def test_a_mangled_filter_is_an_error_and_never_no_filter(visit, album):
    page = visit(album, '#browse?filters=[{"json":"{')
    expect(page.get_by_role("alert")).to_contain_text("where cannot be")
    press(page, "Remove An unreadable filter")
    expect(page.locator("#browse-count")).to_contain_text("20 pictures")


def test_views_follow_what_another_process_writes(visit, reach, db, album):
    db.index(Item(id, solid(id), {"v": 1}) for id in ("blue", "green", "red"))
    page = visit(reach(db))
    expect(ids_shown(page)).to_have_text(["blue", "green", "red"])
    page.get_by_role("link", name="red").click()
    expect(page.locator("#search .card")).to_have_count(2)
    pictures_are_loaded(page, "#search img")
    query = page.get_by_alt_text("The query")
    shown = query.get_attribute("src")

    db.delete("green")
    db.index([Item("red", solid("yellow"), {"v": 2})])
    expect(ids_shown(page)).to_have_text(["blue"])
    expect(page.locator("#query-facts")).to_contain_text("v2")
    expect(query).not_to_have_attribute("src", shown)
    assert color_of(query) == pytest.approx([255, 255, 0], abs=8)
    page.go_back()
    expect(page.locator("#browse-count")).to_contain_text("2 pictures")
    expect(ids_shown(page)).to_have_text(["blue", "red"])
    assert color_of(page.locator(".tile img").last) == pytest.approx([255, 255, 0], abs=8)
    db.delete("red")
    page.go_forward()
    expect(page.get_by_role("alert")).to_contain_text("no picture has the id 'red'")
    expect(query).to_be_hidden()


@pytest.fixture
def restartable(closing):
    """Gives a function that starts a server, each time on the same port."""
    port = 0

    def serve(db):
        nonlocal port
        server = closing(Server(db, Settings(port=port, grace=0)))
        port = urlsplit(f"//{server.address}").port
        return server

    return serve


def test_a_server_that_stops_while_thumbnails_load_is_named_and_the_grid_heals_in_place(
    visit, closing, restartable, many
):
    held = Held(many)
    server = restartable(held)
    page = visit(closing(palettedb_client.connect(server.address)))
    pictures_are_loaded(page, ".tile img")
    held.calls = ["thumbnail", "ids"]
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    link = page.get_by_role("link", name="p231")
    expect(link).to_be_in_viewport()
    assert held.waiting.wait(120)
    top = top_of(link)
    server.stop()
    expect(page.get_by_role("alert")).to_contain_text("Check that “palettedb serve” is running")
    assert link.locator("img").get_attribute("src") is None

    restartable(many)
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_role("link", name="p240")).to_be_attached()
    pictures_are_loaded(page, ".tile img")
    assert top_of(link) == top


def test_duplicates_outlast_a_restart(visit, closing, restartable, album):
    held = Held(album, "duplicates")
    server = restartable(held)
    page = visit(closing(palettedb_client.connect(server.address)), "#duplicates?level=same")
    assert held.waiting.wait(120)
    server.stop()
    expect(page.locator("#outage")).to_be_visible()
    restartable(album)
    expect(page.locator(".path")).to_have_text(["coffee", "a small coffee"])
    pictures_are_loaded(page, ".file img")
    expect(page.locator("#outage")).to_be_hidden()


def test_a_choice_made_in_an_outage_is_shown_to_wait_and_outlasts_a_reload(visit, closing, restartable, db):
    db.index(Item(f"coffee {side}", encoded(photo("coffee", side), quality=90)) for side in (600, 450, 300))
    server = restartable(db)
    page = visit(closing(palettedb_client.connect(server.address)), "#duplicates?level=same")
    expect(page.locator(".file")).to_have_count(3)
    server.stop()
    for name in ("Keep this one: coffee 300", "Keep this one: coffee 450"):
        page.get_by_role("button", name=name).press("Space")
    expect(page.get_by_text("Your choice is waiting to be stored")).to_have_count(2)
    page.reload()
    outage = page.get_by_role("alert")
    expect(outage).to_contain_text("2 choices are waiting")
    expect(outage.get_by_role("heading")).to_have_text("The database at album.db cannot be reached.")
    assert db.duplicates()[0].keeper == "coffee 600"

    restartable(db)
    expect(page.locator(".file.keeper .path")).to_have_text("coffee 450")
    assert [each.id for each in db.duplicates()[0].members if each.is_chosen] == ["coffee 450"]
    expect(outage).to_have_count(0)


def test_an_outage_shows_over_details(visit, closing, restartable, album):
    server = restartable(album)
    page = visit(closing(palettedb_client.connect(server.address)), "#search?like=coffee")
    press(page, "Details of a small coffee")
    expect(heading(page, "The same picture")).to_be_visible()
    server.stop()
    press(page, "Next")
    page.locator("#outage").click()  # which waits until nothing covers it
    restartable(album)
    expect(heading(page, "An edited copy")).to_be_visible()


def test_a_hung_server_is_called_silent_and_not_compiling(visit, remote, album):
    held = Held(album)
    page = visit(remote(held))
    page.clock.install()
    page.reload()
    expect(ids_shown(page).first).to_be_visible()
    held.calls = ["info", "get", "query"]
    page.get_by_role("link", name="coins").click()
    expect(heading(page, "Searching")).to_be_visible()
    page.clock.run_for(8000)
    expect(page.get_by_role("alert")).to_contain_text("album.db does not answer")
    assert "compil" not in page.locator("body").inner_text()
    held.go_on.set()
    expect(verdict(page)).to_have_text("No copy found")
    expect(page.locator("#outage")).to_be_hidden()


def test_a_page_whose_own_server_stops_says_what_to_do(visit, closing, album):
    with Site(album, "album.db", 0) as site:
        page = visit(site)
        pictures_are_loaded(page, ".tile img")
    page.get_by_role("link", name="coins").click()
    expect(page.get_by_role("alert")).to_contain_text("Start “palettedb ui” again")
    closing(Site(album, "album.db", urlsplit(site.url).port))
    expect(page.get_by_role("alert")).to_contain_text("The page has a new address")
