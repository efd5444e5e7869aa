"""A database's transactions, and the upkeep that follows a write."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

import lmdb

from palettedb_core.errors import StorageError
from palettedb_core.records import CheckReport
from palettedb_storage import files, integrity, merge_policy
from palettedb_storage.environment import Environment
from palettedb_storage.formats import CURRENT, Format, format_of
from palettedb_storage.layout import Progress
from palettedb_storage.manifest import Features, Generation, Manifest, Schema
from palettedb_storage.mapping import Map, Transaction
from palettedb_storage.pages import FREE
from palettedb_storage.reader import Reader
from palettedb_storage.records import Records
from palettedb_storage.revision import Revision
from palettedb_storage.selector import Selector
from palettedb_storage.writer import Writer

_READER_CHECK_SECONDS = 1.0

R = TypeVar("R", bound=Records)

_log = logging.getLogger("palettedb.storage")


class Store:
    def __init__(self, opened: Environment, features: Features, readonly: bool = False) -> None:
        self.environment, self.features, self.is_readonly = opened, features, readonly
        self.is_current = False
        """Until the file is known to have this release's format, each transaction looks which it has."""
        self.sizes: Sequence[int] = merge_policy.SIZES
        self.selector = Selector()
        self._revision: Revision | None = None
        self._generation: Generation | None = None
        self._lock = threading.Lock()
        self._idle = threading.Condition(self._lock)
        self._users: list[int] = []  # the thread of each open transaction
        self._is_closed = self._is_thorough = False
        self._prepared: set[str] = set()  # features
        self._readers_checked = time.monotonic()

    def close(self) -> None:
        """Waits for open transactions, whose views of the map would crash the process without it."""
        if self.environment.is_forked and (self._users or self._lock.locked()):
            return  # they are the parent's, and never end here
        with self._idle:
            if self.is_inside_call:
                raise StorageError("a database cannot be closed from inside one of its own calls")
            was_closed, self._is_closed = self._is_closed, True
            self._idle.wait_for(lambda: not self._users)
        self._revision = None
        if not was_closed:
            self.environment.release()

    @property
    def is_inside_call(self) -> bool:
        return threading.get_ident() in self._users

    def _enter(self) -> int:
        self.environment.refuse_if_forked()
        with self._lock:
            if self._is_closed:
                raise StorageError("the database is closed", "closed")
            self._users.append(user := threading.get_ident())
        return user

    def _leave(self, user: int) -> None:
        with self._lock:
            self._users.remove(user)
            if self._is_closed:
                self._idle.notify_all()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """`close` waits for the block."""
        user = self._enter()
        try:
            yield
        finally:
            self._leave(user)

    def require_writable(self) -> None:
        if self.is_readonly:
            raise StorageError("the database was opened with readonly=True, so it cannot change", "read_only")

    @contextmanager
    def _transaction(
        self, wrap: Callable[[Transaction, Map, Format], R], write: bool = False, copying: bool = False
    ) -> Iterator[R]:
        environment, user = self.environment, self._enter()
        try:
            if write:
                self.require_writable()
            with environment.writing if write else nullcontext():
                map, txn = environment.begin(write, copying)
                records = None
                try:
                    with txn:
                        try:
                            if self.is_current:
                                yield (records := wrap(txn, map, CURRENT))
                            else:
                                with (format := format_of(txn, map)).parsing(map.path):
                                    yield (records := wrap(txn, map, format))
                        finally:
                            if not map.has_lock:
                                Records(txn, map).require_undisturbed()
                finally:
                    # It holds a reader's slot until it is freed, and a caller may keep a traceback.
                    del txn
                    if records:
                        del records.txn
                    environment.leave(map, user)
        except lmdb.Error as error:
            raise files.explained(error, environment.path) from None
        finally:
            self._leave(user)

    def records(self, write: bool = False, copying: bool = False) -> AbstractContextManager[Records]:
        """A `copying` one gives no view of the map, which an application may close or resize."""
        return self._transaction(Records, write, copying)

    def read(self) -> AbstractContextManager[Reader]:
        return self._transaction(self._reader)

    def _reader(self, txn: Transaction, map: Map, format: Format) -> Reader:
        known = self._revision if self.is_current else None  # a migration moves arrays within a revision
        reader = Reader(txn, map, self.features, known, self._is_thorough, format)
        self._revision = reader.revision
        return reader

    def verify_all_reads(self) -> None:
        """From now on each array is verified afresh before its first use, however long it is."""
        self._is_thorough, self._revision = True, None

    def check(self, progress: Progress) -> CheckReport:
        """Reads the file itself, and nothing that earlier readers have cached."""
        with self.records() as records:
            report = integrity.report(
                records,
                lambda: Reader(records.txn, records.map, self.features, None, format=records.format),
                progress,
            )
        if report.problems:
            _log.error("%s is damaged: %s", self.environment.path, report.problems[0])
            self.verify_all_reads()
        return report

    def _is_ours(self, schema: Schema) -> bool:
        try:
            return schema == self.features.current(schema)
        except StorageError:  # a later release's
            return False

    def require_current(self, generation: Generation) -> None:
        if not self._is_ours(generation.schema):
            raise StorageError(
                "another release of palettedb has rebuilt the database since it was opened; "
                "use one release in every process",
                "newer_format",
            )

    def generation(self) -> Generation:
        with self.records() as records:
            return self._generation_of(records, records.stored_manifest())

    def _generation_of(self, records: Records, manifest: Manifest) -> Generation:
        generation = self._generation
        if generation is None or generation.number != manifest.generation:
            generation = self._generation = records.stored_generation(manifest.generation)
        return generation

    def prepare(self, schema: Schema) -> None:
        """Comes before any transaction that builds index arrays, so that nothing compiles under the lock."""
        for feature in schema.features.keys() - self._prepared:
            self.features.prepare(feature)
            self._prepared.add(feature)

    @contextmanager
    def write(self, adding: int = 0) -> Iterator[Writer]:
        """One durable commit, and then whatever merges are due.

        `adding`, the most rows that it will put, can spare them a passage through the tail.
        """
        if adding and not self._prepared:
            with self.records() as records:
                may_seal = records.tail_count() + adding >= self.sizes[0]
            if may_seal:
                self.prepare(self.generation().schema)
        with self.commit() as writer:
            yield writer
        self.tidy(writer.manifest, merge=writer.has_changed, seal=writer.is_seal_due)

    @contextmanager
    def commit(self, copying: bool = False) -> Iterator[Writer]:
        """One durable commit, if the block changes anything."""
        with self._transaction(self._writer, True, copying) as writer:
            yield writer
            if writer.has_changed:
                writer.finish()

    def _writer(self, txn: Transaction, map: Map, format: Format) -> Writer:
        records = Records(txn, map, format)
        # A killed reader's slot would keep every freed page from being used again.
        if time.monotonic() > self._readers_checked + _READER_CHECK_SECONDS:
            self._readers_checked = time.monotonic()
            map.lmdb.reader_check()
            records.pages.validate(FREE)
        manifest = records.stored_manifest()
        generation = self._generation_of(records, manifest)
        may_build = self._prepared.issuperset(generation.schema.features)
        return Writer(txn, map, self.features, self.sizes, manifest, generation, may_build, format)

    def tidy(self, manifest: Manifest, merge: bool, seal: bool = False) -> None:
        try:
            if manifest.staged and not manifest.resumable:
                with files.locked(self.environment.data_file, wait=False) as is_abandoned:
                    if is_abandoned:
                        self.drop_staged()
            while merge and (seal or merge_policy.next_merge(manifest.segments, self.sizes)):
                if not self._is_ours(schema := self.generation().schema):
                    return
                self.prepare(schema)
                with self.commit() as writer:
                    manifest, merge = writer.manifest, writer.generation.schema == schema
                    if merge and seal:
                        writer.seal()
                    elif merge and (due := merge_policy.next_merge(manifest.segments, self.sizes)):
                        writer.merge(due)
                seal = False
        except StorageError as error:
            _log.warning("A merge failed, and the next write will try it again: %s", error.message)
            if error.reason not in ("disk_full", "map_full", "closed"):
                message = f"the write is stored, but the merge after it failed: {error.message}"
                raise StorageError(message, error.reason) from None

    def drop_staged(self) -> None:
        with self.commit() as writer:
            writer.drop_groups(writer.manifest.staged)
            writer.manifest.staged, writer.manifest.resumable = [], None

    def disk_bytes(self) -> int:
        with files.explaining(self.environment.path):
            return self.environment.data_file.stat().st_size
