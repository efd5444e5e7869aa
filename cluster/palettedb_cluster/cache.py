"""A server's folder: a replica of each collection, opened when it is used."""

import os
import re
import shutil
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import UUID

from palettedb_cluster.ledger.ledger import HistoryLostError, Ledger
from palettedb_cluster.replica import Replica, is_users_database, log
from palettedb_cluster.shards import Shard
from palettedb_core.errors import BusyError, InvalidArgumentError, StorageError, UnavailableError
from palettedb_storage import files, make_private_folder

_OWN = re.compile(r"([0-9a-f]{32})\.(\d+)of(\d+)")
_SCRATCH = "scratch.palettedb"


class Cache:
    """The open replicas. It removes nothing but its own folders. `on_loss` hears of each spoilt one."""

    def __init__(
        self, root: Path, ledger: Ledger, shard: Shard, most_open: int, on_loss: Callable[[UUID], None]
    ) -> None:
        _refuse_databases(root)
        make_private_folder(root)
        self._root, self._ledger, self._shard = root.resolve(), ledger, shard
        self._most_open, self._on_loss = most_open, on_loss
        self._open: OrderedDict[UUID, Replica] = OrderedDict()  # the least recently used first
        self._users: Counter[Replica] = Counter()
        self._lock = threading.Lock()
        self._holding = ExitStack()
        if not self._holding.enter_context(files.locked(self._root, wait=False)):
            self._holding.close()
            raise BusyError(f"another server uses {str(root)!r}; each needs a folder of its own")
        for path in self._root.iterdir():
            match = _OWN.fullmatch(path.name)
            if path.name == _SCRATCH or (match and path != self._folder(UUID(match[1]))):
                shutil.rmtree(path)

    def scratch(self) -> Path:
        make_private_folder(folder := self._root / _SCRATCH)
        return folder

    def keys(self) -> set[UUID]:
        matches = (_OWN.fullmatch(path.name) for path in self._root.glob("*of*"))
        return {UUID(match[1]) for match in matches if match} | {each.key for each in self.opened()}

    def disk_bytes(self) -> int:
        return sum(path.stat().st_size for path in self._root.glob(f"*of*/{files.DATA_FILE}"))

    def opened(self) -> list[Replica]:
        with self._lock:
            return list(self._open.values())

    def is_compacting(self, key: UUID) -> bool:
        return (replica := self._open.get(key)) is not None and replica.is_compacting

    def holds(self, replica: Replica) -> bool:
        return self._open.get(replica.key) is replica

    @contextmanager
    def use(self, key: UUID) -> Iterator[Replica]:
        """One that turns out to be spoilt is thrown away, and the next use begins a new one."""
        with self._lock:
            replica = self._open[key] = self._open.get(key) or self._opened(key)
            self._open.move_to_end(key)
            self._users[replica] += 1
        try:
            yield replica
        except (HistoryLostError, StorageError) as error:
            if isinstance(error, StorageError) and error.reason != "corrupt":
                raise
            self.lose(replica, error.message)
            raise UnavailableError(f"its copy is being made again: {error.message}") from None
        finally:
            with self._lock:
                self._users[replica] -= 1
                if not self._users[replica]:
                    del self._users[replica]
                    if not self.holds(replica):
                        replica.db.close(wait=False)
                if len(self._open) > self._most_open:
                    for spare in [each for each in self._open.values() if each not in self._users][:1]:
                        self._open.pop(spare.key).db.close(wait=False)

    def lose(self, replica: Replica, why: str) -> None:
        with self._lock:
            if self.holds(replica):
                self._discard(replica.key, why)

    def remove(self, key: UUID) -> None:
        with self._lock:
            self._remove(key)

    def close(self) -> None:
        with self._holding:
            while self._open:
                self._open.popitem()[1].db.close(wait=False)

    def _folder(self, key: UUID) -> Path:
        return self._root / f"{key.hex}.{self._shard.number}of{self._shard.of}"

    def _opened(self, key: UUID) -> Replica:
        try:
            return Replica(self._folder(key), self._ledger, key, self._shard)
        except StorageError as error:
            if error.reason not in ("corrupt", "newer_format"):
                raise
            self._discard(key, error.message)
        return Replica(self._folder(key), self._ledger, key, self._shard)

    def _discard(self, key: UUID, why: str) -> None:
        log.warning("copy discarded", extra={"fields": {"cause": why}})
        self._remove(key)
        self._on_loss(key)

    def _remove(self, key: UUID) -> None:
        """Calls under way keep the files until they end."""
        if (replica := self._open.pop(key, None)) and replica not in self._users:
            replica.db.close(wait=False)
        if self._folder(key).exists():
            shutil.rmtree(self._folder(key))


def _refuse_databases(root: Path) -> None:
    """A collection may have any name, even one of those that the cache gives, and removes."""
    for folder in (root, *(root.iterdir() if root.is_dir() else ())):
        is_named_as_own = folder != root and _OWN.fullmatch(folder.name)
        if os.path.exists(folder / files.DATA_FILE) and (not is_named_as_own or is_users_database(folder)):
            raise InvalidArgumentError(
                f"{str(folder)!r} is a database, and with --postgres the folder holds only disposable "
                "copies. Name another, and bring this one in with `palettedb copy`"
            )
