"""What a decoder process says: JSON, followed by the bytes and arrays that it stands for.

The process has parsed an untrusted file, so nothing that it sends is unpickled.
"""

import json
import math
import struct
from collections.abc import Callable
from socket import socket
from typing import Any

import numpy as np

READY, ITEM, ALIVE, FAILED, DONE = "ready", "item", "alive", "failed", "done"
_LENGTH = struct.Struct("<I")
_MOST_JSON_BYTES, _MOST_BYTES = 16 * 2**20, 256 * 2**20  # of one message


def send(channel: socket, *message: object) -> None:
    """Plain data and arrays of numbers. A named tuple arrives as a plain one."""
    buffers: list[Any] = []

    def encoded(value: object) -> object:
        if isinstance(value, bytes):
            buffers.append(value)
            return {"bytes": len(value)}
        if isinstance(value, np.ndarray):
            buffers.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
            return {"array": [value.dtype.str, value.shape]}
        if isinstance(value, tuple):
            return {"tuple": list(map(encoded, value))}
        if isinstance(value, dict):
            return {"dict": list(map(encoded, value.items()))}
        if isinstance(value, list):
            return list(map(encoded, value))
        return value.item() if isinstance(value, np.generic) else value

    text = json.dumps(encoded(message)).encode()
    for part in (_LENGTH.pack(len(text)) + text, *buffers):
        channel.sendall(part)


def receive(fill: Callable[[memoryview], None]) -> Any:
    """`fill` reads into all of a buffer. Raises ValueError for what `send` cannot have sent."""
    room = _MOST_BYTES

    def array(type: str, shape: list[int]) -> Any:
        nonlocal room
        dtype = np.dtype(type)
        room -= dtype.itemsize * math.prod(map(int, shape))
        if dtype.kind not in "buif" or room < 0:
            raise ValueError("an array is too large, or not of numbers")
        values = np.empty(shape, dtype)
        fill(values.reshape(-1).view(np.uint8).data)
        return values

    def decoded(tagged: dict[str, Any]) -> object:
        ((tag, value),) = tagged.items()
        if tag == "bytes":
            return array("u1", [value]).tobytes()
        return array(*value) if tag == "array" else {"tuple": tuple, "dict": dict}[tag](value)

    (length,) = _LENGTH.unpack(array("u1", [_LENGTH.size]))
    if length > _MOST_JSON_BYTES:
        raise ValueError("a message is too long")
    try:
        return json.loads(array("u1", [length]).tobytes(), object_hook=decoded)
    except (TypeError, LookupError, RecursionError, OverflowError) as error:
        raise ValueError("a message is malformed") from error
