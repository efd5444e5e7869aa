"""Reads the arguments of the present request."""

import json
from collections.abc import Callable
from typing import Any

from flask import current_app, request

from palettedb_core.errors import InvalidArgumentError
from palettedb_core.results import Box
from palettedb_core.validation import brief


def parsed(name: str, default: Any = None) -> Any:
    """A JSON value in the query string. The database checks what it means."""
    if name not in request.args:
        return default
    try:
        return json.loads(request.args[name])
    except (ValueError, RecursionError):
        raise InvalidArgumentError(f"{name} is not valid JSON: {brief(request.args[name])}") from None


def box() -> Box | None:
    match parsed("box"):
        case None:
            return None
        case [left, top, right, bottom] as edges if all(isinstance(edge, int | float) for edge in edges):
            if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
                return Box(*edges)
    raise InvalidArgumentError("a box is [left, top, right, bottom], as fractions of the picture")


def after() -> str | None:
    """Where a listing goes on: past the id `after`, or else at the first id from `start` on."""
    start = request.args.get("start")
    if "after" in request.args or not start:
        return request.args.get("after")
    return start[:-1] + chr(max(0, ord(start[-1]) - 1)) + "\U0010ffff"


def abandoned() -> Callable[[], bool]:
    """A test, for any thread, of whether the browser has hung up or the server is stopping."""
    hung_up, stopping = request.environ["waitress.client_disconnected"], current_app.config["STOPPING"]
    return lambda: bool(hung_up() or stopping.is_set())
