"""A copy of one shard of one collection: an ordinary database that follows the ledger's writes."""

import json
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias
from uuid import UUID

import palettedb
from palettedb.collection.migration import remaker, switch
from palettedb.collection.schema import names_in, picture_features_in
from palettedb_cluster.ledger.bases import numbered
from palettedb_cluster.ledger.ledger import HistoryLostError, Ledger, Page
from palettedb_cluster.ledger.rows import Write, damaged, key_named
from palettedb_cluster.shards import Shard, key_of
from palettedb_core.cancellation import checkpoint, holding
from palettedb_core.errors import NotFoundError, StorageError, UnavailableError
from palettedb_storage import Entry, Generation, files
from palettedb_storage.rebuild import sole_rebuilder

PATIENCE_SECONDS = 10.0
_POLL_SECONDS = 0.05
_FEW_WRITES = 10_000  # a read waits for a fill of this many
_MARK = b"following"

PageFilter: TypeAlias = Callable[[list[Write]], list[Write]]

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
    replay_from: int | None = None  # it applied later writes under other features than the ledger's
    adding: Sequence[str] = ()  # the features that those writes may have lost


class Replica:
    """One such copy, made if its folder is empty. `page_filter` may turn records into deletes."""

    def __init__(
        self,
        folder: Path,
        ledger: Ledger,
        key: UUID,
        shard: Shard,
        page_filter: PageFilter = list,
    ) -> None:
        self.folder, self.key, self._ledger, self._shard, self._page_filter = (
            folder,
            key,
            ledger,
            shard,
            page_filter,
        )
        if (folder / files.DATA_FILE).exists():
            self.db = palettedb.open(folder)
        else:
            schema = ledger.schema(key)
            self.db = palettedb.open(
                folder, features=picture_features_in(schema), thumbnails=schema.thumbnails
            )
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
    def is_outdated(self) -> bool:
        """Whether `take_basis` has work to do, as of the last page."""
        return self._needs_rebuild or bool(self.mark and self.mark.replay_from is not None)

    @property
    def adding(self) -> Sequence[str]:
        """The ledger's features that it does not have in full yet."""
        return self.mark.adding if self.mark else ()

    @property
    def _needs_rebuild(self) -> bool:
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

    def _pull(self, after: int | None = None) -> bool:
        """`after` is given for a replay."""
        started, old = time.monotonic(), self.mark
        seen = (old.head, bytes.fromhex(old.token)) if old else None
        start = self.position if after is None else after
        page = self._ledger.page(self.key, self._shard, start, seen, donors=self._donors)
        head, self._wanted = page.head, self._ledger.generation(page.head)
        own, wanted = (set(names_in(each.schema)) for each in (self._store.generation(), self._wanted))
        if old:
            _require_history(old, page, own & wanted)
        else:
            self._rebuild()
            old, own = Mark(0, 0, "", head.position, False, erased=head.position), wanted
        if own != wanted:
            since = old.position if old.replay_from is None else old.replay_from
            old = old._replace(replay_from=since, adding=sorted({*old.adding, *wanted - own}))
        # The page may be committed even if this call then fails, so its head is noted first.
        self.mark = old = old._replace(head=head.position, token=head.token.hex())
        is_whole = page.end == head.position
        mark = old._replace(position=max(page.end, old.position), is_filled=is_whole or old.is_filled)
        if after is not None and own == wanted:
            is_replayed = page.end >= old.position
            mark = (
                mark._replace(replay_from=None, adding=())
                if is_replayed
                else mark._replace(replay_from=page.end)
            )
        for each in page.writes:
            if each.is_damaged:
                mark = mark._replace(has_met_damage=True)
                log.error("record left out", extra={"fields": {"message": damaged(each.id).message}})
        if page.writes:
            self.apply(self._page_filter(page.writes), mark)
        self.mark = mark
        self._take_weights()
        if is_whole:
            self.token, self._current_at = head.token, started
        return is_whole

    def _donors(self, heads: list[Write]) -> dict[str, str]:
        """As in `index`, one file with one first row has the same later frames."""
        with self._store.read() as reader:
            basis, held = self.basis_of(reader.generation), defaultdict(set)
            for each in heads:
                if (serial := reader.serial(each.id)) is not None and reader.record(serial).frames > 1:
                    held[_identity(reader.frame(serial))].add(each.id)
        takers = {it.id: held[_identity(it.entry)] for it in heads if it.entry and it.basis == basis}
        donors = {id: id for id, ids in takers.items() if id in ids}
        for id, ids in takers.items():
            ids -= donors.keys() & {id}
        return donors | {id: ids.pop() for id, ids in takers.items() if ids and id not in donors}

    def apply(self, writes: Sequence[Write], mark: Mark | None = None) -> None:
        """In one commit, with the mark that they bring it to."""
        own = self._store.generation()
        entries = self._ledger.bases.entries(writes, replace(own, basis=self.basis_of(own)))
        self.has_met_other_bases |= any(each.entry and each.basis != self.basis_of(own) for each in writes)
        nameless = {key for each in writes if not each.entry and (key := key_named(each.id))}
        unnamed = [id for id in self.db.ids() if key_of(id) in nameless] if nameless else []
        with self.db.collection.write(sum(1 + len(each.later) for each in entries.values())) as writer:
            if (now := writer.generation).basis != own.basis:
                entries = self._ledger.bases.entries(writes, replace(now, basis=self.basis_of(now)))
            for id in (*unnamed, *(each.later_of for each in entries.values() if each.later_of)):
                writer.delete(id)
            for each in writes:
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
        """Leave nothing in its file of the deletes that it has applied, or of a dropped feature."""
        if (
            self._wanted
            and self._store.generation().schema.features.keys() - self._wanted.schema.features.keys()
        ):
            self.take_basis()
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

    def take_basis(self) -> None:
        """Rebuild under the ledger's schema and palettes. Searches and writes go on under the old meanwhile.

        A write that came in that time lost any new feature that a thumbnail cannot give, so it is replayed.
        """
        while self.is_outdated:
            checkpoint()
            self._rebuild()
            self.has_met_other_bases = True
            with holding(self._pulling, _POLL_SECONDS):
                self._pull(self.mark.replay_from if self.mark else None)
        self.save()

    def _rebuild(self) -> None:
        if not self._needs_rebuild:
            return
        with sole_rebuilder(self._store, wait=True):
            if (wanted := self._wanted) and self._needs_rebuild:  # another thread may have done it
                old = self._store.generation()
                new = replace(old, schema=wanted.schema, palettes=wanted.palettes, fitted=wanted.fitted)
                switch(
                    self._store,
                    old,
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


def _identity(head: Entry) -> tuple[bytes, int, bytes]:
    return head.record.digest, head.record.frames, head.row


def _require_history(mark: Mark, page: Page, features: set[str]) -> None:
    """Raise if a copy with these features holds what the ledger no longer says to remove."""
    if page.head.horizon > max(mark.position, mark.first_head):
        raise HistoryLostError("the copy was away for longer than deletes are remembered")
    in_step_at = max(mark.position if mark.replay_from is None else mark.replay_from, mark.first_head)
    for name in features:
        if page.dropped.get(name, 0) > in_step_at:
            raise HistoryLostError(f"the copy has the feature {name} from before it was dropped and added")


def is_users_database(folder: Path) -> bool:
    """Whether it holds records that follow no ledger. One that cannot be opened is a spoilt copy."""
    try:
        with palettedb.open(folder, readonly=True) as db, db.collection.store.records() as records:
            return records.count() > 0 and records.raw("state", _MARK) is None
    except (NotFoundError, StorageError):
        return False
