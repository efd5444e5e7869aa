"""Makes a frame's row and extras from its picture, and makes them again under another generation."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np

from palettedb.collection.schema import absent_flag, approximate_flag, features_in
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Feature, Palettes
from palettedb.methods.pdq import PDQ_FEATURE
from palettedb.methods.vectors.feature import NAMED, column_of
from palettedb.pictures.picture import Picture
from palettedb_core.errors import InvalidArgumentError
from palettedb_storage import Entry, Generation, Schema, Stored

Columns: TypeAlias = Mapping[str, Array]
"""Some or all of one row, by column name."""

NO_PICTURE = Picture(b"", 0, 0, b"")
"""That of a record or a query that has no picture."""
NO_DIGEST = bytes(32)
"""That of a record that has neither a picture nor a hash."""


def described(picture: Picture, palettes: Palettes, features: Iterable[Feature]) -> dict[str, Array]:
    return {name: array for each in features for name, array in each.describe(picture, palettes).items()}


def extras_of(picture: Picture, features: Iterable[Feature]) -> dict[str, bytes]:
    return {each.name: extra for each in features if (extra := each.extra(picture)) is not None}


def packed_row(picture: Picture, generation: Generation, known: Columns) -> bytes:
    """With the `known` columns as they are. Other features are described, or else marked as absent."""
    schema, row, is_approximate = generation.schema, dict(known), np.array(picture.original is None)
    for feature in features_in(schema):
        if known and not known.keys().isdisjoint(schema.features[feature.name]["columns"]):
            continue
        if not feature.can_describe(picture):
            row[absent_flag(feature.name)] = np.array(True)
            continue
        row |= feature.describe(picture, generation.palettes)
        if feature.thumbnail_will_do:
            row[approximate_flag(feature.name)] = is_approximate
    return schema.pack(row)


def frame_entry(record: Stored, picture: Picture, generation: Generation, known: Columns) -> Entry:
    """One row, with as much of its picture as the collection keeps."""
    schema = generation.schema
    row = packed_row(picture, generation, known)
    if not schema.thumbnails:
        return Entry(record, b"", row)
    return Entry(record, picture.thumbnail, row, extras_of(picture, features_in(schema)))


def with_vectors(entry: Entry, units: Mapping[str, Array | None], schema: Schema) -> Entry:
    """With these features' vectors in its first row, or without them where they are None."""
    row = np.frombuffer(bytearray(entry.row), schema.dtype)
    for feature, unit in units.items():
        row[column_of(feature)], row[absent_flag(feature)] = 0 if unit is None else unit, unit is None
    return entry._replace(row=row.tobytes())


def stored_picture(entry: Entry) -> Picture:
    """A frame's picture, as far as the database knows it."""
    record = entry.record
    digest = record.digest if record.width else b""
    return Picture(entry.thumbnail, record.width, record.height, digest, entry.extras)


def _is_set(entry: Entry, flag: str, schema: Schema) -> bool:
    return bool(entry.row[schema.offsets[flag]])


def lacks(entry: Entry, feature: str, schema: Schema) -> bool:
    return _is_set(entry, absent_flag(feature), schema)


def present_columns(entry: Entry, schema: Schema) -> dict[str, Array]:
    """The columns of the features that a frame has."""
    features = (each for each in features_in(schema) if each.columns and not lacks(entry, each.name, schema))
    return schema.unpack(entry.row, [name for each in features for name in each.columns])


def remade_row(entry: Entry, old: Schema, new: Generation, has_same_palettes: bool) -> bytes:
    """A frame's row under `new`. What no longer holds, or is new, is described from its thumbnail."""
    kept = old.unpack(entry.row)
    for feature in features_in(new.schema):
        if not (stated := old.features.get(feature.name)) or feature.made_from == "original":
            continue
        if feature.made_from == "thumbnail":
            is_stale = stated["version"] != feature.version or (
                feature.uses_palettes and not has_same_palettes
            )
        else:  # it was dropped, and the name now means another length or another model
            wanted = new.schema.features[feature.name]
            is_stale = any(stated.get(key) != wanted.get(key) for key in ("columns", "revision"))
        for name in stated["columns"] if is_stale else ():
            del kept[name]
    return packed_row(stored_picture(entry), new, kept)


def remade(entry: Entry, old: Schema, new: Generation, has_same_palettes: bool) -> Entry:
    """A record with all its rows under `new`."""
    later = tuple(remade(each, old, new, has_same_palettes) for each in entry.later)
    entry = entry._replace(row=remade_row(entry, old, new, has_same_palettes), later=later)
    return entry if new.schema.thumbnails else entry._replace(thumbnail=b"", extras={})


def moved(entry: Entry, old: Generation, new: Generation) -> Entry:
    """`remade`, if the generations' rows differ."""
    if old.digest == new.digest:
        return entry
    return remade(entry, old.schema, new, old.palettes_digest == new.palettes_digest)


def shortfall_flags(schema: Schema) -> list[str]:
    """The columns, any of which says that to index a picture's file again would add to its row."""
    features = (name for name in schema.features if not name.startswith(NAMED))
    flags = (flag(name) for name in features for flag in (absent_flag, approximate_flag))
    return [flag for flag in flags if flag in schema.offsets]


def is_complete(head: Entry, schema: Schema) -> bool:
    return not head.record.width or not any(_is_set(head, flag, schema) for flag in shortfall_flags(schema))


def is_only_a_hash(record: Stored) -> bool:
    return not record.width and record.digest != NO_DIGEST


def require_kept(hashes: int, schema: Schema) -> None:
    """Refuses a schema under which the records that are only `hashes` would have nothing."""
    if hashes and PDQ_FEATURE.name not in schema.features:
        raise InvalidArgumentError(
            "some records have only a hash, and would be left empty; delete them before dropping pdq"
        )
