"""Collections as the sub-folders of a root. Each is opened when it is used, and closed when it is idle."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import palettedb
from palettedb_core.api import PaletteDB
from palettedb_core.cancellation import cancellable, checkpoint
from palettedb_core.errors import BusyError, CancelledError, InvalidArgumentError, StorageError
from palettedb_core.validation import brief, check_collection, is_collection_name
from palettedb_proto.wire import ALREADY_EXISTS, DATA_FILE
from palettedb_server.collections import Collections, GaugeSource, name_needed, unknown
from palettedb_storage import make_private_folder, remove_database

_POLL_SECONDS = 0.02


@dataclass(slots=True)
class _Entry:
    """A name that is open, or that some call is busy with."""

    lock: threading.Lock = field(default_factory=threading.Lock)  # guards the next three, and the folder
    db: palettedb.Database | None = None
    users: int = 0
    is_dropping: bool = False
    holders: int = 0
    released: float = 0.0

    def is_stale(self) -> bool:
        """Whether writes would go to a file that the name no longer leads to."""
        return self.db is not None and not self.db.collection.store.environment.is_in_place()

    def close(self) -> None:
        db, self.db = self.db, None
        if db:
            db.close(wait=False)


class FolderCollections(Collections):
    """The databases in the sub-folders of `root`.

    At most `most_open` stay open, besides those in use: each takes 256 GiB of a process's 128 TiB.
    """

    are_named = True

    def __init__(self, root: Path, most_open: int, idle_seconds: float) -> None:
        if (root / DATA_FILE).exists():
            raise InvalidArgumentError(
                f"{str(root)!r} is a database; --collections takes a folder that holds databases"
            )
        make_private_folder(root)
        self._root, self._most_open, self._idle_seconds = root.resolve(), most_open, idle_seconds
        self._entries: dict[str, _Entry] = {}  # the least recently used first
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._closer = threading.Thread(target=self._close_idle, name="idle collections", daemon=True)
        self._closer.start()

    @contextmanager
    def use(self, name: str) -> Iterator[PaletteDB]:
        if not name:
            raise name_needed()
        with self._held(name) as entry:
            with entry.lock:
                if entry.is_stale():
                    entry.close()
                if entry.is_dropping or not (entry.db or self._exists(name)):
                    raise unknown(name)
                if entry.db is None:
                    self._close_spare(self._most_open)  # its file may be open under a former name
                    entry.db = palettedb.open(self._root / name, create=False)
                    entry.db.verify_all_reads()
                db = entry.db
                entry.users += 1
            try:
                with cancellable(lambda: entry.is_dropping):
                    yield db
            except CancelledError:
                if entry.is_dropping:
                    raise unknown(name) from None
                raise
            finally:
                with entry.lock:
                    entry.users -= 1

    def scratch(self, name: str) -> Path:
        return self._root / name

    def names(self) -> list[str]:
        return sorted(name for name in os.listdir(self._root) if self._is_database(name))

    def create(self, name: str, features: list[str] | None = None, thumbnails: bool = True) -> None:
        with self._held(name) as entry, entry.lock:
            folder = self._root / name
            if folder.is_symlink() or (folder / DATA_FILE).exists():
                raise InvalidArgumentError(f"the collection {brief(name)} already exists", ALREADY_EXISTS)
            entry.close()  # if its folder was removed behind the server's back
            entry.db = palettedb.open(folder, features=features, thumbnails=thumbnails)

    def drop(self, name: str) -> None:
        with self._held(name) as entry:
            with entry.lock:
                if entry.is_dropping or not self._exists(name):
                    raise unknown(name)
                if entry.db and not entry.is_stale() and not entry.db.collection.store.environment.is_alone():
                    raise _in_use(name)  # before any call is ended for nothing
                entry.is_dropping = True
            try:
                while entry.users:  # they stop at their next checkpoint
                    checkpoint()
                    time.sleep(_POLL_SECONDS)
                with entry.lock:
                    entry.close()
                    _remove_database(self._root / name)
            finally:
                entry.is_dropping = False

    def gauges(self) -> list[GaugeSource]:
        def disk_bytes() -> int:
            return sum((self._root / name / DATA_FILE).stat().st_size for name in self.names())

        return [
            GaugeSource("collections", "Collections", lambda: len(self.names())),
            GaugeSource("collections_open", "Collections that are open", lambda: len(self._entries)),
            GaugeSource("disk_bytes", "Size of all the collections", disk_bytes),
        ]

    def close(self) -> None:
        """Call it once no call is under way."""
        self._closing.set()
        self._closer.join()
        self._close_spare(most=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _is_database(self, name: str) -> bool:
        """A link could lead out of the root, or give one collection a second name."""
        folder = self._root / name
        paths = (folder, folder / DATA_FILE)
        return is_collection_name(name) and os.path.isfile(paths[1]) and not any(map(os.path.islink, paths))

    def _exists(self, name: str) -> bool:
        """Where a file system ignores case, a token for `Shop` must not open `shop`."""
        return self._is_database(name) and name in os.listdir(self._root)

    @contextmanager
    def _held(self, name: str) -> Iterator[_Entry]:
        check_collection(name)
        with self._lock:
            entry = self._entries[name] = self._entries.pop(name, _Entry())
            entry.holders += 1
        try:
            yield entry
        finally:
            with self._lock:
                entry.holders -= 1
                entry.released = time.monotonic()
                if not (entry.holders or entry.db):
                    del self._entries[name]
            if len(self._entries) > self._most_open:
                self._close_spare(self._most_open)

    def _close_idle(self) -> None:
        while not self._closing.wait(min(self._idle_seconds / 4, 60)):
            self._close_spare(self._most_open)

    def _close_spare(self, most: int) -> None:
        long_ago, spare = time.monotonic() - self._idle_seconds, []
        with self._lock:
            for name, entry in list(self._entries.items()):
                is_unwanted = len(self._entries) > most or entry.released < long_ago
                if not entry.holders and (is_unwanted or entry.is_stale()):
                    spare.append(self._entries.pop(name).db)
        for db in filter(None, spare):
            db.close(wait=False)


def _remove_database(folder: Path) -> None:
    try:
        if not remove_database(folder):
            raise _in_use(folder.name)
    except OSError as error:
        raise StorageError(f"cannot remove the collection {brief(folder.name)}: {error.strerror}") from None


def _in_use(name: str) -> BusyError:
    return BusyError(
        f"another process has the collection {brief(name)} open; drop it when that has closed it"
    )
