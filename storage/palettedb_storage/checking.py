"""Reads all of one snapshot, and says where its parts disagree."""

import struct
from collections.abc import Callable, Iterator

import numpy as np

from palettedb_core.errors import StorageError
from palettedb_core.validation import brief
from palettedb_storage import layout, terms
from palettedb_storage.layout import SERIALS, number_key, number_of
from palettedb_storage.manifest import Segment
from palettedb_storage.reading import Reader

_UNREADABLE = (StorageError, ValueError, TypeError, IndexError, struct.error)
_STEP = 1024


def problems(reader: Reader, progress: Callable[[int, int], None]) -> Iterator[str]:
    yield from _array_problems(reader)
    for segment in reader.revision.manifest.segments:
        progress(0, reader.count())
        try:
            yield from _segment_problems(reader, segment)
        except _UNREADABLE as error:
            yield f"segment {segment.group} cannot be read: {error}"
    try:
        serials = reader.serials(reader.revision.live).tolist()
    except _UNREADABLE as error:
        yield f"the rows cannot be listed: {error}"
        return
    if serials != sorted(set(serials)) or (serials and serials[-1] >= reader.revision.manifest.next_serial):
        yield "the rows are not in order of serial"
    chunks = 0
    for done, serial in enumerate(serials):
        if done % _STEP == 0:
            progress(done, len(serials))
        thumbnail = reader.thumbnail(serial)
        chunks += -(-len(thumbnail) // layout.CHUNK_BYTES)
        try:
            id = reader.record(serial).id
        except _UNREADABLE:
            yield f"row {serial} has no readable record"
            continue
        chunks += sum(len(layout.chunks_of_extra(serial, *each)) for each in reader.extras(serial).items())
        if reader.serial(id) != serial:
            yield f"the id {brief(id)} does not lead to its record"
        if not layout.thumbnail_is_intact(reader.value(reader.tables.records, number_key(serial)), thumbnail):
            yield f"the thumbnail of {brief(id)} is damaged"
    for table, expected in (("ids", len(serials)), ("records", len(serials)), ("thumbnails", chunks)):
        if (entries := reader.txn.stat(getattr(reader.tables, table))["entries"]) != expected:
            yield f"the table {table} has {entries} entries, and the rows call for {expected}"
    progress(len(serials), len(serials))


def _array_problems(reader: Reader) -> Iterator[str]:
    manifest = reader.revision.manifest
    names: dict[int, set[bytes]] = {segment.group: set() for segment in manifest.segments}
    for key, value in reader.starting_with(reader.tables.arrays, b""):
        group, name = number_of(key), bytes(key[8:])
        if group in names:
            names[group].add(name)
        elif group != reader.generation.basis and group not in manifest.staged:
            yield f"the array {name!r} of group {group} belongs to nothing"
        if not layout.array_is_intact(value):
            yield f"the array {name!r} of group {group} is damaged"
    expected = set().union(*names.values()) - {layout.DEAD.encode()}
    for group, found in names.items():
        for name in sorted(expected - found):
            yield f"segment {group} lacks the array {name!r}"


def _segment_problems(reader: Reader, segment: Segment) -> Iterator[str]:
    group, schema = segment.group, reader.generation.schema
    serials, live = reader.stored_array(group, SERIALS), reader.live_rows(segment)
    if (len(serials), serials[-1], int(np.count_nonzero(live))) != (segment.rows, segment.last, segment.live):
        yield f"segment {group} does not have the rows that the manifest states"
    for name in schema.names:
        column, kind = reader.stored_array(group, name), schema.dtype[name]
        if (column.dtype, column.shape) != (kind.base, (segment.rows, *kind.shape)):
            yield f"the column {name} of segment {group} has the wrong shape"
    # A dead row's record is gone, so only the terms of the live ones can be made again.
    remade = terms.build(map(reader.metadata, serials.tolist()))
    if terms.listed(remade.__getitem__, live) != terms.listed(
        lambda name: reader.stored_array(group, name), live
    ):
        yield f"the filter terms of segment {group} do not match its records"
