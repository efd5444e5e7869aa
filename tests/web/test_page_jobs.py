"""The review of duplicates, and Tune, in a real browser."""

import re
import shlex

import pytest
from PIL import ImageOps
from playwright.sync_api import expect

from driving import Held, add_filter, heading, open_view, press, start_tuning, verdict
from palettedb.tuning import fitted_palettes
from palettedb_cli.main import run
from palettedb_core import Item
from palettedb_core.reasons import REASONS
from palettedb_server.access import Tokens
from palettedb_server.settings import Settings
from palettedb_server.web import site
from pictures import encoded, items, jpeg, photo, solid


@pytest.fixture
def library(db, tmp_path, album):
    """Files on disk, by id: three sizes of a coffee and its mirror image, and two identical cats."""
    folder = tmp_path / "Ann's holiday photos"
    folder.mkdir()
    pictures = {f"coffee {side}.jpg": photo("coffee", side) for side in (600, 450, 300)}
    pictures |= {"mirrored.jpg": ImageOps.mirror(photo("coffee", 300))}
    pictures |= dict.fromkeys(("cat.jpg", "cat (1).jpg"), photo("chelsea"))
    for name, image in pictures.items():
        (folder / name).write_bytes(encoded(image, quality=90))
    db.index(Item(name, folder / name, {"owner": "Ann's"}) for name in pictures)
    return {name: folder / name for name in pictures}


def file(page, id):
    return page.locator(f'[data-key="file {id}"]')


def roles(page):
    return page.locator(".file .role")


def test_a_review_by_mouse_is_stored_and_its_command_moves_the_spares(
    visit, closing, reach, db, library, tmp_path
):
    page = visit(closing(site.Site(reach(db), str(tmp_path / "db"), 0)), "#duplicates")
    add_filter(page, "owner", "is", "Ann's")
    press(page, "Find duplicates")
    expect(page.locator("#duplicates-summary")).to_contain_text("2 groups, with 3 spares")
    members = [member for group in db.duplicates() for member in group.members]
    expect(page.locator(".path")).to_have_text([str(library[member.id]) for member in members])
    expect(page.locator(".file .badge")).to_have_text(["Same", "Same", "Identical"])
    expect(file(page, "coffee 300.jpg")).to_contain_text(re.compile(r"300 . 200 · JPEG · [\d.]+ kB"))
    expect(file(page, "coffee 300.jpg")).to_contain_text(f"The keeper {REASONS[members[1].reason]}.")

    press(page, "Keep this one: coffee 450.jpg")
    expect(file(page, "coffee 450.jpg")).to_contain_text("You chose it")
    press(page, "Not a duplicate: coffee 300.jpg")
    expect(roles(page)).to_have_text(["Spare", "Not a duplicate", "Keep", "Keep", "Spare"])
    press(page, "Not duplicates: group 2")
    expect(page.locator("#duplicates-summary")).to_contain_text("1 group, with 1 spare")
    assert [group.ids for group in db.duplicates()] == [("coffee 450.jpg", "coffee 600.jpg")]
    page.reload()
    expect(roles(page)).to_have_text(["Spare", "Not a duplicate", "Keep", *["Not a duplicate"] * 2])
    assert all(path.exists() for path in library.values())

    expect(page.locator("#move-warning")).to_be_hidden()
    program, *words = shlex.split(page.locator("#move-command").inner_text())
    assert (program, words[-2], "--where" in words) == ("palettedb", "--move-to", True)
    assert run([*words[:-1], str(tmp_path / "spares")]) == 0
    assert [name for name, path in library.items() if not path.exists()] == ["coffee 600.jpg"]


def test_a_review_by_keys_at_a_wider_level(visit, db, library):
    page = visit(db, "#duplicates")
    page.get_by_label("Level").select_option("edited")
    expect(page.locator(".file .badge")).to_have_text(["Same", "Same", "Edited", "Identical"])
    expect(page.locator("#move-warning")).to_be_visible()
    expect(page.locator("#move-command")).to_contain_text("--level edited")
    file(page, "coffee 600.jpg").focus()
    for key in ["ArrowDown"] * 3 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("dialog", name="An edited copy")).to_contain_text("Mirrored")
    for key in ["Escape", "x", "ArrowRight", "ArrowDown", "k"]:
        page.keyboard.press(key)
    expect(roles(page)).to_have_text(["Keep", "Spare", "Spare", "Not a duplicate", "Spare", "Keep"])
    expect(file(page, "cat (1).jpg")).to_be_focused()
    assert [(it.keeper, len(it.ids)) for it in db.duplicates(level="edited")] == [
        ("coffee 600.jpg", 3),
        ("cat (1).jpg", 2),
    ]
    for key in ["n", "ArrowLeft", "u"]:
        page.keyboard.press(key)
    expect(roles(page)).to_have_text(["Keep", *["Spare"] * 3, *["Not a duplicate"] * 2])
    assert [len(group.ids) for group in db.duplicates(level="edited")] == [4]


def test_a_list_is_kept_for_a_reload_and_made_again_when_it_is_stale(visit, db, album, monkeypatch):
    db.index(Item(f"{n:02}{copy}", jpeg(n)) for n in range(26) for copy in "ab")
    held = Held(db, "duplicates")
    page = visit(held, "#duplicates")
    press(page, "Find duplicates")
    press(page, "Cancel")
    press(page, "Find duplicates")
    held.go_on.set()
    press(page, "Show more (2 groups left)")
    expect(file(page, "24a")).to_be_focused()
    held.go_on.clear()  # so that a second run would never end
    page.reload()
    expect(file(page, "24a")).to_be_focused()
    expect(file(page, "24a")).to_be_in_viewport()
    open_view(page, "Tune")
    page.go_back()
    expect(file(page, "24a")).to_be_in_viewport()

    held.go_on.set()
    db.delete("00a")
    expect(page.locator("#duplicates-summary")).to_contain_text("25 groups")
    monkeypatch.setattr(site, "REGROUPED", 10)
    db.delete([f"{n:02}b" for n in range(26)])
    page.reload()
    expect(verdict(page)).to_contain_text("has changed since this list was made")
    expect(page.locator("[data-fault='No longer stored']").first).to_be_attached()
    press(page, "Look again")
    expect(heading(page, "No duplicates at this level")).to_be_visible()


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
    page.reload()
    expect(heading(page, "The result was stored")).to_be_visible()
    expect(page.get_by_label("Samples")).to_have_value("40")
    open_view(page, "Colours")
    page.go_back()
    expect(page.locator("#curve circle")).to_have_count(len(expected.fitness))
    assert db.info().parameters["gmrf"] == expected.parameters != album.info().parameters["gmrf"]

    page.once("dialog", lambda question: question.accept())
    press(page, "Restore defaults")
    expect(heading(page, "Defaults restored")).to_be_visible()
    assert db.info().parameters == album.info().parameters

    db.collection.store_weights("gmrf", expected.parameters)
    in_use = page.locator("#tune-parameters td")
    expect(in_use).to_have_text([f"{value:.4g}" for value in db.info().parameters["gmrf"].values()])
    expect(heading(page, "Defaults restored")).to_be_hidden()


def test_a_cancel_that_comes_too_late_says_so(visit, db, album):
    class Late(Held):
        def tune(self, *arguments, **options):
            db.collection.store_weights("gmrf", db.info().parameters["gmrf"] | {"r1": 2.0})
            self._wait()

    held = Late(db)
    page = visit(held, "#tune")
    start_tuning(page)
    assert held.waiting.wait(120)
    press(page, "Cancel")
    expect(heading(page, "Stopped, but the tuning has changed")).to_be_visible()
    expect(page.get_by_role("row", name="r1").get_by_role("cell")).to_have_text("2")


def test_refitted_palettes_are_named_and_can_be_restored(visit, db, album):
    db.index(Item(f"{blue}", solid((0, 0, blue))) for blue in (170, 200, 230))
    db.collection.refit(fitted_palettes(db.collection), {})
    page = visit(db, "#tune")
    page.on("dialog", lambda question: question.accept())
    press(page, "Restore defaults")
    expect(page.locator("#tune-state")).to_contain_text("The palettes are still the refitted ones")
    press(page, "Restore palettes and all methods")
    expect(heading(page, "Defaults restored")).to_be_visible()
    expect(page.locator("#tune-palettes")).to_be_hidden()
    assert not db.info().palette_fitted


def test_cancel_stops_a_tune_and_a_mistake_is_explained(visit, reach, album):
    held, before = Held(album), album.info()
    page = visit(reach(held), "#tune")
    start_tuning(page)
    expect(page.locator("#curve circle")).to_have_count(3)
    press(page, "Cancel")
    expect(heading(page, "Cancelled")).to_be_visible()
    assert held.cancelled.wait(120)
    page.get_by_label("Samples").fill("999999")
    press(page, "Start tuning")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("past the limit.*Change the settings"))
    page.get_by_label("Learn from").select_option(index=1)
    press(page, "Try again")
    expect(page.get_by_role("alert")).to_contain_text("no group or sub-folder has two pictures")
    assert album.info().generation == before.generation


def test_a_read_only_token_can_neither_tune_nor_choose(visit, remote, album):
    page = visit(remote(album, Settings(port=0, tokens=Tokens([], ["reader"])), token="reader"), "#tune")
    start_tuning(page)
    expect(page.get_by_role("alert")).to_contain_text("with a read-write token")
    open_view(page, "Duplicates")
    press(page, "Find duplicates")
    press(page, "Keep this one: a small coffee")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Not stored.*with a read-write token"))
    expect(roles(page)).to_have_text(["Keep", "Spare"])
