"""In a large collection, a search reads parts of the long arrays and verifies none of them."""

import numpy as np
import pytest

import palettedb
from palettedb.methods import registry
from palettedb_storage import reading
from pictures import items, synthetic


@pytest.fixture
def folder(tmp_path, monkeypatch):
    with palettedb.open(tmp_path / "db") as db:
        db.index(items(128))
    monkeypatch.setattr(reading, "MANY_ROWS", 1)
    monkeypatch.setattr(reading, "LONG_ARRAY_BYTES", 4096)
    return tmp_path / "db"


def test_skimmed_arrays_give_the_answers_of_verified_ones(folder):
    query = synthetic(3).rotate(10)
    with palettedb.open(folder) as db:
        skimmed = [db.query(query, method=method) for method in registry.METHODS]
        with db.collection.snapshot() as snapshot:
            part, *_ = snapshot._reader.revision.parts
            assert {"copies.word_lists", "copies.codes", "similar.vector"} <= part.unverified
            assert not part.unverified & {"copies.word_starts", "copies.outline", "identity.digest"}
        db.verify_all_reads()
        assert skimmed == [db.query(query, method=method) for method in registry.METHODS]
        assert skimmed[0][0].id == "p00003"


@pytest.mark.parametrize("name", [name for feature in registry.FEATURES for name in feature.skimmed])
def test_noise_in_a_skimmed_array_makes_no_false_copy_and_check_finds_it(folder, name):
    with palettedb.open(folder) as db, db.collection.snapshot() as snapshot:
        content = snapshot.view.segments.arrays[0][name].tobytes()
        extent = snapshot._reader.pages.extent(
            "arrays", reading.layout.array_key(snapshot._reader.revision.parts[0].group, name)
        )
    with (folder / "data.mdb").open("r+b") as file:
        file.seek(extent.offset + reading.layout.ARRAY_HEADER_BYTES)
        file.write(np.random.default_rng(0).bytes(len(content)))
    with palettedb.open(folder) as db:
        for method in ("auto", "region", "gmrf"):
            assert {hit.id for hit in db.query(synthetic(3).rotate(10), method=method) if hit.is_copy} <= {
                "p00003"
            }
        assert any(name in problem for problem in db.check().problems)
