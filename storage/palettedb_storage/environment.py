"""A database's files, shared by all who use them in a process. Their map may be replaced meanwhile."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from weakref import WeakValueDictionary

import lmdb

from palettedb_core.errors import BusyError, InvalidArgumentError, NotFoundError, StorageError
from palettedb_storage import access, files, staging
from palettedb_storage.layout import PREFIX, Tables
from palettedb_storage.lock_file import LockFile
from palettedb_storage.mapping import Initialise, LmdbEnvironment, Map, Transaction

MAP_SIZE = 2**38  # address space, not memory or disk
_PATIENCE_SECONDS = 10

_log = logging.getLogger("palettedb.storage")
_opening = threading.RLock()
_open: "WeakValueDictionary[tuple[int, int], Environment]" = WeakValueDictionary()


def _renew_lock() -> None:
    """The thread that held it does not exist in a forked child."""
    global _opening
    _opening = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


class Environment:
    def __init__(self, path: Path, map_size: int, attached: Map | None = None) -> None:
        self.path, self.is_attached = path, attached is not None
        self.data_file = attached.data_file if attached else path / files.DATA_FILE
        self.writing: AbstractContextManager[object] = nullcontext() if attached else threading.RLock()
        """Held around each write, so that a compaction can make this process's writers wait."""
        self._map, self._map_size = attached, map_size
        self._process = os.getpid()
        self._users = 1
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._connecting = threading.Lock()
        self._is_paused = False

    @property
    def map(self) -> Map:
        if self._map is None:
            raise StorageError(f"{str(self.path)!r} could not be mapped again; open it anew", "closed")
        return self._map

    @property
    def is_forked(self) -> bool:
        return self._process != os.getpid()

    def refuse_if_forked(self) -> None:
        if self.is_forked:
            raise StorageError(
                f"{str(self.path)!r} was open when this process was forked, which LMDB does not allow; "
                "open it only after the fork, or start the process by spawn"
            )

    def is_in_place(self) -> bool:
        """False once the open file has been moved, removed or replaced from outside."""

        def is_named() -> bool:
            try:
                return self._map is not None and self._map.identity == files.identity(self.data_file)
            except OSError:
                return False

        if is_named():
            return True
        with _opening:  # this process's compaction may be between its swap and its new map
            return is_named()

    def begin(self, write: bool, copying: bool = False) -> tuple[Map, Transaction]:
        """A transaction, and the map that stays open for it until `leave`."""
        if (map := self._map) and not map.has_lock:  # then nothing held off another process's compaction
            with self._connecting, files.explaining(self.path):
                if self.map.identity != files.identity(self.data_file):
                    self.remap(writable=False)
        try:
            return self._begin(write, copying)
        except lmdb.MapResizedError:
            if self.is_attached:  # a new map would end the application's own transactions
                raise
        self._grow()
        return self._begin(write, copying)

    def _begin(self, write: bool, copying: bool) -> tuple[Map, Transaction]:
        thread = threading.get_ident()
        with self._lock:
            while self._is_paused and not (self._map and thread in self._map.users):
                self._changed.wait()
            (map := self.map).users.append(thread)
        try:
            return map, map.lmdb.begin(write=write, buffers=not copying)  # type: ignore[call-overload]
        except BaseException:
            self.leave(map, thread)
            raise

    def leave(self, map: Map, thread: int) -> None:
        with self._lock:
            map.users.remove(thread)
            if map is not self._map and not map.users:
                map.close()
            if self._is_paused:
                self._changed.notify_all()

    @contextmanager
    def _paused(self, purpose: str) -> Iterator[Map]:
        """No transaction is open, and new ones wait. Hold `_connecting`."""
        map = self.map
        try:
            with self._lock:
                self._is_paused = True
                is_inside = threading.get_ident() in map.users
                if is_inside or not self._changed.wait_for(lambda: not map.users, _PATIENCE_SECONDS):
                    raise BusyError(f"{str(self.path)!r} must be {purpose} when the calls under way end")
            yield map
        finally:
            with self._lock:
                self._is_paused = False
                self._changed.notify_all()

    def _grow(self) -> None:
        with self._connecting:
            info = self.map.lmdb.info()
            if (used := (info["last_pgno"] + 1) * self.map.geometry.page_bytes) > info["map_size"]:
                with self._paused("mapped again, since another process outgrew this one's map_size,") as map:
                    map.lmdb.set_mapsize(2 * used)
                _log.warning(
                    "Another process outgrew the map of %s, which is now %d bytes", self.path, 2 * used
                )

    def _connect(self, writable: bool) -> None:
        with self._connecting:
            if self._map is None:
                self.remap(writable)
            elif writable and not self._map.is_writable:
                with self._paused("opened for writing") as map:
                    map.close()
                    try:
                        self.remap(writable=True)
                    except StorageError:
                        self.remap(writable=False)
                        raise

    def remap(self, writable: bool) -> None:
        """Open the files that now have the names. Open transactions keep the old ones until they end."""
        new = None
        try:
            with files.explaining(self.path):
                new = Map.of_folder(self.path, self._map_size, writable)
                new.lmdb.reader_check()
        finally:
            with self._lock:
                old, self._map = self._map, new
                if old and not old.users:
                    old.close()
        with _opening:
            for key in [key for key, each in _open.items() if each is self]:
                del _open[key]
            _open[new.identity] = self

    def is_alone(self) -> bool:
        """Whether no other process has it open."""
        with _opening:
            if is_alone := self.map.lock_file.try_to_be_alone():
                self.map.lock_file.share()
            return is_alone

    def require_alone(self) -> None:
        if not self.is_alone():
            raise self._in_use()

    def replace_data_file(self, partial: Path, target: Path, copied: int) -> None:
        """Put a copy of transaction `copied` in the data file's place, unless that could lose a write."""
        map, is_swapping = self.map, False
        with _opening:
            try:
                with files.locked(self.path):
                    if not self.is_in_place():
                        raise StorageError(f"{str(self.path)!r} was replaced while it was open; open it anew")
                    if not map.lock_file.try_to_be_alone():
                        raise self._in_use()
                    if map.lmdb.info()["last_txnid"] != copied:
                        map.lock_file.share()
                        raise BusyError("the database was written to while it was compacted; try again")
                    (self.path / files.LOCK_FILE).unlink()  # it holds the old file's last commit number
                    is_swapping = True
                    files.publish(partial, target)
            finally:
                if is_swapping:
                    self.remap(writable=True)

    def _in_use(self) -> BusyError:
        return BusyError(
            f"another process has {str(self.path)!r} open, so its file cannot be replaced. "
            "Stop that process, or if it is a server, compact through its address"
        )

    def release(self) -> None:
        with _opening:
            self._users -= 1
            if not self._users and self._map:
                self._map.close()


def open_folder(path: Path, map_size: int, initialise: Initialise | None, writable: bool) -> Environment:
    """Creates a missing database if `initialise` is given. LMDB forbids a second open in one process."""
    folder = files.real(path)
    data_file = folder / files.DATA_FILE
    with files.explaining(path):
        if not data_file.exists():
            if initialise is None:
                raise NotFoundError(f"there is no database at {str(path)!r}")
            if folder.is_file():
                raise StorageError(f"{str(path)!r} is a file, and a database is a folder")
            access.make_private_folder(folder)
            _create(folder, map_size, initialise)
        if not data_file.stat().st_size:
            raise files.damaged(path, "its data file is empty")
        with _opening:
            if (shared := _open.get(key := files.identity(data_file))) is not None and shared._users:
                shared.refuse_if_forked()
                shared._users += 1
            else:
                shared = _open[key] = Environment(folder, map_size)
    try:
        shared._connect(writable)
    except BaseException:
        shared.release()
        raise
    return shared


def remove_database(folder: Path) -> bool:
    """False if it is open, since writes to a removed file would be acknowledged and lost.

    Whatever else someone keeps in the folder stays, and the folder with it.
    """
    with files.locked(folder), ExitStack() as stack:
        with suppress(FileNotFoundError):
            if not stack.enter_context(closing(LockFile(folder))).try_to_be_alone():
                return False
        for name in (files.DATA_FILE, files.LOCK_FILE, files.PARTIAL_FILE, files.SCRATCH_FILE):
            (folder / name).unlink(missing_ok=True)
        staging.remove_abandoned(folder)
        staging.remove_staged_backups(folder)
        with suppress(OSError):
            folder.rmdir()
    return True


def attach(env: LmdbEnvironment, initialise: Initialise) -> Environment:
    if not isinstance(env, lmdb.Environment):
        raise _cannot_attach(f"it takes an open lmdb.Environment, not a {type(env).__name__}")
    try:
        flags = env.flags()
        if flags["readonly"]:
            raise _cannot_attach("the environment is read-only")
        if not flags["lock"]:
            raise _cannot_attach("with lock=False, a write could change pages under a running search")
        map = Map(env, initialise, is_owned=False)
        env.reader_check()
        return Environment(map.path, env.info()["map_size"], map)
    except lmdb.DbsFullError:
        raise _cannot_attach(f"open the environment with max_dbs {len(Tables._fields)} higher") from None
    except lmdb.IncompatibleError:
        raise _cannot_attach(f"the main database has keys of its own that start with {PREFIX!r}") from None
    except (lmdb.MapFullError, OSError) as error:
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
            with files.partial_file(folder) as partial:
                Map.of_new_file(partial, map_size, initialise).close()
                access.share_as_folder(partial)
                files.publish(partial, folder / files.DATA_FILE)
