"""A collection in PostgreSQL, as the place where the engine keeps its records."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from palettedb.collection.collection import Collection
from palettedb.collection.record_store import Arrivals
from palettedb.collection.rows import require_kept
from palettedb.collection.schema import first_generation
from palettedb.collection.weights import to_store
from palettedb.methods.base import Palettes, Weights
from palettedb.methods.pdq import PDQ_FEATURE
from palettedb.progress import reporter
from palettedb_cluster.ledger import upkeep
from palettedb_cluster.ledger.catalog import Head
from palettedb_cluster.ledger.commit import Commit, committing
from palettedb_cluster.ledger.ledger import HistoryLostError
from palettedb_cluster.node import Node
from palettedb_cluster.requests import IsRebuilt
from palettedb_cluster.shards import WHOLE
from palettedb_core.api import OnProgress
from palettedb_core.errors import BusyError, PaletteDBError, unless_damaged
from palettedb_storage import Entry, Generation, Schema, Store, Stored

_POLL_SECONDS = 0.2


class LedgerStore:
    """A `RecordStore`. A new schema or new palettes are published, and each server then rebuilds its copy."""

    def __init__(self, node: Node, name: str) -> None:
        self._node, self._ledger, self._name = node, node.ledger, name

    def generation(self) -> Generation:
        return self._ledger.generation(self._ledger.head(self._name))

    def find(self, ids: Sequence[str]) -> dict[str, Stored]:
        return {id: it.record for id, it in self._ledger.summaries(self._name, ids).items() if it.record}

    def entry(self, id: str) -> tuple[Entry, Generation] | None:
        if (write := self._ledger.record(self._name, id)) is None:
            return None
        generation = self.generation()
        return self._ledger.bases.entries([write], generation)[id], generation

    def with_digest(self, id: str, digest: bytes) -> tuple[Entry, Generation] | None:
        if self._may_have(id, digest):
            with unless_damaged():
                if (found := self.entry(id)) and found[0].record.digest == digest:
                    return found
        return None

    def _may_have(self, id: str, digest: bytes) -> bool:
        """Most ids are new, which this server's own copy tells faster than PostgreSQL."""
        follower = self._node.follower
        if (head := follower.heads.get(self._name)) and follower.is_ready and self._node.shard.holds(id):
            with suppress(PaletteDBError), follower.cache.use(head.key) as replica:
                stored = replica.db.collection.find([id]).get(id)
                return stored is not None and stored.digest == digest
        return True

    def arrivals(self, since: Head | None) -> Arrivals:
        """A mark is a head."""
        head = self._ledger.head(self._name)
        generation, entries = self._ledger.generation(head), dict[str, Entry]()
        if since is not None and since.token != head.token:
            after, seen = since.position, (since.position, since.token)
            if since.key != head.key or after >= head.position:
                return Arrivals(head, generation, None)
            try:
                while after < head.position:
                    page = self._ledger.page(head.key, WHOLE, after, seen)
                    entries |= self._ledger.bases.entries(page.writes, generation)
                    after, seen = page.end, (head.position, head.token)
            except HistoryLostError:
                return Arrivals(head, generation, None)
        return Arrivals(head, generation, list(entries.values()))

    @contextmanager
    def edit(self, ids: Sequence[str] = ()) -> Iterator[Commit]:
        with committing(self._ledger, self._name, ids) as commit:
            yield commit
        self._node.follower.wake()

    def store_weights(self, method: str, weights: Weights | None, tuned_from: Weights | None = None) -> None:
        with self.edit() as commit:
            commit.begin_generation(_with_weights(commit.generation, {method: weights}, tuned_from))

    def refit(
        self,
        palettes: Palettes | None,
        weights: Mapping[str, Weights | None],
        progress: OnProgress | None = None,
        tuned_from: Weights | None = None,
    ) -> None:
        with self.edit() as commit:
            new = _with_weights(commit.generation, weights, tuned_from)
            chosen = first_generation(new.schema).palettes if palettes is None else palettes
            commit.begin_generation(replace(new, palettes=chosen, fitted=palettes is not None))
        self._await_rebuilds(progress)

    def change_schema(
        self, change: Callable[[Schema], Schema], progress: OnProgress | None, wait: bool = False
    ) -> None:
        while not self._publish(change):
            if not wait:
                raise BusyError("the collection was tuned or its features changed meanwhile; try again")
        self._await_rebuilds(progress)

    def _publish(self, change: Callable[[Schema], Schema]) -> bool:
        """False if another change came between."""
        head = self._ledger.head(self._name)
        old = self._ledger.generation(head)
        if (schema := change(old.schema)) != old.schema:
            drops_hashes = PDQ_FEATURE.name in old.schema.features.keys() - schema.features.keys()
            require_kept(drops_hashes and self._ledger.has_bare_hashes(head, 0), schema)
            if schema.features.keys() - old.schema.features.keys():
                upkeep.erase_dropped_features(self._ledger, head)  # or their old columns would count again
            with self.edit() as commit:
                if (commit.start.key, commit.start.generation) != (head.key, head.generation):
                    return False
                require_kept(
                    drops_hashes and self._ledger.has_bare_hashes(commit.start, head.position), schema
                )
                commit.begin_generation(replace(old, schema=schema))
        return True

    def _await_rebuilds(self, progress: OnProgress | None) -> None:
        """Of the servers that answer. Any other rebuilds when it can."""
        report = reporter("rebuilding", progress)
        while True:
            answers = self._node.ask_everyone(self._ledger.head(self._name), IsRebuilt()).values()
            report(done := sum(each is not False for each in answers), len(answers))
            if done == len(answers):
                return
            time.sleep(_POLL_SECONDS)


def _with_weights(
    old: Generation, weights: Mapping[str, Weights | None], tuned_from: Weights | None
) -> Generation:
    merged = {**old.weights, **to_store(weights, old, tuned_from)}
    return replace(old, weights={method: each for method, each in merged.items() if each is not None})


class TunedCopy(Collection):
    """A copy for the tuner to read. What the tuner stores goes to the ledger."""

    def __init__(self, store: Store, ledger: LedgerStore) -> None:
        super().__init__(store)
        self._ledger = ledger

    def store_weights(self, *arguments: Any, **keywords: Any) -> None:
        self._ledger.store_weights(*arguments, **keywords)

    def refit(self, *arguments: Any, **keywords: Any) -> None:
        self._ledger.refit(*arguments, **keywords)
