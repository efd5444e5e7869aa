"""One collection of a cluster, with the verbs of `PaletteDB`."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from math import ceil

from palettedb.base_database import BaseDatabase
from palettedb.collection import lookups
from palettedb.collection.collection import Collection, filter_of
from palettedb.collection.collector import page
from palettedb.collection.query import Query
from palettedb.collection.ranking import require_answerable
from palettedb.collection.searcher import unknown_id
from palettedb.collection.skip_copies import ClosestCopy, options_at
from palettedb.collection.timeline import Timeline
from palettedb.collection.viewing import with_print
from palettedb.database import Database
from palettedb.methods import registry
from palettedb_cluster import erasure, gather, requests
from palettedb_cluster.ledger import rows, upkeep
from palettedb_cluster.ledger.catalog import Head
from palettedb_cluster.ledger.formats import FORMAT
from palettedb_cluster.node import Node
from palettedb_cluster.record_store import LedgerStore, TunedCopy
from palettedb_cluster.replica import PageFilter
from palettedb_cluster.requests import ShardRequest, T
from palettedb_cluster.shards import WHOLE, Shard
from palettedb_core import filters, validation
from palettedb_core.api import OnProgress, Where
from palettedb_core.batches import batched
from palettedb_core.errors import PaletteDBError, unless_damaged
from palettedb_core.fields import extremes
from palettedb_core.options import QueryOptions
from palettedb_core.records import CheckReport, Info, Record, Scalar
from palettedb_core.relations import Relation
from palettedb_core.results import Hit, Hits
from palettedb_core.tuning import Label
from palettedb_storage import Schema
from palettedb_storage.layout import id_key

TUNED_PICTURES = 1_000_000  # past this many, a tune takes a sample
_DOOMED_PAGE = 8192


class ClusterDatabase(BaseDatabase):
    """Writes and lookups by id go to PostgreSQL, and searches to one replica of each shard."""

    _records: LedgerStore

    def __init__(self, node: Node, name: str) -> None:
        self._node, self._ledger, self._name = node, node.ledger, name
        self._records = LedgerStore(node, name)

    def _ask(self, request: ShardRequest[T]) -> list[T]:
        return self._node.ask(self._node.head_for_reading(self._name), request)

    def _search(self, query: Query, options: QueryOptions) -> Hits:
        if (like := query.like) is not None:
            if (found := self._records.entry(like)) is None:
                raise unknown_id(like)
            query = query.with_pictures(Query.of_entry(*found))
        self._require_answerable(head := self._node.head_for_reading(self._name), query, options)

        def ranking(count: int, taken: Sequence[Scalar], kept: Sequence[Hit]) -> list[Hit]:
            request = requests.Ranking(query, options, count, taken, [hit.id for hit in kept], like)
            hits = chain(*self._node.ask(head, request))
            return sorted(hits, key=lambda hit: (-hit.score, hit.id != like, hit.id))[:count]

        return Hits(page(ranking, lambda hit: hit.metadata, options))

    def _schema(self) -> Schema:
        return self._ledger.generation(self._node.head_for_reading(self._name)).schema

    def _unembedded(self, limit: int) -> tuple[int, list[str]]:
        counts, ids = zip(
            *self._node.ask(self._ledger.head(self._name), requests.Unembedded(limit)), strict=True
        )
        return sum(counts), list(chain(*ids))

    def _closest(
        self, level: Relation, among: Where | None, query: Query, without: Iterable[str]
    ) -> ClosestCopy | None:
        head = self._ledger.head(self._name)  # never a stale one, since a write depends on the answer
        self._require_answerable(head, query, options_at(level))
        answers = self._node.ask(head, requests.Closest(query, level, among, list(without)))
        return min(filter(None, answers), key=ClosestCopy.distance, default=None)

    def _require_answerable(self, head: Head, query: Query, options: QueryOptions) -> None:
        """By the ledger's schema, since a shard may not have taken that up yet."""
        schema = self._ledger.generation(head).schema
        require_answerable(schema, registry.METHODS[options.method], query, options)

    def _get_all(self, ids: Sequence[str]) -> list[Record]:
        writes, generation = self._ledger.heads(self._name, ids), self._records.generation()
        for each in writes:
            if each.is_damaged:
                raise rows.damaged(each.id)
        entries, schema = self._ledger.bases.entries(writes, generation), generation.schema
        found = (entries[id] for id in ids if id in entries)
        return [lookups.shown(each.record, schema.unpack(each.row), schema) for each in found]

    def _thumbnail(self, id: str, at: float | None, fine_print: bool) -> bytes | None:
        if (
            at is not None
            and (stored := self._records.find([id]).get(id))
            and stored.frames > rows.PART_FRAMES
        ):
            # PostgreSQL would have to send all of a long video for one frame.
            for thumbnail in filter(None, self._ask(requests.Thumbnail(id, at, fine_print))):
                return thumbnail
        if not ((write := self._ledger.record(self._name, id, with_later=at is not None)) and write.entry):
            return None
        frames = write.entry, *write.entry.later
        number = 0 if at is None else Timeline.of_rows([each.record for each in frames]).frame_at(at)
        frame = frames[number]
        return with_print(frame.thumbnail, frame.extras) if fine_print else frame.thumbnail

    def stamps(self, folder: str) -> dict[str, str]:
        parts = self._ask(requests.Stamps(validation.check_origin(folder)))
        return {id: stamp for part in parts for id, stamp in part.items()}

    def count(self, where: Where | None = None) -> int:
        if filter_of(where) is None:
            return self._node.head_for_reading(self._name).count
        return sum(self._ask(requests.Count(where)))

    def id_page(self, where: Where | None, after: str | None, limit: int) -> list[str]:
        return sorted(chain(*self._ask(requests.Ids(where, after, limit))), key=id_key)[:limit]

    def fields(self) -> dict[str, list[Scalar]]:
        return extremes(self._ask(requests.Fields()))

    def delete(self, ids: str | Iterable[str] | None = None, *, where: Where | None = None) -> int:
        doomed = filters.check_deletion(ids, where)
        if isinstance(doomed, list):
            with self._records.edit(doomed) as commit:
                return sum(map(commit.delete, doomed))
        deleted, after = 0, None
        with self._records.edit(()) as commit:  # under the lock, the shards can be no further than its head
            filters.require_known_zones(
                where, lambda it: sum(self._node.ask(commit.start, requests.Count(it)))
            )
            while parts := self._node.ask(commit.start, requests.Ids(where, after, _DOOMED_PAGE)):
                commit.expect(matching := sorted(chain(*parts), key=id_key)[:_DOOMED_PAGE])
                deleted += sum(map(commit.delete, matching))
                if len(matching) < _DOOMED_PAGE:
                    break
                after = matching[-1]
        return deleted

    def info(self) -> Info:
        head = self._ledger.head(self._name)
        generation, servers = self._ledger.generation(head), self._node.peers.refresh().servers
        answers = self._node.ask_briefly(head, requests.Lacking())
        parts = [each for each in answers if each is not None]
        features = sum((Counter(each.features) for each in parts), Counter[str]())
        lacking = lookups.Shortfall(
            {name: count for name, count in features.items() if name in generation.schema.features},
            sum(each.detail for each in parts),
            sum(each.frames for each in parts),
        )
        counts = head.count, FORMAT, head.position, gather.stored_bytes(self._ledger, head)
        info = lookups.info_of(generation, lacking, *counts)
        return replace(info, servers=servers, uncounted_shards=len(answers) - len(parts))

    def check(self, *, progress: OnProgress | None = None) -> CheckReport:
        head = self._ledger.head(self._name)
        report = upkeep.check(self._ledger, head, progress)
        problems = list(report.problems)
        for address, found in self._node.ask_everyone(head, requests.Problems()).items():
            listing = [f"not checked: {found}"] if isinstance(found, PaletteDBError) else found
            problems += [f"{address}: {problem}" for problem in listing]
        return CheckReport(report.records, tuple(problems))

    def compact(self, *, progress: OnProgress | None = None) -> None:
        erasure.compact(self._node, self._name, progress)

    def backup(self, destination: str | os.PathLike[str]) -> None:
        with self._gathered(None, gather.undamaged) as db:
            db.backup(destination)

    @contextmanager
    def _whole(self, progress: OnProgress | None, where: Where | None = None) -> Iterator[Collection]:
        tree = filter_of(where)
        with self._gathered(progress, gather.matching(tree) if tree else list, where=where) as db:
            yield db.collection

    @contextmanager
    def _to_tune(self, progress: OnProgress | None, labels: Sequence[Label]) -> Iterator[Collection]:
        sample = Shard(0, max(1, ceil(self.count() / TUNED_PICTURES)))
        with self._gathered(progress, shard=sample, labels=labels) as db:
            yield TunedCopy(db.collection.store, self._records)

    def close(self) -> None:
        """It holds nothing of its own."""

    @contextmanager
    def _gathered(
        self,
        progress: OnProgress | None,
        page_filter: PageFilter = list,
        *,
        where: Where | None = None,
        shard: Shard = WHOLE,
        labels: Sequence[Label] = (),
    ) -> Iterator[Database]:
        """This server's own copy if that is whole, or else a temporary one."""
        node, head = self._node, self._ledger.head(self._name)
        if node.shard == WHOLE:
            with node.current(head.key, head.position, head.token) as own:
                if not (own.is_outdated or (own.mark and own.mark.has_met_damage)):
                    yield own.db
                    return
        count, scratch = self.count(where) // shard.of, node.follower.cache.scratch()
        with gather.gathered(
            self._ledger, head, scratch, progress, page_filter, shard=shard, count=count
        ) as copy:
            if shard != WHOLE:
                groups = {id(label.relevant): label.relevant for label in labels}.values()
                named = {*chain(*groups), *(label.like for label in labels if label.like)}
                others = self._sound(id for id in named if not shard.holds(id))
                for part in batched(others, lambda each: rows.size_of(each.entry) if each.entry else 0):
                    copy.apply(part)
            yield copy.db

    def _sound(self, ids: Iterable[str]) -> Iterator[rows.Write]:
        """The whole records of those that are stored and not damaged."""
        for id in ids:
            with unless_damaged():
                if write := self._ledger.record(self._name, id):
                    yield write
