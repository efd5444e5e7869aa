"""Keeps a server's copies up to date between calls, so that a read seldom has to."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from uuid import UUID

from palettedb_cluster.cache import Cache
from palettedb_cluster.ledger import catalog, members, upkeep
from palettedb_cluster.ledger.catalog import Head
from palettedb_cluster.ledger.ledger import Ledger
from palettedb_cluster.replica import log
from palettedb_cluster.shards import Shard
from palettedb_core.cancellation import cancellable, checkpoint
from palettedb_core.errors import CancelledError, PaletteDBError, StorageError

_POLL_SECONDS = 0.25
_TURN_SECONDS = 1.0  # for one collection, before the others get theirs
_UPKEEP_SECONDS = 5.0
_FORGET_SECONDS = 3600.0
_UNFIT = ("newer_format", "disk_full", "map_full")


class Loop:
    """Repeats a step on a thread of its own, whatever it raises. It logs each new cause of failure."""

    def __init__(self, name: str, step: Callable[[], object], seconds: float) -> None:
        self._name, self._step, self._seconds = name, step, seconds
        self._woken, self._is_stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self.start, self.wake = self._thread.start, self._woken.set

    def stop(self) -> None:
        self._is_stopping = True
        self.wake()
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        last = ""
        while not self._is_stopping:
            try:
                with suppress(CancelledError), cancellable(lambda: self._is_stopping):
                    self._step()
                last = ""
            except Exception as error:
                if str(error) != last:
                    is_ours = isinstance(error, PaletteDBError)
                    log.error(
                        f"{self._name} failed",
                        exc_info=not is_ours,
                        extra={"fields": {"message": str(error)}},
                    )
                last = str(error)
            self._woken.wait(self._seconds)
            self._woken.clear()


class Follower:
    """Two loops: one applies new writes, and one rebuilds copies and tidies the tables."""

    def __init__(self, folder: Path, ledger: Ledger, shard: Shard, has_names: bool, most_open: int) -> None:
        self._ledger, self._shard, self._has_names = ledger, shard, has_names
        self.cache = Cache(folder, ledger, shard, most_open, self._lost)
        self.heads: dict[str, Head] = {}
        self.is_ready = False
        """True from when all its copies have caught up, until one must be made again."""
        self.current_at = float("-inf")
        """It holds every write that was acknowledged before this time."""
        self._reached: dict[UUID, tuple[bytes, int]] = {}
        self._positions: dict[UUID, int] = {}
        self._untended: set[UUID] = set()
        self._losses, self._forgotten_at = 0, time.monotonic()
        self._loops = (
            Loop("following", self._follow, _POLL_SECONDS),
            Loop("upkeep", self._tend, _UPKEEP_SECONDS),
        )
        self.wake = self._loops[0].wake

    @property
    def applied(self) -> int:
        return sum(list(self._positions.values()))

    def start(self) -> None:
        for loop in self._loops:
            loop.start()

    def close(self) -> None:
        for loop in self._loops:
            loop.stop()
        self.cache.close()

    def _lost(self, key: UUID) -> None:
        self._losses += 1
        self.is_ready = False
        self._reached.pop(key, None)
        self._positions.pop(key, None)
        self.wake()

    def _follow(self) -> None:
        for replica in self.cache.opened():
            if not replica.folder.exists():
                self.cache.lose(replica, "its folder was removed")
            elif not replica.is_filled:  # a read has opened it anew
                self._reached.pop(replica.key, None)
        started, losses, held = time.monotonic(), self._losses, self.cache.keys()
        heads = catalog.heads(self._ledger.postgres, self._has_names)
        self.heads = {head.name: head for head, _ in heads}
        for key in held - {head.key for head, _ in heads}:
            self.cache.remove(key)
            self._reached.pop(key, None)
            self._positions.pop(key, None)
        is_current, failure = True, None
        for head, erased in heads:
            try:
                is_there = head.key in held and self._reached.get(head.key) == (head.token, erased)
                if not (is_there or self._advance(head, erased)):
                    is_current = False
                    self.wake()
            except PaletteDBError as error:  # one collection's trouble must not hold up the rest
                if isinstance(error, CancelledError):
                    raise
                self.is_ready &= error.reason not in _UNFIT
                is_current &= (
                    self._has_names and isinstance(error, StorageError) and error.reason not in _UNFIT
                )
                failure = error
        if is_current and losses == self._losses:
            self.is_ready = True
            self.current_at = self.current_at if failure else started
        if failure:
            raise failure

    def _advance(self, head: Head, erased: int) -> bool:
        with self.cache.use(head.key) as replica:
            until, is_whole = time.monotonic() + _TURN_SECONDS, replica.token == head.token
            while not is_whole and time.monotonic() < until:
                checkpoint()
                is_whole = replica.pull()
                self._positions[head.key] = replica.position
                self.is_ready &= replica.is_filled or self._has_names  # a new tenant takes no server out
            self._positions[head.key] = replica.position
            if is_whole and self.cache.holds(replica):
                token = replica.token
                if replica.mark and replica.mark.erased < erased:  # it missed the cluster's `compact`
                    replica.compact()
                replica.save()
                self._reached[head.key] = token, erased
                if replica.is_outdated or replica.has_met_other_bases:
                    self._untended.add(head.key)
                    self._loops[1].wake()
            return is_whole

    def _tend(self) -> None:
        for head in self.heads.values():
            if head.key in self._untended:
                self._untended.discard(head.key)
                try:
                    self._take_basis(head)
                except BaseException:
                    self._untended.add(head.key)
                    raise
        upkeep.drop_abandoned_copies(self._ledger.postgres)
        if time.monotonic() > self._forgotten_at + _FORGET_SECONDS:
            upkeep.forget(self._ledger)
            members.forget(self._ledger.postgres)
            self._forgotten_at = time.monotonic()

    def _take_basis(self, head: Head) -> None:
        with self.cache.use(head.key) as replica, cancellable(lambda: not self.cache.holds(replica)):
            replica.pull()
            replica.take_basis()
            is_due, replica.has_met_other_bases = replica.has_met_other_bases, False
        if is_due:
            upkeep.restate(self._ledger, self._ledger.head(head.name), self._shard)
