"""Tune, in a real browser."""

import re

from playwright.sync_api import expect

from driving import Held, heading, open_view, press, start_tuning
from palettedb.tuning import fitted_palettes
from palettedb_core import Item
from palettedb_server.access import Tokens
from palettedb_server.settings import Settings
from pictures import items, solid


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


def test_a_read_only_token_cannot_tune(visit, remote, album):
    page = visit(remote(album, Settings(port=0, tokens=Tokens([], ["reader"])), token="reader"), "#tune")
    start_tuning(page)
    expect(page.get_by_role("alert")).to_contain_text("with a read-write token")
