"""The lists that the page leaves behind."""

import os
import tempfile
from pathlib import Path

from palettedb_server.web.list_files import ListFiles


def test_they_are_private_and_only_the_latest_are_kept(tmp_path, monkeypatch):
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
