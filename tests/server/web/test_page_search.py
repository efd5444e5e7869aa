"""Searching by picture, by part and by colour, in a real browser."""

import io
import re

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from playwright.sync_api import expect

from documents import report
from driving import (
    Held,
    add_filter,
    drag,
    file_event,
    heading,
    ids_shown,
    open_view,
    outlined,
    pick,
    pictures_are_loaded,
    press,
    verdict,
)
from films import film
from models import TEXT_MODEL, needs_models
from palettedb_core import Item, StorageError
from paths import FIXTURES
from pictures import encoded, photo


def test_a_picked_edit_finds_its_original_and_the_details_say_how(visit, reach, album):
    cat = photo("chelsea")
    edited = ImageOps.mirror(cat.crop((cat.width // 4, 0, cat.width, cat.height)))
    page = visit(reach(album))
    pick(page, "cat.jpg", encoded(edited))
    expect(page.locator("#search-summary")).to_contain_text("1 copy, 19 lookalikes")
    expect(verdict(page)).to_have_text("Found 1 copy")
    (hit,) = album.query(encoded(edited), k=1)
    first = page.locator("#search .card").first
    expect(first).to_contain_text(re.compile(f"{hit.score:.3f}Detailschelseakind: photo · rank: 1"))
    expect(page.locator("#search .badge")).to_have_text(["Edited", "Lookalike"])

    press(page, "Details of chelsea")
    detail = page.get_by_role("dialog", name="An edited copy")
    expect(detail.locator(".traits")).to_contain_text(re.compile(r"MirroredShows 7\d% of the stored"))
    query, stored = detail.get_by_role("figure", name="Query"), detail.get_by_role("figure", name="Stored")
    assert outlined(stored.locator(".framed")) == pytest.approx((0.25, 0, 1, 1), abs=0.04)
    for side, colors in ((query, album.colors(encoded(edited))), (stored, album.get("chelsea").colors)):
        expect(side.locator(".legend li")).to_contain_text([each.color for each in colors])
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("dialog", name="A lookalike")).to_contain_text("not found to be a copy")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Details of chelsea")).to_be_focused()


def test_dropping_and_pasting_search_and_back_returns(visit, album):
    page, rocket = visit(album), encoded(photo("rocket"), quality=90)
    file_event(page, "dragover", "rocket.jpg", rocket)
    expect(page.get_by_text("Drop to search")).to_be_visible()
    file_event(page, "drop", "rocket.jpg", rocket)
    expect(page.get_by_role("list", name="Identical")).to_contain_text("rocket")
    expect(page.get_by_text("Drop to search")).to_be_hidden()
    file_event(page, "paste", "image.png", encoded(photo("astronaut", 200), "PNG"))
    expect(ids_shown(page).first).to_have_text("astronaut")
    page.go_back()
    expect(ids_shown(page).first).to_have_text("rocket")


def test_heic_and_tiff_are_shown_upright_and_found(visit, db, album):
    db.index([Item("heic", FIXTURES / "plain.heic"), Item("cat", photo("chelsea"))])
    page, upright, exif = visit(db), db.get("heic"), Image.Exif()
    pick(page, "turned.heic", (FIXTURES / "turned.heic").read_bytes())
    expect(ids_shown(page).first).to_have_text("heic")
    expect(page.get_by_alt_text("The query")).to_have_js_property("naturalWidth", upright.width)
    exif[0x0112] = 6
    pick(page, "cat.tiff", encoded(photo("chelsea").rotate(90, expand=True), "TIFF", exif=exif))
    expect(ids_shown(page).first).to_have_text("cat")
    expect(page.get_by_alt_text("The query")).to_have_js_property("naturalWidth", 384)


def test_clicking_a_hit_searches_from_it_with_the_chosen_method_and_filter(visit, reach, album):
    page = visit(reach(album), "#search?like=rocket")
    page.get_by_role("link", name="Search from coffee").click()
    expect(page.locator("#query-name")).to_have_text("coffee")
    expect(page.locator("#search-summary")).to_contain_text("2 copies, 17 lookalikes")
    expect(page.locator("#search .badge")).to_have_text(["Same", "Edited", "Lookalike"])
    page.locator("#method").select_option("gmrf")
    add_filter(page, "rank", "is at least", "10")
    hits = album.query(like="coffee", method="gmrf", where={"rank": {"gte": 10}})
    assert len(hits) == 5
    expect(ids_shown(page)).to_have_text([hit.id for hit in hits])
    expect(verdict(page)).to_have_text("Not checked for copies")
    page.locator("#method").select_option("copies")
    expect(verdict(page)).to_have_text("The filter hides a copy")
    press(page, "Clear filters")
    expect(verdict(page)).to_have_text("Found 2 copies")
    page.goto(page.url.replace("coffee", "rocket"))
    expect(verdict(page)).to_have_text("No copy found")
    press(page, "Show lookalikes")
    expect(page.locator("#search-summary")).to_contain_text("0 copies, 19 lookalikes")
    expect(verdict(page)).to_have_text("No copy found")


def test_colours_are_picked_and_their_shares_slid(visit, remote, album):
    page = visit(remote(album))
    open_view(page, "Colours")
    expect(heading(page, "Add a colour to start")).to_be_visible()
    press(page, "Red")
    expect(ids_shown(page).first).to_have_text("red and blue")
    page.keyboard.press("End")
    expect(ids_shown(page).first).to_have_text("red")

    press(page, "Green")
    expect(page.locator("#wanted output")).to_have_text(["70%", "30%"])
    page.get_by_label("Colour 2", exact=True).fill("#2a4f9e")
    page.get_by_label("Share of colour 2").fill("70")
    expect(page.locator("#wanted .meaning")).to_have_text(["Any red", "#2a4f9e"])
    hits = album.query_colors({"red": 0.3, "#2a4f9e": 0.7}, k=20)
    expect(page.locator("#colors .score")).to_have_text([f"{hit.score:.3f}" for hit in hits])
    press(page, "Details of red and blue")
    expect(page.get_by_role("figure", name="Query").locator(".legend")).to_have_text("red30%#2a4f9e70%")
    page.keyboard.press("Escape")

    press(page, "Remove colour 2")
    page.get_by_label("Ignore plain backgrounds").check()
    hits = album.query_colors({"red": 0.3}, k=20, ignore_background=True)
    assert hits != album.query_colors({"red": 0.3}, k=20)
    expect(page.locator("#colors .score")).to_have_text([f"{hit.score:.3f}" for hit in hits])


def test_a_bad_file_or_id_is_named_with_what_to_do(visit, album):
    page = visit(album, "#search?like=gone")
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text(re.compile("no picture has the id 'gone'.*Choose another"))
    pick(page, "notes.psd", b"8BPS")
    expect(alert).to_contain_text(re.compile("'notes.psd' is in an unsupported format, PSD.*choose another"))


def test_a_slow_search_is_stopped_by_the_next(visit, album):
    held = Held(album, "query")
    page = visit(held)
    page.get_by_role("link", name="coins").click()
    expect(heading(page, "Searching")).to_be_visible()
    assert held.waiting.wait(120)
    pick(page, "moon.jpg", encoded(photo("moon"), quality=90))
    assert held.cancelled.wait(120)
    held.go_on.set()
    expect(ids_shown(page).first).to_have_text("moon")


def test_a_flip_is_named_and_blink_and_swipe_line_the_pictures_up(visit, album):
    cat = photo("chelsea")
    page = visit(album, reduced_motion="reduce")
    pick(page, "cat.jpg", encoded(ImageOps.flip(cat.crop((80, 0, cat.width, 220)))))
    press(page, "Details of chelsea")
    expect(page.locator(".traits")).to_contain_text(re.compile("Flipped top to bottomShows"))

    def shown():
        pictures_are_loaded(page, ".overlay img")
        picture = Image.open(io.BytesIO(page.locator(".overlay").screenshot()))
        return np.array(picture.convert("L").resize((64, 48)), float)[8:-2, 2:-2]  # less the labels

    page.keyboard.press("b")
    query = shown()
    press(page, "Switch by hand")
    stored = shown()
    assert np.corrcoef(query.ravel(), stored.ravel())[0, 1] > 0.95 and (query != stored).any()
    press(page, "Swipe")
    drag(page, page.locator(".overlay"), (0.5, 0.5), (0.25, 0.5))
    expect(page.get_by_label("Divide")).to_have_value("25")
    divided = shown()
    assert np.abs(divided - query)[:, :10].max() <= 1 and np.abs(divided - stored)[:, 20:].max() <= 1

    corners = [[0.1, 0.2], [0.9, -0.1], [1.2, 0.8], [0.3, 0.7]]
    brought = """async (corners) => {
        const transform = (await import("/static/js/homography.js")).ontoCorners(corners, 200, 100);
        const points = corners.map(([x, y]) => transform.transformPoint({x: 200 * x, y: 100 * y}));
        return points.flatMap(({x, y, w}) => [x / w, y / w]);
    }"""
    assert page.evaluate(brought, corners) == pytest.approx([0, 0, 200, 0, 200, 100, 0, 100], abs=1e-3)


def test_a_slow_double_click_searches_once(visit, album):
    page = visit(album, "#search?like=rocket&method=gmrf")
    page.clock.set_fixed_time(0)
    first = album.query(like="rocket", method="gmrf")[1].id
    box = page.get_by_role("link", name=f"Search from {first}", exact=True).bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.click(*middle)
    expect(page.locator("#query-name")).to_have_text(first)
    second = album.query(like=first, method="gmrf")[1].id
    expect(ids_shown(page).first).to_have_text(second)
    address = page.url
    page.clock.set_fixed_time(0.8)
    page.mouse.click(*middle)
    assert page.evaluate("location.href") == address
    page.clock.set_fixed_time(5)
    page.mouse.click(*middle)
    expect(page.locator("#query-name")).to_have_text(second)


def test_a_failed_show_more_keeps_the_hits(visit, many):
    class Failing(Held):
        def query(self, *arguments, k, **options):
            if k > 50 and not self.go_on.is_set():
                raise StorageError("the disk is unwell")
            return many.query(*arguments, k=k, **options)

    failing = Failing(many)
    page = visit(failing, "#search?like=p100&method=similar")
    press(page, "Show more")
    expect(page.get_by_role("alert")).to_contain_text("the disk is unwell")
    expect(ids_shown(page)).to_have_count(40)
    failing.go_on.set()
    press(page, "Try again")
    expect(ids_shown(page)).to_have_count(80)
    expect(page.locator("#search .card a").nth(40)).to_be_focused()


def test_what_differs_is_outlined_in_every_mode(visit, album):
    marked = photo("chelsea")
    ImageDraw.Draw(marked).text((20, 200), "MONDAY", "white", font_size=36)
    (hit,) = album.query(encoded(marked, quality=90), k=1)
    page = visit(album)
    pick(page, "marked.jpg", encoded(marked, quality=90))
    press(page, "Details of chelsea")
    expect(page.locator(".traits")).to_contain_text("Differs in")
    for mode, frame in (("Side by side", "[aria-label=Stored] .framed"), ("Blink", ".overlay")):
        press(page, mode)
        assert outlined(page.locator(frame), ".difference") == pytest.approx(
            hit.match.differences[0], abs=0.02
        )


def test_a_related_picture_is_set_apart_and_is_no_copy(visit, db, album):
    db.index(Item(side, photo(f"motorcycle_{side}")) for side in ("left", "right"))
    assert db.query(like="left")[1].relation == "related"
    page = visit(db, "#search?like=left")
    expect(page.get_by_role("list", name="Related")).to_contain_text("right")
    expect(verdict(page)).to_have_text("No copy found")


def test_a_video_and_a_pdf_are_shown_and_found(visit, reach, db):
    files = {"film.mp4": film(1), "report.pdf": report(1, 2)}
    db.index(Item(name, content) for name, content in files.items())
    page = visit(reach(db))
    for name, content in files.items():
        pick(page, name, content)
        expect(ids_shown(page).first).to_have_text(name)
        expect(verdict(page)).to_have_text("Found 1 copy")
        press(page, f"Details of {name}")
        pictures_are_loaded(page, "dialog[open] img")
        page.keyboard.press("Escape")
    open_view(page, "Browse")
    expect(ids_shown(page)).to_have_text(list(files))
    pictures_are_loaded(page, "#browse img")


@pytest.mark.parametrize("event", ["drop", "paste"])
def test_the_files_that_are_not_searched_are_counted(visit, album, event):
    page = visit(album)
    file_event(page, event, "rocket.jpg", encoded(photo("rocket")), ["b.jpg", "c.jpg"])
    expect(page.locator("#passed-over")).to_contain_text("This is rocket.jpg, and 2 others were left out")
    page.get_by_role("link", name="Search from rocket").click()
    expect(page.locator("#passed-over")).to_be_hidden()


@needs_models
def test_words_find_pictures_once_there_is_a_model(visit, remote, db):
    db.index(Item(name, photo(name), {"n": n}) for n, name in enumerate(("chelsea", "coffee", "rocket")))
    page = visit(db, "#search")
    expect(page.locator("#words-hint")).to_contain_text("palettedb index album.db --model")
    expect(page.get_by_label("Search by words")).to_be_hidden()
    db.add_model(TEXT_MODEL)
    expect(page.get_by_label("Search by words")).to_be_visible()
    page = visit(remote(db), "#search")
    for words, id in (("a rocket", "rocket"), ("a <b>cat</b>", "chelsea")):
        page.get_by_label("Search by words").fill(words)
        page.keyboard.press("Enter")
        expect(ids_shown(page).first).to_have_text(id)
    press(page, "Details of chelsea")
    expect(page.get_by_role("dialog", name="Matched by meaning")).to_contain_text(words)
    page.keyboard.press("Escape")
    page.go_back()
    page.reload()
    expect(page.get_by_label("Search by words")).to_have_value("a rocket")
    add_filter(page, "n", "is less than", "2")
    expect(ids_shown(page)).to_have_text([it.id for it in db.query(text="a rocket", where={"n": {"lt": 2}})])
