"""From an item to the entry that a collection would store for it."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from palettedb.collection.rows import NO_DIGEST, NO_PICTURE, frame_entry, present_columns
from palettedb.collection.schema import require_any
from palettedb.collection.timeline import TimelineRecorder
from palettedb.library import facts
from palettedb.methods import pdq
from palettedb.pictures.picture import Picture
from palettedb.pictures.sources import Source
from palettedb_core import limits
from palettedb_core.batches import BATCH_ITEMS
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Failure, Item
from palettedb_core.rows import Tabular, as_items
from palettedb_core.subjects import check_item
from palettedb_core.validation import brief
from palettedb_storage import Entry, Generation, Stored


class Taken(NamedTuple):
    """A checked item, which no longer holds its caller's image. `source` has that, if there was one."""

    item: Item
    source: Source | None


def take_all(given: Iterable[Item | Failure] | Tabular) -> Iterable[Taken | Failure]:
    """Lazily, on the caller's thread."""
    items = as_items(given)
    is_one = isinstance(items, list | tuple) and len(items) == 1  # which needs no threads
    return list(map(_take, items)) if is_one else map(_take, items)


def _take(item: Item | Failure) -> Taken | Failure:
    if isinstance(item, Failure):
        return item
    try:
        checked = check_item(item)
    except InvalidArgumentError as error:
        if not isinstance(item, Item):
            raise
        return Failure(item.id if isinstance(item.id, str) else brief(item.id), error.reason, error.message)
    if checked.image is None:
        return Taken(checked, None)
    return Taken(
        replace(checked, image=None), Source.of(checked.image, f"the picture of {brief(checked.id)}")
    )


def share_of(taken: Taken | Failure) -> float:
    """Its part of what may wait in memory for a thread."""
    if isinstance(taken, Failure):
        return 1 / BATCH_ITEMS
    if taken.source:
        return taken.source.share()
    return 1 / BATCH_ITEMS + len(taken.item.description or b"") / limits.DESCRIPTION_BYTES


def hash_entry(hex: str, generation: Generation) -> Entry:
    """That of a record with only a hash. Its digest tells it from another hash's, and from any file's."""
    require_hashes(generation)
    record = Stored("", {}, "", hashlib.sha256(f"pdq:{hex}".encode()).digest(), 0, 0)
    return frame_entry(record, NO_PICTURE, generation, pdq.given(hex))


def empty_entry(generation: Generation) -> Entry:
    """That of a record that is to have only vectors."""
    return frame_entry(Stored("", {}, "", NO_DIGEST, 0, 0), NO_PICTURE, generation, {})


def require_hashes(generation: Generation) -> None:
    require_any(generation.schema, [pdq.PDQ_FEATURE.name], "an item with a hash")


def picture_entry(source: Source, generation: Generation, with_facts: bool = True) -> tuple[Entry, Picture]:
    """With no id yet, and its first picture. No other is held for longer than it takes to describe."""
    recorder, frames = TimelineRecorder(source.frames()), []
    first = next(pictures := iter(recorder))
    for picture in chain([first], pictures):
        record = Stored("", {}, "", picture.digest, picture.width, picture.height)
        frames.append(frame_entry(record, picture, generation, {}))
    known = recorder.timeline.facts()
    if with_facts and generation.schema.thumbnails:
        known[0] |= facts.of_picture(first, source.content if isinstance(source.content, bytes) else None)
    pairs = zip(frames, known, strict=True)
    head, *later = (frame._replace(record=frame.record._replace(facts=each)) for frame, each in pairs)
    return head._replace(record=head.record._replace(frames=len(frames)), later=tuple(later)), first


def with_hash(entry: Entry, hex: str, generation: Generation) -> Entry:
    """With a caller's hash in place of its first frame's own."""
    require_hashes(generation)
    schema = generation.schema
    others = schema.unpack(entry.row)
    for name in schema.columns_of(pdq.PDQ_FEATURE.name):
        del others[name]
    return entry._replace(row=schema.pack(others | pdq.given(hex)))


def hash_of(entry: Entry, generation: Generation) -> str | None:
    """That of its first frame, if it has one."""
    row = present_columns(entry, generation.schema)
    return pdq.hex_of(row) if row.keys() >= pdq.PDQ_FEATURE.columns.keys() else None
