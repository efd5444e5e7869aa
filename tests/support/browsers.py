"""Finds the machine's own browsers."""

import os
import shutil

import pytest

PATIENCE_MS = 120_000  # on a starved machine, a page can take half a minute to load


def program(*names):
    """The path of the first that is on PATH."""
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)(f"this needs {names[0]} on PATH")
    return path
