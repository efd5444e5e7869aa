"""The Details dialog: fine print, zoom, and the frames of videos and documents."""

import re

import numpy as np
import pytest
from PIL import ImageOps
from playwright.sync_api import expect

from animations import animation
from documents import report
from driving import drag, ids_shown, outlined, pick, pictures_are_loaded, press, shades_of, verdict
from films import scene, video
from palettedb_core import Item, limits
from pictures import encoded, solid, synthetic
from statements import AMOUNT, overlap, statement


def side(page, role):
    return page.get_by_role("figure", name=role)


def likeness(page):
    """Of the two pictures on show."""
    expect(page.locator("#detail [aria-busy=true]")).to_have_count(0)
    pictures_are_loaded(page, ".pair img")
    return np.corrcoef(*(shades_of(image) for image in page.locator(".pair img").all()))[0, 1]


def stretches(page, number):
    """Those of a timeline, as fractions of it."""
    track = page.locator(".track").nth(number)
    whole, boxes = track.bounding_box(), (each.bounding_box() for each in track.locator(".stretch").all())
    return [(it["x"] + end * it["width"] - whole["x"]) / whole["width"] for it in boxes for end in (0, 1)]


def is_within(inner, outer):
    inner, outer = inner.bounding_box(), outer.bounding_box()
    return all(
        outer[start] <= inner[start] and inner[start] + inner[length] <= outer[start] + outer[length]
        for start, length in (("x", "width"), ("y", "height"))
    )


@pytest.mark.parametrize("query", ["dropped", "stored"])
def test_a_changed_number_is_readable_outlined_on_both_and_zoomed_to(visit, reach, db, query):
    changed = encoded(statement("4871"), quality=90)
    db.index([Item("receipt", encoded(statement(), quality=90)), Item("changed", changed)])
    page = visit(reach(db), "#search?like=changed")
    if query == "dropped":
        pick(page, "changed.jpg", changed)
        expect(page.locator("#query-name")).to_have_text("changed.jpg")
    press(page, "Details of receipt")
    pictures_are_loaded(page, ".pair img")
    figures = side(page, "Query"), side(page, "Stored")
    for figure in figures:
        assert figure.locator("img").evaluate("it => it.naturalHeight") > 500
        assert overlap(outlined(figure.locator(".framed"), ".difference"), AMOUNT)
    fitted = figures[1].locator(".framed").bounding_box()["width"]
    press(page, "Show the difference")
    for figure in figures:
        assert figure.locator(".framed").bounding_box()["width"] == pytest.approx(4 * fitted, rel=0.01)
        assert is_within(figure.locator(".difference"), figure.locator(".stage"))

    stages = [figure.locator(".stage") for figure in figures]
    before = stages[1].evaluate("it => it.scrollTop")
    drag(page, stages[0], (0.5, 0.8), (0.5, 0.3))
    expect(stages[1]).not_to_have_js_property("scrollTop", before)
    page.keyboard.press("-")
    assert figures[0].locator(".framed").bounding_box()["width"] == pytest.approx(2 * fitted, rel=0.01)
    assert stages[0].evaluate("it => it.scrollTop") == pytest.approx(
        stages[1].evaluate("it => it.scrollTop"), abs=3
    )


def test_a_difference_is_outlined_where_a_mirrored_query_has_it(visit, db):
    marked = (picture := synthetic(5, (400, 300))).copy()
    marked.paste("white", (40, 40, 110, 90))
    db.index([Item("plain", picture)])
    page = visit(db)
    pick(page, "marked.png", encoded(ImageOps.mirror(marked), "PNG"))
    press(page, "Details of plain")
    left, top, right, bottom = outlined(side(page, "Stored").locator(".framed"), ".difference")
    assert outlined(side(page, "Query").locator(".framed"), ".difference") == pytest.approx(
        (1 - right, top, 1 - left, bottom), abs=0.02
    )
    assert right < 0.4


def test_a_compilation_has_its_spans_on_both_timelines_and_its_frames_side_by_side(visit, reach, db):
    stored = scene(1, 16)
    db.index([Item("film", video(stored))])
    query = video([*stored[110:150], *scene(9, 2), *stored[20:60]])
    (hit,) = db.query(query, level="edited")
    spans = np.array(hit.spans)
    assert sorted(spans.tolist()) == pytest.approx(np.array([[2, 6, 6, 10], [11, 15, 0, 4]]), abs=0.5)
    page = visit(reach(db))
    pick(page, "cut.mp4", query)
    press(page, "Details of film")
    expect(page.locator(".track + .hint")).to_have_text(["0:10.0", "0:16.0"])
    assert stretches(page, 0) == pytest.approx(spans[:, 2:].ravel() / 10, abs=0.01)
    assert stretches(page, 1) == pytest.approx(spans[:, :2].ravel() / 16, abs=0.01)
    captions = set()
    for moment in range(int(page.get_by_label("Moment").get_attribute("max")) + 1):
        page.get_by_label("Moment").fill(str(moment))
        assert likeness(page) > 0.9
        captions.add(side(page, "Stored").locator("figcaption").inner_text())
    assert len(captions) == moment + 1 > 2
    page.locator(".parts button").first.click()
    expect(page.get_by_label("Moment")).to_have_value("0")


@pytest.mark.parametrize("kind", ["PDF", "TIFF"])
def test_matching_pages_are_named_and_shown(visit, reach, db, kind):
    def document(*seeds):
        return report(*seeds) if kind == "PDF" else animation([synthetic(n) for n in seeds], "TIFF")

    db.index([Item("whole", document(1, 2, 3, 4, 5))])
    page = visit(reach(db))
    pick(page, "excerpt", document(2, 3, 5))
    press(page, "Details of whole")
    expect(page.locator(".parts button")).to_have_text(["pages 1 to 2 ↔ pages 2 to 3", "page 3 ↔ page 5"])
    assert stretches(page, 1) == pytest.approx([0.2, 0.6, 0.8, 1], abs=0.01)
    press(page, "page 3 ↔ page 5")
    expect(page.locator("figcaption .hint")).to_have_text(["Query, page 3", "Stored, page 5"])
    assert likeness(page) > 0.9


def test_a_changed_page_is_named_and_can_be_turned_to(visit, db):
    db.index([Item("whole", report(1, 2, 3))])
    page = visit(db)
    pick(page, "changed.pdf", report(1, 7, 3))
    press(page, "Details of whole")
    expect(page.locator(".parts button")).to_have_text(
        ["page 1 ↔ page 1", "page 2 ≠ page 2", "page 3 ↔ page 3"]
    )
    press(page, "page 2 ≠ page 2")
    expect(page.locator("figcaption .hint")).to_have_text(["Query, page 2", "Stored, page 2"])
    assert likeness(page) < 0.9


def test_a_dropped_animation_is_shown_from_its_own_pixels(visit, db):
    frames = [synthetic(n, (400, 300)) for n in range(4)]
    db.index([Item("gif", animation(frames, duration=500))])
    page = visit(db)
    pick(page, "cut.gif", animation(frames[1:], duration=500))
    press(page, "Details of gif")
    page.get_by_label("Moment").fill("2")
    expect(page.locator("figcaption .hint")).to_have_text(["Query, at 0:01.0", "Stored, at 0:01.5"])
    assert likeness(page) > 0.9
    expect(side(page, "Query").locator("img")).to_have_js_property("naturalWidth", 400)


def test_colours_are_set_beside_a_page(visit, db):
    db.index([Item("scan", animation([synthetic(1), ImageOps.expand(solid("#c8322b"), 3, "blue")], "TIFF"))])
    page = visit(db, "#colors?colors=red-100")
    press(page, "Details of scan")
    expect(page.locator(".parts button")).to_have_text(["page 2"])
    expect(side(page, "Query").locator(".legend")).to_have_text("red100%")


def test_a_still_and_a_video_show_their_moment_either_way_round(visit, db):
    frames = scene(2, 8)
    db.index([Item("film", video(frames)), Item("still", frames[68])])
    for like, other, timed in (("still", "film", "Stored"), ("film", "still", "Query")):
        page = visit(db, f"#search?like={like}")
        press(page, f"Details of {other}")
        expect(page.locator(".track")).to_have_attribute("aria-label", re.compile(f"{timed}: 0:0[4-6]"))
        expect(side(page, timed).locator("figcaption")).to_contain_text(re.compile("at 0:06"))


def test_only_a_video_or_a_pdf_may_be_larger_than_a_picture(visit, db, monkeypatch):
    film = video(scene(1, 8))
    db.index([Item("film", film)])
    monkeypatch.setattr(limits, "FILE_BYTES", len(film) - 1)
    page = visit(db)
    pick(page, "film.mp4", film)
    expect(verdict(page)).to_have_text("Found 1 copy")
    expect(page.get_by_text("All of the video is searched")).to_be_visible()
    expect(page.get_by_role("button", name="Select a part")).to_be_hidden()
    pick(page, "huge.png", encoded(synthetic(1), "PNG") + bytes(len(film)))
    expect(page.get_by_role("alert")).to_contain_text("'huge.png' is larger than the limit")
    page.go_back()
    expect(ids_shown(page)).to_have_text(["film"])
