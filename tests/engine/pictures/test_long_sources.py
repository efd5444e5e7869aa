"""Videos and PDFs as arguments of a database's calls."""

import io
import os
import signal
import sys

import numpy as np
import pytest

from documents import Page, pdf, report
from films import film, video
from palettedb import Item, Label, watching
from palettedb.pictures.processes import pool
from palettedb.pictures.showing import shown
from processes import running

RED = np.full((48, 64, 3), (255, 0, 0), np.uint8)


def test_a_decoder_that_is_killed_in_a_file_fails_that_file_alone(db, monkeypatch):
    def kill(progress):
        if progress.name.endswith("'first'") and not progress.done:  # told once its first page has come
            (process,) = pool._all
            os.kill(process._popen.pid, signal.SIGKILL)

    monkeypatch.setenv("PALETTEDB_CORES", "1")
    pool.end_idle()
    with watching(kill):
        outcome = db.index([Item("first", report(*range(9))), Item("next", report(1))])
    (failure,) = outcome.failed
    assert (failure.id, failure.reason, list(db.ids())) == ("first", "damaged", ["next"])
    assert "the picture of 'first' is a PDF on which the decoder crashed (Killed" in failure.message


@pytest.mark.skipif(sys.platform != "linux", reason="it counts descriptors in /proc")
def test_few_files_are_open_at_once_and_none_afterwards(db):
    def count():
        return len(os.listdir("/proc/self/fd"))

    def items():
        for number in range(300):
            counts.append(count())
            yield Item(str(number), b"%PDF-1.7 cut")

    pool.end_idle()
    counts, before = [], count()
    assert len(db.index(items()).failed) == 300
    with pytest.raises(ValueError, match="cut short") as kept:
        db.query(b"%PDF-1.7 cut")
    pool.end_idle()
    assert max(counts) < before + 100
    assert (count(), kept.value.reason) == (before, "damaged")


def test_a_call_for_one_picture_takes_the_first_page_or_a_frame_that_shows_something(db):
    half = RED.copy()
    half[:, 48:] = 255
    clip = video([0 * RED] * 5 + [half] * 5)
    document = pdf([Page("1 0 0 rg 0 0 595 842 re f"), Page("")])
    for file in (clip, document):
        red, green, blue = bytes.fromhex(db.colors(file)[0].color[1:])
        assert red > 220 > 40 > max(green, blue)
    assert [shown(each, "it", 32).size for each in (clip, document)] == [(32, 24), (23, 32)]


def test_labels_may_be_videos_and_pdfs(db):
    files = {"film": film(1, seconds=1), "pdf": report(1)}
    db.index(Item(id, io.BytesIO(file)) for id, file in files.items())
    evaluation = db.evaluate(labels=[Label([id], file) for id, file in files.items()])
    assert (evaluation.overall.queries, evaluation.overall.acc_at_1) == (2, 1)


def test_without_the_extras_the_error_says_what_to_install():
    script = """
import sys
sys.modules["av"] = sys.modules["pypdfium2"] = None
import palettedb
for each in palettedb.describe([palettedb.Item("a", b"%PDF-1.7"), palettedb.Item("b", b"RIFF....AVI ")]):
    print(each.reason, each.message)
"""
    with running("-c", script) as process:
        for line, extra in zip(process.stdout, ("pdf", "video"), strict=True):
            assert line.startswith("unsupported_format")
            assert f"pip install '.[{extra}]'" in line
