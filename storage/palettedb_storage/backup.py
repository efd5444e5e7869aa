"""Backups and compaction: a new file of the same format that is given the live records, and nothing else.

LMDB's own compacting copy takes pages whole, with the stale bytes in their slack, and knows nothing of
dead rows.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import lmdb

from palettedb_core.errors import BusyError, InvalidArgumentError, StorageError
from palettedb_storage import access, files, integrity, staging
from palettedb_storage.layout import (
    ANCHOR,
    FORMAT,
    GENERATION,
    LEASE,
    MANIFEST,
    MIGRATION,
    PREFIX,
    Progress,
    Stages,
    Tables,
    number_key,
)
from palettedb_storage.manifest import Generation, Schema
from palettedb_storage.mapping import MOST_DBS, LmdbEnvironment, Map
from palettedb_storage.reader import Reader
from palettedb_storage.store import Store
from palettedb_storage.writer import Writer

_COPIED_TABLES = ("ids", "records", "thumbnails", "tail")
_OWN_STATE = {FORMAT, MANIFEST, GENERATION, ANCHOR, MIGRATION, LEASE}
_STEP = 16_384  # entries in one commit

_log = logging.getLogger("palettedb.storage")


def require_vacant(destination: Path) -> None:
    if (folder := files.real(destination)).exists() and not files.is_vacant(folder):
        raise InvalidArgumentError(f"{str(destination)!r} already exists; a backup needs a new folder")


def back_up(store: Store, destination: Path, stages: Stages) -> None:
    folder = files.real(destination)
    with store.read() as reader, files.explaining(destination):
        if not folder.is_file():
            access.make_private_folder(folder)
        with files.locked(folder):
            require_vacant(destination)
            with files.partial_file(folder) as partial:
                _write_copy(store, reader, partial, stages)
                reader.require_undisturbed()
                access.share_as_folder(partial, source=reader.map.data_file)
                files.publish(partial, folder / files.DATA_FILE)


def compact(store: Store, stages: Stages) -> None:
    """This process's reads go on, and its writes wait. No other process may have the database open."""
    store.require_writable()
    environment = store.environment
    if environment.is_attached:
        raise StorageError(
            "an attached environment's file is the application's to replace: back it up, close the "
            "environment, and put the backup in its place"
        )
    target = files.real(environment.data_file)
    with store.in_use(), files.explaining(environment.path), files.locked(target, wait=False) as held:
        if not held:
            raise BusyError("a palette refit or another compaction is under way; try again when it ends")
        environment.require_alone()
        staging.remove_staged_backups(environment.path)
        staging.remove_abandoned(environment.path)
        staging.remove_abandoned()
        before = store.disk_bytes()
        with environment.writing, files.partial_file(target.parent) as partial:
            try:
                access.take_access_of(target, partial)
            except PermissionError:
                raise StorageError(f"only the owner of {str(target)!r} can compact it") from None
            with store.read() as reader:
                files.require_room(target.parent, sum(map(reader.table_bytes, Tables._fields)), "compacting")
                _write_copy(store, reader, partial, stages)
                copied = reader.txn.id()
            files.sync(partial)
            environment.replace_data_file(partial, target, copied)
        _log.info("Compacted %s from %d bytes to %d", environment.path, before, store.disk_bytes())


def _write_copy(store: Store, reader: Reader, path: Path, stages: Stages) -> None:
    integrity.require_whole(reader, stages("checking"))
    source, progress = reader.map.lmdb, stages("copying")
    map_size, version = 2 * reader.map.data_file.stat().st_size + 2**24, source.lib_version()[0]
    with closing(Map.of_new_file(path, map_size, lambda txn, map: None, version)) as copy:
        if reader.pages.has_foreign_data:
            _copy_foreign_data(reader, copy.lmdb, path.parent)
        _copy_records(reader, copy, progress)
        _copy_arrays(store, reader, copy, progress)


def _copy_records(reader: Reader, copy: Map, progress: Progress) -> None:
    done, total = 0, sum(map(reader.entries, _COPIED_TABLES))
    for table in _COPIED_TABLES:
        with reader.txn.cursor(getattr(reader.tables, table)) as cursor:
            items: Iterator[Any] = (
                iter(cursor) if table == "thumbnails" else _with_new_checksums(reader, table, cursor)
            )
            while step := list(islice(items, _STEP)):
                with copy.lmdb.begin(write=True, db=getattr(copy.tables, table)) as txn:
                    txn.cursor().putmulti(step, append=True)
                progress(done := done + len(step), total)


def _with_new_checksums(
    reader: Reader, table: str, items: Iterable[tuple[memoryview, memoryview]]
) -> Iterator[tuple[bytes, bytes]]:
    format = reader.format.of_copy()
    for key, value in items:
        yield bytes(key), format.with_checksum(table, bytes(key), reader.verified(table, key, value))


def _copy_arrays(store: Store, reader: Reader, copy: Map, progress: Progress) -> None:
    """A segment with dead rows is made anew, since its columns, terms and indexes all hold them.

    Only the release that wrote them can build the indexes of earlier features. So such a copy has no
    indexes, and is marked as outdated, which makes any release build them before its first search.
    """
    old, generation = reader.revision.manifest, reader.generation
    ours = store.features.current(generation.schema)
    is_rewritten = any(segment.dead and segment.live for segment in old.segments)
    has_indexes = not is_rewritten or ours.has_versions_of(generation.schema)
    if not has_indexes:
        generation = _outdated(generation)
    elif is_rewritten:
        store.prepare(generation.schema)
    manifest = replace(old, segments=[], staged=[], resumable=None, joint=[], scraps=[])
    format = reader.format.of_copy()
    total = sum(map(reader.entries, _COPIED_TABLES))

    @contextmanager
    def commit() -> Iterator[Writer]:
        features = store.features if has_indexes else None
        with copy.lmdb.begin(write=True, buffers=True) as txn:
            yield Writer(txn, copy, features, store.sizes, manifest, generation, True, format)

    def copy_group(writer: Writer, group: int) -> None:
        for key in reader.keys("arrays", number_key(group)):
            writer.put_value("arrays", key, reader.packed_array(key))

    for segment in old.segments:
        with commit() as writer:
            if segment.dead or not has_indexes:
                manifest.segments += writer.rewritten(reader, [segment], segment.rows)
            else:
                copy_group(writer, segment.group)
                manifest.segments.append(segment)
        progress(total, total)
    with commit() as writer:
        copy_group(writer, generation.basis)
        for key in set(reader.keys("state")) - _OWN_STATE:  # a replica's position
            writer.put_value("state", key, reader.value("state", key))
        writer.txn.put(FORMAT, b"%d" % format.number, db=copy.tables.state)
        writer.put_value("state", GENERATION, generation.pack())
        writer.finish()


def _outdated(generation: Generation) -> Generation:
    """With version 0 of its narrowest feature, which is the least to describe again and has no palette."""
    schema = generation.schema
    name = min(
        schema.features, key=lambda name: sum(schema.dtype[each].itemsize for each in schema.columns_of(name))
    )
    features = schema.features | {name: schema.features[name] | {"version": 0}}
    return replace(generation, schema=Schema(features, schema.thumbnails))


def _copy_foreign_data(reader: Reader, target: LmdbEnvironment, folder: Path) -> None:
    """An application's own keys and sub-databases. It may have no handles to spare, so a copy is read."""
    with files.partial_file(folder, files.SCRATCH_FILE) as path:
        with path.open("wb") as file:
            reader.map.lmdb.copyfd(file.fileno(), compact=True, txn=reader.txn)
        scratch = lmdb.open(str(path), subdir=False, readonly=True, lock=False, max_dbs=MOST_DBS)
    with scratch:
        names = scratch.dbs()
        own = {f"{PREFIX}{table}".encode() for table in Tables._fields}
        padding = b"\0" * reader.map.geometry.is_lmdb_1
        _copy_entries(scratch, None, target, None, {name + padding for name in names})
        for name in sorted(set(names) - own):
            handle = scratch.open_db(name, create=False)
            _copy_entries(scratch, handle, target, target.open_db(name, **handle.flags()), set())


def _copy_entries(
    source: LmdbEnvironment, table: Any, target: LmdbEnvironment, into: Any, skipped: set[bytes]
) -> None:
    with source.begin(db=table, buffers=True) as reading:
        items = (item for item in reading.cursor() if bytes(item[0]) not in skipped)
        while step := list(islice(items, _STEP)):
            with target.begin(write=True, db=into) as txn:
                txn.cursor().putmulti(step)
