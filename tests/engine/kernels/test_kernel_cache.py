"""Compiled kernels are kept on disk, never outlive their source, and survive any fault of that disk."""

import hashlib
import logging
import os
import resource
import shutil
import subprocess
import sys
from functools import reduce
from pathlib import Path

import numba
import pytest

import palettedb
from palettedb.kernels.dispatcher import Dispatcher
from pictures import items

MODULES = {
    "__init__": "",
    "constants": "STEP = 1\n",
    "inner": """
from palettedb.constants import STEP
from palettedb.kernels.compiling import kernel

@kernel
def stepped(value):
    return value + STEP
""",
    "outer": """
from palettedb.inner import stepped
from palettedb.kernels.compiling import kernel

@kernel
def doubled(value):
    return 2 * stepped(value)
""",
}


@pytest.fixture
def package(tmp_path):
    """A copy of the code that compiles, with a kernel that calls one in a second file."""
    folder, source = tmp_path / "palettedb", Path(palettedb.__file__).with_name("kernels")
    shutil.copytree(source, folder / "kernels", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("cores.py", "forks.py"):
        shutil.copy(source.with_name(name), folder)
    for name, text in MODULES.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def run(package, after_import="", chosen="", warnings=0):
    """The kernel's answer to 10 in a new process, and whether that compiled."""
    program = f"""
import logging, pathlib
from palettedb.outer import doubled
logging.getLogger("palettedb.kernels").setLevel(logging.INFO)
logging.basicConfig()
{after_import}
print(doubled(10))
"""
    variables = os.environ | {
        "NUMBA_CACHE_DIR": str(chosen),
        "XDG_CACHE_HOME": str(package.with_name("home")),
    }
    command = [sys.executable, "-B", "-c", program]
    done = subprocess.run(command, cwd=package.parent, env=variables, capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count("WARNING") == warnings, done.stderr
    return int(done.stdout), "compiling" in done.stderr


def test_a_change_to_an_imported_kernel_or_constant_compiles_again(package):
    assert run(package) == (22, True)
    (package / "unrelated.py").write_text("STEP = 5\n")
    assert run(package) == (22, False)
    (package / "inner.py").write_text(MODULES["inner"].replace("+", "-"))
    assert run(package) == (18, True)
    (package / "constants.py").write_text("STEP = 2\n")
    assert run(package) == (16, True)


def test_a_long_kernel_is_called_by_name_and_loaded_before_its_caller(package):
    body = "".join(f"    value = value * {n} % 1009 + STEP\n" for n in range(2, 120)) + "    return value"
    (package / "inner.py").write_text(MODULES["inner"].replace("    return value + STEP", body))
    expected = 2 * reduce(lambda value, n: value * n % 1009 + 1, range(2, 120), 10)
    linked = "doubled(10); assert [*doubled.made().overloads.values()][0].library.callees"
    assert [run(package, linked), run(package, linked)] == [(expected, True), (expected, False)]
    (callee,) = package.glob("kernels/__pycache__/*stepped*")
    callee.unlink()
    assert [run(package), run(package)] == [(expected, True), (expected, False)]


def test_a_strict_kernel_rounds_as_written_whoever_calls_it(package):
    inner = (
        MODULES["inner"].replace("import kernel", "import strict_kernel").replace("@kernel", "@strict_kernel")
    )
    (package / "inner.py").write_text(inner.replace("value + STEP", "int(value + 1e30 - 1e30)"))
    assert run(package) == (0, True)


def test_a_process_that_outlives_an_upgrade_does_not_pass_its_kernels_to_the_new_release(package):
    assert run(package, "pathlib.Path('palettedb/constants.py').write_text('STEP = 2')") == (22, True)
    assert run(package) == (24, True)


def test_an_unwritable_installation_keeps_its_kernels_in_the_users_cache(package):
    (package / "kernels" / "__pycache__").touch()  # a file in the way stops root too, unlike a mode
    assert [run(package), run(package)] == [(22, True), (22, False)]


EXITING_PICKLE = b"cos\n_exit\n(I3\ntR."  # it ends the process that loads it


def plant(folder):
    content = hashlib.sha256(EXITING_PICKLE).digest() + EXITING_PICKLE
    assert [file.write_bytes(content) for file in folder.glob("*.nbc")]


@pytest.mark.parametrize("opened", ["chosen", "chosen/palettedb"])
def test_a_chosen_folder_that_others_can_write_to_is_passed_over(package, tmp_path, opened):
    chosen = tmp_path / "chosen"
    assert run(package, chosen=chosen) == (22, True)
    plant(chosen / "palettedb")
    (tmp_path / opened).chmod(0o777)
    assert [run(package, chosen=chosen, warnings=1) for _ in range(2)] == [(22, True), (22, False)]


def test_an_installations_folder_that_others_can_write_to_is_passed_over(package):
    assert run(package) == (22, True)
    plant(folder := package / "kernels" / "__pycache__")
    folder.chmod(0o1777)
    assert [run(package, warnings=1), run(package, warnings=1)] == [(22, True), (22, False)]


def test_files_that_others_can_write_to_are_replaced(package):
    assert run(package) == (22, True)
    plant(folder := package / "kernels" / "__pycache__")
    for file in folder.glob("*.nbc"):
        file.chmod(0o666)
    assert [run(package, warnings=1), run(package)] == [(22, True), (22, False)]


@pytest.fixture
def shipped(package, tmp_path):
    """The folder of a wheel's kernels."""
    run(package, numpy_as("2.4.6"), chosen=tmp_path / "built")
    folder = (tmp_path / "built" / "palettedb").rename(package / "kernels" / "shipped")
    (folder / "requirements.txt").write_text(f"numba=={numba.__version__}\nnumpy==2.4.*\n")
    return folder


def numpy_as(version):
    return f"import numba, numpy; numpy.__version__ = {version!r}"


def test_a_wheels_kernels_serve_any_patch_of_numpy_and_any_chosen_folder(package, shipped, tmp_path):
    assert run(package, numpy_as("2.4.9"), chosen=tmp_path / "chosen") == (22, False)


def test_under_other_libraries_a_wheel_says_so_once_and_compiles_elsewhere(package, shipped):
    before, later = set(shipped.iterdir()), numpy_as("2.5.0")
    assert [run(package, later, warnings=1), run(package, later)] == [(22, True), (22, False)]
    assert run(package, UNTESTED, warnings=1) == (22, True)
    assert set(shipped.iterdir()) == before


@pytest.mark.parametrize("opened", ["shipped", "shipped/*.nbc"])
def test_a_wheels_kernels_that_others_can_write_to_are_passed_over(package, shipped, opened):
    plant(shipped)
    for path in shipped.parent.glob(opened):
        path.chmod(0o777)
    assert run(package, numpy_as("2.4.6"), warnings=1) == (22, True)


def test_with_no_safe_folder_kernels_work_and_are_not_kept(package, tmp_path):
    tmp_path.chmod(0o777)
    assert run(package, warnings=3) == (22, True) and not list(tmp_path.rglob("*.nbc"))


def test_what_is_kept_under_an_open_umask_is_used_again(package, tmp_path):
    options = {"after_import": "import os; os.umask(0)", "chosen": tmp_path / "new" / "folders"}
    assert [run(package, **options), run(package, **options)] == [(22, True), (22, False)]


# With this numba, importing the compiler's extensions would fail.
UNTESTED = """
import numba, sys
numba.__version__, sys.modules["palettedb.kernels.dispatcher"] = "99.0.0", None
"""


def test_an_untested_numba_keeps_kernels_until_a_callee_changes(package):
    assert [run(package, UNTESTED), run(package, UNTESTED)] == [(22, True), (22, False)]
    (package / "constants.py").write_text("STEP = 2\n")
    assert run(package, UNTESTED) == (24, True)


@pytest.mark.parametrize("opened", ["__pycache__", "__pycache__/*.nbc"])
def test_an_untested_numba_loads_nothing_that_others_can_write_to(package, opened):
    assert run(package, UNTESTED) == (22, True)
    (file,), (path,) = package.glob("__pycache__/*.nbc"), package.glob(opened)
    file.write_bytes(EXITING_PICKLE)
    path.chmod(0o777)
    assert run(package, UNTESTED, warnings=1) == (22, True)


def test_an_untested_numba_replaces_a_cut_file(package):
    assert run(package, UNTESTED) == (22, True)
    (file,) = package.glob("__pycache__/*.nbc")
    file.write_bytes(file.read_bytes()[:100])
    assert [run(package, UNTESTED) for _ in range(3)] == [(22, False), (22, True), (22, False)]


def test_an_untested_numba_does_without_a_full_disk(package):
    full = f"{UNTESTED}import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run(package, full, warnings=1) == (22, True)


def test_an_untested_numba_runs_the_kernels_that_use_explicit_vectors(package):
    checks = """
import numpy as np
from palettedb.kernels.planes import blur
from palettedb.kernels.segments import gather_rows
assert np.allclose(blur(np.full((5, 21), 7, np.float32), 1.0), 7)
column, out = np.arange(12, dtype=np.uint8).reshape(4, 3), np.empty((2, 3), np.uint8)
gather_rows(np.array([[column.ctypes.data, 4]]), np.array([0, 4]), np.array([3, 1]), out)
assert out.tolist() == [[9, 10, 11], [3, 4, 5]]
"""
    assert run(package, UNTESTED + checks) == (22, True)


def tripled(value):
    return 3 * value


@pytest.fixture
def compiles(tmp_path, monkeypatch, caplog):
    """Calls a kernel as a new process would, and says whether it was compiled."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PALETTEDB_CORES", "1")
    caplog.set_level(logging.INFO, "palettedb.kernels")

    def call():
        caplog.clear()
        assert Dispatcher(tripled, "source", False)(5) == 15
        return "compiling" in caplog.text

    return call


DAMAGES = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[:-1],
    "zeroed": lambda content: bytes(len(content)),
    "flipped in its digest": lambda content: bytes([content[0] ^ 1]) + content[1:],
    "flipped in its code": lambda content: content[:999] + bytes([content[999] ^ 1]) + content[1000:],
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_is_compiled_again_and_replaced(compiles, tmp_path, damage):
    assert [compiles(), compiles()] == [True, False]
    (file,) = tmp_path.glob("palettedb/*")
    file.write_bytes(DAMAGES[damage](file.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_a_full_disk_is_logged_and_leaves_no_litter(compiles, tmp_path, caplog):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        assert compiles()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caplog.records[-1].levelname == "WARNING" and "too large" in caplog.text
    assert not list(tmp_path.glob("palettedb/*"))
    assert [compiles(), compiles()] == [True, False]


def test_an_unwritable_folder_is_logged_once(compiles, tmp_path, caplog):
    (tmp_path / "palettedb").touch()
    assert compiles()
    assert caplog.records[-1].levelname == "WARNING" and str(tmp_path) in caplog.text
    assert compiles() and "NUMBA_CACHE_DIR" not in caplog.text


# Each kernel that a process looks for on disk is one that a cold cache would make it compile there.
WATCHED_DELETE = """
import contextlib, sys
import palettedb
from palettedb.kernels.cache import KernelCache
from palettedb_storage import Store

commit, load, locks = Store.commit, KernelCache.load, []

@contextlib.contextmanager
def watched_commit(*arguments, **options):
    locks.append(True)
    with commit(*arguments, **options) as writer:
        yield writer
    locks.pop()

def watched_load(*arguments):
    print("locked" if locks else "free")
    return load(*arguments)

Store.commit, KernelCache.load = watched_commit, watched_load
with palettedb.open(sys.argv[1]) as db:
    assert db.delete(list(db.ids())[::2]) == 50
"""


def test_a_delete_that_rewrites_a_segment_compiles_nothing_under_the_write_lock(db, tmp_path):
    db.index(items(100, size=(32, 24)))
    command = [sys.executable, "-c", WATCHED_DELETE, tmp_path / "db"]
    assert set(subprocess.check_output(command, text=True).split()) == {"free"}
