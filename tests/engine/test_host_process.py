"""The library leaves alone what belongs to the whole process. The command line may tune its own."""

import os
import platform
import subprocess
import sys

import pytest

from pictures import encoded, solid

# glibc serves a block from its heap once it has freed one as large, unless `mallopt` has fixed that limit.
KEEPS_BLOCKS = """
import ctypes

def keeps_blocks():
    libc = ctypes.CDLL(None)
    libc.malloc.restype = ctypes.c_void_p
    for _ in range(2):
        block = libc.malloc(30 * 2**20)
        is_mapped = ctypes.c_size_t.from_address(block - ctypes.sizeof(ctypes.c_size_t)).value & 2
        libc.free(ctypes.c_void_p(block))
    return not is_mapped
"""
INDEXING = """
import sys, palettedb
with palettedb.open(sys.argv[1] + "/db") as db:
    assert db.index([palettedb.Item("a", sys.argv[1] + "/large.png")]).indexed == 1
"""
with_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it reads glibc's blocks")


def output(program, *arguments):
    variables = os.environ | {"PALETTEDB_CORES": "1"}
    return subprocess.check_output([sys.executable, "-c", program, *arguments], env=variables, text=True)


@with_glibc
def test_indexing_a_large_picture_leaves_the_allocator_alone(tmp_path):
    solid("navy", (6000, 4000)).save(tmp_path / "large.png", compress_level=1)
    assert output(KEEPS_BLOCKS + INDEXING + "print(keeps_blocks())", tmp_path) == "True\n"


@with_glibc
def test_the_command_line_has_large_blocks_returned_at_once():
    tuning = "from palettedb_cli.allocator import return_large_blocks; return_large_blocks()\n"
    assert output(KEEPS_BLOCKS + tuning + "print(keeps_blocks())") == "False\n"


SETTINGS = """
import gc, logging, os, pathlib, signal, sys, warnings
import numba, numpy
from PIL import Image, ImageFile

def settings():
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]
    # A dependency may give its own logger a NullHandler, which is no setting of the host's.
    handlers = [(each.name, type(it)) for each in loggers for it in getattr(each, "handlers", ())]
    return {
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
        "collector": (gc.isenabled(), gc.get_threshold()),
        "interpreter": (sys.getrecursionlimit(), sys.getswitchinterval(), list(sys.path)),
        "signals": list(map(signal.getsignal, signal.valid_signals())),
        "handlers": {name for name, kind in handlers if name == "root" or kind is not logging.NullHandler},
        "numpy": numpy.geterr(),
        "numba": {name: repr(value) for name, value in vars(numba.config).items() if name.isupper()},
        "Pillow": (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, "HEIF" in Image.OPEN),
    }

before = settings()
import palettedb
files = sorted(pathlib.Path(sys.argv[1]).iterdir())
with palettedb.open(sys.argv[1] + "/db") as db:
    assert db.index(palettedb.Item(file.name, file) for file in files).indexed == len(files)
    db.query(files[0])
print([name for name, value in settings().items() if value != before[name]])
"""


def test_importing_and_using_the_library_changes_no_setting(tmp_path):
    for format in ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP"):
        (tmp_path / format).write_bytes(encoded(solid("navy", (40, 30)), format))
    assert output(SETTINGS, tmp_path) == "[]\n"
