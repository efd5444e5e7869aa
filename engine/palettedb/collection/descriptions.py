"""`describe`: the work of indexing that needs no database, done in any process and carried as bytes.

A description is a line of JSON that says how its rows were made, then the packed frames, then a checksum.
Anyone can write one, and kernels check no bounds, so all of it is vetted before it is stored.

It travels in a field of its own, so that no uploaded file can pass for one, and claim a digest or a row.
"""

import json
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from palettedb.collection.entries import Taken, picture_entry, share_of, take_all
from palettedb.collection.rows import extras_of, remade, shortfall_flags, stored_picture
from palettedb.collection.schema import features_in, picture_features_in, schema_of, with_only
from palettedb.collection.timeline import Timeline
from palettedb.library import facts
from palettedb.methods.base import require
from palettedb.methods.frames import FRAMES
from palettedb.pictures.decoding import check_size
from palettedb.pictures.frames import frame_digest
from palettedb.pictures.planes import fitted_size
from palettedb.pictures.thumbnails import is_thumbnail
from palettedb.pictures.video.sound import is_fingerprint
from palettedb.pictures.video.strip import Part, is_whole_strip
from palettedb.threads import ordered_map
from palettedb_core import limits
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import Failure, Item
from palettedb_core.rows import Tabular
from palettedb_storage import FORMAT_VERSION, Entry, Generation, Schema, Stored, layout, packing

_KEY = b"palettedb description"
_MOST_LINE_BYTES = 4096


def describe(items: Iterable[Item | Failure] | Tabular, generation: Generation) -> Iterator[Item | Failure]:
    """In order, on every core. An item with no picture is given back as it is."""
    features = picture_features_in(generation.schema)
    generation = replace(generation, schema=with_only(features, generation.schema))
    made_with = {
        "features": features,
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
    line, _, packed = bytes(body).partition(b"\n")
    with _refusing("is from another release of palettedb; describe the picture again with this one"):
        made_with = json.loads(line[:_MOST_LINE_BYTES])
        schema, palettes = schema_of(made_with["features"], made_with["thumbnails"]), made_with["palettes"]
        require(made_with["versions"] == _versions(schema))
    if generation.schema.thumbnails and not schema.thumbnails:
        raise _refused("has no thumbnail, which this collection keeps; describe the picture with thumbnails")
    with _vetting("frames"):
        frames = packing.unpack_frames(packed)
        require(frames)
    records = _records([each.record for each in frames], generation.schema.thumbnails)
    with _vetting("a strip"):
        _vet_strips(frames, Timeline.of_rows(records))
    head, *later = (_frame(each, record, schema) for each, record in zip(frames, records, strict=True))
    entry = head._replace(record=head.record._replace(frames=len(frames)), later=tuple(later))
    has_same_palettes = palettes == generation.palettes_digest
    if schema == generation.schema and has_same_palettes:
        return entry
    return remade(entry, schema, generation, has_same_palettes)


def _records(sent: list[Stored], with_facts: bool) -> list[Stored]:
    """Vetted, and without what only an item or a user may say."""
    with _vetting("sizes"):
        for each in sent:
            check_size(each.width, each.height)
    with _vetting("digests"):
        require(*(each.digest == frame_digest(sent[0].digest, n) for n, each in enumerate(sent)))
    with _vetting("times or pages"):
        known = Timeline.vetted(sent).facts()
    with _vetting("facts"):
        known[0] |= facts.vetted(sent[0].facts) if with_facts else {}
    return [
        Stored("", {}, "", it.digest, it.width, it.height, own) for it, own in zip(sent, known, strict=True)
    ]


def _vet_strips(frames: tuple[Entry, ...], timeline: Timeline) -> None:
    """Only a video has them, and only a video may be past the limits of an animation."""
    if not any(FRAMES.name in each.extras for each in frames):
        if frames[0].thumbnail:  # without thumbnails, a video has no strip either
            require(sum(it.record.width * it.record.height for it in frames) <= limits.PIXELS_OF_ALL_FRAMES)
            require(len(frames) <= limits.DISTINCT_FRAMES)
        return
    parts = [Part.unpack(each.extras[FRAMES.name]) for each in frames]
    require([(it.start, it.end, n) for n, it in enumerate(parts)] == [it[1:] for it in timeline.showings])
    require(is_whole_strip(parts), is_fingerprint(parts[-1].sound))


def _frame(sent: Entry, record: Stored, schema: Schema) -> Entry:
    """Vetted by each feature. A file gives them all, so no flag may say that one falls short."""
    checkpoint()
    picture, features = stored_picture(sent), features_in(schema)
    with _vetting("a thumbnail"):
        size = fitted_size((record.width, record.height))
        require(is_thumbnail(sent.thumbnail, *size) if schema.thumbnails else not sent.thumbnail)
    with _vetting("columns or extras"):
        require(len(sent.row) == schema.dtype.itemsize)
        row = schema.unpack(sent.row)
        require(*(row[flag].tobytes() == b"\0" for flag in shortfall_flags(schema)))
        require(sent.extras.keys() == extras_of(picture, features).keys())
    for feature in features:
        with _vetting(f"data for `{feature.name}`"):
            row |= feature.vet(row, picture)
    return Entry(record, sent.thumbnail, schema.pack(row), sent.extras)


def _vetting(part: str) -> AbstractContextManager[None]:
    return _refusing(f"has {part} that no picture gives; make it with `describe`")


@contextmanager
def _refusing(how: str) -> Iterator[None]:
    """Besides `require`, whatever parses a part may be the one that finds it malformed."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error, zlib.error):
        raise _refused(how) from None


def _refused(how: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"the description {how}", "bad_description")
