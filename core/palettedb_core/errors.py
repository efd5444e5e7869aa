"""The exceptions of both APIs. Each has a stable `reason` that survives the trip over gRPC."""

from collections.abc import Iterator
from contextlib import contextmanager


class PaletteDBError(Exception):
    """Base of every error that palettedb raises on purpose."""

    reason = "internal"

    def __init__(self, message: str, reason: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        if reason is not None:
            self.reason = reason


class InvalidArgumentError(PaletteDBError, ValueError):
    """The call cannot succeed as written: a bad id, filter, method or label.

    The reason is `missing_feature` where the collection lacks a feature that the call needs.
    """

    reason = "invalid_argument"


class LimitError(InvalidArgumentError):
    """An argument is past a limit in `palettedb_core.limits`."""

    reason = "limit_exceeded"


class PictureError(InvalidArgumentError):
    """A picture cannot be read.

    Reasons: `unreadable`, `empty`, `not_a_picture`, `unsupported_format`, `damaged`, `too_large`.
    """

    reason = "damaged"


class NotFoundError(PaletteDBError, LookupError):
    """No such id or collection, no database at the path, or, with that reason, `no_thumbnail`."""

    reason = "not_found"


class StorageError(PaletteDBError):
    """The files cannot be used.

    Reasons: `disk_full`, `map_full`, `corrupt`, `newer_format`, `older_format`, `read_only`,
    `cannot_attach`, `closed`, `storage`.
    """

    reason = "storage"


class BusyError(PaletteDBError):
    """Other work is in the way. Try again later.

    Reasons: `overloaded`, for a server's full lane, and `busy`: a refit or a compaction is under way, what a
    tune depends on has changed, or another process has open a database that is to be compacted.
    """

    reason = "busy"


class CancelledError(PaletteDBError):
    """The caller gave up, and the work stopped."""

    reason = "cancelled"


class DeadlineError(PaletteDBError, TimeoutError):
    """The call's deadline passed."""

    reason = "deadline_exceeded"


class UnavailableError(PaletteDBError, ConnectionError):
    """The server cannot be reached."""

    reason = "unavailable"


class AccessError(PaletteDBError):
    """The token is missing or wrong (`unauthenticated`), or may not make this call (`permission_denied`)."""

    reason = "unauthenticated"


@contextmanager
def unless_damaged() -> Iterator[None]:
    """Skips the rest of the block at a damaged record, which must not keep its picture from being indexed."""
    try:
        yield
    except StorageError as error:
        if error.reason != "corrupt":
            raise
