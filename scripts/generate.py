"""Generate the gRPC stubs from protos/, or with --check fail if the committed ones are stale."""

import argparse
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROTOS = ROOT / "protos"
STUBS = ROOT / "client"


def generate(folder: Path) -> list[Path]:
    """Run protoc into `folder`, and list what it wrote."""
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
