"""Other processes compile for this one, and for other processors."""

import os
import subprocess
import sys
import time

import pytest

from palettedb.kernels import helpers, targets
from palettedb.precompile import compile_for
from palettedb_core.errors import PaletteDBError
from paths import SUPPORT

ONE_KERNEL = """
import logging, sys
from palettedb.kernels.geometry import box_transform
logging.basicConfig(level=logging.INFO)
assert box_transform(1.0, 2.0, 4.0, 8.0)[1, 1] == 6
sys.stdin.read()
"""


def compiles(folder, target=None):
    variables = {
        "NUMBA_CACHE_DIR": str(folder),
        "PALETTEDB_CORES": "1",
        **(target.variables() if target else {}),
    }
    command = [sys.executable, "-c", ONE_KERNEL]
    return (
        "compiling"
        in subprocess.run(
            command, env=os.environ | variables, input="", capture_output=True, text=True, check=True
        ).stderr
    )


@pytest.mark.parametrize("family", targets.families(targets.own()), ids=lambda family: family.processor)
def test_what_is_compiled_for_a_family_serves_its_members(tmp_path, family):
    assert [compiles(tmp_path, family), compiles(tmp_path)] == [True, False]


def test_what_is_compiled_for_one_processor_serves_no_lesser_one(tmp_path):
    assert [compiles(tmp_path), compiles(tmp_path, targets.Target("generic", ""))] == [True, True]


def test_a_processor_that_lacks_one_feature_is_not_of_the_family(monkeypatch):
    monkeypatch.setattr(targets.platform, "machine", lambda: "x86_64")
    wide, narrow = targets._X86_FAMILIES
    assert targets.families(wide) == [wide, narrow]
    assert targets.families(wide._replace(features=wide.features.replace("+avx512vnni", "-avx512vnni"))) == [
        narrow
    ]
    assert targets.families(narrow._replace(features=narrow.features.replace("+fma", "-fma"))) == []


def test_a_first_call_gets_help_with_the_kernels_that_come_next(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PALETTEDB_CORES": "2"}
    with subprocess.Popen([sys.executable, "-c", ONE_KERNEL], env=variables, stdin=subprocess.PIPE) as caller:
        deadline = time.monotonic() + 120
        while len(list(tmp_path.glob("palettedb/*.nbc"))) < 2:
            assert time.monotonic() < deadline and caller.poll() is None
            time.sleep(0.05)


def test_a_helper_ends_with_its_parent(tmp_path):
    with helpers.spawn("all", 0, 1, {"NUMBA_CACHE_DIR": str(tmp_path)}) as helper:
        helper.stdin.close()
        assert (helper.wait(60), helper.stdout.read()) == (1, "")


def test_a_helper_imports_nothing_from_the_current_folder_or_an_open_one(tmp_path, monkeypatch):
    for name, mode in (("current", 0o700), ("open", 0o777), ("own", 0o755)):
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(mode)
        (tmp_path / name / "sitecustomize.py").write_text(f"import os; os.write(1, b'{name}'); os._exit(0)")
    monkeypatch.chdir(tmp_path / "current")
    monkeypatch.setattr(sys, "path", ["", ".", str(tmp_path / "open"), str(tmp_path / "own"), *sys.path])
    with helpers.spawn("all", 0, 1, {}) as helper:
        assert helper.stdout.read() == "own"


def test_compiling_into_an_unwritable_folder_fails_and_names_it(tmp_path):
    (tmp_path / "palettedb").touch()
    with pytest.raises(PaletteDBError, match=f"cannot be kept.*{tmp_path.name}"):
        compile_for([{"NUMBA_CACHE_DIR": str(tmp_path)}])


VARIED_WORK = """
import sys, palettedb
from PIL import Image, ImageOps
from palettedb.kernels.cache import KernelCache
from palettedb_core.methods import METHODS
from pictures import items, photo, solid

with palettedb.open(sys.argv[1]) as db:
    db.warm_up()
    load = KernelCache.load
    KernelCache.load = lambda cache, signature: print(cache._kernel, signature) or load(cache, signature)
    page, cat = photo("page").resize((900, 450)), photo("chelsea", 451)
    logo = Image.merge("RGBA", [*photo("coffee").split(), photo("coffee").convert("L")])
    stored = [page, cat, logo, photo("coins").convert("L"), solid("red", (1, 1)), cat.resize((1500, 1000))]
    db.index([*items(70), *(palettedb.Item(str(n), each) for n, each in enumerate(stored))])
    edits = [page.resize((720, 360)), page.crop((40, 20, 900, 450)), cat.rotate(20, expand=True)]
    edits += [photo("hubble_deep_field"), cat.crop((100, 60, 260, 180)), ImageOps.expand(cat, 40)]
    for image in stored + edits:
        for method in METHODS:
            db.query(image, method=method)
        db.query(image, level="same", where={"even": True})
        db.compare(image, cat)
    db.query(like="0", exact=True)
    db.query_colors(["navy", "gold"])
    db.duplicates(level="edited")
"""


def test_warming_up_leaves_no_kernel_for_varied_work_to_compile(tmp_path):
    command = [sys.executable, "-c", VARIED_WORK, tmp_path / "db"]
    assert subprocess.check_output(command, cwd=SUPPORT, text=True) == ""
