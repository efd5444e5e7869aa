"""Runs the tests of Ray and of a bucket where loopback is the only network."""

import os
import subprocess
import sys
from pathlib import Path

import isolated
import pytest

from paths import ROOT


def run(*command):
    if not isolated.is_possible():
        (pytest.fail if os.environ.get("REQUIRE_ISOLATION") else pytest.skip)(isolated.MISSING)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        isolated.around(sys.executable, *command),
        cwd=ROOT,
        env=variables,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr[-5000:]
    return done.stdout


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("isolated/test_*.py")), ids=lambda it: it.stem
)
def test_isolated(path):
    assert " passed" in run("-m", "pytest", "-q", "-p", "no:cacheprovider", str(path))


def test_make_dataset_finds_its_leaks():
    assert "3 groups of copies." in run("scripts/local_ray.py")
