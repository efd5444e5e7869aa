"""The rules for where kernels and imports go."""

import ast
import pkgutil
import subprocess
import sys
from pathlib import Path

import palettedb
from pictures import items

ENGINE = Path(palettedb.__file__).parent
MODULES = {path.relative_to(ENGINE).as_posix(): ast.parse(path.read_text()) for path in ENGINE.rglob("*.py")}


def is_kernel(node):
    return any(ast.unparse(each).endswith("kernel") for each in getattr(node, "decorator_list", ()))


KERNEL_MODULES = {name: tree for name, tree in MODULES.items() if any(map(is_kernel, tree.body))}


def makes_a_constant(function, tree):
    """A table that is compiled into the kernels beside it."""
    return any(
        isinstance(node, ast.Assign) and ast.unparse(node.value) == f"{function.name}()" for node in tree.body
    )


def own_imports(tree):
    lines = (ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    return [line for line in lines if line.split()[1].startswith(("palettedb", "."))]


def test_opening_counting_and_deleting_need_no_numba(db, tmp_path):
    db.index(items(70, size=(32, 24)))  # a segment and a tail
    program = """
import sys, palettedb
with palettedb.open(sys.argv[1]) as db:
    assert db.count() == db.info().count == 70 and db.count({"even": True}) == 35
    assert db.delete(["p00000", "p00069"]) == 2
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "db"], check=True)


def test_no_file_holds_both_kernels_and_python_logic():
    """Any edit of such a file would compile its kernels again, and all that call them."""
    assert "kernels/planes.py" in KERNEL_MODULES
    plain = [
        f"{name}: {node.name}"
        for name, tree in KERNEL_MODULES.items()
        for node in tree.body
        if (isinstance(node, ast.FunctionDef) and not is_kernel(node) and not makes_a_constant(node, tree))
        or (isinstance(node, ast.ClassDef) and "NamedTuple" not in map(ast.unparse, node.bases))
    ]
    assert plain == []


def test_kernels_import_only_in_the_way_that_their_cache_follows():
    lines = [f"{name}: {line}" for name, tree in KERNEL_MODULES.items() for line in own_imports(tree)]
    assert lines and [line for line in lines if ": from palettedb." not in line] == []


def test_what_the_benchmarks_and_scripts_import_of_palettedb_exists():
    """Most need the `bench` extra or real pictures, so no test runs them."""
    root = Path(__file__).parents[2]
    trees = [
        ast.parse(path.read_text()) for it in ("benchmarks", "scripts") for path in root.glob(f"{it}/**/*.py")
    ]
    imports = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    names = {
        f"{it.module}.{each.name}" for it in imports if it.module.startswith("palettedb") for each in it.names
    }
    assert len(names) > 100
    for name in names:
        pkgutil.resolve_name(name)
