"""Searching by a part: what is drawn is what was searched."""

import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from driving import add_filter, drag, heading, ids_shown, outlined, pick, press, verdict
from pictures import encoded, jpeg, photo

PHONE = {"viewport": {"width": 380, "height": 760}, "has_touch": True}


def searched(page):
    box = re.search("box=([^&]*)", page.url)
    return box and list(map(float, box[1].split("%2C")))


def drawn(page):
    canvas, box = page.locator("#canvas").bounding_box(), page.locator("#box").bounding_box()
    return box and [
        (box[start] + end * box[length] - canvas[start]) / canvas[length]
        for end in (0, 1)
        for start, length in (("x", "width"), ("y", "height"))
    ]


def test_a_dragged_box_finds_that_part_of_a_collage(visit, remote, album):
    astronaut, collage = photo("astronaut"), Image.new("RGB", (600, 300))
    collage.paste(photo("gravel").resize((300, 300)), (0, 0))
    collage.paste(astronaut.crop((38, 0, 269, 231)).resize((300, 300)), (300, 0))
    page = visit(remote(album))
    pick(page, "collage.png", encoded(collage, "PNG"))
    expect(ids_shown(page).first).to_be_visible()
    drag(page, page.locator("#canvas"), (0.5, 0.01), (1.1, 1.2))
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
    expect(verdict(page)).to_have_text("Found only in the picture that it was cut from")
    assert outlined(page.locator("#search .card .framed")) == pytest.approx((0.15, 0, 0.75, 0.6), abs=0.04)
    page.keyboard.press("Escape")
    expect(page.locator("#method")).to_have_value("auto")
    expect(page.get_by_role("button", name="Select a part")).to_be_focused()


def test_a_part_too_small_to_look_up_is_not_called_absent(visit, album):
    page = visit(album, "#search?like=astronaut&box=0.4,0.8,0.44,0.84")
    expect(verdict(page)).to_have_text("This part is too small to look up")
    pick(page, "stranger.jpg", jpeg(3, (400, 300)))
    expect(verdict(page)).to_have_text("No copy found")
    drag(page, page.locator("#canvas"), (0.1, 0.1), (0.15, 0.18))
    expect(verdict(page)).to_have_text("This part is too small to look up")
    drag(page, page.locator("#canvas"), (0.9, 0.9), (0.3, 0.3))
    expect(verdict(page)).to_have_text("This part was not found")


def test_no_hits_are_shown_beside_a_box_that_was_not_searched(visit, album):
    page = visit(album, "#search?like=astronaut")

    def draft():
        page.locator("#box").press("ArrowUp")
        expect(heading(page, "This part has not been searched yet")).to_be_visible()
        expect(page.locator("#search-results")).to_be_hidden()

    press(page, "Select a part")
    draft()
    page.locator("#method").select_option("region")
    expect(verdict(page)).to_have_text("Found only in the picture that it was cut from")
    assert searched(page) == [0.25, 0.225, 0.75, 0.725] == pytest.approx(drawn(page), abs=0.01)
    for leave in (lambda: add_filter(page, "kind", "is", "photo"), lambda: press(page, "Search this part")):
        draft()
        leave()
        expect(verdict(page)).to_be_visible()
        assert searched(page) == pytest.approx(drawn(page), abs=0.01)
    draft()
    page.evaluate("history.go(-3)")
    expect(verdict(page)).to_have_text("No copy found")
    assert searched(page) is drawn(page) is None
    page.locator("#method").select_option("region")
    expect(verdict(page)).to_have_text("No picture has all of this one as a part")


@pytest.mark.parametrize("method", ["region", "auto", "copies"])
def test_a_stored_picture_is_the_source_of_its_part_and_no_copy(visit, album, method):
    page = visit(album, f"#search?like=coffee&box=0.1,0.1,0.9,0.9&method={method}")
    expect(verdict(page)).to_have_text("Found inside 2 other pictures")
    expect(page.get_by_role("list", name="Source").locator(".id")).to_have_text(["coffee"])
    expect(page.get_by_role("list", name="Has the part").locator(".id")).to_have_count(2)
    press(page, "Details of coffee")
    expect(page.get_by_role("dialog", name="The source")).to_be_visible()
    assert not re.search("changed|Edited", page.locator("body").inner_text())
    page.keyboard.press("Escape")
    page.goto(page.url.replace("coffee", "astronaut"))
    add_filter(page, "kind", "is", "copy")
    expect(page.locator("#chips li")).to_have_count(1)
    expect(page.get_by_role("list", name="Source")).to_have_count(0)
    expect(verdict(page)).to_have_text("Found only in the picture that it was cut from")


def test_on_a_phone_a_button_starts_the_search_and_a_finger_moves_and_resizes_the_box(visit, album):
    page = visit(album, **PHONE)
    pick(page, "cat.jpg", encoded(photo("chelsea")))
    expect(verdict(page)).to_have_text("Found 1 copy")
    for name in ("Select a part", "Search this part"):
        page.get_by_role("button", name=name).tap()
    expect(verdict(page)).to_have_text("Found inside 1 picture")
    screen = page.context.new_cdp_session(page)
    for start, end, expected in (
        ((0.5, 0.5), (0.6, 0.4), [0.35, 0.15, 0.85, 0.65]),
        ((0.36, 0.16), (0.1, 0.3), [0.1, 0.3, 0.85, 0.65]),
        ((0.95, 0.95), (0.3, 0.1), [0.3, 0.1, 0.95, 0.95]),
    ):
        area, before = page.locator("#canvas").bounding_box(), page.url
        points = [
            {"x": area["x"] + x * area["width"], "y": area["y"] + y * area["height"]} for x, y in (start, end)
        ]
        for kind, touching in (("touchStart", points[:1]), ("touchMove", points[1:]), ("touchEnd", [])):
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touching})
        expect(page).not_to_have_url(before)
        assert searched(page) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("size", [(380, 760), (320, 568), (700, 340)])
def test_a_tall_query_is_wide_enough_and_leaves_its_verdict_on_the_screen(visit, album, size):
    page = visit(album, viewport=dict(zip(("width", "height"), size, strict=True)))
    pick(page, f"a {'very ' * 20}tall one.jpg", jpeg(1, (200, 1200)))
    expect(verdict(page)).to_be_in_viewport(ratio=1)
    assert page.locator("#canvas").bounding_box()["width"] >= 180
