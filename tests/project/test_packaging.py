"""The wheels and the image hold what they should."""

import os
import re
import subprocess
import sys
import tomllib
import zipfile
from email import message_from_bytes
from importlib.util import find_spec
from pathlib import Path

import build_wheel
import pytest
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename

import palettedb
from palettedb.kernels import targets
from palettedb_core.errors import PaletteDBError
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from paths import ROOT
from pictures import jpeg


def wheel_of(project, folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(command, cwd=project, check=True, capture_output=True)
    (path,) = folder.glob("*.whl")
    return zipfile.ZipFile(path)


def test_the_full_wheel_holds_every_file_of_every_package(tmp_path):
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    expected = {
        path.relative_to(ROOT / source).as_posix()
        for source in settings["tool"]["mypy"]["mypy_path"].split(":")
        for path in (ROOT / source).glob("palettedb*/**/*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with wheel_of(ROOT, tmp_path) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


ONE_KERNEL = """
import logging
from palettedb.kernels import geometry
logging.basicConfig(level=logging.INFO)
print(geometry.__file__, geometry.box_transform(1.0, 2.0, 4.0, 8.0)[1, 1])
"""


def call_a_kernel(**variables):
    variables = os.environ | {"PALETTEDB_CORES": "1"} | {name: str(it) for name, it in variables.items()}
    done = subprocess.run(
        [sys.executable, "-P", "-c", ONE_KERNEL], env=variables, capture_output=True, text=True
    )
    return done.stdout, done.stderr


@pytest.mark.skipif(not targets.families(targets.own()), reason="this processor is of no family")
def test_a_wheel_with_kernels_compiles_none_and_is_tagged_for_this_machine(tmp_path):
    call_a_kernel(NUMBA_CACHE_DIR=tmp_path, **targets.families(targets.own())[-1].variables())
    path, site = build_wheel.packed(tmp_path / "palettedb", tmp_path / "dist"), tmp_path / "site"
    with zipfile.ZipFile(path) as wheel:
        wheel.extractall(site)
    (tag,) = parse_wheel_filename(path.name)[3]
    assert tag in set(sys_tags()) and tag.abi != "none" and tag.platform != "any"
    said = call_a_kernel(PYTHONPATH=site, NUMBA_CACHE_DIR=tmp_path / "unused")
    assert said == (f"{site}/palettedb/kernels/geometry.py 6.0\n", "")
    assert not (tmp_path / "unused").exists()


def test_no_wheel_is_built_for_a_family_that_this_processor_cannot_run(tmp_path, monkeypatch):
    monkeypatch.setattr(targets.platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(targets, "own", lambda: targets.known_families()[-1])
    with pytest.raises(PaletteDBError, match="not of x86-64-v4;"):
        build_wheel.build(list(targets.known_families()), tmp_path)


def test_the_image_runs_as_the_number_that_owns_existing_volumes():
    recipe = (ROOT / "Dockerfile").read_text()
    assert re.findall(r"^USER (.*)", recipe, re.MULTILINE) == ["999"]
    assert "--uid 999 --gid 999" in recipe and "-o 999 -g 999 /data" in recipe
    # Kernels that 999 had compiled would not be trusted under another `runAsUser`.
    assert recipe.index("RUN palettedb compile") < recipe.index("\nUSER ")


def test_the_client_wheel_works_with_grpc_and_protobuf_alone(gallery_folder, tmp_path):
    site = tmp_path / "site"
    with wheel_of(ROOT / "client", tmp_path) as wheel:
        wheel.extractall(site)
    (metadata,) = site.glob("*.dist-info/METADATA")
    required = message_from_bytes(metadata.read_bytes()).get_all("Requires-Dist")
    assert [name.partition("<")[0].partition(">")[0] for name in required] == ["grpcio", "protobuf"]

    installed = Path(find_spec("grpc").origin).parents[1]
    for name in ("grpc", "google", "typing_extensions.py"):  # the last is gRPC's own dependency
        (site / name).symlink_to(installed / name)
    program = (
        "import sys, palettedb_client; "
        "print(palettedb_client.connect(sys.argv[1]).query(sys.stdin.buffer)[0].id)"
    )
    with palettedb.open(gallery_folder) as db, Server(db, Settings(port=0)) as server:
        command = [sys.executable, "-S", "-E", "-c", program, server.address]
        done = subprocess.run(command, cwd=site, input=jpeg(3), capture_output=True, check=True)
    assert done.stdout == b"p00003\n"
