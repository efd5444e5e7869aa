"""Searching by picture, by part and by colour, in a real browser."""

import re
from pathlib import Path

import pytest
from PIL import Image, ImageOps
from playwright.sync_api import expect

from driving import Held, add_filter, file_event, heading, ids_shown, open_view, outlined, pick, press
from palettedb_core import Item
from pictures import encoded, photo

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_a_picked_edit_finds_its_original_and_the_details_say_how(visit, reach, album):
    cat = photo("chelsea")
    edited = ImageOps.mirror(cat.crop((cat.width // 4, 0, cat.width, cat.height)))
    page = visit(reach(album))
    pick(page, "cat.jpg", encoded(edited))
    expect(page.locator("#search-summary")).to_contain_text("1 copy and 19 lookalikes")
    (hit,) = album.query(encoded(edited), k=1)
    first = page.locator("#search .card").first
    expect(first).to_contain_text(re.compile(f"Copy{hit.score:.3f}Detailschelseakind: photo · rank: 1"))
    expect(page.locator("#search .badge")).to_have_count(1)

    press(page, "Details of chelsea")
    detail = page.get_by_role("dialog", name="A copy")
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
    expect(page.locator("#search .card").first).to_contain_text(re.compile("Identical.*rocket"))
    expect(page.get_by_text("Drop to search")).to_be_hidden()
    file_event(page, "paste", "image.png", encoded(photo("astronaut", 200), "PNG"))
    expect(ids_shown(page).first).to_have_text("astronaut")
    page.go_back()
    expect(ids_shown(page).first).to_have_text("rocket")
    page.reload()
    expect(heading(page, "Drop a picture here")).to_be_visible()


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
    expect(page.locator("#search-summary")).to_contain_text("2 copies and 17 lookalikes")
    page.locator("#method").select_option("gmrf")
    add_filter(page, "rank", "is at least", "10")
    hits = album.query(like="coffee", method="gmrf", where={"rank": {"gte": 10}})
    assert len(hits) == 5
    expect(ids_shown(page)).to_have_text([hit.id for hit in hits])
    page.locator("#method").select_option("copies")
    expect(heading(page, "No copy of this picture")).to_be_visible()
    press(page, "Show lookalikes")
    expect(page.locator("#search-summary")).to_contain_text("No copy, 5 lookalikes")


def test_a_dragged_box_finds_that_part_of_a_collage(visit, remote, album):
    astronaut, collage = photo("astronaut"), Image.new("RGB", (600, 300))
    collage.paste(photo("gravel").resize((300, 300)), (0, 0))
    collage.paste(astronaut.crop((38, 0, 269, 231)).resize((300, 300)), (300, 0))
    page = visit(remote(album))
    pick(page, "collage.png", encoded(collage, "PNG"))
    expect(ids_shown(page).first).to_be_visible()
    area = page.locator("#canvas").bounding_box()
    page.mouse.move(area["x"] + area["width"] / 2, area["y"] + 1)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] + 40, area["y"] + area["height"] + 40, steps=3)
    page.mouse.up()
    expect(page.locator("#method")).to_have_value("region")
    expect(ids_shown(page)).to_have_text(["astronaut"])
    press(page, "Details of astronaut")
    query, stored = page.locator("#detail .framed").first, page.locator("#detail .framed").last
    assert outlined(stored) == pytest.approx((0.1, 0, 0.7, 0.6), abs=0.04)
    assert outlined(query) == pytest.approx((0.5, 0, 1, 1), abs=0.04)


def test_a_part_is_selected_by_keyboard(visit, album):
    page = visit(album, "#search?like=astronaut")
    page.get_by_role("button", name="Select a part").press("Enter")
    for key in ["ArrowLeft"] * 4 + ["ArrowUp"] * 12 + ["Shift+ArrowRight"] * 4 + ["Shift+ArrowDown"] * 4:
        page.keyboard.press(key)
    page.keyboard.press("Enter")
    expect(page.locator("#search-summary")).to_contain_text("Found inside 1 picture")
    assert outlined(page.locator("#search .card .framed")) == pytest.approx((0.15, 0, 0.75, 0.6), abs=0.04)
    page.keyboard.press("Escape")
    expect(page.locator("#method")).to_have_value("auto")
    expect(page.get_by_role("button", name="Select a part")).to_be_focused()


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
    hits = album.query_colors({"#c8322b": 0.3, "#2a4f9e": 0.7}, k=20)
    expect(page.locator("#colors .score")).to_have_text([f"{hit.score:.3f}" for hit in hits])
    press(page, "Details of red and blue")
    expect(page.get_by_role("figure", name="Query").locator(".legend")).to_have_text("#c8322b30%#2a4f9e70%")
    page.keyboard.press("Escape")

    press(page, "Remove colour 2")
    page.get_by_label("Ignore plain backgrounds").check()
    hits = album.query_colors({"#c8322b": 0.3}, k=20, ignore_background=True)
    assert hits != album.query_colors({"#c8322b": 0.3}, k=20)
    expect(page.locator("#colors .score")).to_have_text([f"{hit.score:.3f}" for hit in hits])


def test_a_bad_file_or_id_is_named_with_what_to_do(visit, album):
    page = visit(album, "#search?like=gone")
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text(re.compile("no picture has the id 'gone'.*Choose another picture"))
    pick(page, "notes.pdf", b"%PDF-1.7")
    expect(alert).to_contain_text(re.compile("'notes.pdf' is in an unsupported format, PDF.*choose another"))


def test_a_slow_search_says_why_and_is_stopped_by_the_next(visit, album):
    held = Held(album)
    page = visit(held)
    page.clock.install()
    page.get_by_role("link", name="coins").click()
    expect(heading(page, "Searching")).to_be_visible()
    page.clock.fast_forward(5000)
    expect(page.get_by_text("The first search on a machine compiles")).to_be_visible()
    pick(page, "moon.jpg", encoded(photo("moon"), quality=90))
    assert held.cancelled.wait(30)
    held.go_on.set()
    expect(ids_shown(page).first).to_have_text("moon")
