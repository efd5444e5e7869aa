"""Loads each model once in a process, where the caller may."""

import os
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.util import find_spec
from typing import TYPE_CHECKING

from palettedb import forks
from palettedb_core import limits
from palettedb_core.cancellation import holding
from palettedb_core.errors import AccessError, InvalidArgumentError
from palettedb_core.records import Model

if TYPE_CHECKING:
    from palettedb.models.encoder import Encoder

_RETRY_SECONDS = 30  # after a failure, which may have taken long, and which every query would meet again
_POLL_SECONDS = 0.05

_permitted: ContextVar[Collection[str] | None] = ContextVar("permitted_models", default=None)
_loading = threading.Lock()
_loaded: dict[tuple[str, str], "Encoder"] = {}  # by name and revision
_failed: dict[tuple[str, str], tuple[float, str]] = {}  # until when, and why


@contextmanager
def permitting(names: Collection[str] | None) -> Iterator[None]:
    """The calls made in this block may use no other models, each of which is a `full_name`. None is any."""
    token = _permitted.set(names)
    try:
        yield
    finally:
        _permitted.reset(token)


def full_name(name: str) -> str:
    """The absolute path of a folder, and otherwise the name as it is."""
    path = os.path.expanduser(name)
    return os.path.abspath(path) if os.path.isdir(path) or path.startswith((".", "/")) else name


def model_named(name: str) -> Model:
    """Loads it at the revision that is at hand, or else the latest."""
    _require_permitted(full := full_name(name), name)
    revision, encoder = _load(full, None)
    return Model(full, revision, encoder.length, encoder.reads_text)


def encoder_of(model: Model) -> "Encoder":
    _require_permitted(model.name, model.name)
    if encoder := _loaded.get(key := (model.name, model.revision)):
        return encoder
    until, why = _failed.get(key, (0, ""))
    if time.monotonic() < until:
        raise InvalidArgumentError(why, "missing_model")
    try:
        return _load(*key)[1]
    except InvalidArgumentError as error:
        _failed[key] = time.monotonic() + _RETRY_SECONDS, error.message
        raise


def _require_permitted(full: str, name: str) -> None:
    """The error has the name as it was given, and so tells a client nothing of this machine's folders."""
    if (permitted := _permitted.get()) is not None and full not in permitted:
        raise AccessError(
            f"this server may not load the model {name[:200]!r}; whoever starts it names models with --model",
            "permission_denied",
        )


def _load(name: str, wanted: str | None) -> tuple[str, "Encoder"]:
    if not (find_spec("torch") and find_spec("transformers")):
        raise _missing(
            name, "install palettedb with its `models` extra: pip install '.[models]' in its source folder"
        )
    with holding(_loading, _POLL_SECONDS), forks.postponed():
        if wanted and (encoder := _loaded.get((name, wanted))):  # by another thread, meanwhile
            return wanted, encoder
        if not os.path.isabs(name):  # with no wait for the network, unless the cache lacks some of it
            with suppress(Exception):
                return _from_files(name, wanted, may_download=False)
        try:
            return _from_files(name, wanted, may_download=True)
        except Exception as error:  # the libraries have errors of their own for each way to fail
            raise _missing(name, " ".join(str(error).split())[:400] or type(error).__name__) from None


def _from_files(name: str, wanted: str | None, may_download: bool) -> tuple[str, "Encoder"]:
    from palettedb.models.encoder import Encoder
    from palettedb.models.files import located

    folder, revision = located(name, wanted, may_download)
    if wanted not in (None, revision):
        raise ValueError("its files have changed since the collection's pictures were embedded")
    if (encoder := _loaded.get((name, revision)) or Encoder(folder)).length > limits.VECTOR_LENGTH:
        raise ValueError(f"its vectors are longer than the limit of {limits.VECTOR_LENGTH:,}")
    _loaded[name, revision] = encoder
    return revision, encoder


def _missing(name: str, cause: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"the model {name[:200]!r} cannot be loaded: {cause}", "missing_model")
