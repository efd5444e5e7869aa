"""The file and the user's choices among a record's facts. No fact names another record."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from palettedb.library.holdings.inventory import kinds_in
from palettedb.library.holdings.kinds import UNREAD, Kind
from palettedb.library.quality import Quality
from palettedb.methods.base import require
from palettedb.pictures.formats import FORMATS, VIDEO_FORMATS
from palettedb.pictures.picture import Picture
from palettedb_core import limits
from palettedb_core.files import File, StoredFile
from palettedb_core.signatures import PDF
from palettedb_storage import Stored

Facts: TypeAlias = Mapping[str, Any]

STAMP = "stamp"  # always the first fact, where a rerun finds it quickly
CHOSEN = "chosen"  # when the user made it a keeper, in microseconds since 1970
APART = "apart"  # random tokens: two records that share one are not duplicates
OF_THE_PICTURE = ("format", "size", "quality", "holds")
_OF_THE_FILE = (STAMP, "path", "inode", "link", "missing", "companions")
_MOST_BYTES = {
    **dict.fromkeys(("", *FORMATS), limits.FILE_BYTES),
    **dict.fromkeys(VIDEO_FORMATS, limits.LONG_FILE_BYTES),
    PDF: limits.PDF_BYTES,
}


def of_picture(picture: Picture, data: bytes | None = None) -> Facts:
    """`data` is its file, if it came from one."""
    if not (original := picture.original):
        return {}
    quality = Quality.of(picture).pack()
    held = sorted(map(str, kinds_in(data, original.coding)))
    return dict(zip(OF_THE_PICTURE, (original.format, original.file_size, quality, held), strict=True))


def vetted(sent: Facts) -> Facts:
    """Those that `of_picture` gives, from another process. Raises unless it could have given them."""
    format, size, quality, held = sent["format"], sent["size"], Quality.in_facts(sent), set(sent["holds"])
    require(type(size) is int and 0 <= size <= _MOST_BYTES[format])
    require("quality" in sent, quality.is_in_range, held <= set(Kind))
    return dict(zip(OF_THE_PICTURE, (format, size, quality.pack(), sorted(held)), strict=True))


def holds(facts: Facts) -> frozenset[str]:
    """The kinds of thing that its file has besides the picture, and never their values."""
    return frozenset(facts.get("holds", [UNREAD]))


def is_complete(facts: Facts) -> bool:
    """False for a record of an earlier format, until its file is read again."""
    return "holds" in facts


def with_file(facts: Facts, file: File | None) -> Facts:
    """A stamp vouches that the file need not be read again, so an incomplete record gets none."""
    if file is None:
        return facts
    values = (
        is_complete(facts) and not file.is_missing and file.stamp,
        file.path,
        file.path and [file.device, file.inode, file.folder_inode],
        file.is_link,
        file.is_missing,
        list(file.companions),
    )
    others = {name: value for name, value in facts.items() if name not in _OF_THE_FILE}
    return {name: value for name, value in zip(_OF_THE_FILE, values, strict=True) if value} | others


def with_choices(facts: Facts, *sources: Facts) -> Facts:
    """With the choices of these in place of its own."""
    choices = {
        CHOSEN: max((source.get(CHOSEN, 0) for source in sources), default=0),
        APART: sorted({token for source in sources for token in source.get(APART, ())}),
    }
    others = {name: value for name, value in facts.items() if name not in choices}
    return others | {name: value for name, value in choices.items() if value}


def inherited(new: Stored, old: Stored | None) -> Facts:
    """Choices last as long as the content does. So does the file, unless another is given."""
    if old is None or old.digest != new.digest:
        return new.facts
    return with_choices(with_file(new.facts, file_of(new) or file_of(old)), old.facts)


def is_missing(record: Stored) -> bool:
    return "missing" in record.facts


def file_of(record: Stored) -> File | None:
    facts: Facts = record.facts
    if "path" not in facts:
        return None
    device, inode, folder_inode = facts["inode"]
    rest = "link" in facts, "missing" in facts, tuple(facts.get("companions", ()))
    return File(facts["path"], facts.get(STAMP, ""), device, inode, folder_inode, *rest)


def shown(record: Stored) -> dict[str, Any]:
    """The fields that a hit, a record and a member have in common."""
    facts = record.facts
    return {
        "path": facts.get("path", ""),
        "file_size": facts.get("size", 0),
        "format": facts.get("format", ""),
    }


def stored_file(record: Stored) -> StoredFile:
    return StoredFile(
        record.id, record.origin, record.digest.hex(), shown(record)["file_size"], file_of(record)
    )
