"""The page's lists of duplicates, and the files that it leaves behind."""

import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

from palettedb_core import Item
from palettedb_server.web.list_files import ListFiles
from palettedb_server.web.reviews import Reviews
from pictures import jpeg


def test_the_files_are_private_and_only_the_latest_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "photos").mkdir(0o700)
    (link := tmp_path / "palettedb-reviews-link").symlink_to("photos")
    first, files = ListFiles(), []
    for start in range(1, 11):
        files.append(file := Path((first if start == 1 else ListFiles()).write(b"[]")))
        assert file.parent.stat().st_mode & 0o777 == 0o700
        os.utime(file.parent, (start, start))
    assert [file.exists() for file in files] == [False] * 2 + [True] * 8
    assert link.exists()
    files[0].parent.symlink_to("photos")
    assert Path(first.write(b"[]")).exists() and not any(link.iterdir())


def test_a_file_that_a_link_points_to_is_no_spare_when_its_group_is_renewed_alone(db, tmp_path):
    for name in ("a.jpg", "b.jpg"):
        (tmp_path / name).write_bytes(jpeg(0))
    (tmp_path / "link.jpg").symlink_to("b.jpg")
    db.index(Item(path.name, path) for path in tmp_path.glob("*.jpg"))
    reviews, visit = Reviews(is_remote=False), SimpleNamespace(db=db)
    first = reviews.make(visit, lambda step: None)
    db.choose(keep="a.jpg")
    (group,) = reviews.make(visit, lambda step: None, previous=first.name, around="a.jpg").groups
    assert {row.file.id: row.role for row in group.rows} == {"a.jpg": "keeper", "b.jpg": "stays"}
