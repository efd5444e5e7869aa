"""Builds a joint index in small commits while reads and writes go on, and publishes it by one more.

Until then its group is among the manifest's `scraps`, which no search reads. So are the indexes that it
replaces, until they have been deleted. Whoever holds the lease next deletes what a killed builder left.

An attached application may close or resize its map at any time, so every transaction here is `copying`.

A lease picks the builder, and not the data file's lock, which `compact` and a refit must not find taken.
"""

import json
import os
import secrets
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import StorageError, unless_damaged
from palettedb_storage import files, layout
from palettedb_storage.joint_members import StoredMembers
from palettedb_storage.layout import LEASE, Array
from palettedb_storage.manifest import JointIndex, Manifest, Schema
from palettedb_storage.merge_policy import Join, next_join
from palettedb_storage.records import Records
from palettedb_storage.store import Store
from palettedb_storage.writer import Writer

_LEASE_SECONDS = 300  # since its last commit, for a holder that is stopped or whose process id is reused
_DELETED_AT_ONCE = 8  # arrays
_ROOM_BYTES = 4096  # for each row: an index takes under half of this, and must leave writers the rest

_tokens: set[str] = set()  # of the leases that this process holds


class LeaseTakenError(Exception):
    """Another builder has the lease, or a compaction has ended it."""


def is_due(store: Store, manifest: Manifest, schema: Schema) -> bool:
    return bool(manifest.scraps or _next_join(store, manifest, schema))


def _next_join(store: Store, manifest: Manifest, schema: Schema) -> Join | None:
    is_wanted = any(map(store.features.is_joined, schema.features))
    return next_join(manifest.segments if is_wanted else [], manifest.joint, store.sizes)


def build_next(store: Store) -> bool:
    """Does what is due, and says whether anything was."""
    with store.records(copying=True) as records:
        if not is_due(store, records.stored_manifest(), records.stored_schema()):
            return False
    with _leased(store) as build:
        build.delete_scraps()
        build.join()
        build.delete_scraps()
    return True


@contextmanager
def _leased(store: Store) -> Iterator["_Build"]:
    _tokens.add((build := _Build(store)).token)
    try:
        with store.records(write=True, copying=True) as records:
            if _is_held(records):
                raise LeaseTakenError
            build.renew(records)
        yield build
    finally:
        _tokens.discard(build.token)
        with suppress(StorageError), store.records(write=True, copying=True) as records:
            if _lease_in(records)[1] == build.token:
                records.txn.delete(LEASE, db=records.tables.state)


def _lease_in(records: Records) -> tuple[int, str, float]:
    """Its holder's process id and token, and when it was renewed."""
    if records.raw("state", LEASE) is not None:
        with unless_damaged():
            process, token, renewed = json.loads(bytes(records.value("state", LEASE)))
            return process, token, renewed
    return 0, "", 0


def _is_held(records: Records) -> bool:
    """To guess wrong costs only time, since a builder commits nothing once another has its lease."""
    process, token, renewed = _lease_in(records)
    if process == os.getpid():
        return token in _tokens
    if abs(time.time() - renewed) > _LEASE_SECONDS:
        return False
    try:
        with suppress(PermissionError):
            os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


class _Build:
    def __init__(self, store: Store) -> None:
        self._store, self.token = store, secrets.token_hex(8)

    def renew(self, records: Records) -> None:
        records.put_value("state", LEASE, layout.pack_json([os.getpid(), self.token, round(time.time())]))

    @contextmanager
    def _commit(self) -> Iterator[Writer]:
        """Unless it sets `has_changed`, the manifest stays, and with it all that readers have cached."""
        checkpoint()
        with self._store.commit(copying=True) as writer:
            if _lease_in(writer)[1] != self.token:
                raise LeaseTakenError
            self.renew(writer)
            yield writer

    def delete_scraps(self) -> None:
        while True:
            with self._commit() as writer:
                if not (scraps := writer.manifest.scraps):
                    return
                if not writer.drop_arrays(scraps[0], _DELETED_AT_ONCE):
                    writer.manifest.scraps, writer.has_changed = scraps[1:], True

    def join(self) -> None:
        store = self._store
        with self._commit() as writer:
            manifest, generation = writer.manifest, writer.generation
            store.require_current(generation)
            if not (join := _next_join(store, manifest, generation.schema)):
                return
            if not join.members:
                return _retire(writer, join)
            row_bytes = max(_ROOM_BYTES, generation.schema.dtype.itemsize)
            _require_room(writer, row_bytes * sum(each.rows for each in join.members))
            manifest.scraps.append(group := writer.new_group())
        members, chunks = StoredMembers(store, join.members), Counter[str]()
        for feature in filter(store.features.is_joined, generation.schema.features):
            for name, chunk in store.features.join(feature, members):
                self._stage(group, layout.chunk_name(name, chunks[name]), chunk)
                chunks[name] += 1
        with self._commit() as writer:
            _retire(writer, join)
            writer.manifest.scraps.remove(group)
            writer.manifest.joint.append(JointIndex(group, [each.group for each in join.members], chunks))

    def _stage(self, group: int, name: str, chunk: Array) -> None:
        key = layout.array_key(group, name)
        value = layout.with_checksum(key, layout.pack_array(chunk))
        with self._commit() as writer:
            writer.txn.put(key, value, db=writer.tables.arrays)
        if self._store.environment.is_attached:
            return
        with self._store.read() as reader:  # so that this process's first search of it waits for nothing
            if part := reader.revision.joint_parts.get(group):
                reader.raw("arrays", key)
                reader.array(part, name)


def _retire(writer: Writer, join: Join) -> None:
    manifest, writer.has_changed = writer.manifest, True
    manifest.joint = [each for each in manifest.joint if each.group not in join.retired]
    manifest.scraps += join.retired


def _require_room(records: Records, needed: int) -> None:
    map = records.map
    info, reusable = map.lmdb.info(), len(records.pages.free) * map.geometry.page_bytes
    with files.explaining(map.path):
        on_disk = shutil.disk_usage(map.data_file.parent).free
    in_map = info["map_size"] - (info["last_pgno"] + 1) * map.geometry.page_bytes
    if min(on_disk, in_map) + reusable < needed:
        where = "on the disk" if on_disk < in_map else "within map_size"
        raise StorageError(f"it needs {needed / 1e6:,.0f} MB free {where}")
