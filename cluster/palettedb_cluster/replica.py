"""A copy of one shard of one collection: an ordinary database that follows the ledger's writes."""

import json
import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias
from uuid import UUID

import palettedb
from palettedb.collection.migration import remaker
from palettedb_cluster.ledger.bases import numbered
from palettedb_cluster.ledger.packing import Written, damaged, key_named
from palettedb_cluster.ledger.reading import HistoryLostError, Ledger
from palettedb_cluster.shards import Shard, key_of
from palettedb_core.cancellation import checkpoint, holding
from palettedb_core.errors import NotFoundError, StorageError, UnavailableError
from palettedb_storage import Generation
from palettedb_storage.rebuild import rebuild, sole_rebuilder

PATIENCE_SECONDS = 10.0
_POLL_SECONDS = 0.05
_FEW_WRITES = 10_000  # a read waits for a fill of this many
_MARK = b"following"

Sift: TypeAlias = Callable[[list[Written]], list[Written]]

log = logging.getLogger("palettedb.server.cluster")


class Mark(NamedTuple):
    """How far a copy has come. It is stored in the same commit as the writes.

    The ledger has only the latest write of each id, so the copy is whole only on reaching a head.
    """

    position: int
    head: int  # when the last page was read
    token: str  # of that head
    first_head: int  # no earlier delete concerns it
    is_filled: bool
    erased: int = 0  # its file has nothing of what was deleted up to this position
    has_met_damage: bool = False  # so it may lack a record


class Replica:
    """`sift` may turn a page's records into deletes, to leave them out."""

    def __init__(
        self,
        folder: Path,
        ledger: Ledger,
        key: UUID,
        shard: Shard,
        sift: Sift = list,
    ) -> None:
        self.folder, self.key, self._ledger, self._shard, self._sift = folder, key, ledger, shard, sift
        self.db = palettedb.open(folder)
        self._store = self.db.collection.store
        try:
            with self._store.records() as records:
                value = records.raw("state", _MARK)
                stored = value and json.loads(bytes(records.verified("state", _MARK, value)))
        except BaseException:
            self.db.close()
            raise
        self.mark = self._saved = Mark(*stored) if stored else None
        self._store.verify_all_reads()
        self.token = b""  # of the last head that it reached
        self.has_met_other_bases = self.is_compacting = False
        self._current_at = 0.0
        self._wanted: Generation | None = None
        self._numbered = (-1, 0)
        self._pulling = threading.Lock()

    @property
    def is_filled(self) -> bool:
        return bool(self.mark and self.mark.is_filled)

    @property
    def position(self) -> int:
        return self.mark.position if self.mark else 0

    @property
    def needs_rebuild(self) -> bool:
        return self._wanted is not None and self._wanted.basis != self.basis_of(self._store.generation())

    def basis_of(self, own: Generation) -> int:
        """The ledger's number for it."""
        if (known := self._numbered)[0] != own.basis:
            known = self._numbered = own.basis, numbered(own).basis
        return known[1]

    def catch_up(self, position: int, token: bytes) -> None:
        """Return once it holds every write up to a head that has just been read."""
        asked = time.monotonic()
        while token != self.token and self._current_at < asked:
            checkpoint()
            behind = position - self.position
            if not self.is_filled and behind > _FEW_WRITES:
                raise UnavailableError(f"its copy is being filled, and lacks {behind:,} writes")
            if time.monotonic() > asked + PATIENCE_SECONDS:
                raise UnavailableError(f"its copy is {behind:,} writes behind, and did not catch up in time")
            if self._pulling.acquire(timeout=_POLL_SECONDS):
                try:
                    if token != self.token and self._current_at < asked:
                        self._pull()
                finally:
                    self._pulling.release()

    def pull(self) -> bool:
        """Apply the next page of writes, and say whether that was the last."""
        with holding(self._pulling, _POLL_SECONDS):
            return self._pull()

    def _pull(self) -> bool:
        started, old = time.monotonic(), self.mark
        seen = (old.head, bytes.fromhex(old.token)) if old else None
        head, end, written = self._ledger.page(self.key, self._shard, self.position, seen)
        if old and head.horizon > max(old.position, old.first_head):
            raise HistoryLostError("the copy was away for longer than deletes are remembered")
        self._wanted = self._ledger.generation(head)
        if not old:
            self._rebuild()
        # The page may be committed even if this call then fails, so its head is noted first.
        old = old or Mark(0, 0, "", head.position, False, erased=head.position)
        self.mark = old = old._replace(head=head.position, token=head.token.hex())
        is_whole = end == head.position
        mark = old._replace(position=end, is_filled=is_whole or old.is_filled)
        for each in written:
            if each.is_damaged:
                mark = mark._replace(has_met_damage=True)
                log.error("record left out", extra={"fields": {"message": damaged(each.id).message}})
        if written:
            self.apply(self._sift(written), mark)
        self.mark = mark
        self._take_weights()
        if is_whole:
            self.token, self._current_at = head.token, started
        return is_whole

    def apply(self, written: Sequence[Written], mark: Mark | None = None) -> None:
        own = self._store.generation()
        entries = self._ledger.bases.entries(written, replace(own, basis=self.basis_of(own)))
        self.has_met_other_bases |= any(each.entry and each.basis != self.basis_of(own) for each in written)
        nameless = {key for each in written if not each.entry and (key := key_named(each.id))}
        unnamed = [id for id in self.db.ids() if key_of(id) in nameless] if nameless else []
        with self.db.collection.write(len(entries)) as writer:
            if (now := writer.generation).basis != own.basis:
                entries = self._ledger.bases.entries(written, replace(now, basis=self.basis_of(now)))
            for id in unnamed:
                writer.delete(id)
            for each in written:
                if each.entry:
                    writer.put(entries[each.id])
                else:
                    writer.delete(each.id)
            if mark:
                writer.put_value("state", _MARK, json.dumps(mark).encode())
        self._saved = mark or self._saved

    def save(self) -> None:
        """Note that it has passed the writes of other shards, for which a read need not wait for the disk."""
        with holding(self._pulling, _POLL_SECONDS):
            if self.mark != self._saved:
                self.apply([], self.mark)

    def compact(self) -> None:
        """Leave nothing in its file of the deletes that it has applied."""
        with holding(self._pulling, _POLL_SECONDS):
            if self.mark and self.mark.erased < self.mark.position:
                self.is_compacting = True
                try:
                    self.db.compact()
                finally:
                    self.is_compacting = False
                self.mark = self.mark._replace(erased=self.mark.position)
            if self.mark != self._saved:
                self.apply([], self.mark)

    def take_palettes(self) -> None:
        """Rebuild under the ledger's, if they differ. Searches and writes go on under the old meanwhile."""
        if self.needs_rebuild:
            self._rebuild()
            self.has_met_other_bases = True
            with holding(self._pulling, _POLL_SECONDS):
                self._take_weights()

    def _rebuild(self) -> None:
        if (wanted := self._wanted) and self.needs_rebuild:
            with sole_rebuilder(self._store, wait=True):
                old = self._store.generation()
                new = replace(old, palettes=wanted.palettes, fitted=wanted.fitted)
                rebuild(
                    self._store,
                    new,
                    lambda own: dict.fromkeys(own.weights) | dict(wanted.weights),
                    remaker(old, new),
                    lambda done, total: checkpoint(),
                    resumable=True,
                )

    def _take_weights(self) -> None:
        """Those that were tuned for other palettes wait for them."""
        own, wanted = self._store.generation(), self._wanted
        if wanted and own.weights != wanted.weights and wanted.basis == self.basis_of(own):
            with self.db.collection.write() as writer:
                writer.set_weights(dict.fromkeys(writer.generation.weights) | dict(wanted.weights))


def is_users_database(folder: Path) -> bool:
    """Whether it holds records that follow no ledger. One that cannot be opened is a spoilt copy."""
    try:
        with palettedb.open(folder, readonly=True) as db, db.collection.store.records() as records:
            return records.count() > 0 and records.raw("state", _MARK) is None
    except (NotFoundError, StorageError):
        return False
