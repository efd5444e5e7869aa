"""Bearer tokens, and what each may do."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from palettedb_core.errors import AccessError, InvalidArgumentError
from palettedb_core.validation import is_collection_name
from palettedb_proto.wire import check_token

_LIMIT = " collections="


class Grant(NamedTuple):
    writes: bool
    collections: frozenset[str] | None = None  # None is all of them

    def covers(self, collection: str) -> bool:
        return self.collections is None or collection in self.collections


def _digest(token: str) -> bytes:
    """Tokens are looked up by digest, so that the time this takes says nothing of any token."""
    return hashlib.sha256(token.encode()).digest()


def _parse(line: str, writes: bool) -> tuple[bytes, Grant]:
    token, is_limited, listed = " ".join(line.split()).partition(_LIMIT)
    names = frozenset(name.strip() for name in listed.split(","))
    if is_limited and not all(map(is_collection_name, names)):  # not quoted, since a secret may be near
        raise InvalidArgumentError("a token's line is TOKEN, or TOKEN collections=NAME,NAME")
    return _digest(check_token(token)), Grant(writes, names if is_limited else None)


class Tokens:
    """Each is given as `TOKEN` or `TOKEN collections=shop,blog`. With none, everyone may read and write."""

    def __init__(self, read_write: Sequence[str] = (), read_only: Sequence[str] = ()) -> None:
        self._grants: dict[bytes, Grant] = {}
        for lines, writes in ((read_write, True), (read_only, False)):
            for line in lines:
                digest, grant = _parse(line, writes)
                earlier = self._grants.setdefault(digest, grant)
                if earlier.writes != writes:
                    raise InvalidArgumentError(
                        "a read-only token is also given as a read-write one, "
                        "in --token-file or PALETTEDB_TOKEN"
                    )
                if earlier != grant:
                    raise InvalidArgumentError("a token is given twice, with different collections")
        unlimited = (
            line.strip() for line in (*read_only, *read_write) if _parse(line, False)[1].collections is None
        )
        self.for_peers = next(unlimited, None)
        """What a server of a cluster shows the others."""

    def __bool__(self) -> bool:
        return bool(self._grants)

    @property
    def name_collections(self) -> bool:
        return any(grant.collections is not None for grant in self._grants.values())

    def check(self, authorization: str, *, writes: bool) -> Grant:
        """Raise AccessError unless this value of the header allows the call."""
        if not self._grants:
            return Grant(writes=True)
        scheme, _, token = authorization.partition(" ")
        grant = self._grants.get(_digest(token.strip() if scheme.lower() == "bearer" else ""))
        if grant is None:
            raise AccessError("the token is wrong" if authorization else "this server needs a token")
        if writes and not grant.writes:
            raise AccessError("this token may only read", "permission_denied")
        return grant
