"""Requests and answers as bytes: JSON, followed by the bytes and arrays in it.

Fields travel by name, so whatever a picture or a hit gains is carried with no change here. Only the plain
records of the modules below can be made, so unlike a pickle a message runs no code of its sender's choice.
"""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from itertools import chain
from typing import Any

import numpy as np

from palettedb.collection import lookups, query, skip_copies, timeline
from palettedb.methods.colors import wanted
from palettedb.pictures import picture
from palettedb_cluster import requests
from palettedb_core import options, results
from palettedb_core.errors import UnavailableError

_LENGTH_BYTES = 8
CHUNK_BYTES = 2**20
_FIELDS = {
    kind: [each.name for each in fields(kind)] if is_dataclass(kind) else kind._fields
    for module in (lookups, options, picture, query, requests, results, skip_copies, timeline, wanted)
    for kind in vars(module).values()
    if isinstance(kind, type)
    and kind.__module__ == module.__name__
    and (is_dataclass(kind) or hasattr(kind, "_fields"))
}
# These are sent only when used, so that during an upgrade a peer refuses just what it cannot do.
_EMPTY_BY_DEFAULT = {
    kind: [f.name for f in fields(kind) if f.default == ()] for kind in _FIELDS if is_dataclass(kind)
}
_NAMES = {kind: f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}" for kind in _FIELDS}
_KINDS: dict[str, Any] = {name: kind for kind, name in _NAMES.items()}


def encode(value: object) -> bytes:
    return b"".join(parts_of(value))


def parts_of(value: object) -> list[bytes | memoryview]:
    """The message in pieces, which share the memory of the value's bytes and arrays."""
    blobs: list[bytes | memoryview] = []

    def plain(value: Any) -> Any:
        if value is None or isinstance(value, str | int | float):
            return value
        if (kind := type(value)) in _FIELDS:
            given = {name: plain(getattr(value, name)) for name in _FIELDS[kind]}
            unused = [name for name in _EMPTY_BY_DEFAULT.get(kind, ()) if not getattr(value, name)]
            return [_NAMES[kind], {name: each for name, each in given.items() if name not in unused}]
        if isinstance(value, Mapping):
            return ["dict", {name: plain(each) for name, each in value.items()}]
        if isinstance(value, list | tuple):
            return ["list" if isinstance(value, list) else "tuple", [plain(each) for each in value]]
        if isinstance(value, bytes):
            blobs.append(value)
            return ["bytes", len(value)]
        if isinstance(value, np.ndarray):
            blobs.append(value.ravel().view(np.uint8).data)
            return ["array", [value.dtype.str, value.shape]]
        return value.item()  # one of numpy's scalars

    text = json.dumps(plain(value)).encode()
    return [len(text).to_bytes(_LENGTH_BYTES, "big"), text, *blobs]


def chunks_of(parts: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """The same bytes, in pieces of CHUNK_BYTES and a last one."""
    chunk = bytearray()
    for each in parts:
        part = memoryview(each)
        while len(part) >= (room := CHUNK_BYTES - len(chunk)):
            yield bytes(chunk) + part[:room]
            chunk, part = bytearray(), part[room:]
        chunk += part
    yield bytes(chunk)


class _Joined(io.RawIOBase):
    """Chunks as one file."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._left = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._left))
        buffer[:count], self._left = self._left[:count], self._left[count:]
        return count


def decode(data: bytes, start: int = 0, more: Iterable[bytes] | None = None) -> Any:
    """From `start`, and on through `more` chunks as they arrive."""
    file: io.BufferedIOBase = (
        io.BytesIO(data) if more is None else io.BufferedReader(_Joined(chain([data], more)))
    )
    file.read(start)

    def made(value: Any) -> Any:
        if not isinstance(value, list):
            return value
        name, content = value
        if name == "bytes":
            if len(blob := file.read(content)) != content:
                raise ValueError("the message is cut short")
            return blob
        if name == "array":
            array = np.empty(content[1], content[0])
            if array.dtype.hasobject or file.readinto(array.reshape(-1).view(np.uint8).data) != array.nbytes:
                raise ValueError("a bad array")
            return array
        if name in ("list", "tuple"):
            return (list if name == "list" else tuple)(map(made, content))
        given = {field: made(each) for field, each in content.items()}
        return given if name == "dict" else _KINDS[name](**given)

    try:
        return made(json.loads(file.read(int.from_bytes(file.read(_LENGTH_BYTES), "big"))))
    except (KeyError, TypeError, ValueError) as error:
        raise UnavailableError(f"the two servers run releases that cannot talk: {error!r:.200}") from None
