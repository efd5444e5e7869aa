"""One opening of a data file by LMDB, with the database's tables."""

import os
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeAlias

import lmdb

from palettedb_core.errors import NotFoundError
from palettedb_storage import files, lock_file
from palettedb_storage.layout import ANCHOR, FORMAT, FORMAT_VERSION, PREFIX, Tables
from palettedb_storage.lock_file import LockFile
from palettedb_storage.pages import FREE, MAIN, Geometry, Pages

LmdbEnvironment: TypeAlias = lmdb.Environment
Transaction: TypeAlias = "lmdb.Transaction[memoryview]"
Initialise: TypeAlias = Callable[[Transaction, "Map"], None]

MOST_DBS = 4096  # of an application, in a file that is copied


class Map:
    tables: Tables
    lock_file: LockFile
    """Only of a folder's map that `has_lock`."""

    def __init__(self, env: LmdbEnvironment, initialise: Initialise | None, is_owned: bool = True) -> None:
        """Makes the tables if they are missing and `initialise` is given."""
        self.lmdb, self._is_owned, flags = env, is_owned, env.flags()
        self.is_writable, self.has_lock = not flags["readonly"], flags["lock"]
        self.path = Path(env.path()).resolve()
        self.data_file = self.path / files.DATA_FILE if flags["subdir"] else self.path
        self.users: list[int] = []  # the thread of each open transaction
        self._closers: list[Callable[[], object]] = []
        try:
            descriptor = os.open(self.data_file, os.O_RDONLY)
            self._closers.append(closer := weakref.finalize(self, os.close, descriptor))
            closer.atexit = False
            self.identity = files.identity(descriptor)
            self.geometry = Geometry(self.path, descriptor, env.stat()["psize"], env.lib_version()[0] == 1)
            self._open_tables(initialise)
            if is_owned and self.has_lock:
                self.lock_file = LockFile(self.path)
                self._closers.append(self.lock_file.close)
                env.begin().abort()
                self.lock_file.take_over()
        except BaseException:
            self.close()
            raise

    @classmethod
    def of_folder(cls, folder: Path, map_size: int, writable: bool) -> Self:
        with files.locked(folder):  # against a compaction's swap of the files
            if writable:
                lock_file.reserve(folder)
            elif os.geteuid() in (0, (folder / files.DATA_FILE).stat().st_uid):  # or it would bar the owner
                with suppress(OSError):
                    lock_file.reserve(folder)
            lock = writable or os.access(folder / files.LOCK_FILE, os.W_OK, effective_ids=True)
            env = lmdb.open(
                str(folder if lock else folder / files.DATA_FILE),
                map_size,
                subdir=lock,
                readonly=not writable,
                lock=lock,
                readahead=False,
                max_readers=lock_file.READERS,
                max_dbs=len(Tables._fields),
                create=False,
            )
        return cls(env, None)

    @classmethod
    def of_new_file(cls, path: Path, map_size: int, initialise: Initialise, lib_version: int = 0) -> Self:
        """For its maker alone, who must sync it."""
        alone: dict[str, Any] = {"subdir": False, "lock": False, "sync": False, "max_dbs": MOST_DBS}
        return cls(lmdb.open(str(path), map_size, lib_version=lib_version, **alone), initialise)

    def close(self) -> None:
        if self._is_owned:
            self.lmdb.close()
        for close in self._closers:
            close()

    def _open_tables(self, initialise: Initialise | None) -> None:
        # Handles last only if they come from a write transaction, or from a read-only environment's own.
        with self.lmdb.begin(write=self.is_writable, buffers=True) as txn:
            pages = Pages(self.geometry, txn.id())
            pages.refuse_cut_file()
            pages.validate(MAIN, PREFIX.encode())
            for table in ("state", FREE) if self.is_writable else ("state",):
                pages.validate(table)
            is_new = not any(map(pages.has_table, Tables._fields))
            if is_new and initialise is None:
                raise NotFoundError(
                    f"{str(self.path)!r} holds another program's LMDB data; "
                    "palettedb.attach can add search to it"
                )
            if self.is_writable:
                self._open_handles(txn, create=is_new)
            if is_new and initialise:
                txn.put(FORMAT, b"%d" % FORMAT_VERSION, db=self.tables.state)
                txn.put(ANCHOR, bytes(self.geometry.page_bytes * 3 // 4), db=self.tables.state)
                initialise(txn, self)
        if not self.is_writable:
            self._open_handles(None, create=False)

    def _open_handles(self, txn: "Transaction | None", create: bool) -> None:
        names = [f"{PREFIX}{name}".encode() for name in Tables._fields]
        try:
            self.tables = Tables(*(self.lmdb.open_db(name, txn, create=create) for name in names))
        except lmdb.NotFoundError:
            raise files.damaged(self.path, "one of its tables is missing") from None
