"""Says which extra to install where an import fails."""

from collections.abc import Iterator
from contextlib import contextmanager

from palettedb_core.errors import InvalidArgumentError

_MODULES = {"postgres": ("psycopg",), "datasets": ("pyarrow", "fsspec"), "ray": ("ray", "pyarrow", "fsspec")}


@contextmanager
def required(extra: str, purpose: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (module := (error.name or "").partition(".")[0]) not in _MODULES[extra]:
            raise
        raise InvalidArgumentError(f"{purpose} needs {module}: pip install 'palettedb[{extra}]'") from None
