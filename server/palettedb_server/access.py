"""Bearer tokens."""

import hashlib
import hmac
from collections.abc import Iterable

from palettedb_core.errors import AccessError, InvalidArgumentError
from palettedb_proto.wire import check_token


def _digest(token: str) -> bytes:
    """Digests are compared, since they all have one length and a token's is then not given away."""
    return hashlib.sha256(token.encode()).digest()


class Tokens:
    """With no tokens at all, everyone may read and write."""

    def __init__(self, read_write: Iterable[str] = (), read_only: Iterable[str] = ()) -> None:
        self._read_write = [_digest(check_token(token)) for token in read_write]
        self._read_only = [_digest(check_token(token)) for token in read_only]
        if not set(self._read_write).isdisjoint(self._read_only):
            raise InvalidArgumentError(
                "a read-only token is also given as a read-write one, in --token-file or PALETTEDB_TOKEN"
            )

    def __bool__(self) -> bool:
        return bool(self._read_write or self._read_only)

    def check(self, authorization: str, *, writes: bool) -> None:
        """Raise AccessError unless this value of the header allows the call."""
        scheme, _, token = authorization.partition(" ")
        given = _digest(token.strip() if scheme.lower() == "bearer" else "")
        may_write = sum(hmac.compare_digest(given, known) for known in self._read_write)
        may_read = sum(hmac.compare_digest(given, known) for known in self._read_only)
        if not (may_read or may_write):
            raise AccessError("the token is wrong" if authorization else "this server needs a token")
        if writes and not may_write:
            raise AccessError("this token may only read", "permission_denied")
