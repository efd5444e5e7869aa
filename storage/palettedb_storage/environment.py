"""One LMDB environment with the database's tables open, shared by all who use its folder in a process."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import lmdb

from palettedb_core.errors import InvalidArgumentError, NotFoundError, StorageError
from palettedb_storage import files
from palettedb_storage.layout import ANCHOR, FORMAT, FORMAT_VERSION, PREFIX, Tables

LmdbEnvironment: TypeAlias = lmdb.Environment
Transaction: TypeAlias = "lmdb.Transaction[memoryview]"
Initialise: TypeAlias = Callable[[Transaction, Tables], None]

MAP_SIZE = 2**38  # address space, not memory or disk
_READERS = 2046
_LOCK_FILE_BYTES = 64 * (_READERS + 2)
_OPTIONS: dict[str, Any] = {"lib_version": 0, "max_dbs": 64, "mode": 0o666, "create": False}

_opening = threading.Lock()
_open: "WeakValueDictionary[tuple[int, int], Environment]" = WeakValueDictionary()


class Environment:
    def __init__(self, env: LmdbEnvironment, tables: Tables, is_owned: bool) -> None:
        self.lmdb, self.tables = env, tables
        self.data_file = _data_file(env)
        self.path = Path(env.path()).resolve()
        self.page_bytes = env.stat()["psize"]
        self._process = os.getpid()
        self._is_owned = is_owned
        self._users = 1
        env.reader_check()

    def refuse_if_forked(self) -> None:
        if self._process != os.getpid():
            raise StorageError(
                f"{str(self.path)!r} was open when this process was forked, which LMDB does not allow; "
                "open it only after the fork, or start the process by spawn"
            )

    def release(self) -> None:
        with _opening:
            self._users -= 1
            if self._is_owned and not self._users:
                self.lmdb.close()


def open_folder(path: Path, map_size: int, initialise: Initialise | None) -> Environment:
    """Creates a missing database if `initialise` is given. LMDB forbids a second open in one process."""
    folder = files.real(path)
    data_file = folder / files.DATA_FILE
    with files.explaining(path), _opening:
        if not data_file.exists():
            if initialise is None:
                raise NotFoundError(f"there is no database at {str(path)!r}")
            if folder.is_file():
                raise StorageError(f"{str(path)!r} is a file, and a database is a folder")
            folder.mkdir(parents=True, exist_ok=True)
            _create(folder, map_size, initialise)
        status = data_file.stat()
        key = status.st_dev, status.st_ino
        if (shared := _open.get(key)) is not None and shared._users:
            shared.refuse_if_forked()
            shared._users += 1
            return shared
        if not status.st_size:
            raise files.damaged(path, "its data file is empty")
        _reserve_lock_file(folder)
        env = lmdb.open(str(folder), map_size, max_readers=_READERS, **_OPTIONS)
        try:
            shared = _open[key] = Environment(env, _open_tables(env, None), is_owned=True)
        except BaseException:
            env.close()
            raise
        return shared


def attach(env: LmdbEnvironment, initialise: Initialise) -> Environment:
    if not isinstance(env, lmdb.Environment):
        raise _cannot_attach(f"it takes an open lmdb.Environment, not a {type(env).__name__}")
    try:
        flags = env.flags()
        if flags["readonly"]:
            raise _cannot_attach("the environment is read-only")
        if not flags["lock"]:
            raise _cannot_attach("with lock=False, a write could change pages under a running search")
        return Environment(env, _open_tables(env, initialise), is_owned=False)
    except lmdb.DbsFullError:
        raise _cannot_attach(f"open the environment with max_dbs {len(Tables._fields)} higher") from None
    except lmdb.IncompatibleError:
        raise _cannot_attach(f"the main database has keys of its own that start with {PREFIX!r}") from None
    except lmdb.MapFullError as error:
        raise files.explained(error, env.path()) from None
    except lmdb.Error as error:
        raise _cannot_attach(str(error)) from None


def _cannot_attach(why: str) -> StorageError:
    return StorageError(f"cannot attach: {why}", "cannot_attach")


def _create(folder: Path, map_size: int, initialise: Initialise) -> None:
    """Made aside and renamed, so that an empty data file is always damage and never a killed start."""
    with files.locked(folder):
        if not (folder / files.DATA_FILE).exists():
            if not files.is_vacant(folder):
                raise InvalidArgumentError(
                    f"{str(folder)!r} holds other files and no database; a new one needs a folder of its own"
                )
            with (
                files.new_data_file(folder) as partial,
                lmdb.open(str(partial), map_size, subdir=False, lock=False, **_OPTIONS) as env,
            ):
                _open_tables(env, initialise)


def _reserve_lock_file(folder: Path) -> None:
    """LMDB would leave it sparse, and a reader that first touches a page of it on a full disk crashes."""
    with files.locked(folder):
        if not (folder / files.LOCK_FILE).exists():
            (folder / files.LOCK_FILE).write_bytes(bytes(_LOCK_FILE_BYTES))


def _data_file(env: LmdbEnvironment) -> Path:
    path = Path(env.path()).resolve()
    return path / files.DATA_FILE if env.flags()["subdir"] else path


def _open_tables(env: LmdbEnvironment, initialise: Initialise | None) -> Tables:
    # A write transaction keeps the file still while it is measured, and makes the handles last.
    with env.begin(write=True, buffers=True) as txn:
        _refuse_cut_file(env)
        try:
            state = env.open_db(f"{PREFIX}state".encode(), txn, create=initialise is not None)
        except lmdb.NotFoundError:
            raise NotFoundError(
                f"{env.path()!r} holds another program's LMDB data; palettedb.attach can add search to it"
            ) from None
        version = txn.get(FORMAT, db=state)
        if version is not None and int(bytes(version)) > FORMAT_VERSION:
            raise StorageError(
                f"{env.path()!r} has format {int(bytes(version))}, and this release of palettedb reads "
                f"format {FORMAT_VERSION}; upgrade palettedb",
                "newer_format",
            )
        is_new = version is None
        tables = Tables(
            *(env.open_db(f"{PREFIX}{name}".encode(), txn, create=is_new) for name in Tables._fields)
        )
        if is_new:
            if initialise is None:
                raise files.damaged(env.path(), "it does not state its format")
            txn.put(FORMAT, b"%d" % FORMAT_VERSION, db=state)
            txn.put(ANCHOR, bytes(2**16), db=state)
            initialise(txn, tables)
        return tables


def _refuse_cut_file(env: LmdbEnvironment) -> None:
    """Reading past the end would kill the process. But a whole file may lack its last free pages."""
    data_file = _data_file(env)
    if data_file.stat().st_size < (whole := (env.info()["last_pgno"] + 1) * env.stat()["psize"]):
        from lmdb import verify

        try:
            is_cut = bool(verify.verify(str(data_file), subdir=False))  # type: ignore[no-untyped-call]
        except verify.VerifyError:
            is_cut = True
        if is_cut:
            raise files.damaged(env.path(), "its data file is cut short")
        os.truncate(data_file, whole)  # or every open would read it all again, while writers wait
