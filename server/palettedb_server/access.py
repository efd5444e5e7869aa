"""Bearer tokens, and what each may do."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple, Self

from palettedb_core.errors import AccessError, InvalidArgumentError
from palettedb_server.token_lines import TokenListing, listing_of

NEEDS_COLLECTIONS = "a token is limited to collections, which needs --collections"


class Grant(NamedTuple):
    """What a caller may do. `holder` tells one token from another."""

    writes: bool
    collections: frozenset[str] | None = None  # None is all of them
    holder: bytes = b""

    def covers(self, collection: str) -> bool:
        return self.collections is None or collection in self.collections

    def includes(self, other: "Grant") -> bool:
        reaches = (
            self.collections is None
            if other.collections is None
            else all(map(self.covers, other.collections))
        )
        return reaches and self.writes >= other.writes


_EVERYTHING = Grant(writes=True)


class TokenSource(NamedTuple):
    """A file or a variable, and whether its tokens may write."""

    listing: TokenListing
    writes: bool


def _digest(token: str) -> bytes:
    """Tokens are looked up by digest, so that the time this takes says nothing of any token."""
    return hashlib.sha256(token.encode()).digest()


class Tokens:
    """A server's bearer tokens, each given as `TOKEN` or `TOKEN collections=shop,blog`.

    It is true if calls need a token: whenever it has a source, even one that no longer lists any.
    """

    def __init__(self, read_write: Sequence[str] = (), read_only: Sequence[str] = ()) -> None:
        self._grants: dict[bytes, Grant] = {}
        self._are_needed = False
        self.for_peers: str | None = None
        """What a server of a cluster shows the others."""
        kinds = ((read_write, True), (read_only, False))
        self._take_all(
            [
                TokenSource(listing_of(("a token", it) for it in lines), writes)
                for lines, writes in kinds
                if lines
            ]
        )

    @classmethod
    def of(cls, sources: Sequence[TokenSource]) -> Self:
        """For a start, which any mistake stops."""
        tokens = cls()
        tokens._take_all(sources)
        return tokens

    def reloaded(self, sources: Sequence[TokenSource], has_collections: bool) -> tuple["Tokens", list[str]]:
        """What the sources list now, less whatever a mistake puts in doubt, and those mistakes."""
        tokens = Tokens()
        return tokens, tokens._take(sources, self, has_collections)

    def __bool__(self) -> bool:
        return self._are_needed

    @property
    def name_collections(self) -> bool:
        return any(grant.collections is not None for grant in self._grants.values())

    def grant_of(self, holder: bytes) -> Grant | None:
        return self._grants.get(holder) if self else _EVERYTHING

    def check(self, authorization: str, *, writes: bool) -> Grant:
        """Raise AccessError unless this value of the header allows the call."""
        scheme, _, token = authorization.partition(" ")
        grant = self.grant_of(_digest(token.strip() if scheme.lower() == "bearer" else ""))
        if grant is None:
            raise AccessError("the token is wrong" if authorization else "this server needs a token")
        if writes and not grant.writes:
            raise AccessError("this token may only read", "permission_denied")
        return grant

    def _take_all(self, sources: Sequence[TokenSource]) -> None:
        if problems := self._take(sources, self, has_collections=True):
            raise InvalidArgumentError(problems[0])

    def _take(self, sources: Sequence[TokenSource], earlier: "Tokens", has_collections: bool) -> list[str]:
        problems = [problem for source in sources for problem in source.listing.problems]
        grants: dict[str, Grant] = {}
        doubted = set()
        for listing, writes in sorted(sources, key=lambda source: source.writes):
            for token, collections in listing.lines:
                grant = Grant(writes, collections, _digest(token))
                if problem := _conflict(grants.setdefault(token, grant), grant, has_collections):
                    problems.append(problem)
                    doubted.add(token)
                # Beside a bad line, a new word on its own may be the other half of that line.
                if listing.problems and collections is None and earlier._grants.get(grant.holder) != grant:
                    doubted.add(token)
        grants = {token: grant for token, grant in grants.items() if token not in doubted}
        self._are_needed = bool(sources or earlier)
        self._grants = {grant.holder: grant for grant in grants.values()}
        self.for_peers = next((token for token, grant in grants.items() if grant.collections is None), None)
        return problems


def _conflict(first: Grant, grant: Grant, has_collections: bool) -> str | None:
    if first.writes != grant.writes:
        return "a read-only token is also given as a read-write one, in --token-file or PALETTEDB_TOKEN"
    if first != grant:
        return "a token is given twice, with different collections"
    return None if has_collections or grant.collections is None else NEEDS_COLLECTIONS
