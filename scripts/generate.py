"""Generate the gRPC stubs and the asyncio client's types, or with --check fail if they are stale."""

import argparse
import ast
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROTOS = ROOT / "protos"
STUBS = ROOT / "client"
API = ROOT / "core" / "palettedb_core" / "api.py"


def async_verbs() -> str:
    """A stub with the verbs of api.py as coroutines, for editors and type checkers."""
    _, *statements = ast.parse(API.read_text()).body
    methods = [each for it in statements if isinstance(it, ast.ClassDef) for each in it.body[1:]]
    lines = [
        "# Generated from palettedb_core/api.py by `make generate`. Do not edit.",
        "from collections.abc import AsyncIterator",
        *(ast.unparse(each) for each in statements if not isinstance(each, ast.ClassDef | ast.Expr)),
        "\nclass AsyncVerbs:",
    ]
    for method in filter(ast.get_docstring, methods):  # `close` and the like are the client's own
        source = ast.unparse(method).replace("-> Iterator[", "-> AsyncIterator[")
        lines.append(textwrap.indent(source if "-> AsyncIterator[" in source else f"async {source}", "    "))
    return "\n".join(lines) + "\n"


def generate(folder: Path) -> list[Path]:
    """Write everything into `folder`, and list the files."""
    plugins = Path(sysconfig.get_path("scripts"))
    subprocess.run(
        [
            *(sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={PROTOS}"),
            *(f"--plugin={plugins}/protoc-gen-{name}" for name in ("mypy", "mypy_grpc")),
            *(f"--{name}_out={folder}" for name in ("python", "grpc_python")),
            *(f"--{name}_out=quiet:{folder}" for name in ("mypy", "mypy_grpc")),
            *sorted(PROTOS.rglob("*.proto")),
        ],
        check=True,
    )
    (folder / "palettedb_client").mkdir()
    (folder / "palettedb_client" / "async_verbs.pyi").write_text(async_verbs())
    return sorted(path.relative_to(folder) for path in folder.rglob("*.py*"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    with tempfile.TemporaryDirectory() as scratch:
        for name in generate(Path(scratch)):
            fresh, committed = scratch / name, STUBS / name
            if not check:
                shutil.copyfile(fresh, committed)
            elif not committed.exists() or committed.read_bytes() != fresh.read_bytes():
                sys.exit(f"{committed.relative_to(ROOT)} is stale: run `make generate`")


if __name__ == "__main__":
    main()
