"""palettedb index"""

import json
import os
import signal
import subprocess
import sys

import pytest

from palettedb_cli.compile_notice import NOTICE
from pictures import encoded, jpeg, photo
from serving import COMMAND, environment, fill, wait_until


def test_ids_are_relative_paths_and_a_rerun_skips_unchanged_files(cli, db, location, tmp_path):
    photos = fill(tmp_path / "photos", {"a.jpg": jpeg(0), "trip/b.jpg": jpeg(1), "trip/day 2/c": jpeg(2)})
    assert cli("index", location, photos) == (0, "Indexed 3 pictures; 0 unchanged.\n", "")
    assert sorted(db.ids()) == ["a.jpg", "trip/b.jpg", "trip/day 2/c"]
    db.set_metadata("a.jpg", {"stars": 5})
    fill(photos, {"trip/b.jpg": jpeg(3)})
    assert cli("index", location, photos).out.startswith("Indexed 1 picture; 2 unchanged.\n")
    cli("index", location, photos, "--metadata", '{"year": 2024}')
    assert db.get("a.jpg").metadata == {"stars": 5, "year": 2024}


def test_a_rerun_does_not_undo_a_change_of_metadata_made_meanwhile(cli, db, tmp_path, monkeypatch):
    photos = fill(tmp_path / "photos", {"a.jpg": jpeg(0)})
    cli("index", tmp_path / "db", photos)
    get = type(db).get

    def get_and_then_change(self, id):
        record = get(self, id)
        db.set_metadata(id, {"stars": 5})
        return record

    monkeypatch.setattr(type(db), "get", get_and_then_change)
    assert cli("index", tmp_path / "db", photos, "--metadata", '{"year": 2024}').status == 0
    assert get(db, "a.jpg").metadata == {"stars": 5, "year": 2024}


def test_several_folders_and_a_prefix_begin_the_ids(cli, db, tmp_path):
    spring, autumn = (
        fill(tmp_path / name, {"a.jpg": jpeg(n)}) for n, name in enumerate(["spring", "autumn"])
    )
    cli("index", tmp_path / "db", spring, f"{autumn}/")
    cli("index", tmp_path / "db", spring, "--prefix", "2024")
    cli("index", tmp_path / "db", autumn / "a.jpg")
    assert sorted(db.ids()) == ["2024/a.jpg", "a.jpg", "autumn/a.jpg", "spring/a.jpg"]


def test_a_namesake_from_another_folder_is_reported_with_the_remedy(cli, db, location, tmp_path):
    spring = fill(tmp_path / "spring", {"a.jpg": jpeg(0)})
    autumn = fill(tmp_path / "autumn", {"a.jpg": jpeg(1), "b.jpg": jpeg(2)})
    cli("index", location, spring, "--metadata", '{"season": "spring"}')
    stored = db.get("a.jpg")
    outcome = cli("index", location, autumn)
    assert (outcome.status, "--prefix" in outcome.out, "--replace" in outcome.out) == (1, True, True)
    assert (db.get("a.jpg"), db.count()) == (stored, 2)

    assert cli("index", location, spring.rename(tmp_path / "moved")).status == 0
    assert db.get("a.jpg").metadata == {"season": "spring"}
    assert cli("index", location, autumn, "--replace").status == 0
    assert (db.get("a.jpg").digest != stored.digest, db.get("a.jpg").metadata) == (True, {})


def test_two_folders_of_one_name_do_not_overwrite_each_other(cli, db, tmp_path):
    folders = [fill(tmp_path / card / "DCIM", {"1.jpg": jpeg(n)}) for n, card in enumerate("ab")]
    outcome = cli("index", tmp_path / "db", *folders)
    assert (outcome.status, "--prefix" in outcome.out) == (1, True)
    assert db.get("DCIM/1.jpg").origin == str(folders[0])


def test_a_prefix_that_names_a_sub_folder_does_not_overwrite_its_pictures(cli, db, tmp_path):
    photos = fill(tmp_path / "photos", {"a.jpg": jpeg(0), "2024/a.jpg": jpeg(1)})
    cli("index", tmp_path / "db", photos)
    stored = db.get("2024/a.jpg")
    assert cli("index", tmp_path / "db", photos, "--prefix", "2024").status == 1
    assert db.get("2024/a.jpg") == stored

    fill(photos, {"2024/a.jpg": jpeg(2)})  # the same file, edited and reached another way
    assert cli("index", tmp_path / "db", photos / "2024", "--prefix", "2024").status == 0
    assert db.get("2024/a.jpg").digest != stored.digest


def test_what_was_skipped_is_summed_up_by_cause(cli, location, tmp_path):
    files = {f"scan{n}.eps": b"%!PS-Adobe" for n in range(7)}
    files |= {
        "new.jpg": b"8BPS...",
        "notes.txt": b"hello",
        "half.jpg": jpeg(1)[:1500],
        "good.jpg": jpeg(0),
    }
    photos = fill(tmp_path / "photos", files | {".cache/thumb.jpg": jpeg(2)})
    os.mkfifo(photos / "pipe")
    (photos / "loop").symlink_to(photos)
    outcome = cli("index", location, photos)
    assert outcome.status == 0
    assert [line for line in outcome.out.splitlines() if not line.startswith(" ")] == [
        "Indexed 1 picture; 0 unchanged.",
        "Skipped 1, damaged:",
        "Skipped 1, hidden:",
        "Skipped 1, link to a folder:",
        "Skipped 1, not a picture (1 .txt):",
        "Skipped 1, unreadable:",
        "Skipped 8, unsupported format (7 PostScript, 1 PSD):",
    ]
    assert "half.jpg" in outcome.out
    assert len(json.loads(cli("index", location, photos, "--json").out)["failed"]) == 13


def test_skipped_copies_are_named(cli, location, tmp_path):
    photos = fill(tmp_path / "photos", {"a.jpg": encoded(photo()), "b.jpg": encoded(photo())})
    assert "  b.jpg is a copy of a.jpg\n" in cli("index", location, photos, "--skip-copies").out


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_is_escaped(cli, db, location, tmp_path):
    name = os.fsdecode(b"caf\xe9.jpg")
    photos = fill(tmp_path / "photos", {name: jpeg(0), f"half-{name}": jpeg(1)[:1500]})
    assert cli("index", location, photos).status == 0
    assert list(db.ids()) == [r"caf\xe9.jpg"]
    assert r"caf\xe9.jpg" in cli("query", location, photos / name).out
    assert cli("query", location, "--like", name).status == cli("colors", location, name).status == 0
    assert cli("delete", location, name).out == "Deleted 1 picture.\n"

    fill(photos, {r"caf\xe9.jpg": jpeg(2)})
    assert "Skipped 1, same name:" in cli("index", location, photos).out


def test_a_database_inside_the_folder_is_left_out(cli, tmp_path):
    fill(tmp_path, {"a.jpg": jpeg(0)})
    (tmp_path / "shortcut").symlink_to("db/lock.mdb")
    assert cli("index", tmp_path / "db", tmp_path).out == "Indexed 1 picture; 0 unchanged.\n"


def test_a_healthy_tiff_brings_no_warning(tmp_path):
    """Its tags come after its pixels, so the start of the file alone looks damaged."""
    photos = fill(tmp_path / "photos", {"scan.tif": encoded(photo(), "TIFF", compression="tiff_lzw")})
    command = [*COMMAND, "index", tmp_path / "db", photos]
    done = subprocess.run(command, capture_output=True, text=True, env=environment())
    assert (done.returncode, done.stderr.replace(f"{NOTICE}\n", "")) == (0, "")


def test_a_folder_without_pictures_is_a_failure(cli, tmp_path):
    outcome = cli("index", tmp_path / "db", fill(tmp_path / "notes", {"a.txt": b"hello"}))
    assert (outcome.status, outcome.out.splitlines()[-1]) == (1, "No picture was indexed.")


def test_ctrl_c_keeps_what_was_done_and_a_rerun_resumes(cli, db, tmp_path):
    total = 900
    photos = fill(tmp_path / "photos", {f"{n:04}.jpg": jpeg(n % 10, (64, 48)) for n in range(total)})
    with subprocess.Popen(
        [*COMMAND, "index", tmp_path / "db", photos],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=environment(),
    ) as indexing:
        wait_until(db.count)
        indexing.send_signal(signal.SIGINT)
        out, err = indexing.communicate(timeout=60)
    assert (indexing.returncode, err.replace(f"{NOTICE}\n", "")) == (130, "")
    done = db.count()
    assert (
        out == f"Indexed {done} pictures; 0 unchanged.\nInterrupted. Run the same command again to resume.\n"
    )
    assert 0 < done < total
    report = json.loads(cli("index", tmp_path / "db", photos, "--json").out)
    assert (report["indexed"], report["unchanged"]) == (total, done)
    assert db.check().problems == ()
