"""Compaction, damage, migration and read-only mounts, through a server and the command line."""

import lzma
import stat
from pathlib import Path

import pytest

import palettedb
from palettedb import Item, StorageError
from pictures import items, jpeg
from processes import evaluating, mounted_read_only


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


def test_the_commands_that_only_read_work_on_a_read_only_mount(cli, tmp_path):
    db, picture = tmp_path / "db", tmp_path / "p12.jpg"
    db.mkdir()
    fixture = Path(__file__).parents[1] / "fixtures" / "format-1.mdb.xz"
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

        assert "must be migrated" in mounted("info", db)
        assert "Format 2" in cli("info", db).out
        assert mounted("info", db).startswith("(0, '17 pictures")
        assert "p12" in mounted("query", db, picture, "-k", 1)
        assert "consistent" in mounted("check", db)
        assert "Backed up" in mounted("backup", db, tmp_path / "copy")
        assert "mounted read-only" in mounted("compact", db)
    assert cli("compact", db).out.startswith("Compacted from")
    with palettedb.open(tmp_path / "copy", readonly=True) as copy:
        assert copy.count() == 17
