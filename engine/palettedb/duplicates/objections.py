"""Why a copy is no spare, as its files tell. It is one only if all that it holds is with its keeper."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from palettedb.companions import attributes, companion
from palettedb.companions.folders import Companions
from palettedb.cores import cores
from palettedb.duplicates import keepers
from palettedb.library import fullsize
from palettedb.library.quality import Quality
from palettedb.library.whole_file import WholeFile
from palettedb.pictures import budget
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import PictureError
from palettedb_core.files import as_text, on_disk
from palettedb_core.inputs import read_file
from palettedb_core.relations import IDENTICAL, SAME, Relation
from palettedb_core.results import Member

_PACKAGES = (".photoslibrary", ".aplibrary", ".photolibrary")  # whose program alone may change them
_USERS_WORD = ("chosen", "preferred")
_REMEMBERED = 2**16  # so that to ask again after a choice decodes nothing
_BYTES_TO_KEEP, _BYTES_TO_MEASURE, _BYTES_TO_COMPARE = 8, 16, 24  # at the peak, for each pixel of each file


class Indexed(NamedTuple):
    """A file as its record has it."""

    path: str
    digest: str
    pixels: int

    @classmethod
    def of(cls, member: Member) -> Self:
        return cls(member.path, member.digest, member.width * member.height)


_decoded: ContextVar[dict[Indexed, WholeFile] | None] = ContextVar("decoded", default=None)


@contextmanager
def one_keeper() -> Iterator[None]:
    """A block that checks the spares of one keeper, which is then decoded only once."""
    token = _decoded.set({})
    try:
        yield
    finally:
        _decoded.reset(token)


def objection_of_files(keeper: Member, spare: Member, beside: Companions) -> str:
    """Why the spare stays, as two files on this machine tell, or nothing."""
    checkpoint()
    kept, given_up = Path(on_disk(keeper.path)), Path(on_disk(spare.path))
    if any(part.endswith(_PACKAGES) for part in given_up.parts):
        return "it is inside another program's library"
    try:
        if os.path.samefile(kept, given_up):
            return "it is the keeper under another name"
        if lacking := companion.first_lacking(beside.of(given_up), beside.of(kept)):
            return f"the keeper lacks what is in its {lacking.kind}, {as_text(lacking.path.name)}"
        if attributes.notes_on(given_up) - attributes.notes_on(kept):
            return f"the keeper lacks its {attributes.KIND}"
        if spare.relation == IDENTICAL:
            return ""
        if is_enlarged(keeper, spare):
            return "the keeper is an enlargement of it"
        return _loss(Indexed.of(keeper), Indexed.of(spare), spare.relation, spare.reason in _USERS_WORD)
    except PictureError as error:
        return str(error)
    except OSError as error:
        return f"{as_text(error.filename or 'a file')} cannot be read: {error.strerror}"


def is_enlarged(keeper: Member, spare: Member) -> bool:
    """Whether a keeper that a server took for its size alone was made from the spare."""
    if (spare.relation, spare.reason) != (SAME, "pixels"):
        return False
    larger, smaller = (quality_of_file(Indexed.of(each)) for each in (keeper, spare))
    return keepers.of_size(larger, smaller) == ("detail", False)


def as_indexed(path: str, digest: str, name: str) -> bytes:
    """A file's bytes. Raises PictureError, which calls it `name`, unless they are those that were indexed."""
    if os.path.islink(on_disk(path)):
        raise PictureError(f"{name} is a link", "unreadable")
    if hashlib.sha256(data := read_file(on_disk(path), name) or b"").hexdigest() != digest:
        raise PictureError(f"{name} has changed since it was indexed", "unreadable")
    return data


@lru_cache(_REMEMBERED)
def quality_of_file(file: Indexed) -> Quality:
    """A file's quality at its full size. Raises PictureError unless it is as indexed."""
    with budget.hold(_BYTES_TO_MEASURE * file.pixels):
        whole = WholeFile(as_indexed(file.path, file.digest, "it"), file.path)
        return whole.quality(whole.layers.on_white)


def _keeper_file(keeper: Indexed) -> WholeFile:
    """The keeper's file, as `one_keeper` has it. No budget counts it between checks, so a huge one goes."""
    decoded = _decoded.get()
    if decoded is None or _BYTES_TO_KEEP * keeper.pixels * cores() > budget.decode_memory():
        decoded = {}
    if keeper not in decoded:
        decoded[keeper] = WholeFile(as_indexed(keeper.path, keeper.digest, "the keeper"), "the keeper")
    return decoded[keeper]


@lru_cache(_REMEMBERED)
def _loss(keeper: Indexed, spare: Indexed, relation: Relation, is_users_word: bool) -> str:
    with budget.hold(_BYTES_TO_COMPARE * (keeper.pixels + spare.pixels)):
        kept = _keeper_file(keeper)
        given_up = WholeFile(as_indexed(spare.path, spare.digest, "it"), "it")
        if relation == SAME:
            return fullsize.loss(kept, given_up, of_quality=not is_users_word) or ""
        return fullsize.loss_beside_pixels(kept, given_up) or ""
