import re
from pathlib import Path

import lmdb
import pytest

import palettedb
from palettedb import NotFoundError, StorageError
from paths import ROOT
from pictures import items, jpeg


def shop(path, **options):
    return lmdb.open(str(path), **{"map_size": 2**26, "max_dbs": 7, **options})


def contents(env, db=None):
    with env.begin(db=db) as txn:
        return dict(txn.cursor())


@pytest.mark.parametrize("options", [{}, {"subdir": False}, {"writemap": True}, {"lib_version": 1}])
def test_attach_adds_search_and_leaves_the_rest_alone(tmp_path, options):
    with shop(tmp_path / "shop", **options) as env:
        products = env.open_db(b"products")
        with env.begin(write=True) as txn:
            txn.put(b"sku-1", b"a chair", db=products)
            txn.put(b"setting", b"on")
        with palettedb.attach(env) as db:
            db.index(items(70))
            db.delete("p00001")
        assert contents(env, products) == {b"sku-1": b"a chair"}
        assert contents(env)[b"setting"] == b"on"
        assert sum(key.startswith(b"palettedb.") for key in contents(env)) == len(contents(env)) - 2 == 6
    with shop(tmp_path / "shop", **options) as env, palettedb.attach(env) as db:
        assert db.query(jpeg(5), 1, "similar")[0].id == "p00005"
        assert db.check() == palettedb.CheckReport(69)


def test_searches_follow_the_application_when_it_grows_its_map(tmp_path):
    with shop(tmp_path / "shop", map_size=3 * 2**19) as env, palettedb.attach(env) as db:
        db.index(items(70))
        hits = db.query(jpeg(5), 5, "similar")
        with pytest.raises(StorageError) as raised:
            db.index(items(250, 70))
        assert raised.value.reason == "map_full"
        env.set_mapsize(2**34)
        assert db.query(jpeg(5), 5, "similar") == hits
        assert db.index(items(250, 70)).indexed == 250


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_dbs": 0}, "max_dbs"),
        ({"max_dbs": 3}, "max_dbs"),
        ({"readonly": True}, "read-only"),
        ({"lock": False}, "lock"),
    ],
)
def test_an_environment_that_cannot_serve_is_refused_unchanged(tmp_path, options, cause):
    shop(tmp_path).close()
    with shop(tmp_path, **options) as env:
        with pytest.raises(StorageError, match=cause) as raised:
            palettedb.attach(env)
        assert (raised.value.reason, contents(env)) == ("cannot_attach", {})


def test_a_clashing_key_is_refused_and_kept(tmp_path):
    with shop(tmp_path) as env:
        with env.begin(write=True) as txn:
            txn.put(b"palettedb.tail", b"ours")
        with pytest.raises(StorageError, match="keys of its own"):
            palettedb.attach(env)
        assert contents(env) == {b"palettedb.tail": b"ours"}


def test_misuse_is_an_error_and_not_a_hang(tmp_path):
    with pytest.raises(StorageError, match="takes an open"):
        palettedb.attach(str(tmp_path))
    with shop(tmp_path) as env:
        db = palettedb.attach(env)
        with env.begin(write=True), pytest.raises(StorageError, match="write transaction"):
            db.index(items(1))
    with pytest.raises(StorageError):
        db.count()
    with pytest.raises(StorageError, match="cannot attach"):
        palettedb.attach(env)


def test_kept_errors_hold_no_reader_slots(tmp_path):
    with shop(tmp_path, max_readers=4) as env, palettedb.attach(env) as db:
        kept = []
        for call in [db.thumbnail, lambda id: db.query(like=id), lambda id: db.set_metadata(id, {})] * 6:
            with pytest.raises(NotFoundError) as raised:
                call("nobody")
            kept.append(raised.value)


def test_open_leaves_the_data_of_another_program_alone(tmp_path):
    shop(tmp_path).close()
    with pytest.raises(NotFoundError, match="attach"):
        palettedb.open(tmp_path)
    with shop(tmp_path) as env:
        assert contents(env) == {}


def test_the_examples_of_the_manual_run(tmp_path, monkeypatch, capsys):
    manual = (ROOT / "docs" / "api.md").read_text()
    monkeypatch.chdir(tmp_path)
    for name in ("chair.jpg", "photo.jpg"):
        Path(name).write_bytes(jpeg(0))
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example, {})
    printed = capsys.readouterr().out
    assert "sku-1 1.0 True" in printed and "Oak chair 1.0" in printed
