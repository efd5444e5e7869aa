"""Results and errors as HTTP responses."""

import hashlib
import inspect
import json
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from typing import Any, get_type_hints

from starlette.requests import Request
from starlette.responses import Response

from palettedb_core import errors
from palettedb_proto import wire

NDJSON = "application/x-ndjson"
BINARY = "application/octet-stream"

_STATUS_OF_REASON = {
    "permission_denied": 403,
    wire.ALREADY_EXISTS: 409,
    "id_taken": 409,
    "too_large": 413,
    wire.OVERLOADED: 429,
}
_STATUS_OF_KIND = {
    errors.InvalidArgumentError: 400,
    errors.AccessError: 401,
    errors.NotFoundError: 404,
    errors.BusyError: 409,
    errors.CancelledError: 503,
    errors.UnavailableError: 502,
    errors.DeadlineError: 504,
}
_HEADERS_OF_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


@dataclass(frozen=True, slots=True)
class Problem:
    """An error as JSON. `reason` is stable, and `message` is for people."""

    reason: str
    message: str


def encoded(value: object) -> bytes:
    return f"{json.dumps(value, default=_plain)}\n".encode()


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        kind: type = type(value)
        names = (*(field.name for field in fields(value)), *properties_of(kind))
        return {name: getattr(value, name) for name in names}
    return value.item()  # one of numpy's scalars


@cache
def properties_of(kind: type) -> dict[str, Any]:
    """By name, the types of what a result works out from its fields. An answer has those too."""
    members = inspect.getmembers(kind, lambda member: isinstance(member, property))
    return {name: get_type_hints(it.fget)["return"] for name, it in members if not name.startswith("_")}


def json_answer(value: object, status: int = 200) -> Response:
    return Response(encoded(value), status, _HEADERS_OF_STATUS.get(status), "application/json")


def failure(error: errors.PaletteDBError) -> Response:
    by_kind = next((status for kind, status in _STATUS_OF_KIND.items() if isinstance(error, kind)), 500)
    return json_answer(Problem(error.reason, error.message), _STATUS_OF_REASON.get(error.reason, by_kind))


def success(result: object, request: Request) -> Response:
    if result is None:
        return Response(status_code=204)
    if not isinstance(result, bytes):
        return json_answer(result)
    # An id's picture can be replaced, so a cache must ask each time.
    headers = {"ETag": f'"{hashlib.sha256(result).hexdigest()[:32]}"', "Cache-Control": "private, no-cache"}
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(result, headers=headers, media_type="image/jpeg")
