"""palettedb restore, when the library is not as the spares left it."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.library.clutter import contents
from palettedb_cli.aside import quarantine
from palettedb_core.disk import JOURNAL
from paths import FIXTURES
from pictures import jpeg
from serving import fill
from sidecars import film, xmp

RELEASED = FIXTURES / "journal-0.2.0.jsonl"
LIVE = {
    f"{name}.{ending}": it
    for name in ("a", "usb/b2")
    for ending, it in {"jpg": jpeg(0), "mov": film(), "xmp": xmp()}.items()
}

# In a mount namespace of its own. A drive is a tmpfs, which a second mount keeps alive.
_WITH_A_DRIVE = """
import subprocess
from pathlib import Path
from palettedb_cli.aside.drives import folder_inodes
from palettedb_cli.aside.journal import Entry, Journal
from palettedb_cli.aside.safe_move import move
from palettedb_cli.aside.restore import restore_all
def shell(line):
    subprocess.run(line, shell=True, check=True)
def problems():
    return [each.problem for each in restore_all(aside, False)]
shell("mkdir drive other usb aside && touch usb/stray && mount -t tmpfs none drive && mount --bind drive usb")
(spare := Path("usb/a.jpg").absolute()).write_text("spare")
entry = Entry(str(spare), "a.jpg", spare.stat().st_dev, "/photos/a.jpg", False, "", folder_inodes(spare))
Journal(aside := Path("aside")).add([entry], {})
move(spare, aside / "a.jpg")
shell("umount usb")
assert "not to be mounted" in problems()[0] and not spare.exists()
shell("mount -t tmpfs none other && mount --bind other usb")  # under another device number
assert problems() == [""] and spare.read_text() == "spare"
"""


@pytest.fixture
def photos(cli, tmp_path):
    cli("index", tmp_path / "db", folder := fill(tmp_path / "photos", LIVE))
    return folder


@pytest.fixture
def set_aside(cli, tmp_path):
    return lambda: cli("duplicates", tmp_path / "db", "--move-to", tmp_path / "aside")


@pytest.fixture
def released(tmp_path):
    """Lays out what release 0.2.0 set aside, with its journal. `device` is added to the library's own."""

    def lay_out(device=0):
        entries = [json.loads(line) for line in RELEASED.read_text().splitlines()]
        for entry in entries:
            entry |= {name: f"{tmp_path}{entry[name]}" for name in ("source", "keeper")}
            entry["device"] = tmp_path.stat().st_dev + device * entry["target"].startswith("usb")
            Path(entry["source"]).parent.mkdir(parents=True, exist_ok=True)
        files = {entry["target"]: os.fsencode(entry["target"]) for entry in entries}
        fill(tmp_path / "aside", files | {JOURNAL: "".join(f"{json.dumps(it)}\n" for it in entries).encode()})
        return files

    return lay_out


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in contents(folder)}


def test_a_bare_mount_point_gets_nothing(cli, photos, set_aside, tmp_path):
    before = contents(photos)
    set_aside()
    drive = (photos / "usb").rename(tmp_path / "unplugged")
    (photos / "usb").mkdir()
    outcome = cli("restore", tmp_path / "aside")
    assert (outcome.status, "not to be mounted" in outcome.out, os.listdir(photos / "usb")) == (1, True, [])
    drive.replace(photos / "usb")
    assert (cli("restore", tmp_path / "aside").status, contents(photos)) == (0, before)


def test_a_spare_from_the_top_of_a_real_drive_waits_for_it(tmp_path):
    if subprocess.run(
        "unshare -rm mount -t tmpfs none .", shell=True, cwd=tmp_path, capture_output=True
    ).returncode:
        pytest.skip("this account cannot make a mount namespace")
    subprocess.run(["unshare", "-rm", sys.executable, "-c", _WITH_A_DRIVE], cwd=tmp_path, check=True)


@pytest.mark.parametrize("taken", ["b2.jpg", "b2.xmp"])
def test_a_picture_and_its_companions_wait_together(cli, photos, set_aside, tmp_path, taken):
    before = contents(photos)
    set_aside()
    fill(photos / "usb", {taken: jpeg(1)})
    outcome = cli("restore", tmp_path / "aside")
    assert (outcome.status, f"another file has the place of {taken}" in outcome.out) == (1, True)
    assert os.listdir(photos / "usb") == [taken]
    (photos / "usb" / taken).unlink()
    assert (cli("restore", tmp_path / "aside").status, contents(photos)) == (0, before)


def test_the_companions_of_a_deleted_spare_do_not_join_another_picture(cli, photos, set_aside, tmp_path):
    set_aside()
    (tmp_path / "aside/usb/b2.jpg").unlink()
    fill(photos / "usb", {"b2.jpg": jpeg(1)})
    assert (cli("restore", tmp_path / "aside").status, os.listdir(photos / "usb")) == (1, ["b2.jpg"])


@pytest.mark.parametrize("error", [OSError(errno.EACCES, "refused"), SystemExit()], ids=["refused", "killed"])
def test_a_still_is_not_left_parted_from_its_film(cli, photos, set_aside, tmp_path, monkeypatch, error):
    before, move = contents(photos), quarantine.move

    def failing(source, target):
        if source.suffix == ".mov":
            raise error
        move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(quarantine, "move", failing)
        if isinstance(error, OSError):
            assert (set_aside().status, contents(photos)) == (1, before)
        else:
            with pytest.raises(SystemExit):
                set_aside()
    assert "Moved 1 spare and 2 companions" in set_aside().out
    assert (cli("restore", tmp_path / "aside").status, contents(photos)) == (0, before)


def test_a_journal_of_the_last_release_is_undone(cli, released, tmp_path):
    files = released()
    assert cli("restore", tmp_path / "aside") == (0, "Restored 7 files.\n", "")
    assert (files_in(tmp_path / "photos"), os.listdir(tmp_path / "aside")) == (files, [])


def test_its_spares_wait_for_their_drives_and_its_sidecars_for_their_pictures(cli, released, tmp_path):
    released(device=1)
    fill(tmp_path / "photos", {"backup/a copy.jpg": jpeg(1)})
    out = cli("restore", tmp_path / "aside").out
    assert (out.count("not to be mounted"), out.count("the place of a copy.jpg")) == (2, 4)
    assert sorted(files_in(tmp_path / "photos")) == ["backup/a copy.jpg", os.fsdecode(b"trip/caf\xe9 b.jpg")]
