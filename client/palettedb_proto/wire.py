"""What both ends of a connection agree on besides the messages: sizes, keepalive, addresses, errors."""

import ipaddress
import re
from typing import Any

import grpc
from google.protobuf.descriptor_pb2 import MethodOptions

from palettedb_core import errors, limits
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.values import text

SERVICE = pb.DESCRIPTOR.services_by_name["PaletteDB"]
REQUEST_BYTES = limits.FILE_BYTES + 4 * 2**20
BATCH_HITS = 20_000
DATA_FILE = "data.mdb"
KEEPALIVE_MS = 60_000
QUICK_KEEPALIVE_MS = 2000
COLLECTION_HEADER = "palettedb-collection"
CAN_STREAM = ("palettedb-can-stream", "1")
"""With this header, a query `like` a long record is refused as NEEDS_STREAM, rather than run out of time."""
NEEDS_STREAM = "needs_stream"
ALREADY_EXISTS = "already_exists"
OVERLOADED = "overloaded"
"""The reason given for a call that the server refused without running it."""
LONGEST_SECONDS = 1e8
"""A longer wait is endless: gRPC would overflow, and take it for a time in the past."""

_KIND = "palettedb-error"
_REASON = "palettedb-reason"
_UNHEALTHY = "; a server is unhealthy while it starts, fills its copy, or cannot reach PostgreSQL"
_MESSAGE_BYTES = 1400  # it goes percent-encoded and again in the details, and gRPC drops trailers past 8 KB

_Code = grpc.StatusCode
_CODE_OF_KIND: dict[type[errors.PaletteDBError], grpc.StatusCode] = {
    errors.PictureError: _Code.INVALID_ARGUMENT,
    errors.LimitError: _Code.INVALID_ARGUMENT,
    errors.InvalidArgumentError: _Code.INVALID_ARGUMENT,
    errors.NotFoundError: _Code.NOT_FOUND,
    errors.StorageError: _Code.FAILED_PRECONDITION,
    errors.BusyError: _Code.ABORTED,
    errors.CancelledError: _Code.CANCELLED,
    errors.DeadlineError: _Code.DEADLINE_EXCEEDED,
    errors.UnavailableError: _Code.UNAVAILABLE,
    errors.AccessError: _Code.UNAUTHENTICATED,
    errors.PaletteDBError: _Code.INTERNAL,
}
_CODE_OF_REASON = {
    OVERLOADED: _Code.RESOURCE_EXHAUSTED,
    "permission_denied": _Code.PERMISSION_DENIED,
    ALREADY_EXISTS: _Code.ALREADY_EXISTS,
    "corrupt": _Code.DATA_LOSS,
}
_KIND_OF_NAME = {kind.__name__: kind for kind in _CODE_OF_KIND}
# For a status without our trailers, which came from gRPC itself or from a proxy.
_KIND_OF_CODE = {code: kind for kind, code in _CODE_OF_KIND.items()} | {
    _Code.RESOURCE_EXHAUSTED: errors.LimitError,
    _Code.PERMISSION_DENIED: errors.AccessError,
}


def only_reads(rpc: Any) -> bool:
    """Whether a call of the service has no side effects, so that a read-only token may make it."""
    return bool(rpc.GetOptions().idempotency_level == MethodOptions.NO_SIDE_EFFECTS)


def check_batch_hits(pictures: int, k: int) -> None:
    if pictures * k > BATCH_HITS:
        raise errors.LimitError(f"a batch may ask for {BATCH_HITS} hits in all: send fewer pictures")


def status_of(error: errors.PaletteDBError) -> tuple[grpc.StatusCode, str, tuple[tuple[str, str], ...]]:
    """The code, message and trailers that carry an error."""
    kind = next(kind for kind in _CODE_OF_KIND if isinstance(error, kind))
    message = text(error.message).encode()[:_MESSAGE_BYTES].decode(errors="ignore")
    code = _CODE_OF_REASON.get(error.reason, _CODE_OF_KIND[kind])
    return code, message, ((_KIND, kind.__name__), (_REASON, error.reason))


def error_of(failed: grpc.RpcError, address: str) -> errors.PaletteDBError:
    """The exception that the embedded API would have raised."""
    pairs: Any = failed.trailing_metadata() or ()  # the two clients give different types
    trailers = dict(iter(pairs))
    message = failed.details() or failed.code().name
    if kind := _KIND_OF_NAME.get(trailers.get(_KIND, "")):
        return kind(message, trailers.get(_REASON))
    if failed.code() in (_Code.UNAVAILABLE, _Code.CANCELLED):  # a server that is stopping gives either
        hint = _UNHEALTHY if "backend unhealthy" in message else ""
        return errors.UnavailableError(f"cannot reach a server at {address} ({message}){hint}")
    if failed.code() == _Code.UNIMPLEMENTED:
        message = "the server lacks this call, so it is of an earlier release or is no palettedb"
    return _KIND_OF_CODE.get(failed.code(), errors.PaletteDBError)(f"{address}: {message}")


def is_loopback(host: str) -> bool:
    """Other names are not looked up: what they resolve to can change."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def check_token(token: str) -> str:
    if not re.fullmatch(r"[!-~]{1,1024}", token):
        raise errors.InvalidArgumentError("a token is 1 to 1,024 printable ASCII characters, with no spaces")
    return token
