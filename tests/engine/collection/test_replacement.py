"""When, and against what, a new file under a known id is judged."""

import pytest
from PIL import ImageOps

from animations import film
from palettedb.collection import replacement
from palettedb_core import Item, StorageError
from palettedb_storage import layout
from pictures import encoded, jpeg, synthetic

EDIT = encoded(ImageOps.mirror(synthetic(0)))


@pytest.mark.parametrize(("first", "meanwhile", "kept"), [(0, 1, {}), (1, 0, {"from": "meanwhile"})])
def test_a_write_can_land_during_the_verdict_and_is_judged_in_its_turn(
    db, monkeypatch, first, meanwhile, kept
):
    db.index([Item("a", jpeg(first), {"from": "first"})])
    finds = replacement._finds

    def write_and_judge(*arguments):
        monkeypatch.undo()
        db.index([Item("a", jpeg(meanwhile), {"from": "meanwhile"})])
        return finds(*arguments)

    monkeypatch.setattr(replacement, "_finds", write_and_judge)
    report = db.index([Item("a", EDIT, origin="card")], merge_metadata=True, replace_other_origins=True)
    assert (db.get("a").metadata, report.replaced) == (kept, int(not kept))


def test_new_ids_and_taken_ones_are_not_looked_up_again(db, monkeypatch):
    db.index([Item("a", jpeg(0), origin="here")])
    monkeypatch.setattr(db.collection, "entry", None)
    report = db.index([Item("a", EDIT, origin="there"), Item("b", jpeg(1))], merge_metadata=True)
    assert (report.indexed, [each.reason for each in report.failed]) == (1, ["id_taken"])


def test_a_record_whose_picture_is_damaged_can_be_replaced(db, monkeypatch):
    def damaged(id):
        raise StorageError("a checksum is wrong", "corrupt")

    db.index([Item("a", jpeg(0))])
    monkeypatch.setattr(db.collection, "entry", damaged)
    assert db.index([Item("a", jpeg(1))]).replaced == 1


def test_indexing_a_file_again_mends_a_later_frame(db):
    db.index([item := Item("film", film([1, 2]))])
    with db.collection.write() as writer:
        (later,) = writer.record_value(writer.serial("film")).later
        writer.txn.put(layout.chunk_key(later, 0), b"spoilt", db=writer.tables.thumbnails)
    assert db.check().problems
    assert (db.index([item]).unchanged, db.check().problems) == (0, ())
