"""Tuning and evaluating, the same embedded, through the blocking client and through the asyncio one."""

import pytest

import palettedb
from palettedb_core import InvalidArgumentError, Label
from palettedb_core.labels import from_folders
from pictures import jpeg

QUICK = {"generations": 3, "samples": 24, "seed": 1}


def test_evaluating_with_labels(gallery, edited_cat, tmp_path):
    (tmp_path / "page.jpg").write_text("<html>")
    labels = [
        Label(["chelsea"], image=edited_cat, group="edited"),
        Label(["coffee"], like="coffee, small", group="stored"),
        Label(["rocket"], image=jpeg(3), group="stored"),
        Label(["rocket"], image=tmp_path / "page.jpg"),
        Label(["rocket"], image=tmp_path / "missing.jpg"),
    ]
    result = gallery.evaluate("auto", iter(labels))
    assert (result.method, result.overall.queries) == ("auto", 3)
    assert {name: group.acc_at_1 for name, group in result.groups.items()} == {"edited": 1, "stored": 0.5}
    assert {failure.id: failure.reason for failure in result.failed} == {
        str(tmp_path / "page.jpg"): "not_a_picture",
        str(tmp_path / "missing.jpg"): "unreadable",
    }


def test_evaluating_without_labels_reports_each_edit(gallery, gallery_folder):
    result = gallery.evaluate("similar", samples=12, seed=2)
    assert sum(group.queries for group in result.groups.values()) == result.overall.queries == 12
    with palettedb.open(gallery_folder) as embedded:
        assert result == embedded.evaluate("similar", samples=12, seed=2)


def test_a_dry_run_shows_progress_and_stores_nothing(gallery, gallery_folder):
    before, seen = gallery.info(), []
    result = gallery.tune("gmrf", dry_run=True, progress=seen.append, **QUICK)
    assert (result.applied, set(result.parameters), gallery.info()) == (False, {"r1", "r2"}, before)
    assert tuple(step.fitness for step in seen if step.fitness is not None) == result.fitness != ()
    with palettedb.open(gallery_folder) as embedded:
        assert result == embedded.tune("gmrf", dry_run=True, **QUICK)


def test_raising_from_progress_stops_the_work(gallery):
    def give_up(progress):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        gallery.evaluate("similar", progress=give_up)


def test_a_refit_is_stored_and_can_be_reset(api, blues):
    api.index(blues)
    built_in = api.info()
    result = api.tune("gmrf", from_folders(api.ids()), refit_palette=True, **QUICK)
    fitted = api.info()
    assert result.palette_refitted
    assert fitted.palette_fitted
    assert fitted.generation > built_in.generation
    assert fitted.parameters["gmrf"] == result.parameters
    assert result.before.acc_at_1 < result.after.acc_at_1 == 1
    api.reset_tuning()
    assert (api.info().palette_fitted, api.info().parameters) == (False, built_in.parameters)


def test_an_empty_database_cannot_be_tuned(api):
    with pytest.raises(InvalidArgumentError, match="empty"):
        api.tune()
