"""Why a copy is no spare, as its files tell. It is one only if all that it holds is with its keeper."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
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
from palettedb.library.videos import comparison
from palettedb.library.videos.contents import Contents
from palettedb.library.whole_file import WholeFile
from palettedb.pictures import budget
from palettedb.pictures.formats import VIDEO_FORMATS
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import PictureError
from palettedb_core.files import as_text, on_disk
from palettedb_core.inputs import LongFile, reading, take_file
from palettedb_core.relations import IDENTICAL, SAME, Relation
from palettedb_core.results import Member
from palettedb_core.signatures import PDF, VIDEO

_PACKAGES = (".photoslibrary", ".aplibrary", ".photolibrary")  # whose program alone may change them
_LONG_KINDS = {PDF: PDF, **dict.fromkeys(VIDEO_FORMATS, VIDEO)}
_VIDEOS_REMEMBERED = 32  # each has a time for every packet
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


def is_long(format: str) -> bool:
    """Whether a file in this format is a video or a PDF, and so is never read whole."""
    return format in _LONG_KINDS


def objection_of_files(keeper: Member, spare: Member, beside: Companions) -> str:
    """Why the spare stays, as two files on this machine tell, or nothing."""
    checkpoint()
    kept, given_up = Path(on_disk(keeper.path)), Path(on_disk(spare.path))
    if any(part.endswith(_PACKAGES) for part in given_up.parts):
        return "it is inside another program's library"
    try:
        if os.path.samefile(kept, given_up):
            return "it is the keeper under another name"
        if spare.format in VIDEO_FORMATS and (stills := beside.stills_of(given_up)):
            return f"it is the film of {as_text(stills[0].name)}"
        if lacking := companion.first_lacking(beside.of(given_up), beside.of(kept)):
            return f"the keeper lacks what is in its {lacking.kind}, {as_text(lacking.path.name)}"
        if attributes.notes_on(given_up) - attributes.notes_on(kept):
            return f"the keeper lacks its {attributes.KIND}"
        if spare.relation == IDENTICAL:
            return ""
        if found := objection_of_formats(keeper, spare):
            return found
        if spare.format == PDF:
            return "a PDF goes only if it is identical"
        if spare.format in VIDEO_FORMATS:
            return _loss_of_video(Indexed.of(keeper), Indexed.of(spare))
        if is_enlarged(keeper, spare):
            return "the keeper is an enlargement of it"
        return _loss(Indexed.of(keeper), Indexed.of(spare), spare.relation, spare.reason in _USERS_WORD)
    except PictureError as error:
        return str(error)
    except OSError as error:
        return f"{as_text(error.filename or 'a file')} cannot be read: {error.strerror}"


def objection_of_formats(keeper: Member, spare: Member) -> str:
    """A video and a PDF stand in only for their like, and only their like for them."""
    kept, given_up = (_LONG_KINDS.get(each.format, "picture") for each in (keeper, spare))
    return "" if kept == given_up else f"it is a {given_up}, and the keeper a {kept}"


def is_enlarged(keeper: Member, spare: Member) -> bool:
    """Whether a keeper that a server took for its size alone was made from the spare."""
    if (spare.relation, spare.reason) != (SAME, "pixels") or is_long(keeper.format) or is_long(spare.format):
        return False
    larger, smaller = (quality_of_file(Indexed.of(each)) for each in (keeper, spare))
    return keepers.of_size(larger, smaller) == ("detail", False)


@contextmanager
def as_indexed(file: Indexed, name: str) -> Iterator[bytes | LongFile]:
    """A file's bytes, or a long one open. Raises PictureError, which calls it `name`, if it has changed."""
    if os.path.islink(path := on_disk(file.path)):
        raise PictureError(f"{name} is a link", "unreadable")
    content = take_file(path, name) or b""
    with content if isinstance(content, LongFile) else nullcontext():
        with reading(name):
            digest = content.digest() if isinstance(content, LongFile) else hashlib.sha256(content).digest()
        if digest.hex() != file.digest:
            raise PictureError(f"{name} has changed since it was indexed", "unreadable")
        yield content


def _whole_file(file: Indexed, name: str) -> WholeFile:
    with as_indexed(file, name) as data:
        if not isinstance(data, bytes):
            raise PictureError(f"{name} is no picture", "not_a_picture")
        return WholeFile(data, name)


@lru_cache(_VIDEOS_REMEMBERED)
def _contents(video: Indexed) -> Contents:
    with as_indexed(video, "it") as file, reading("it"):
        if not isinstance(file, LongFile):
            raise PictureError("is no video", "not_a_picture")
        return comparison.contents_of(file)


@lru_cache(_REMEMBERED)
def kinds_in_video(video: Indexed) -> frozenset[str]:
    """What it has besides its picture. Raises PictureError unless it is as indexed."""
    return comparison.kinds_in(_contents(video))


@lru_cache(_REMEMBERED)
def _loss_of_video(keeper: Indexed, spare: Indexed) -> str:
    try:
        kept = _contents(keeper)
    except PictureError as error:
        return f"the keeper{error.message.removeprefix('it')}"
    return comparison.loss(kept, _contents(spare))


@lru_cache(_REMEMBERED)
def quality_of_file(file: Indexed) -> Quality:
    """A file's quality at its full size. Raises PictureError unless it is as indexed."""
    with budget.hold(_BYTES_TO_MEASURE * file.pixels):
        whole = _whole_file(file, "it")
        return whole.quality(whole.layers.on_white)


def _keeper_file(keeper: Indexed) -> WholeFile:
    """The keeper's file, as `one_keeper` has it. No budget counts it between checks, so a huge one goes."""
    decoded = _decoded.get()
    if decoded is None or _BYTES_TO_KEEP * keeper.pixels * cores() > budget.decode_memory():
        decoded = {}
    if keeper not in decoded:
        decoded[keeper] = _whole_file(keeper, "the keeper")
    return decoded[keeper]


@lru_cache(_REMEMBERED)
def _loss(keeper: Indexed, spare: Indexed, relation: Relation, is_users_word: bool) -> str:
    with budget.hold(_BYTES_TO_COMPARE * (keeper.pixels + spare.pixels)):
        kept = _keeper_file(keeper)
        given_up = _whole_file(spare, "it")
        if relation == SAME:
            return fullsize.loss(kept, given_up, of_quality=not is_users_word) or ""
        return fullsize.loss_beside_pixels(kept, given_up) or ""
