"""Damaged bytes give `corrupt`, `check` lists them, and no process dies of them."""

import json
import os
import re
from contextlib import closing

import pytest

from palettedb_core import StorageError
from palettedb_storage import back_up, compact, layout
from palettedb_storage.factory import unheard
from palettedb_storage.layout import array_key, number_key
from plain_store import column, contents, delete, fill, open_store, overwrite, problems, put
from processes import running

TRIALS = int(os.environ.get("PALETTEDB_TEST_DAMAGE", "4"))  # of each harm


@pytest.fixture
def store(tmp_path):
    """A segment of four rows in group 1, and a row in the tail."""
    with closing(open_store(tmp_path / "db", (3, 8, 20))) as opened:
        put(opened, (opened.features.entry(str(n), n, {"tag": "red"}) for n in range(4)))
        fill(opened, [4], extras={"fine": b"detail"})
        assert problems(opened) == []
        yield opened


def corrupt(match=None):
    return pytest.raises(StorageError, match=match, check=lambda error: error.reason == "corrupt")


def test_every_stored_value_has_a_checksum(store):
    delete(store, ["1"])
    with store.records() as records:
        every = [(table, key) for table in layout.Tables._fields for key in records.keys(table)]
    assert {table for table, _ in every} == set(layout.Tables._fields)

    def flip(table, key, at):
        with store.records(write=True) as records:
            value = bytearray(records.raw(table, key))
            value[int(at * (len(value) - 1))] ^= 4
            records.txn.put(key, value, db=getattr(records.tables, table))

    for table, key in every:
        for at in (0, 0.5, 1) if key not in (layout.FORMAT, layout.ANCHOR) else ():
            flip(table, key, at)
            assert "fails its checksum" in "".join(problems(store)), (table, key)
            flip(table, key, at)
    assert problems(store) == []


def dropped(table, key):
    return lambda records: records.txn.delete(key, db=getattr(records.tables, table))


def retagged(records):
    value = bytes(records.value("records", number_key(1)))
    records.put_value("records", number_key(1), value.replace(b"red", b"tan"))


@pytest.mark.parametrize(
    ("harm", "finding"),
    [
        (dropped("ids", b"2"), "table ids has 4"),
        (dropped("records", number_key(4)), "record of serial 4 is missing"),
        (dropped("tail", number_key(4)), "the rows call for 4"),
        (dropped("arrays", array_key(1, "plain.wide")), "'plain.wide' of group 1 is missing"),
        (dropped("thumbnails", layout.chunk_key(3, 0)), "thumbnail of '3'"),
        (dropped("thumbnails", layout.extra_key(4, "fine", 0)), "extra 'fine' of '4'"),
        (lambda records: records.put_value("ids", b"2", number_key(3)), "does not lead"),
        (lambda records: records.put_value("records", number_key(9), b""), "table records has 6"),
        (lambda records: records.put_value("arrays", array_key(9, "x"), bytes(48)), "belongs to nothing"),
        (retagged, "filter terms"),
    ],
)
def test_check_finds_parts_that_disagree(store, harm, finding):
    with store.records(write=True) as records:
        harm(records)
    assert finding in "\n".join(problems(store))


@pytest.mark.parametrize(
    ("old", "new"), [(b'"tag":"red"', b'"tag":"rad"'), (bytes([2]) * 3000, bytes([2]) * 2999 + b"\3")]
)
def test_nothing_copies_damage_under_a_fresh_checksum(store, tmp_path, old, new):
    overwrite(tmp_path / "db", old, new)
    with corrupt():
        contents(store)
    with corrupt("the write is stored, but the merge"):
        delete(store, ["0", "1"])
    with corrupt("db' is damaged"):
        back_up(store, tmp_path / "copy", unheard)
    with corrupt():
        compact(store, unheard)
    assert problems(store) and not any((tmp_path / "copy").iterdir())


def test_a_node_that_runs_into_the_next_is_never_moved(store, tmp_path):
    key = layout.chunk_key(3, 0)
    overwrite(tmp_path / "db", b"\0\0\x08\0" + key, b"\0\0\x48\0" + key)  # the key's length
    assert "of the table thumbnails" in problems(store)[0]
    with corrupt():
        delete(store, ["2"])


def test_no_id_looks_absent_for_a_damaged_key(tmp_path):
    def outcomes(ids):
        with closing(open_store(tmp_path, wide=1, readonly=True)) as store, store.records() as records:
            for id in ids:
                try:
                    yield "absent" if records.serial(id) is None else "found"
                except StorageError as error:
                    yield error.reason

    ids = [f"{n:03}".ljust(400, "x") for n in range(200)]  # long, for a tree of three levels
    with closing(open_store(tmp_path, wide=1)) as store:
        put(store, (store.features.entry(id, 0) for id in ids))
    assert set(outcomes(["0", "a", *(id[:9] for id in ids)])) == {"absent"}
    whole, seen = (tmp_path / "data.mdb").read_bytes(), set()
    for id in ids[:40]:
        for key in re.finditer(b"\x90\x01" + id.encode(), whole):  # after its length, in a leaf or a branch
            for byte in b" ~":
                data = bytearray(whole)
                data[key.start() + 4] = byte
                (tmp_path / "data.mdb").write_bytes(data)
                seen.update(outcomes(ids[:50]))
    assert seen == {"found", "corrupt"}


def test_looking_for_an_absent_id_steps_onto_no_zeroed_page(tmp_path):
    ids = [f"{n:03}".ljust(400, "x") for n in range(200)]
    with closing(open_store(tmp_path, wide=1)) as store:
        put(store, (store.features.entry(id, 0) for id in ids))
        with store.records() as records:
            pages = [records.pages.extent("ids", id.encode()).offset // 4096 for id in ids]
    whole = (tmp_path / "data.mdb").read_bytes()
    for page in set(pages):
        (tmp_path / "data.mdb").write_bytes(whole[: page * 4096] + bytes(4096) + whole[(page + 1) * 4096 :])
        before = ids[max(0, pages.index(page) - 1)] + "x"
        with closing(open_store(tmp_path, wide=1)) as store, corrupt(), store.records() as records:
            records.serial(before)


def test_a_damaged_record_can_be_deleted(store, tmp_path):
    overwrite(tmp_path / "db", b'{"n":4}', b'{"n":5}')
    assert problems(store) and delete(store, ["4"]) == 1 and problems(store) == []


def test_a_long_column_is_searched_unread_but_never_copied_unverified(store, tmp_path, monkeypatch):
    monkeypatch.setattr("palettedb_storage.reader.LONG_ARRAY_BYTES", 10_000)
    monkeypatch.setattr("palettedb_storage.reader.MANY_ROWS", 1)
    overwrite(tmp_path / "db", bytes([2]) * 3000, bytes([9]) * 3000)
    with store.read() as reader:
        assert column(reader, "plain.wide")[:, -1].tolist() == [0, 1, 9, 3, 4]
        with corrupt():
            reader.entry(0)
    assert problems(store)
    with corrupt(), store.read() as reader:
        column(reader, "plain.wide")


@pytest.mark.parametrize("subject", ["Rows", "Pictures"])
def test_zeroed_pages_and_flipped_bits_kill_nothing_and_change_no_answer_unreported(subject):
    with running("damaging.py", subject, TRIALS) as process:
        whole, *trials = map(json.loads, process.stdout)
    assert len(trials) == 2 * TRIALS and whole["check"] == {"problems": []} and "answer" in whole["read"]
    refused = {"error": "corrupt"}
    for trial in trials:
        assert "problems" in trial["check"] or trial["check"] == refused, trial
        assert trial["write"] in (whole["write"], refused), trial
        assert trial["read"] in (whole["read"], refused), trial
        assert trial["read"] == whole["read"] or trial["check"] != whole["check"], trial
    assert any(trial["read"] == refused for trial in trials)
