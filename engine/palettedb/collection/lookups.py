"""What a collection says of its records and their files, and what they lack."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from palettedb.collection.rows import Columns, shortfall_flags
from palettedb.collection.schema import absent_flag, names_in
from palettedb.collection.vector_schema import model_in, vector_lengths
from palettedb.collection.weights import weights_of
from palettedb.kernels.compiling import Array
from palettedb.library import facts
from palettedb.methods import registry
from palettedb.methods.colors import COLORS, main_colors
from palettedb.methods.frames import FRAMES
from palettedb.methods.identity import IDENTITY
from palettedb.methods.pdq import PDQ_FEATURE, hex_of
from palettedb.methods.vectors.feature import MODEL, NAMED
from palettedb.pictures.picture import Picture
from palettedb_core.cancellation import checkpoint
from palettedb_core.files import is_within
from palettedb_core.methods import METHODS
from palettedb_core.records import Info, Record
from palettedb_storage import Generation, Reader, Schema, Stored

_DETAILS = ("detail", "provenance")  # what `same` needs


class Shortfall(NamedTuple):
    """How many records lack each feature that any lacks, what `same` needs, and their later frames."""

    features: Mapping[str, int]
    detail: int
    frames: int


def shown_columns(schema: Schema) -> list[str]:
    """Those that `shown` reads."""
    wanted = (*COLORS.columns, *PDQ_FEATURE.columns)
    vectors = [absent_flag(NAMED + name) for name in vector_lengths(schema)]
    return [name for name in wanted if name in schema.names] + shortfall_flags(schema) + vectors


def shown(stored: Stored, row: Columns, schema: Schema) -> Record:
    def has(feature: str) -> bool:
        return feature in schema.features and not row[absent_flag(feature)]

    has_picture = has(IDENTITY.name)
    return Record(
        stored.id,
        stored.metadata,
        stored.width,
        stored.height,
        stored.digest.hex() if has_picture else "",
        stored.origin,
        main_colors(row) if has(COLORS.name) else (),
        not has_picture or all(has(name) for name in _DETAILS if name in schema.features),
        **facts.shown(stored),
        pdq=hex_of(row) if has(PDQ_FEATURE.name) else None,
        frames=stored.frames,
        is_complete=not has_picture or not any(row[flag] for flag in shortfall_flags(schema)),
        vectors=tuple(name for name in vector_lengths(schema) if has(NAMED + name)),
    )


def _flagged(reader: Reader, flags: list[str], pictures_only: bool = True) -> Array:
    """The positions of the records in whose heads any of these columns is true."""
    names = reader.generation.schema.names
    masks = [mask for flag in flags if flag in names and (mask := reader.flags(flag)) is not None]
    if not masks:
        return np.empty(0, np.int64)
    flagged = np.logical_or.reduce(masks) & reader.revision.live
    if pictures_only and (hashes := reader.flags(absent_flag(IDENTITY.name))) is not None:
        flagged &= ~hashes
    return np.flatnonzero(blocks.only_heads(flagged) if (blocks := reader.blocks()) else flagged)


def shortfall(reader: Reader) -> Shortfall:
    schema = reader.generation.schema
    if FRAMES.name not in schema.features:
        return _shortfall_before_flags(reader)
    counts = {name: len(_flagged(reader, [absent_flag(name)], name == MODEL)) for name in names_in(schema)}
    detail, frames = (_flagged(reader, list(map(absent_flag, names))) for names in (_DETAILS, [FRAMES.name]))
    return Shortfall({name: count for name, count in counts.items() if count}, len(detail), len(frames))


def _shortfall_before_flags(reader: Reader) -> Shortfall:
    """Of a format 1 or 2 that is read as it is stored. Those have no provenance, so all lack detail."""

    def pictures() -> Iterator[Picture]:
        for serial in reader.heads_since():
            checkpoint()
            yield Picture(b"", 0, 0, b"", reader.extras(serial))

    return Shortfall({}, reader.revision.count, sum(not FRAMES.can_describe(each) for each in pictures()))


def unembedded(reader: Reader, limit: int) -> tuple[int, list[str]]:
    """How many pictures lack the model's vector, and the ids of the oldest."""
    positions = _flagged(reader, [absent_flag(MODEL)])
    return len(positions), [reader.id(reader.serial_at(at)) for at in positions[:limit].tolist()]


def stamps(reader: Reader, folder: str) -> dict[str, str]:
    folders, found = {folder.rstrip("/")}, {}
    is_inside: dict[str, bool] = {}
    for id, origin, stamp in reader.first_facts(facts.STAMP):
        if (inside := is_inside.get(origin)) is None:
            checkpoint()
            inside = is_inside[origin] = bool(origin) and is_within(origin, folders)
        if inside:
            found[id] = stamp
    incomplete = _flagged(reader, shortfall_flags(reader.generation.schema)).tolist()
    return found | dict.fromkeys(found.keys() & {reader.id(reader.serial_at(at)) for at in incomplete}, "")


def info_of(
    generation: Generation, lacking: Shortfall, count: int, format: int, revision: int, disk_bytes: int
) -> Info:
    model = model_in(generation.schema)
    return Info(
        count,
        format,
        generation.number,
        revision,
        disk_bytes,
        generation.fitted,
        {name: weights_of(generation, name) for name in (*METHODS, *["meaning"] * bool(model))},
        lacking.detail,
        features=names_in(generation.schema),
        thumbnails=generation.schema.thumbnails,
        lacking=lacking.features,
        lacking_frames=lacking.frames,
        methods=tuple(
            name for name, it in registry.METHODS.items() if generation.schema.features.keys() & it.needs
        ),
        vectors=vector_lengths(generation.schema),
        model=model,
    )
