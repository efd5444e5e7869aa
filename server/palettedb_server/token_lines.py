"""Reads token files and variables, for the server and for its clients. No message quotes a line."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from palettedb_core.errors import InvalidArgumentError
from palettedb_core.validation import is_collection_name
from palettedb_proto.wire import check_token

_LIMIT = "collections="
# What a template or a script leaves in the place of a missing value, and anyone could guess.
_UNFILLED = re.compile(
    r"""( none | null | nil | undefined | <no  # as in Go's <no value>
        | \$\w+ | %\w+% | \{\w+\} | <[\w-]+> | (\$\{ | \{\{ | \$\( | <%).*
        | \w*token\w*[=:] | col\w*ions?[=:].*
    )?""",
    re.IGNORECASE | re.VERBOSE,
)


class TokenLine(NamedTuple):
    """A token, and the collections that it is limited to. None is all of them."""

    token: str
    collections: frozenset[str] | None = None


class TokenListing(NamedTuple):
    """The good lines of a file or a variable, and what is wrong with the rest."""

    lines: list[TokenLine]
    problems: list[str]

    def checked(self) -> list[TokenLine]:
        if self.problems:
            raise InvalidArgumentError(self.problems[0])
        return self.lines


def read_file(path: Path) -> TokenListing:
    """One token a line, besides blank lines and comments."""
    try:
        text = path.read_text("utf-8-sig", "replace")
    except OSError as error:
        return TokenListing([], [f"{path}: {error.strerror}"])
    if "\0" in text:
        return TokenListing([], [f"{path} is not UTF-8 text; save it as that"])
    lines = {f"{path}, line {number}": line.strip() for number, line in enumerate(text.split("\n"), 1)}
    given = [(place, line) for place, line in lines.items() if line and not line.startswith("#")]
    return listing_of(given) if given else TokenListing([], [f"{path} holds no token"])


def listing_of(given: Iterable[tuple[str, str]]) -> TokenListing:
    """From pairs of a place, which messages name, and the text of a line."""
    listing = TokenListing([], [])
    for place, text in given:
        try:
            listing.lines.append(_parse(text))
        except InvalidArgumentError as error:
            listing.problems.append(f"{place}: {error}")
    return listing


def _parse(text: str) -> TokenLine:
    token, _, limit = " ".join(text.split()).partition(" ")
    if re.search("collections?=", token, re.IGNORECASE):
        raise InvalidArgumentError(f"the token, or the space after it, is missing before {_LIMIT}")
    if _UNFILLED.fullmatch(token.strip("\"'")):
        raise InvalidArgumentError("the token is missing, or is a placeholder that was not filled in")
    check_token(token)
    if not limit:
        return TokenLine(token)
    names = frozenset(name.strip() for name in limit.removeprefix(_LIMIT).split(","))
    if not (limit.startswith(_LIMIT) and all(map(is_collection_name, names))):
        raise InvalidArgumentError(
            f"a token's line is TOKEN, or TOKEN {_LIMIT}NAME,NAME; a comment needs a line of its own"
        )
    return TokenLine(token, names)
