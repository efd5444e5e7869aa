"""A database that an earlier release wrote opens whole."""

import json
import lzma
from pathlib import Path

import pytest

import palettedb
from fixtures.make_format_fixture import contents
from palettedb_storage import FORMAT_VERSION
from pictures import items, jpeg

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_database_of_each_format_opens_whole(tmp_path, version):
    (tmp_path / "data.mdb").write_bytes(lzma.decompress((FIXTURES / f"format-{version}.mdb.xz").read_bytes()))
    expected = json.loads((FIXTURES / f"format-{version}.json").read_text())
    with palettedb.open(tmp_path, create=False) as db:
        assert db.check() == palettedb.CheckReport(17)
        assert repr(contents(db)) == repr(expected)
        assert (db.info().palette_fitted, db.info().parameters["gmrf"]["r1"]) == (True, 1.25)
        assert list(db.ids({"n": {"lt": 5}, "even": {"ne": True}})) == ["p1", "p5"]
        assert list(db.ids({"tags": 2.5})) == ["Füße/写真 (1).jpg"]
        for method in palettedb.METHODS:
            assert [db.query(jpeg(n), 1, method)[0].id for n in (0, 12, 21)] == ["p0", "p12", "x" * 600]
        db.index(items(70, 100))
        assert db.delete([f"p{n}" for n in range(8)]) == 7
        assert db.check() == palettedb.CheckReport(80)
