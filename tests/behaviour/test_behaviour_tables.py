"""Tables go in and come out, and `across` finds leaks."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import palettedb
from palettedb import InvalidArgumentError, Item
from pictures import encoded, jpeg, photo, synthetic
from shards import hugging_face


@pytest.mark.parametrize(
    "given",
    [
        lambda table: table,
        lambda table: table.to_batches()[0],
        lambda table: table.to_reader(1),
        lambda table: table.to_pandas(),
        lambda table: table.to_pandas().set_index("id"),
        lambda table: palettedb.items_of(table.to_pylist()),
    ],
    ids=["table", "batch", "reader", "frame", "indexed frame", "rows"],
)
def test_a_table_is_indexed_with_its_plain_columns_as_metadata(api, given):
    table = hugging_face(
        [{"bytes": jpeg(1), "path": "one.jpg"}, jpeg(2)],
        id=[7, 8],
        price=[1.5, None],
        tags=[["red", "old"], []],
        made=[datetime.date(2024, 1, 31), None],
        embedding=[[0.5, 0.25], [0.1, 0.2]],
        box=[{"x": 1}, {"x": 2}],
    )
    report = api.index(given(table))
    assert (report.indexed, report.failed) == (2, [])
    assert api.get("7").metadata == {
        "price": 1.5,
        "tags": ["red", "old"],
        "made": "2024-01-31",
        "path": "one.jpg",
    }
    assert api.get("8").metadata == {"tags": []}
    assert api.query(jpeg(2), k=1)[0].id == "8"


def test_a_frame_may_hold_paths_images_or_arrays(api, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(jpeg(1))
    api.index(pd.DataFrame({"path": [str(path)], "n": [1]}))
    api.index(pd.DataFrame({"key": ["b", "c"], "picture": [synthetic(2), np.asarray(synthetic(3))]}))
    assert list(api.ids()) == [str(path), "b", "c"]
    assert api.get(str(path)).path == str(path)


def test_a_picture_value_of_hugging_face_is_its_bytes_or_else_its_path(api, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(jpeg(1))
    api.index(
        [Item("a", {"bytes": None, "path": str(path)}), Item("b", {"bytes": jpeg(2), "path": str(path)})]
    )
    assert [api.get(id).path for id in "ab"] == [str(path), ""]
    assert api.query({"bytes": jpeg(2), "path": None}, k=1)[0].id == "b"
    (failure,) = api.index([Item("c", {"bytes": None, "path": None})]).failed
    assert failure.reason == "not_a_picture"


def test_a_bad_row_is_named_and_stops_no_other(api):
    report = api.index(
        hugging_face([jpeg(1), None, jpeg(3)[:40], jpeg(4), jpeg(5)], id=["a", "b", "c", None, "e"])
    )
    assert list(api.ids()) == ["a", "e"]
    assert [f"row {n}" in each.message for n, each in enumerate(report.failed, 1)] == [True] * 3


def test_a_number_that_no_field_holds_is_kept_as_text(api):
    api.index(hugging_face([jpeg(1)], id=["a"], hash=pa.array([2**64 - 1], pa.uint64()), far=[np.inf]))
    api.index(hugging_face([jpeg(2)], id=["b"], exact=[decimal.Decimal("0.12345678901234567891")]))
    assert api.get("a").metadata == {"hash": "18446744073709551615", "far": "inf"}
    assert api.get("b").metadata == {"exact": "0.12345678901234567891"}


def test_no_row_replaces_another(api):
    api.index(hugging_face([jpeg(1), jpeg(2), jpeg(3)], id=["7", "7", "7#2"]))
    assert list(api.ids()) == ["7", "7#2", "7#2#2"]
    api.index(hugging_face([jpeg(4)]))
    assert [each.reason for each in api.index(hugging_face([jpeg(5)])).failed] == ["id_taken"]
    api.index(palettedb.items_of(hugging_face([jpeg(5)]), prefix="test"))
    assert [api.query(jpeg(n), k=1)[0].id for n in (4, 5)] == ["0", "test/0"]


def test_splits_that_share_ids_do_not_replace_one_another(api):
    api.index(hugging_face([jpeg(1), jpeg(2)], id=[0, 1], split=["train"] * 2))
    report = api.index(hugging_face([jpeg(1), jpeg(3)], id=[0, 1], split=["test"] * 2))
    assert [each.reason for each in report.failed] == ["id_taken"] * 2 and api.count({"split": "train"}) == 2


def test_a_value_that_cannot_be_stored_costs_only_its_field(db):
    late = pa.array([2**62], pa.timestamp("us"))
    db.index(hugging_face([jpeg(1)], id=["a"], ocr=["word " * 50_000], late=late, label=["cat"]))
    assert db.get("a").metadata == {"label": "cat"}


def test_a_frames_index_is_columns_and_a_hash_is_no_picture(db, tmp_path):
    (path := tmp_path / "a.jpg").write_bytes(jpeg(1))
    frame = pd.DataFrame({"split": ["test"], "id": ["a"], "path": [str(path)], "md5": [bytes(16)]})
    db.index(frame.set_index(["split", "id"]))
    assert db.get("a").metadata == {"split": "test"}


def test_columns_are_named_where_they_cannot_be_found(db):
    table = pa.table({"front": [jpeg(1)], "back": [jpeg(2)], "sku": ["a"]})
    with pytest.raises(InvalidArgumentError, match="'front', 'back' may all hold pictures"):
        db.index(table)
    with pytest.raises(InvalidArgumentError, match="no column 'SKU'"):
        db.index(palettedb.items_of(table, picture_column="back", id_column="SKU"))
    with pytest.raises(InvalidArgumentError, match="none of 'sku' holds pictures"):
        db.index(table.select(["sku"]))
    db.index(palettedb.items_of(table, picture_column="back", id_column="sku"))
    assert db.query(jpeg(2), level="identical")[0].id == "a"


@pytest.fixture
def splits(api):
    pictures = {
        "cat": (encoded(photo("chelsea"), quality=95), "train"),
        "cat again": (encoded(photo("chelsea"), quality=80), "test"),
        "cup": (encoded(photo("coffee"), quality=95), "train"),
        "cup at 224": (encoded(photo("coffee").resize((224, 224)), quality=90), "test"),
        "twin": (jpeg(1), 1),
        "other twin": (jpeg(1), "1"),
        "loose": (jpeg(2), None),
        "placed": (jpeg(2), "test"),
    }
    api.index(Item(id, file, {"split": split, "more": id}) for id, (file, split) in pictures.items())
    return api


def test_across_lists_only_the_groups_that_differ_in_the_field(splits):
    assert len(splits.duplicates()) == 3
    leaks = splits.duplicates(across="split")
    assert [[(it.id, it.metadata) for it in group.members] for group in leaks] == [
        [("cat", {"split": "train"}), ("cat again", {"split": "test"})],
        [("loose", {}), ("placed", {"split": "test"})],
    ]


def test_a_resize_to_a_square_is_a_leak_only_at_edited(splits):
    assert ("cup", "cup at 224") in [group.ids for group in splits.duplicates(level="edited", across="split")]
    assert "cup" not in [group.keeper for group in splits.duplicates(across="split")]


def test_a_misspelt_field_does_not_pass_for_no_leaks(splits):
    with pytest.raises(InvalidArgumentError, match="no picture has the field 'splti'"):
        splits.duplicates(across="splti")
    with pytest.raises(InvalidArgumentError, match="must not be empty"):
        splits.duplicates(across="")


def test_groups_are_a_flat_table(splits):
    table = palettedb.table(splits.duplicates(across="split"))
    assert table.select(["group", "id", "keeper", "relation", "role", "split"]).to_pydict() == {
        "group": [1, 1, 2, 2],
        "id": ["cat", "cat again", "loose", "placed"],
        "keeper": ["cat", "cat", "loose", "loose"],
        "relation": ["identical", "same", "identical", "identical"],
        "role": ["keep", "spare"] * 2,
        "split": ["train", "test", None, "test"],
    }
    assert palettedb.table([], across="split").schema == table.schema


def test_hits_are_a_flat_table(api):
    api.index(
        [Item("a", jpeg(1), {"n": 1, "id": "x", "mixed": 1}), Item("b", jpeg(2), {"n": 2.5, "mixed": "two"})]
    )
    table = palettedb.table(api.query(jpeg(1)))
    assert table.select(["id", "is_copy", "n", "metadata.id", "mixed"]).to_pydict() == {
        "id": ["a", "b"],
        "is_copy": [True, False],
        "n": [1.0, 2.5],
        "metadata.id": ["x", None],
        "mixed": ["1", "two"],
    }
    batch = palettedb.table(api.query_batch([jpeg(2), b"junk", jpeg(1)], k=1))
    assert batch.select(["query", "id"]).to_pydict() == {"query": [0, 2], "id": ["b", "a"]}
    assert palettedb.table(api.query(jpeg(3), level="same")).column_names[:3] == ["id", "relation", "score"]
    with pytest.raises(InvalidArgumentError, match="table takes"):
        palettedb.table(api.info())
