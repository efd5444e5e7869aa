"""Compaction, damage, migration and read-only mounts, through a server and the command line."""

import lzma
import stat
import tempfile
from contextlib import closing

import pytest

import palettedb
import palettedb_client
from palettedb import BusyError, Item, StorageError
from palettedb.methods import registry
from palettedb_server.folders import FolderCollections
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from palettedb_storage import FORMAT_VERSION
from paths import FIXTURES
from pictures import items, jpeg
from processes import evaluating, mounted_read_only, running


def test_compact_erases_and_the_database_goes_on(api, tmp_path):
    api.index([*items(70), Item("secret", jpeg(99), {"address": "12 Elm Street"})])
    api.delete("secret")
    hits, heard, data_file = api.query(jpeg(5), 3), [], tmp_path / "db" / "data.mdb"
    assert b"12 Elm Street" in data_file.read_bytes()
    api.compact(progress=heard.append)
    assert b"12 Elm Street" not in data_file.read_bytes()
    assert {news.stage for news in heard} == {"checking", "copying"}
    assert api.query(jpeg(5), 3) == hits and api.index(items(1, 80)).indexed == 1
    data_file.chmod(0o600)
    api.backup(tmp_path / "copy")
    assert stat.S_IMODE((tmp_path / "copy" / "data.mdb").stat().st_mode) == 0o600


def test_a_page_zeroed_under_an_open_database_is_reported(api, tmp_path):
    api.index(items(70))
    thumbnail = api.thumbnail("p00040")
    with (tmp_path / "db" / "data.mdb").open("r+b") as file:
        file.seek(file.read().index(thumbnail[1000:1100]) // 4096 * 4096)
        file.write(bytes(4096))
    assert "of the table thumbnails" in api.check().problems[0]
    for call in (api.thumbnail, api.delete, lambda name: api.backup(tmp_path / name)):
        with pytest.raises(StorageError, match="db' is damaged") as raised:
            call("p00040")
        assert raised.value.reason == "corrupt"
    assert api.count() == 70


@pytest.fixture(params=["format", "features", "interrupted"])
def earlier(request, tmp_path, monkeypatch):
    """The folder of an earlier release's database, and its format."""

    def stop(news):
        if news.stage == "migrating":
            raise KeyboardInterrupt

    (folder := tmp_path / "old.db").mkdir()
    version = FORMAT_VERSION if request.param == "features" else 1
    fixture = FIXTURES / f"format-{version}.mdb.xz"
    (folder / "data.mdb").write_bytes(lzma.decompress(fixture.read_bytes()))
    if request.param == "features":
        changed = next(each for each in registry.FEATURES if each.name == "gmrf")
        monkeypatch.setattr(changed, "version", changed.version + 1)
        monkeypatch.setattr(
            registry, "FEATURES", registry.FEATURES[::-1]
        )  # another key for the cached schema
    elif request.param == "interrupted":
        with pytest.raises(KeyboardInterrupt):
            palettedb.open(folder, progress=stop)
    return folder, version


def test_a_command_that_reads_leaves_an_earlier_release_s_database_as_it_is(
    cli, earlier, tmp_path, monkeypatch
):
    folder, version = earlier
    data, count = (folder / "data.mdb").read_bytes(), palettedb.info(folder).count
    (tmp_path / "p12.jpg").write_bytes(jpeg(12))
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.chdir(tmp_path)
    for command, answer in {
        "info": f"Format {version}",
        "check": f"Checked {count} records: consistent",
        "backup backup": "Backed up",
        "copy copy": f"Copied {count} pictures",
        "query p12.jpg -k 1": "p12  identical",
        "colors p12": "Share",
        "duplicates --as-indexed --move-to aside --dry-run": "0 groups",
        "eval --samples 2": "ACC@1",
        "tune -m gmrf --dry-run --refit-palette --samples 2 --generations 0": "dry run",
    }.items():
        name, *arguments = command.split()
        outcome = cli(name, "old.db", *arguments)
        assert outcome.status == 0 and answer in outcome.out, outcome
        assert "`palettedb upgrade old.db`" in outcome.err
        assert (folder / "data.mdb").read_bytes() == data, command
    assert not any(scratch.iterdir()) and not any(tmp_path.glob(".*"))
    assert palettedb.info("backup").format_version == version
    assert cli("upgrade", folder).out == f"Up to date: {count} pictures in format {FORMAT_VERSION}.\n"
    for upgraded in (folder, "copy"):
        outcome = cli("query", upgraded, "p12.jpg", "-k", 1)
        assert "p12" in outcome.out and not outcome.err


def test_a_collection_that_another_process_has_open_is_not_dropped(tmp_path):
    with closing(FolderCollections(tmp_path, 4, 60)) as folders, evaluating() as other:
        folders.create("shop")
        other(f"(db := __import__('palettedb').open({str(tmp_path / 'shop')!r})) and None")
        with closing(FolderCollections(tmp_path, 4, 60)) as second:  # which has not opened it
            for each in (folders, second):
                with pytest.raises(BusyError, match="another process has the collection 'shop' open"):
                    each.drop("shop")
        with folders.use("shop") as db:
            db.index(items(1))
        assert other("db.count(), db.close()") == "(1, None)"
        folders.drop("shop")
        assert not any(tmp_path.iterdir())


def test_a_killed_remote_backup_leaves_nothing_that_the_next_does_not_remove(db, tmp_path):
    script = """
import os, sys, palettedb_client, palettedb_client.backup
palettedb_client.backup._publish = lambda *_: os._exit(9)
palettedb_client.connect(sys.argv[1]).backup(sys.argv[2])
"""
    db.index(items(3))
    copy = tmp_path / "backups" / "monday"
    with Server(db, Settings(port=0)) as server, palettedb_client.connect(server.address) as client:
        with running("-c", script, server.address, copy) as process:
            assert process.wait() == 9
        (partial,) = (path for path in copy.parent.rglob("*") if path.is_file())
        modes = [stat.S_IMODE(path.stat().st_mode) for path in (partial, copy, copy.parent)]
        assert partial.parent == copy and modes == [0o600, 0o700, 0o700]
        client.backup(copy)
    assert list(copy.iterdir()) == [copy / "data.mdb"] and palettedb.info(copy).count == 3


def test_the_commands_that_only_read_work_on_a_read_only_mount(cli, tmp_path):
    db, picture = tmp_path / "db", tmp_path / "p12.jpg"
    db.mkdir()
    fixture = FIXTURES / "format-1.mdb.xz"
    (db / "data.mdb").write_bytes(lzma.decompress(fixture.read_bytes()))
    picture.write_bytes(jpeg(12))
    with evaluating(mounted_read_only(db)) as other:
        other("exec('import sys; from palettedb_cli.main import run; from io import StringIO', globals())")
        other("exec('from contextlib import redirect_stderr, redirect_stdout', globals())")

        def mounted(*arguments):
            command = (
                f"with redirect_stdout(said), redirect_stderr(said): status = run({[*map(str, arguments)]})"
            )
            return other(
                f"(said := StringIO()) and exec({command!r}, globals()) or (status, said.getvalue())"
            )

        assert "Format 1" in mounted("info", db)
        assert "p12" in mounted("query", db, picture, "-k", 1)
        assert "mounted read-only" in mounted("upgrade", db)
        assert cli("upgrade", db).status == 0
        assert mounted("info", db).startswith("(0, '17 pictures")
        assert "p12" in mounted("query", db, picture, "-k", 1)
        assert "consistent" in mounted("check", db)
        assert "Backed up" in mounted("backup", db, tmp_path / "copy")
        assert "mounted read-only" in mounted("compact", db)
    assert cli("compact", db).out.startswith("Compacted from")
    with palettedb.open(tmp_path / "copy", readonly=True) as copy:
        assert copy.count() == 17
