"""Whether the installed numba is one whose internals `dispatcher.py` is known to fit."""

from importlib import import_module

TESTED = "0.68"


def is_tested() -> bool:
    """With any other release, kernels are compiled by `plain_njit.py`."""
    return bool(import_module("numba").__version__.startswith(f"{TESTED}."))
