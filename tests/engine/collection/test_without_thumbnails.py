"""A collection without thumbnails holds nothing of a picture, and so is small."""

import hashlib
import math
from functools import cache

import pytest

import palettedb
from palettedb import Item
from palettedb_core import batches
from pictures import jpeg
from traces import FEATURES, bytes_under, fill, pieces_in, traces

RECORDS = 3000  # with fewer, the lock file's 131 KB weigh more


def test_its_folder_and_its_backup_hold_no_picture(tmp_path):
    for name, schema in (("usual", {"features": FEATURES}), ("list", {"thumbnails": False})):
        with palettedb.open(tmp_path / name, **schema) as db:
            fill(db)
            db.backup(tmp_path / f"{name} backup")
    with palettedb.open(tmp_path / "usual") as usual:
        pieces = pieces_in(usual)
    assert {name for _, _, name in pieces} > {"thumbnail", "detail"}
    for suffix in ("", " backup"):
        assert traces(bytes_under(tmp_path / f"usual{suffix}"), pieces) == {"JPEG", *pieces}
        assert traces(bytes_under(tmp_path / f"list{suffix}"), pieces) == set()


@cache
def _description(seed):
    return next(palettedb.describe([Item("any", jpeg(seed))], thumbnails=False)).description


def picture(number):
    """Decoding is what takes the time, so most come described."""
    return {"image": jpeg(number)} if number < 100 else {"description": _description(number % 100)}


def bare_hash(number):
    return {"pdq": hashlib.sha256(b"%d" % number).hexdigest()}


@pytest.mark.parametrize("content", [picture, bare_hash])
def test_it_takes_under_300_bytes_a_record(tmp_path, content, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_SECONDS", math.inf)  # a busy machine would cut short segments
    with palettedb.open(tmp_path / "db", thumbnails=False) as db:
        assert db.index(Item(f"case/{n:06}.jpg", **content(n)) for n in range(RECORDS)).indexed == RECORDS
        db.backup(tmp_path / "backup")
    for folder in ("db", "backup"):
        assert sum(path.stat().st_size for path in (tmp_path / folder).iterdir()) / RECORDS < 300
