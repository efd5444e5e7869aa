import os
import platform
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from decoded import PICTURE, error, refusal
from palettedb import InvalidArgumentError
from palettedb.pictures import budget
from palettedb.pictures.decoding import decode
from palettedb_core.cancellation import cancellable
from palettedb_core.effort import large_work_in
from palettedb_core.errors import CancelledError
from pictures import encoded, solid

MIB = 2**20


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setenv(budget.VARIABLE, "128")
    yield
    budget.set_decode_memory(None)


def test_the_budget_counts_bytes_and_not_pixels():
    image = solid("navy", (3000, 2500))
    assert decode(encoded(image)).width == 3000
    file = encoded(image, "WEBP", lossless=True, method=0)
    refused = refusal(file)
    assert refused.reason == "too_large" and "limit of 96 MiB" in refused.message
    budget.set_decode_memory(256 * MIB)
    assert decode(file).width == 3000


def test_a_bad_budget_is_not_blamed_on_the_picture(monkeypatch):
    with pytest.raises(InvalidArgumentError, match="at least 64 MiB"):
        budget.set_decode_memory(512)
    monkeypatch.setenv(budget.VARIABLE, "2GB")
    with pytest.raises(InvalidArgumentError, match=budget.VARIABLE):
        decode(PICTURE)


def test_small_decodes_go_on_while_large_ones_wait():
    large, turns, is_waiting = encoded(solid("navy", (2000, 1500)), "BMP"), [], threading.Event()

    @contextmanager
    def turn():
        turns.append(threading.current_thread())
        yield

    def decode_large():
        with large_work_in(turn), cancellable(lambda: bool(is_waiting.set())):
            return decode(large)

    with ThreadPoolExecutor(1) as pool:
        with budget.reserve(96 * MIB), large_work_in(turn):
            waiting = pool.submit(decode_large)
            assert is_waiting.wait(30)
            assert error(encoded(PICTURE, "PNG")) == 0 and not waiting.done()
            assert len(turns) == 1 and threading.current_thread() not in turns
        assert waiting.result().width == 2000


def test_a_cancelled_wait_leaves_the_queue():
    with budget.reserve(96 * MIB), cancellable(lambda: True), pytest.raises(CancelledError):
        budget.reserve(50 * MIB).__enter__()
    with cancellable(lambda: True), budget.reserve(96 * MIB):  # any wait would raise
        pass


IDLE = """
import numpy, sys
from concurrent.futures import ThreadPoolExecutor
from palettedb.pictures.decoding import decode
def resident():
    return int(open("/proc/self/status").read().split("VmRSS:")[1].split()[0]) >> 10
decode(numpy.zeros((700, 700, 3), "u1"))  # loads the kernels
before = resident()
with ThreadPoolExecutor(6) as threads:
    pictures = list(threads.map(decode, [sys.argv[1]] * 12))
    print(resident() - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is glibc that keeps freed memory")
def test_memory_goes_back_to_the_system(tmp_path):
    solid("navy", (4000, 3500)).save(tmp_path / "large.png", compress_level=1)
    command, environment = (
        [sys.executable, "-c", IDLE, tmp_path / "large.png"],
        os.environ | {budget.VARIABLE: ""},
    )
    assert int(subprocess.check_output(command, env=environment)) < 50
