"""A database's transactions, and the upkeep that follows a write."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar

import lmdb

from palettedb_core.errors import InvalidArgumentError, StorageError
from palettedb_core.records import CheckReport
from palettedb_storage import checking, environment, files, merging
from palettedb_storage.environment import Environment, LmdbEnvironment, Transaction
from palettedb_storage.layout import Tables
from palettedb_storage.manifest import Features, Generation, Manifest
from palettedb_storage.reading import Reader
from palettedb_storage.records import Records
from palettedb_storage.revision import Revision
from palettedb_storage.selecting import Selector
from palettedb_storage.writing import Writer

_READER_CHECK_SECONDS = 1.0
_MOST_PROBLEMS = 1000

R = TypeVar("R", bound=Records)


class Store:
    def __init__(self, opened: Environment, features: Features) -> None:
        self.environment, self.features = opened, features
        self.sizes: Sequence[int] = merging.SIZES
        self.selector = Selector()
        self._revision: Revision | None = None
        self._generation: Generation | None = None
        self._lock = threading.Lock()
        self._idle = threading.Condition(self._lock)
        self._users: list[int] = []  # the thread of each open transaction
        self._is_closed = self._is_prepared = False
        self._readers_checked = time.monotonic()

    @classmethod
    def open(cls, path: Path, features: Features, create: bool, map_size: int) -> Self:
        initialise = partial(_initialise, features) if create else None
        return cls(environment.open_folder(path, map_size, initialise), features)._swept()

    @classmethod
    def attach(cls, env: LmdbEnvironment, features: Features) -> Self:
        return cls(environment.attach(env, partial(_initialise, features)), features)._swept()

    def _swept(self) -> Self:
        try:
            with self.records() as records:
                manifest = records.stored_manifest()
            self._tidy(manifest, merge=False)
        except BaseException:
            self.close()
            raise
        return self

    def close(self) -> None:
        """Waits for open transactions, whose views of the map would crash the process without it."""
        with self._idle:
            if threading.get_ident() in self._users:
                raise StorageError("a database cannot be closed from inside one of its own calls")
            was_closed, self._is_closed = self._is_closed, True
            self._idle.wait_for(lambda: not self._users)
        self._revision = None
        if not was_closed:
            self.environment.release()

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
    def _transaction(self, wrap: Callable[[Transaction], R], write: bool = False) -> Iterator[R]:
        user = self._enter()
        try:
            with self.environment.lmdb.begin(write=write, buffers=True) as txn:
                records = wrap(txn)
                try:
                    yield records
                finally:
                    # It holds a reader's slot until it is freed, and a caller may keep a traceback.
                    del records.txn, txn
        except lmdb.Error as error:
            raise files.explained(error, self.environment.path) from None
        finally:
            self._leave(user)

    def records(self) -> AbstractContextManager[Records]:
        return self._transaction(partial(Records, tables=self.environment.tables))

    def read(self) -> AbstractContextManager[Reader]:
        return self._transaction(self._reader)

    def _reader(self, txn: Transaction) -> Reader:
        reader = Reader(txn, self.environment, self.features, self._revision)
        self._revision = reader.revision
        return reader

    def check(self, progress: Callable[[int, int], None]) -> CheckReport:
        """Reads the file itself, and nothing that earlier readers have cached."""
        with self._transaction(lambda txn: Reader(txn, self.environment, self.features, None)) as reader:
            problems = islice(checking.problems(reader, progress), _MOST_PROBLEMS)
            return CheckReport(reader.count(), tuple(problems))

    def generation(self) -> Generation:
        with self.records() as records:
            return self._generation_of(records, records.stored_manifest())

    def _generation_of(self, records: Records, manifest: Manifest) -> Generation:
        generation = self._generation
        if generation is None or generation.number != manifest.generation:
            generation = self._generation = records.stored_generation(manifest.generation)
        return generation

    def prepare(self) -> None:
        """Comes before any transaction that builds index arrays, so that nothing compiles under the lock."""
        if not self._is_prepared:
            getattr(self.features, "prepare", lambda: None)()
            self._is_prepared = True

    @contextmanager
    def write(self, adding: int = 0) -> Iterator[Writer]:
        """One durable commit, and then whatever merges are due.

        `adding`, the most rows that it will put, can spare them a passage through the tail.
        """
        if adding and not self._is_prepared:
            with self.records() as records:
                may_seal = records.tail_count() + adding >= self.sizes[0]
            if may_seal:
                self.prepare()
        with self.commit() as writer:
            yield writer
        self._tidy(writer.manifest, merge=writer.has_changed, seal=writer.is_seal_due)

    @contextmanager
    def commit(self) -> Iterator[Writer]:
        """One durable commit, if the block changes anything."""
        with self._transaction(self._writer, write=True) as writer:
            yield writer
            if writer.has_changed:
                writer.finish()

    def _writer(self, txn: Transaction) -> Writer:
        # A killed reader's slot would keep every freed page from being used again.
        if time.monotonic() > self._readers_checked + _READER_CHECK_SECONDS:
            self._readers_checked = time.monotonic()
            self.environment.lmdb.reader_check()
        records = Records(txn, self.environment.tables)
        manifest = records.stored_manifest()
        generation = self._generation_of(records, manifest)
        return Writer(txn, records.tables, self.features, self.sizes, manifest, generation, self._is_prepared)

    def _tidy(self, manifest: Manifest, merge: bool, seal: bool = False) -> None:
        try:
            if manifest.staged:
                with files.locked(self.environment.data_file, wait=False) as is_abandoned:
                    if is_abandoned:
                        self.drop_staged()
            while merge and (seal or merging.next_merge(manifest.segments, self.sizes)):
                self.prepare()
                with self.commit() as writer:
                    manifest = writer.manifest
                    merge = writer.generation.schema.features == self.features.schema().features
                    if merge and seal:
                        writer.seal()
                    elif merge and (due := merging.next_merge(manifest.segments, self.sizes)):
                        writer.merge(due)
                seal = False
        except StorageError as error:
            # The caller's write is on disk, and the next one will try this again.
            if error.reason not in ("disk_full", "map_full", "closed"):
                raise

    def drop_staged(self) -> None:
        with self.commit() as writer:
            writer.drop_groups(writer.manifest.staged)
            writer.manifest.staged = []

    def disk_bytes(self) -> int:
        with files.explaining(self.environment.path):
            return self.environment.data_file.stat().st_size

    def backup(self, destination: Path) -> None:
        folder = files.real(destination)
        user = self._enter()
        try:
            with files.explaining(destination):
                if not folder.is_file():
                    folder.mkdir(parents=True, exist_ok=True)
                with files.locked(folder):
                    if not files.is_vacant(folder):
                        raise InvalidArgumentError(
                            f"{str(destination)!r} already exists; a backup needs a new folder"
                        )
                    with files.new_data_file(folder) as path, path.open("wb") as file:
                        self.environment.lmdb.copyfd(file.fileno(), compact=True)
        finally:
            self._leave(user)


def _initialise(features: Features, txn: Transaction, tables: Tables) -> None:
    first = Generation(0, 0, features.schema(), features.first_palettes(), fitted=False, weights={})
    writer = Writer(txn, tables, features, merging.SIZES, Manifest(), first, may_build=False)
    writer.set_basis(first)
    writer.set_weights({})
    writer.finish()
