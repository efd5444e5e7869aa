import gzip
import hashlib
import io
import os
import random
import tarfile
import zipfile

import pytest

from palettedb_core import CancelledError, PictureError, inputs, limits
from palettedb_core.cancellation import cancellable
from palettedb_core.inputs import LongFile, long_kind, take_file

FILM = b"\0\0\0\x14ftypqt  " + random.Random(0).randbytes(50_000)
PDF = b"%PDF-1.7\n1 0 obj"


class Trickle:
    """A download: it cannot seek, and gives a little at a time."""

    def __init__(self, data):
        self._file = io.BytesIO(data)

    def read(self, size):
        return self._file.read(min(size, 3))


@pytest.fixture(params=["copied", "in place"])
def path(request, tmp_path, monkeypatch):
    if request.param == "in place":
        monkeypatch.setattr(inputs, "_COPIED_BYTES", 100)
    (tmp_path / "film").write_bytes(FILM)
    return tmp_path / "film"


def archives():
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("a.pdf", PDF)
    return zipped.getvalue(), tarfile.TarInfo("a.pdf").tobuf() + PDF


def test_a_kind_is_known_by_the_first_bytes():
    old_films = [b"\0\0\0\x08wide", b"\x20\x01\0\0mdat", b"\0\0\0\x10free", b"\0\0\1\0moov"]
    films = [FILM, b"\x1a\x45\xdf\xa3", b"RIFF\0\0\0\0AVI ", *old_films]
    assert set(map(long_kind, films)) == {"video"}
    assert set(map(long_kind, [PDF, b"\n" + PDF, b"x" * 1024 + PDF])) == {"PDF"}
    pictures = [
        b"\0\0\0\x18ftypheic",
        b"\0\0\0\x18ftypavis",
        b"\0\0\0\x18ftypcrx ",
        b"\xff\xd8\xff\xfe" + PDF,
    ]
    others = [b"", b"The free lunch", b"It begins with %PDF-1.7, as a rule", *archives()]
    assert set(map(long_kind, pictures + others)) == {None}


def test_any_form_of_a_file_outlives_its_callers(path):
    (zipped := path.with_suffix(".gz")).write_bytes(gzip.compress(FILM))
    with (
        path.open("rb") as plain,
        path.open("rb", 0) as raw,
        gzip.open(zipped) as unzipped,
        take_file(path) as own,
    ):
        plain.read(9)
        forms = [path, str(path), FILM, bytearray(FILM), memoryview(FILM), io.BytesIO(FILM), Trickle(FILM)]
        taken = [take_file(each) for each in (*forms, plain, raw, unzipped, own)]
    path.unlink()
    for file in taken:
        with file:
            assert (file.kind, file.size, file.digest()) == (
                "video",
                len(FILM),
                hashlib.sha256(FILM).digest(),
            )
            assert (file.seek(-5, os.SEEK_END), file.read(), file.tell()) == (
                len(FILM) - 5,
                FILM[-5:],
                len(FILM),
            )


def test_a_file_that_is_written_over_never_gives_the_new_bytes(path, request):
    os.utime(path, (0, 0))
    with take_file(path) as file:
        path.write_bytes(FILM[::-1])
        if "copied" in request.node.name:
            assert b"".join(file.chunks()) == FILM
        else:
            with pytest.raises(PictureError, match="changed while it was being read"):
                file.digest()


def test_a_picture_is_still_its_bytes():
    assert take_file(Trickle(data := b"GIF89a" + bytes(5000))) == data == take_file(bytearray(data))


def test_the_limit_is_a_long_files_own(path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    assert isinstance(take_file(path), LongFile)
    monkeypatch.setattr(limits, "LONG_FILE_BYTES", len(FILM) - 1)
    for form in (path, FILM, Trickle(FILM)):
        with pytest.raises(PictureError, match=r"it is larger than the limit of .* for a video") as caught:
            take_file(form, "it")
        assert caught.value.reason == "too_large"


def test_a_copy_and_a_digest_can_be_cancelled(path):
    with take_file(path) as file, cancellable(lambda: True):
        for work in (file.digest, lambda: take_file(Trickle(FILM))):
            with pytest.raises(CancelledError):
                work()
