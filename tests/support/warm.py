"""A fixture for the folders whose tests start servers and commands."""

import pytest

import palettedb


@pytest.fixture(scope="session", autouse=True)
def compiled_kernels(tmp_path_factory):
    """Compiles here, once, so that every process that a test starts finds the kernels on disk."""
    with palettedb.open(tmp_path_factory.mktemp("warm") / "db") as db:
        db.warm_up()
