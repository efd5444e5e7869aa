"""Reads all of one snapshot, and says what is damaged and where its parts disagree."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

from palettedb_core.errors import StorageError
from palettedb_core.records import CheckReport
from palettedb_core.validation import brief
from palettedb_storage import blocks, files, layout, terms
from palettedb_storage.layout import SERIALS, Progress, number_of
from palettedb_storage.manifest import Segment
from palettedb_storage.reader import Reader
from palettedb_storage.records import Records

_STEP = 1024
_MOST_PROBLEMS = 1000


def report(
    records: Records, read: Callable[[], Reader], progress: Progress, with_joint: bool = True
) -> CheckReport:
    """`read` gives a reader of the same transaction that has nothing cached."""
    count = 0

    def problems() -> Iterator[str]:
        nonlocal count
        count = records.count()
        # LMDB itself may die of a bad page, so it reads nothing more after one.
        if faults := list(records.pages.problems(lambda: progress(0, count))):
            yield from faults
        else:
            yield from _content_problems(reader := read(), progress)
            yield from _joint_problems(reader, lambda: progress(count, count)) if with_joint else ()

    found = tuple(islice(_surviving(records, problems()), _MOST_PROBLEMS))
    return CheckReport(count, tuple(dict.fromkeys(found)))


def require_whole(reader: Reader, progress: Progress) -> None:
    """For a copy, which has no joint indexes."""
    if problems := report(reader, lambda: reader, progress, with_joint=False).problems:
        more = f" (the first of {len(problems)} problems)" if problems[1:] else ""
        raise reader.damaged(problems[0] + more)


def _surviving(records: Records, problems: Iterable[str]) -> Iterator[str]:
    """Damage that stops a search for problems is its last."""
    try:
        with files.explaining(records.map.path), records.format.parsing(records.map.path):
            yield from problems
    except StorageError as error:
        yield files.damage_in(error)


def _content_problems(reader: Reader, progress: Progress) -> Iterator[str]:
    yield from _array_problems(reader, lambda: progress(0, reader.revision.count))
    for segment in reader.revision.manifest.segments:
        progress(0, reader.revision.count)
        yield from _surviving(reader, _segment_problems(reader, segment))
    serials = reader.serials(reader.revision.live).tolist()
    if serials != sorted(set(serials)) or (serials and serials[-1] >= reader.revision.manifest.next_serial):
        yield "the rows are not in order of serial"
    chunks, with_extra = 0, dict.fromkeys(reader.revision.manifest.extras, 0)
    is_counted, owned, frames = True, list[int](), list[int]()
    for done, serial in enumerate(serials):
        if done % _STEP == 0:
            progress(done, len(serials))
        try:
            record, _, later = reader.record_value(serial)
            owned += later
            if not record.id:
                frames.append(serial)
            elif reader.serial(record.id) != serial:
                yield f"the id {brief(record.id)} does not lead to its record"
            chunks += -(-len(reader.thumbnail(serial)) // layout.CHUNK_BYTES)
            for name, extra in reader.extras(serial).items():
                chunks += len(layout.extra_spans(name, len(extra)))
                with_extra[name] = with_extra.get(name, 0) + 1
        except StorageError as error:
            is_counted = False
            yield files.damage_in(error)
    if is_counted and with_extra != reader.revision.manifest.extras:
        yield "the manifest miscounts the extras"
    if is_counted and sorted(owned) != frames:
        yield "the later frames are not those that the records own"
    for table, expected in (("records", len(serials)), ("thumbnails", chunks)):
        if is_counted and (entries := reader.entries(table)) != expected:
            yield f"the table {table} has {entries} entries, and the rows call for {expected}"
    progress(len(serials), len(serials))


def _array_problems(reader: Reader, progress: Callable[[], None]) -> Iterator[str]:
    manifest = reader.revision.manifest
    names: dict[int, set[str]] = {segment.group: set() for segment in manifest.segments}
    for key in reader.keys("arrays"):
        progress()
        group, name = number_of(key), key[8:].decode(errors="replace")
        if group in reader.revision.joint_parts:
            continue
        if group in names:
            names[group].add(name)
        elif group != reader.generation.basis and group not in manifest.staged:
            yield f"the array {name!r} of group {group} belongs to nothing"
        try:
            reader.packed_array(key)
        except StorageError as error:
            yield files.damage_in(error)
    expected = set().union(*names.values()) - {layout.DEAD, layout.BLOCKS}
    for group, found in names.items():
        for name in sorted(expected - found):
            yield f"segment {group} lacks the array {name!r}"


def _joint_problems(reader: Reader, progress: Callable[[], None]) -> Iterator[str]:
    for index in reader.revision.manifest.joint:
        for name, chunks in index.chunks.items():
            for number in range(chunks):
                progress()
                try:
                    reader.packed_array(layout.array_key(index.group, layout.chunk_name(name, number)))
                except StorageError as error:
                    yield f"{files.damage_in(error)}. It is a joint index's, which `compact` makes again"


def _segment_problems(reader: Reader, segment: Segment) -> Iterator[str]:
    group, schema = segment.group, reader.generation.schema
    stored = partial(reader.stored_array, group)
    serials, live = stored(SERIALS), reader.live_rows(segment)
    if (serials.shape, serials[-1:].tolist(), live.sum()) != ((segment.rows,), [segment.last], segment.live):
        yield f"segment {group} does not have the rows that the manifest states"
        return
    for name in schema.names:
        column, kind = layout.full_column(stored(name), segment.rows), schema.dtype[name]
        if (column.dtype, column.shape) != (kind.base, (segment.rows, *kind.shape)):
            yield f"the column {name} of segment {group} has the wrong shape"
    # A dead row's record is gone, so only the terms of the live ones can be made again.
    rows = list(zip(serials.tolist(), live.tolist(), strict=True))
    listed = reader.stored_blocks(group)
    later = (reader.record_value(serial).later if is_live else range(0) for serial, is_live in rows)
    if listed[live[listed[:, 0]]].tolist() != blocks.listed(later).tolist():
        yield f"the frames that segment {group} lists do not match its records"
    remade = terms.build(reader.metadata(serial) if is_live else {} for serial, is_live in rows)
    if terms.listed(remade.__getitem__, live) != terms.listed(stored, live):
        yield f"the filter terms of segment {group} do not match its records"
