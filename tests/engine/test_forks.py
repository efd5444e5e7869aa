"""A child works, whatever another thread of its parent was doing at the fork."""

import os
import subprocess
import sys

import pytest

from paths import SUPPORT

# `pause` holds the other thread at one place until a fork has begun. The alarms end a process that hangs.
PROGRAM = """
import os, signal, sys, threading
import numpy as np
import palettedb
from palettedb.pictures.decoding import decode
from pictures import encoded, jpeg, solid

is_paused, is_forking = threading.Event(), threading.Event()
os.register_at_fork(before=is_forking.set)

def pause(*_):
    if threading.current_thread() is not threading.main_thread() and not is_paused.is_set():
        is_paused.set()
        is_forking.wait()
        threading.Event().wait(0.2)

def pause_at(name, file=""):
    def hear(frame, event, _):
        if frame.f_code.co_name == name and frame.f_code.co_filename.endswith(file):
            pause()
    threading.settrace(hear)

def warm_up():
    with palettedb.open(sys.argv[1] + "/parent") as db:
        db.warm_up()

def in_child():
    with palettedb.open(sys.argv[1] + "/child") as db:
        assert db.index([palettedb.Item("a", jpeg(1))]).indexed == 1
        assert db.query(jpeg(1))[0].id == "a"

{case}

other = threading.Thread(target=work, daemon=True)
signal.alarm(240)
other.start()
is_paused.wait()
if not os.fork():
    signal.alarm(120)
    in_child()
    os._exit(0)
os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""

CASES = {
    "importing numba": "pause_at('<module>', 'numba/core/types/__init__.py'); work = warm_up",
    "loading a kernel": "pause_at('_load', 'dispatcher.py'); work = warm_up",
    "opening a database": "pause_at('__init__', 'environment.py'); work = warm_up",
    "compiling a kernel": """
from palettedb.kernels.dispatcher import Dispatcher
from palettedb.kernels.cache import KernelCache
KernelCache.save = lambda *_: None
os.environ["PALETTEDB_CORES"] = "1"
def doubled(value):
    return 2 * value
pause_at("define_pipelines")
work = lambda: Dispatcher(doubled, "source", False)(1)
""",
    "compiling for the application": """
import numba
decode(jpeg(0))
pause_at("define_pipelines")
work = lambda: numba.njit(lambda value: value)(1)
""",
    "inside LLVM": """
from llvmlite.binding import ffi
decode(jpeg(0))
def work():
    with ffi.lib._lock:
        pause()
""",
    "holding the memory for decoding": """
palettedb.set_decode_memory(64 * 2**20)
large = encoded(solid("navy", (1500, 1200)), "BMP")
pause_at("_upright")
work = in_child = lambda: decode(large)
""",
    "importing a decoder": """
from palettedb.pictures.headers import capture_of
file = encoded(solid("navy", (8, 8)), "TIFF")
pause_at("<module>", "decoders/tiff.py")
work, in_child = lambda: capture_of(file), lambda: decode(file)
""",
    "fitting a palette, as this thread has": """
from palettedb.kmeans import cluster_centres
work = in_child = lambda: cluster_centres(np.random.default_rng(0).random((2000, 3)), 4, n_init=1)
work()
pause_at("fit")
""",
}


def run(program, *arguments):
    command, variables = [sys.executable, "-c", program, *arguments], os.environ | {"OMP_NUM_THREADS": "2"}
    done = subprocess.run(command, cwd=SUPPORT, env=variables, capture_output=True, text=True)
    assert done.returncode == 0 and "Exception ignored" not in done.stderr, done.stderr
    return done.stdout


@pytest.mark.parametrize("case", CASES)
def test_a_child_works_though_another_thread_was(tmp_path, case):
    run(PROGRAM.format(case=CASES[case]), tmp_path)


WATCHED_IMPORTS = """
import sys, threading
import palettedb
from palettedb import forks
from pictures import encoded, items, synthetic

files = [encoded(synthetic(1), format) for format in ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP")]
stored = [*items(70), *(palettedb.Item(str(n), file) for n, file in enumerate(files))]

class Watcher:
    def find_spec(name, *_):
        if threading.get_ident() not in forks._working:
            print(name)

sys.meta_path.insert(0, Watcher)
with palettedb.open(sys.argv[1]) as db:
    db.warm_up()
    db.index(stored)
    db.query(files[0]), db.query_colors(["navy"]), db.duplicates(), db.evaluate(samples=4)
    db.delete("0"), db.check(), db.compact()
sys.meta_path.remove(Watcher)
"""


def test_no_module_is_imported_where_a_fork_could_cut_in(tmp_path):
    assert run(WATCHED_IMPORTS, tmp_path / "db").split() == []
