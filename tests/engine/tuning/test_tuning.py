from random import Random

import numpy as np
import pytest
from PIL import Image, ImageDraw

import palettedb
import pictures
from palettedb.evaluation.edits import EDITS
from palettedb.methods.registry import METHODS
from palettedb.tuning import cached_queries
from palettedb_core import InvalidArgumentError, Item, Label, labels
from palettedb_core.cancellation import cancellable
from palettedb_core.errors import BusyError, CancelledError, LimitError

QUICK = {"generations": 3, "samples": 60}
POOR = {"r1": 2.0, "r2": 2.0, "weight": 0.0}


def banded(hue, width, share):
    """Bands of one colour on grey, `width` of 64 pixels apart and covering `share` of the picture."""
    colors = np.array(
        [(128, 128, 128), [(200, 20, 20), (20, 40, 200), (240, 220, 20), (0, 0, 0)][hue]], np.uint8
    )
    return np.tile(colors[(np.arange(64) % width < share * width).astype(int)], (64, 1, 1))


@pytest.fixture
def mistuned(db):
    """Labels that go by arrangement, and `csd2` set to see shares alone."""
    kinds = [(hue, width) for hue in range(4) for width in (16, 64)]
    shares = (7 / 16, 8 / 16, 9 / 16)
    db.index(Item(f"{kind}/{share}", banded(*kind, share)) for kind in kinds for share in shares)
    db.collection.store_weights("csd2", POOR)
    return db, labels.from_folders(db.ids())


@pytest.fixture
def filled(db):
    db.index(pictures.items(30))
    return db


@pytest.mark.parametrize("whole_collection", [128, 0], ids=["every row", "rivals only"])
def test_better_parameters_are_stored_and_used(mistuned, monkeypatch, whole_collection):
    monkeypatch.setattr(cached_queries, "WHOLE_COLLECTION", whole_collection)
    db, known = mistuned
    before, generation = db.evaluate("csd2", known).overall, db.info().generation
    result = db.tune("csd2", known, **QUICK)
    assert result.applied and not result.palette_refitted
    assert 0 < result.before.queries == result.after.queries < len(known)
    assert result.after.acc_at_1 > result.before.acc_at_1 + 0.3
    assert db.info().parameters["csd2"] == result.parameters
    assert db.info().generation == generation + 1
    assert db.evaluate("csd2", known).overall.acc_at_1 > before.acc_at_1 + 0.25


def test_a_dry_run_stores_nothing_and_foretells_the_real_one(mistuned):
    db, known = mistuned
    info = db.info()
    dry = db.tune("csd2", known, refit_palette=True, dry_run=True, **QUICK)
    assert not dry.applied and not dry.palette_refitted and db.info() == info
    real = db.tune("csd2", known, refit_palette=True, **QUICK)
    assert real.applied
    assert (real.parameters, real.after, real.fitness) == (dry.parameters, dry.after, dry.fitness)


def test_parameters_that_win_only_on_the_training_labels_are_not_stored(db):
    db.index([Item("fine", banded(0, 8, 0.375)), Item("halves", banded(0, 64, 0.5))])
    db.collection.store_weights("csd2", POOR)
    # Whatever finds one label's picture first loses the other's.
    contradictory = [Label([id], banded(0, 8, 0.5)) for id in ("fine", "halves")]
    results = [db.tune("csd2", order, **QUICK) for order in (contradictory, contradictory[::-1])]
    assert sorted((result.before.acc_at_1, result.after.acc_at_1) for result in results) == [(0, 0), (1, 0)]
    assert not any(result.applied for result in results)
    assert db.info().parameters["csd2"] == POOR


@pytest.mark.parametrize(
    "name", [name for name, method in METHODS.items() if method.parameters and name != "meaning"]
)
def test_every_method_tunes_without_labels_and_is_never_left_worse(filled, name):
    seen = []
    result = filled.tune(name, generations=2, samples=24, progress=seen.append)
    parameters = [p for p in METHODS[name].parameters if p.name != "meaning"]  # there is no model
    assert all(p.low <= result.parameters[p.name] <= p.high for p in parameters)
    assert [news.fitness for news in seen if news.stage == "searching"] == list(result.fitness)
    assert len(result.fitness) == 2 and result.fitness[0] <= result.fitness[1]
    assert result.after.acc_at_1 >= result.before.acc_at_1 or not result.applied
    stored = result.parameters if result.applied else {p.name: p.default for p in parameters}
    assert filled.info().parameters[name] == stored


def test_the_seed_decides_the_result(filled):
    first, again, other = (filled.tune("gmrf", seed=seed, dry_run=True, **QUICK) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("stage", ["sampling", "fitting palettes", "preparing", "searching", "judging"])
def test_a_cancelled_tune_changes_nothing_and_another_can_start(mistuned, stage):
    db, known = mistuned
    info, stages = db.info(), []
    with pytest.raises(CancelledError), cancellable(lambda: stage in stages):
        db.tune("csd2", known, refit_palette=True, progress=lambda news: stages.append(news.stage), **QUICK)
    assert stages[-1] == stage and db.info() == info
    assert db.tune("csd2", known, **QUICK).applied


def test_a_refit_separates_colours_that_the_built_in_palette_merges_and_reset_undoes_it(db):
    """Also a refit to fewer colours than a palette holds."""
    shades = {f"{blue}/{width}": pictures.solid((0, 0, blue), (width, 32)) for blue in (170, 200, 230, 255)
              for width in (32, 48)}  # fmt: skip
    db.index(Item(id, image) for id, image in shades.items())
    untuned = db.query(shades["255/32"], method="gmrf")
    result = db.tune("gmrf", labels.from_folders(db.ids()), refit_palette=True, generations=0)
    assert result.palette_refitted and db.info().palette_fitted
    assert result.before.acc_at_1 < result.after.acc_at_1 == 1
    for name in ("gmrf", "csd1", "similar", "auto"):
        hits = db.query(shades["255/32"], method=name)
        assert {hit.id for hit in hits[:2]} == {"255/32", "255/48"}
        assert all(0 <= hit.score <= 1 for hit in hits)

    db.reset_tuning()
    assert not db.info().palette_fitted
    assert db.query(shades["255/32"], method="gmrf") == untuned


def test_a_refit_that_loses_on_held_out_labels_is_not_made(db):
    colors = {"blue": 200, "dark blue": 140, "grey": None}
    db.index(Item(id, pictures.solid((0, 0, blue) if blue else "grey")) for id, blue in colors.items())
    # The built-in palette has one blue, so the tie goes to the first id. A fitted one tells them apart.
    known = [Label(["blue"], pictures.solid((0, 0, 140), (side, side))) for side in (8, 9)]
    result = db.tune("csd1", known, refit_palette=True, generations=0)
    assert not result.applied and not result.palette_refitted and not db.info().palette_fitted


def test_auto_is_tuned_through_the_methods_that_it_is_made_of(db):
    db.index(pictures.items(12))
    db.collection.store_weights("copies", {"strictness": 4, "difference": 2, "recoloring": 2, "cropping": 2})
    result = db.tune(generations=2, samples=44)
    assert result.applied and result.parameters["difference"] < 2
    stored = db.info().parameters
    assert {**stored["copies"], **stored["similar"]} == stored["auto"] == result.parameters


def emblem(seed):
    """So simple that the default verdict doubts some of its copies."""
    random, image = Random(seed), Image.new("RGB", (96, 96), "white")
    corners = [(random.randint(8, 88), random.randint(8, 88)) for _ in range(5)]
    ImageDraw.Draw(image).polygon(corners, tuple(random.randrange(200) for _ in "rgb"))
    return image


def test_without_labels_the_verdict_is_never_loosened_and_lookalikes_stay(db):
    db.index(Item(str(seed), emblem(seed)) for seed in range(8))
    found = db.tune(generations=2, samples=88).parameters
    assert all(found[name] >= default for name, default in METHODS["copies"].defaults().items())
    assert found.items() >= METHODS["similar"].defaults().items()


def test_only_labels_for_copies_loosen_the_verdict(db):
    db.index(Item(str(seed), emblem(seed)) for seed in range(8))
    known = [Label([str(n % 8)], EDITS["repost"](emblem(n % 8), Random(n))) for n in range(32)]

    def loosens(method):
        found = db.tune(method, known, generations=2, samples=32, dry_run=True).parameters
        return any(found[name] < default for name, default in METHODS["copies"].defaults().items())

    assert loosens("copies") and not loosens("auto")


def test_reset_restores_one_method_or_all(mistuned):
    db, _ = mistuned
    db.collection.store_weights("csd3", POOR)
    db.reset_tuning("csd2")
    assert [db.info().parameters[name] for name in ("csd2", "csd3")] == [METHODS["csd2"].defaults(), POOR]
    db.reset_tuning()
    assert db.info().parameters["csd3"] == METHODS["csd3"].defaults()


def test_pictures_deleted_during_a_tune_are_passed_over(filled):
    def deleting(ids):
        return lambda news: news.stage == "searching" and filled.delete(ids)

    filled.collection.store_weights("csd2", POOR)
    result = filled.tune("csd2", progress=deleting([f"p{n:05}" for n in range(15)]), **QUICK)
    assert 0 < result.before.queries == result.after.queries < 30
    filled.collection.store_weights("csd2", POOR)
    with pytest.raises(BusyError, match="deleted meanwhile"):
        filled.tune("csd2", progress=deleting(list(filled.ids())), **QUICK)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"generations": 10**6}, LimitError, "generations"),
        ({"samples": 10**6}, LimitError, "samples"),
        ({"labels": [Label(["p00001"], like="p00000")]}, InvalidArgumentError, "at least two labels"),
        ({"labels": [Label(["a"], like="b")] * 2}, InvalidArgumentError, "'b' is a query, but neither"),
    ],
)
def test_a_mistake_is_named(db, arguments, error, cause):
    db.index(pictures.items(2))
    with pytest.raises(error, match=cause):
        db.tune("gmrf", **arguments)


def test_tuned_parameters_outlive_the_process(mistuned, tmp_path):
    db, known = mistuned
    result = db.tune("csd2", known, **QUICK)
    db.close()
    with palettedb.open(tmp_path / "db") as reopened:
        assert reopened.info().parameters["csd2"] == result.parameters != POOR
