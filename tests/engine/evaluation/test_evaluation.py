import io

import pytest

import palettedb
import pictures
from palettedb.evaluation.edits import EDITS
from palettedb.evaluation.metrics import Outcome, summarise
from palettedb_core import InvalidArgumentError, Item, Label, Metrics, labels
from palettedb_core.errors import LimitError

REDS = {"red/1": (200, 0, 0), "red/2": (201, 0, 0), "blue/1": (0, 0, 200), "blue/2": (0, 0, 201)}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with palettedb.open(tmp_path_factory.mktemp("evaluation") / "db") as db:
        db.index(pictures.items(30))
        yield db


def test_the_measures_agree_with_a_worked_example():
    # NG is 2, 1 and 1, so K is 4 for each. NMRR: (3 - 1.5) / 3.5, then 0, then (5 - 1) / 4.
    found = summarise([Outcome([1, 7], 2), Outcome([1], 1), Outcome([11], 1)])
    assert (found.queries, found.acc_at_1, found.acc_at_10) == (3, 2 / 3, 2 / 3)
    assert found.anmrr == pytest.approx((1.5 / 3.5 + 0 + 1) / 3)
    assert found.mean_average_precision == pytest.approx(((1 + 2 / 7) / 2 + 1 + 1 / 11) / 3)


def test_perfect_and_hopeless_searches_reach_the_ends_of_each_scale():
    assert summarise([Outcome([1, 2, 3], 3)]) == Metrics(1, 1, 1, 0, 1)
    assert summarise([Outcome([], 3)]) == Metrics(1, 0, 0, 1, 0)


def test_without_labels_each_kind_of_edit_is_reported(stored):
    report = stored.evaluate(samples=2 * len(EDITS))
    assert report.method == "auto"
    assert {kind: metrics.queries for kind, metrics in report.groups.items()} == dict.fromkeys(EDITS, 2)
    assert report.overall.acc_at_1 > 0.9


def test_the_report_is_seeded_and_shows_what_a_method_is_blind_to(stored):
    report = stored.evaluate("gmrf", samples=110, seed=1)
    assert report.groups["mirror"].acc_at_1 == 1 > report.groups["grey"].acc_at_1
    assert report == stored.evaluate("gmrf", samples=110, seed=1) != stored.evaluate("gmrf", samples=110)


def test_a_stored_twin_does_not_count_against_an_edit(db):
    db.index(Item(f"{n}{twin}", pictures.jpeg(n)) for n in range(3) for twin in "ab")
    assert db.evaluate("gmrf").groups["mirror"] == Metrics(6, 1, 1, 0, 1)


def test_the_ranks_are_those_of_a_query(stored):
    image = pictures.synthetic(99)
    third = stored.query(image, method="csd2")[2].id
    assert stored.evaluate("csd2", [Label([third], image)]).overall == Metrics(1, 0, 1, 1, 1 / 3)


def test_a_stored_query_is_left_out_of_its_own_results_by_id_and_by_file(db):
    files = {id: pictures.encoded(pictures.solid(color), "PNG") for id, color in REDS.items()}
    db.index(Item(id, file) for id, file in files.items())
    report = db.evaluate("similar", labels.from_folders(db.ids()))
    assert report.groups == dict.fromkeys(["blue", "red"], Metrics(2, 1, 1, 0, 1))
    assert db.evaluate("similar", [Label(["red/2"], files["red/1"])]).overall.acc_at_1 == 1


def test_labels_that_cannot_be_used_are_named_and_the_rest_are_measured(stored, tmp_path):
    upload = io.BytesIO(b"text")
    upload.name = "upload.jpg"
    report = stored.evaluate(
        "gmrf",
        [
            Label(["p00001", "gone"], pictures.jpeg(1)),
            Label(["p00002"], tmp_path / "missing.jpg"),
            Label(["p00002"], upload),
            Label(["p00003"], like="typo"),
            Label(["p00004"], like="p00004"),
        ],
    )
    assert report.overall == Metrics(1, 1, 1, 0, 1)
    assert [(failure.id, failure.reason) for failure in report.failed] == [
        ("gone", "not_found"),
        (str(tmp_path / "missing.jpg"), "unreadable"),
        ("upload.jpg", "not_a_picture"),
        ("typo", "not_found"),
        ("p00004", "no_relevant"),
    ]


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"method": "sift"}, InvalidArgumentError, "unknown method 'sift'"),
        ({"labels": "labels.csv"}, InvalidArgumentError, "from_csv"),
        ({"labels": []}, InvalidArgumentError, "empty"),
        ({"labels": [("a", "b")]}, InvalidArgumentError, "label 1 is a tuple"),
        ({"labels": [Label("p00001", like="p00002")]}, InvalidArgumentError, "list of ids"),
        ({"labels": [Label(["p00001"])]}, InvalidArgumentError, "either an image or a stored id"),
        ({"labels": [Label(["gone"], like="p00002")]}, InvalidArgumentError, "'gone' is labelled relevant"),
        ({"samples": 0}, InvalidArgumentError, "samples"),
        ({"samples": 10**9}, LimitError, "samples"),
        ({"seed": -1}, InvalidArgumentError, "seed"),
    ],
)
def test_a_mistake_is_named(stored, arguments, error, cause):
    with pytest.raises(error, match=cause):
        stored.evaluate(**arguments)


def test_an_empty_database_cannot_be_measured(db):
    with pytest.raises(InvalidArgumentError, match="is empty"):
        db.evaluate()
