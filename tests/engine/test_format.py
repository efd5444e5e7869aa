"""A database that an earlier release wrote opens whole."""

import hashlib
import json
import lzma
import shutil
from pathlib import Path
from typing import ClassVar

import lmdb
import numpy as np
import pytest
from PIL import ImageOps

import palettedb
from animations import animation
from make_format_fixture import PHOTOS, contents, fitted_files
from palette_changes import rolled, row_fits_palettes
from palettedb import METHODS, StorageError
from palettedb.methods import registry
from palettedb.methods.base import Feature
from palettedb_storage import FORMAT_VERSION, formats, layout
from paths import FIXTURES
from pictures import encoded, items, jpeg, photo, synthetic
from plain_store import overwrite
from processes import running

FORMATS = range(1, FORMAT_VERSION + 1)


def unpack(version, folder):
    """Gives what it holds."""
    (folder / "data.mdb").write_bytes(lzma.decompress((FIXTURES / f"format-{version}.mdb.xz").read_bytes()))
    return json.loads((FIXTURES / f"format-{version}.json").read_text()) if version in FORMATS else None


def state(folder, key, change=None):
    with lmdb.open(str(folder), max_dbs=8) as env, env.begin(write=True) as txn:
        value = txn.get(key, db=(table := env.open_db(b"palettedb.state", txn)))
        if change:
            txn.put(key, change(value), db=table)
        return value


def refused(folder, reason, match=None, **options):
    before = (folder / "data.mdb").read_bytes()
    with pytest.raises(StorageError, match=match) as raised:
        palettedb.open(folder, **options)
    return raised.value.reason == reason and (folder / "data.mdb").read_bytes() == before


@pytest.mark.parametrize("version", FORMATS)
def test_a_database_of_each_format_opens_whole(tmp_path, version):
    expected = unpack(version, tmp_path)
    with palettedb.open(tmp_path, create=False) as db:
        assert db.check() == palettedb.CheckReport(len(expected))
        assert repr(contents(db)) == repr(expected)
        assert (db.info().palette_fitted, db.info().parameters["gmrf"]["r1"]) == (True, 1.25)
        assert list(db.ids({"n": {"lt": 5}, "even": {"ne": True}})) == ["p1", "p5"]
        assert list(db.ids({"tags": 2.5})) == ["Füße/写真 (1).jpg"]
        for method in METHODS:
            assert [db.query(jpeg(n), 1, method)[0].id for n in (0, 12, 21)] == ["p0", "p12", "x" * 600]
        db.index(items(70, 100))
        assert db.delete([f"p{n}" for n in range(8)]) == 7
        assert db.check() == palettedb.CheckReport(len(expected) + 63)


@pytest.mark.parametrize("version", FORMATS)
def test_edited_copies_find_the_pictures_of_each_format(tmp_path, version):
    """No digest helps here, and a turned crop is found by its stored keypoint codes alone."""
    originals = {f"p{n}": synthetic(n) for n in (0, 6, 12, 15)}
    originals |= {name: photo(name) for name in PHOTOS if version > 1}
    unpack(version, tmp_path)
    with palettedb.open(tmp_path, create=False) as db:
        for id, image in originals.items():
            resaved = encoded(image.resize((image.width * 9 // 10, image.height * 9 // 10)), quality=70)
            assert {db.query(resaved, 1, method)[0].id for method in METHODS} == {id}
            turned = ImageOps.crop(image.rotate(20, 3), image.height // 7)
            assert [hit.id for hit in db.query(turned, 1, "copies")] == [id]


def test_format_3_keeps_its_frames_and_its_hashes(tmp_path):
    unpack(3, tmp_path)
    with palettedb.open(tmp_path, create=False) as db:
        hit = db.query(synthetic(31), where={"title": "A film"})[0]
        assert (hit.id, hit.relation, hit.spans) == ("film", "edited", (palettedb.Span(0.1, 0.2, 0, 0),))
        assert [hit.id for hit in db.query(pdq="5a" * 31 + "5b")] == ["hash"]


def test_an_animation_known_by_its_first_frame_is_counted_and_filled_in(tmp_path):
    """0.2.0 stored `film`, a GIF of the pictures 1 and 2, with a TIFF of two pages and a still."""

    def relation(query):
        return db.query(query, where={"n": 1})[0].relation

    unpack("2-first-frames", tmp_path)
    film, other = (FIXTURES / "two-frames.gif").read_bytes(), animation([synthetic(1), synthetic(3)])
    assert palettedb.info(tmp_path).lacking_frames == 2
    with palettedb.open(tmp_path) as db:
        assert db.info().lacking_frames == 2 and db.get("film").frames == 1
        queries = film, synthetic(1), synthetic(2), other
        assert list(map(relation, queries)) == ["identical", "edited", "lookalike", "related"]
        report = db.index([palettedb.Item("film", film)], merge_metadata=True, skip_copies=True)
        assert (report.indexed, report.unchanged, report.replaced) == (1, 0, 0)
        assert db.info().lacking_frames == 1 and db.get("film").frames == 2
        assert list(map(relation, queries)) == ["identical", "edited", "edited", "related"]
        assert db.check() == palettedb.CheckReport(3)


def test_no_fitted_file_changes_without_its_feature_s_version():
    recorded, present = json.loads((FIXTURES / "format-fitted.json").read_text()), fitted_files()
    engine = Path(palettedb.__file__).parent
    covered = {name for each in present.values() for name in each["files"]}
    assert covered == {path.name for path in engine.rglob("*.np[yz]")}
    for name in recorded.keys() & present.keys():
        assert present[name] == recorded[name] or present[name]["version"] > recorded[name]["version"], name


@pytest.mark.parametrize("writemap", [False, True])
def test_an_attached_environment_is_migrated_in_its_six_tables(tmp_path, writemap):
    expected, heard = unpack(1, tmp_path), []
    with (
        lmdb.open(str(tmp_path), 2**26, max_dbs=6, writemap=writemap) as env,
        palettedb.attach(env, progress=heard.append) as db,
    ):
        assert contents(db) == expected and db.check().problems == ()
    ends = {news.stage: news.done == news.total > 0 for news in heard}
    assert ends == {"checking": True, "migrating": True, "rebuilding": True}


def test_a_migration_carries_on_after_each_kill_and_can_be_backed_up_between(tmp_path, tmp_path_factory):
    script = """
import os, sys, palettedb
from palettedb_storage import migration, rebuild
migration._STEP_ENTRIES, rebuild._STEP = 20, 4
def hear(news):
    if news.stage != "checking":
        print(news.stage, news.done, flush=True)
        heard.append(news)
        if len(heard) == 3:
            os.kill(os.getpid(), 9)
heard = []
palettedb.open(sys.argv[1], progress=hear)
"""
    expected, steps, status = unpack(1, tmp_path), {"migrating": [], "rebuilding": []}, -9
    while status == -9:
        with running("-c", script, tmp_path) as process:
            for stage, done in map(str.split, process.stdout):
                steps[stage].append(int(done))
            status = process.wait()
        assert state(tmp_path, b"format") in (b"2", b"3")  # which the first release refuses
        assert not status or refused(tmp_path, "older_format", readonly=True)
        before, copy = (tmp_path / "data.mdb").read_bytes(), tmp_path_factory.mktemp("backup")
        assert palettedb.check(tmp_path) == palettedb.CheckReport(len(expected))
        palettedb.backup(tmp_path, copy)
        assert (tmp_path / "data.mdb").read_bytes() == before
        assert state(copy, b"format") == (
            b"1" if state(tmp_path, b"migration") else state(tmp_path, b"format")
        )
        with palettedb.open(copy) as db:
            assert contents(db) == expected and db.check().problems == ()
        assert len(steps["rebuilding"]) < 10
    assert all(len(each) > 5 and each == sorted(each) for each in steps.values())
    with palettedb.open(tmp_path, readonly=True) as db:
        assert contents(db) == expected and db.check().problems == ()
        assert db.query(jpeg(12), 1, "similar")[0].id == "p12"


def test_a_migration_that_would_not_fit_says_so_and_changes_nothing(tmp_path, monkeypatch):
    unpack(1, tmp_path)
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=100_000))
    assert refused(tmp_path, "disk_full", r"needs about .* MB .* has 0\.1 MB free")
    monkeypatch.undo()
    with (
        lmdb.open(str(tmp_path), 1, max_dbs=6) as env,
        pytest.raises(StorageError, match="map_size of at least"),
    ):
        palettedb.attach(env)
    assert refused(tmp_path, "older_format", "must be migrated", readonly=True)


@pytest.mark.parametrize("table", ["arrays", "thumbnails", "records", "ids"])
def test_no_migration_or_backup_blesses_damage(tmp_path, table):
    unpack(1, tmp_path)
    with lmdb.open(str(tmp_path), max_dbs=8) as env, env.begin(write=True) as txn:
        key, value = next(iter(txn.cursor(handle := env.open_db(f"palettedb.{table}".encode(), txn))))
        txn.put(
            key, value.replace(b'"n":0', b'"n":8') if table == "records" else value[:-1] + b"~", db=handle
        )
    assert palettedb.check(tmp_path).problems
    with pytest.raises(StorageError, match="is damaged"):
        palettedb.backup(tmp_path, tmp_path / "copy")
    assert refused(tmp_path, "corrupt")


def test_a_value_that_format_1_cannot_parse_is_damage(tmp_path):
    unpack(1, tmp_path)
    overwrite(tmp_path, b'{"n":0,', b'{"n"?0,')
    assert "a value cannot be read" in palettedb.check(tmp_path).problems[0]
    state(tmp_path, b"manifest", lambda value: value[:-1])
    with pytest.raises(StorageError, match="is damaged: a value cannot be read"):
        palettedb.info(tmp_path)


def tables(folder):
    with lmdb.open(str(folder), max_dbs=8) as env, env.begin(write=True) as txn:
        handles = {name: env.open_db(f"palettedb.{name}".encode(), txn) for name in layout.Tables._fields}
        return {name: dict(txn.cursor(handle)) for name, handle in handles.items()}


@pytest.mark.parametrize("version", FORMATS)
def test_a_backup_keeps_each_format_and_nothing_of_its_deleted_pictures(tmp_path, version):
    expected, copy = unpack(version, tmp_path), tmp_path / "copy"
    data = (tmp_path / "data.mdb").read_bytes()
    palettedb.backup(tmp_path, copy)
    assert (tmp_path / "data.mdb").read_bytes() == data
    assert [palettedb.info(each).format_version for each in (tmp_path, copy)] == [version, version]
    assert palettedb.check(copy) == palettedb.CheckReport(len(expected))
    deleted, live = (hashlib.sha256(jpeg(n)).digest()[:8] for n in (3, 4))  # as a row holds it
    arrays = b"".join(tables(copy)["arrays"].values())
    assert deleted in data and deleted not in (copy / "data.mdb").read_bytes() and live in arrays
    old, new = tables(tmp_path), tables(copy)
    assert all(old[name] == new[name] for name in ("ids", "records", "thumbnails", "tail"))
    for key in (b"manifest", b"generation"):  # a release refuses a field that it does not know
        fields = [
            json.JSONDecoder().raw_decode(each["state"][key].decode("latin-1"))[0] for each in (old, new)
        ]
        assert fields[0].keys() == fields[1].keys()
    with palettedb.open(copy) as db:
        assert contents(db) == expected and db.info().palette_fitted


def test_a_later_release_s_backup_gives_this_one_the_same_answers(tmp_path, monkeypatch):
    def answers(folder):
        with palettedb.open(folder) as db:
            hits = [db.query(jpeg(12), 5, method) for method in METHODS]
            return hits, db.query_colors(["navy"]), db.info().parameters, db.check()

    unpack(FORMAT_VERSION, tmp_path)
    data = (tmp_path / "data.mdb").read_bytes()
    monkeypatch.setattr(formats, "CURRENT", formats.Format(FORMAT_VERSION + 1))
    for feature in registry.FEATURES:
        monkeypatch.setattr(feature, "version", feature.version + 1)
        monkeypatch.setattr(feature, "build", None)  # its indexes would be of no use to this release
    palettedb.backup(tmp_path, tmp_path / "copy")
    assert palettedb.info(tmp_path / "copy").format_version == FORMAT_VERSION
    assert palettedb.check(tmp_path / "copy").problems == () and (tmp_path / "data.mdb").read_bytes() == data
    monkeypatch.undo()
    assert answers(tmp_path / "copy") == answers(tmp_path)


def test_a_newer_format_is_refused_by_name(tmp_path):
    palettedb.open(tmp_path).close()
    state(tmp_path, b"format", lambda _: b"99")
    assert refused(tmp_path, "newer_format", "format 99")
    with pytest.raises(StorageError, match="format 99"):
        palettedb.backup(tmp_path, tmp_path / "copy")


@pytest.mark.parametrize("version", FORMATS)
@pytest.mark.parametrize("name", ["gmrf", "faces"])
def test_an_unknown_or_later_feature_is_refused(tmp_path, version, name):
    def later(value):
        stated = json.JSONDecoder().raw_decode(value.decode(errors="replace"))[0]
        stated["features"][name] = stated["features"].get(name, {"columns": {}}) | {"version": 99}
        packed = json.dumps(stated).encode()
        return packed if version == 1 else layout.with_checksum(b"generation", packed)

    unpack(version, tmp_path)
    state(tmp_path, b"generation", later)
    assert refused(tmp_path, "newer_format", f"version 99 of the feature '{name}'")


class Width(Feature):
    name = "width"
    part_of = "gmrf"
    columns: ClassVar = {"width.pixels": ("<u2", ())}

    def __init__(self, version, made_from):
        self.version, self.made_from = version, made_from

    def describe(self, picture, palettes):
        return {"width.pixels": np.array(self.version * picture.pixels.shape[1])}


@pytest.mark.parametrize(("made_from", "widths"), [("thumbnail", [256, 256]), ("original", [0, 128])])
def test_a_later_release_rebuilds_what_it_can_and_keeps_the_rest(tmp_path, monkeypatch, made_from, widths):
    def stored(db, id):
        with db.collection.store.read() as reader:
            entry = reader.entry(reader.serial(id))
            return reader.generation.schema.unpack(entry.row), entry._replace(row=None)

    present = registry.FEATURES
    with palettedb.open(tmp_path) as first:
        palettes = {name: np.roll(each, 1, 0) for name, each in rolled(first).items()}
        first.collection.refit(palettes, {"gmrf": {"r1": 1.0}})
        first.index(items(5))
        before = stored(first, "p00002")
        for version in (1, 2):
            monkeypatch.setattr(registry, "FEATURES", (*present, Width(version, made_from)))
            with palettedb.open(tmp_path) as db:
                db.index(items(1, 5))
                after = [stored(db, id) for id in ("p00002", "p00005")]
                np.testing.assert_equal(db.collection.generation().palettes, palettes)
                assert db.info().palette_fitted and db.info().parameters["gmrf"]["r1"] == 1.0
        assert [row.pop("width.pixels") for row, _ in after] == widths
        assert [row.pop("width.absent") for row, _ in after] == [not width for width in widths]
        np.testing.assert_equal(after[0][0], before[0])
        assert after[0][1] == before[1]
        monkeypatch.undo()
        with pytest.raises(StorageError, match="another release"):
            first.query(jpeg(2))
    assert refused(tmp_path, "newer_format", "width")


def test_fitted_palettes_outlast_a_new_version_of_their_feature(db, tmp_path, monkeypatch):
    palettes = {name: np.roll(each, 1, 0) for name, each in rolled(db).items()}
    db.collection.refit(palettes, {})
    db.index(items(3))
    for feature in registry.FEATURES:
        monkeypatch.setattr(feature, "version", feature.version + 1)
    with palettedb.open(tmp_path / "db") as later:
        assert later.info().generation == db.info().generation == 3
        np.testing.assert_equal(later.collection.generation().palettes, palettes)
        assert row_fits_palettes(later, "p00001", jpeg(1))
