"""`describe`: the work of indexing that needs no database, done in any process and carried as bytes.

A description is a line of JSON that says how its rows were made, then the packed frames, then a checksum.
"""

import json
import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace

from palettedb.collection import timeline
from palettedb.collection.entries import Taken, picture_entry, share_of, take_all
from palettedb.collection.rows import remade
from palettedb.collection.schema import names_in, schema_of
from palettedb.library import facts
from palettedb.threads import ordered_map
from palettedb_core import limits
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Failure, Item
from palettedb_storage import FORMAT_VERSION, Entry, Generation, Schema, Stored, layout, packing

_KEY = b"palettedb description"


def describe(items: Iterable[Item | Failure], generation: Generation) -> Iterator[Item | Failure]:
    """In order, on every core. An item with no picture is given back as it is."""
    made_with = {
        "features": names_in(generation.schema),
        "thumbnails": generation.schema.thumbnails,
        "versions": _versions(generation.schema),
        "palettes": generation.palettes_digest,
    }

    def one(taken: Taken | Failure) -> Item | Failure:
        if isinstance(taken, Failure) or not taken.source:
            return taken if isinstance(taken, Failure) else taken.item
        try:
            entry, _ = picture_entry(taken.source, generation)
        except InvalidArgumentError as error:
            return Failure(taken.item.id, error.reason, error.message)
        body = layout.pack_json(made_with) + b"\n" + packing.pack_frames((entry, *entry.later))
        return replace(taken.item, description=layout.with_checksum(_KEY, body))

    return ordered_map(one, take_all(items), share_of)


def _versions(schema: Schema) -> dict[str, int]:
    return {"": FORMAT_VERSION} | {name: each["version"] for name, each in schema.features.items()}


def described_entry(description: bytes, generation: Generation) -> Entry:
    """With no id yet. Whatever the collection has and the description lacks is made from its thumbnails."""
    if (body := layout.checked(_KEY, memoryview(description))) is None:
        raise _refused("is damaged, or is not what `describe` gave")
    try:
        line, _, packed = bytes(body).partition(b"\n")
        made_with = json.loads(line)
        schema = schema_of(made_with["features"], made_with["thumbnails"])
        is_ours, palettes = made_with["versions"] == _versions(schema), made_with["palettes"]
        frames = packing.unpack_frames(packed)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error):
        is_ours = False
    if not is_ours:
        raise _refused("is from another release of palettedb; describe the picture again with this one")
    if generation.schema.thumbnails and not schema.thumbnails:
        raise _refused("has no thumbnail, which this collection keeps; describe the picture with thumbnails")
    if not 0 < len(frames) <= limits.DISTINCT_FRAMES or any(
        len(it.row) != schema.dtype.itemsize for it in frames
    ):
        raise _refused("is damaged")
    names = (*timeline.FACTS, *(facts.OF_THE_PICTURE if generation.schema.thumbnails else ()))
    head, *later = (each._replace(record=_own(each.record, names)) for each in frames)
    entry = head._replace(record=head.record._replace(frames=len(frames)), later=tuple(later))
    has_same_palettes = palettes == generation.palettes_digest
    if schema == generation.schema and has_same_palettes:
        return entry
    return remade(entry, schema, generation, has_same_palettes)


def _own(record: Stored, names: tuple[str, ...]) -> Stored:
    """Without what only an item or a user may say."""
    known = {name: value for name, value in record.facts.items() if name in names}
    return Stored("", {}, "", record.digest, record.width, record.height, known)


def _refused(how: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"the description {how}", "bad_description")
