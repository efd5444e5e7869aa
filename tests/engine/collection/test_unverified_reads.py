"""In a large collection, a search reads parts of the long arrays and verifies none of them."""

from itertools import chain

import numpy as np
import pytest

import palettedb
from palettedb.indexes import ivf
from palettedb.methods import registry
from palettedb.methods.similar import method as similar
from palettedb_core.errors import StorageError
from palettedb_storage import layout, reader
from pictures import items, synthetic

UNVERIFIED = [name for feature in registry.FEATURES for name in feature.unverified]
ONLY_JOINT = (".leaves", ".entries")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    with palettedb.open(tmp_path / "db") as db:
        db.index(items(128))
    monkeypatch.setattr(reader, "MANY_ROWS", 1)
    monkeypatch.setattr(reader, "LONG_ARRAY_BYTES", 4096)
    return tmp_path / "db"


def test_unverified_arrays_give_the_answers_of_verified_ones(folder):
    query = synthetic(3).rotate(10)
    with palettedb.open(folder) as db:
        unverified = [db.query(query, method=method) for method in palettedb.METHODS]
        with db.collection.snapshot() as snapshot:
            part, *_ = snapshot._reader.revision.parts
            assert {"copies.word_lists", "copies.codes", "similar.vector"} <= part.unverified
            assert not part.unverified & {"copies.word_starts", "copies.outline", "identity.digest"}
        db.verify_all_reads()
        assert unverified == [db.query(query, method=method) for method in palettedb.METHODS]
        assert unverified[0][0].id == "p00003"


def extent_of(folder, name, group=lambda revision: revision.parts[0].group):
    with palettedb.open(folder) as db, db.collection.snapshot() as snapshot:
        reader = snapshot._reader
        return reader.pages.extent("arrays", layout.array_key(group(reader.revision), name))


def overwrite(folder, offset, content):
    with (folder / "data.mdb").open("r+b") as file:
        file.seek(offset)
        file.write(content)


def assert_noise_is_harmless_and_found(folder, name, offset, length):
    noise = np.random.default_rng(0).bytes(length - layout.ARRAY_HEADER_BYTES - layout.CHECKSUM_BYTES)
    overwrite(folder, offset + layout.ARRAY_HEADER_BYTES, noise)
    with palettedb.open(folder, readonly=True) as db:
        hits = [db.query(synthetic(3).rotate(10), method=method) for method in ("auto", "gmrf", "region")]
        assert len(hits[0]) == 10 and all(hit.id == "p00003" for hit in chain(*hits) if hit.is_copy)
        assert any(name in problem for problem in db.check().problems)


@pytest.mark.parametrize("name", [name for name in UNVERIFIED if not name.endswith(ONLY_JOINT)])
def test_noise_in_an_unverified_array_crashes_no_search_and_check_finds_it(folder, name):
    assert_noise_is_harmless_and_found(folder, name, *extent_of(folder, name))


@pytest.mark.parametrize("name", [name for name in UNVERIFIED if name.endswith((*ONLY_JOINT, ".vectors"))])
def test_nor_does_noise_in_a_joint_index(tmp_path, monkeypatch, name):
    with palettedb.open(tmp_path) as db:
        db.collection.store.sizes, pictures = (4, 16, 32), list(items(128))
        for start in range(0, 128, 32):
            db.index(pictures[start : start + 32])
    monkeypatch.setattr(reader, "MANY_ROWS", 1)
    monkeypatch.setattr(reader, "LONG_ARRAY_BYTES", 0)
    monkeypatch.setattr(similar, "EXACT_ROWS", 0)
    monkeypatch.setattr(ivf, "nearest", lambda *given, nearest=ivf.nearest: nearest(*given[:4], 100))
    extent = extent_of(tmp_path, f"{name}#0", lambda revision: revision.manifest.joint[0].group)
    assert_noise_is_harmless_and_found(tmp_path, name, *extent)


@pytest.mark.parametrize(("place", "byte"), [(4, b","), (6, b"8"), (11, b"\2"), (13, b"\xff")])
def test_a_damaged_header_is_reported(folder, place, byte):
    overwrite(folder, extent_of(folder, "copies.word_lists").offset + place, byte)
    with palettedb.open(folder) as db, pytest.raises(StorageError, match="word_lists"):
        db.query(synthetic(3).rotate(10))
