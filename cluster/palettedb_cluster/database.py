"""One collection of a cluster, with the verbs of `PaletteDB`."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from math import ceil

from palettedb.base_database import BaseDatabase
from palettedb.collection import schema
from palettedb.collection.collection import filter_of
from palettedb.collection.collector import page
from palettedb.collection.pending import Pending
from palettedb.collection.searcher import unknown_id
from palettedb.collection.skip_copies import BatchCheck, Settle
from palettedb.collection.weights import weights_of
from palettedb.database import Database
from palettedb.evaluation.cases import listed
from palettedb.evaluation.report import check_seed, method_named
from palettedb.library import facts
from palettedb.library import records as library
from palettedb.methods.colors import Wanted
from palettedb.pictures.picture import Picture
from palettedb.tuning import tune
from palettedb_cluster import erasure, questions, whole
from palettedb_cluster.ledger import upkeep
from palettedb_cluster.ledger.formats import FORMAT
from palettedb_cluster.ledger.packing import Written
from palettedb_cluster.ledger.writing import Commit, committing
from palettedb_cluster.node import Node
from palettedb_cluster.questions import Question, Subject, T
from palettedb_cluster.replica import Sift
from palettedb_cluster.shards import WHOLE, Shard
from palettedb_cluster.skipping import ShardsCheck
from palettedb_cluster.tuning import Publisher, Tuned
from palettedb_core import filters, limits, validation
from palettedb_core.api import Folders, OnProgress, Where
from palettedb_core.batches import batched
from palettedb_core.errors import PaletteDBError
from palettedb_core.fields import extremes
from palettedb_core.files import StoredFile
from palettedb_core.methods import METHODS
from palettedb_core.options import DEFAULT_GENERATIONS, DEFAULT_METHOD, DEFAULT_SAMPLES, QueryOptions
from palettedb_core.records import CheckReport, Info, Record, Scalar
from palettedb_core.relations import DEFAULT_LEVEL, Relation
from palettedb_core.results import DuplicateGroup, Hit, Hits
from palettedb_core.tuning import Evaluation, Label, TuneResult
from palettedb_core.validation import check_count, check_id
from palettedb_storage import Entry, Generation
from palettedb_storage.layout import id_key

TUNED_PICTURES = 1_000_000  # past this many, a tune takes a sample
_DOOMED_PAGE = 8192


class _LedgerStore:
    def __init__(self, node: Node, name: str) -> None:
        self._node, self._ledger, self._name = node, node.ledger, name

    def generation(self) -> Generation:
        return self._ledger.generation(self._ledger.head(self._name))

    def entry(self, id: str) -> tuple[Entry, Generation] | None:
        return self._described(self._ledger.whole(self._name, id))

    def _described(self, written: Written | None) -> tuple[Entry, Generation] | None:
        if written is None or written.is_damaged:
            return None
        generation = self.generation()
        return self._ledger.bases.entries([written], generation)[written.id], generation

    def with_digest(self, id: str, digest: bytes) -> tuple[Entry, Generation] | None:
        head, cache = self._node.follower.heads.get(self._name), self._node.follower.cache
        if head and self._node.follower.is_ready and self._node.shard.holds(id):
            with suppress(PaletteDBError), cache.use(head.key) as replica:
                if not replica.db.collection.with_digest(id, digest):  # most ids are new
                    return None
        found = self._described(next(iter(self._ledger.written(self._name, [id])), None))
        return found if found and found[0].record.digest == digest else None

    @contextmanager
    def edit(self, ids: Sequence[str]) -> Iterator[Commit]:
        with committing(self._ledger, self._name, ids) as commit:
            yield commit
        self._node.follower.wake()


class ClusterDatabase(BaseDatabase):
    """Writes and lookups by id go to PostgreSQL, and searches to one replica of each shard."""

    _records: _LedgerStore

    def __init__(self, node: Node, name: str) -> None:
        self._node, self._ledger, self._name, self._records = (
            node,
            node.ledger,
            name,
            _LedgerStore(node, name),
        )

    def _ask(self, question: Question[T]) -> list[T]:
        return self._node.ask(self._node.head_for_reading(self._name), question)

    def _search(self, subject: Picture | str, options: QueryOptions) -> Hits:
        if isinstance(subject, Picture):
            return self._hits(Subject(subject), options)
        if (found := self._records.entry(subject)) is None:
            raise unknown_id(subject)
        entry, generation = found
        picture = schema.stored_picture(entry.record, entry.thumbnail, entry.extras)
        return self._hits(Subject(picture, entry.row, generation.basis), options, subject)

    def _search_colors(self, wanted: Wanted, ignore_background: bool, options: QueryOptions) -> Hits:
        return self._hits(questions.Colors(wanted, ignore_background), options)

    def _hits(
        self, subject: Subject | questions.Colors, options: QueryOptions, like: str | None = None
    ) -> Hits:
        def ranking(count: int, taken: Sequence[Scalar], kept: Sequence[Hit]) -> list[Hit]:
            parts = self._ask(
                questions.Ranking(subject, options, count, taken, [hit.id for hit in kept], like)
            )
            return sorted(chain(*parts), key=lambda hit: (-hit.score, hit.id != like, hit.id))[:count]

        return Hits(page(ranking, lambda hit: hit.metadata, options))

    def _copy_check(
        self, level: Relation, among: Where | None, batch: list[Pending], settle: Settle
    ) -> BatchCheck:
        return ShardsCheck(self._node, self._name, level, among, batch, settle)

    def get(self, id: str) -> Record | None:
        if (found := self._records.entry(check_id(id))) is None:
            return None
        entry, generation = found
        return library.shown(
            entry.record, generation.schema.unpack(entry.row), schema.has_detail(entry.extras)
        )

    def thumbnail(self, id: str) -> bytes:
        if (written := self._ledger.whole(self._name, check_id(id))) and written.entry:
            return written.entry.thumbnail
        raise unknown_id(id)

    def files(self, ids: str | Iterable[str]) -> list[StoredFile]:
        found = self._ledger.summaries(self._name, checked := validation.check_ids(ids))
        return [facts.stored_file(record) for id in checked if id in found and (record := found[id].record)]

    def stamps(self, folder: str) -> dict[str, str]:
        parts = self._ask(questions.Stamps(validation.check_origin(folder)))
        return {id: stamp for part in parts for id, stamp in part.items()}

    def count(self, where: Where | None = None) -> int:
        if filter_of(where) is None:
            return self._node.head_for_reading(self._name).count
        return sum(self._ask(questions.Count(where)))

    def id_page(self, where: Where | None, after: str | None, limit: int) -> list[str]:
        return sorted(chain(*self._ask(questions.Ids(where, after, limit))), key=id_key)[:limit]

    def fields(self) -> dict[str, list[Scalar]]:
        return extremes(self._ask(questions.Fields()))

    def delete(self, ids: str | Iterable[str] | None = None, *, where: Where | None = None) -> int:
        doomed = filters.check_deletion(ids, where)
        if isinstance(doomed, list):
            with self._records.edit(doomed) as commit:
                return sum(map(commit.delete, doomed))
        deleted, after = 0, None
        with self._records.edit(()) as commit:  # under the lock, the shards can be no further than its head
            filters.require_known_zones(
                where, lambda it: sum(self._node.ask(commit.head, questions.Count(it)))
            )
            while parts := self._node.ask(commit.head, questions.Ids(where, after, _DOOMED_PAGE)):
                commit.expect(matching := sorted(chain(*parts), key=id_key)[:_DOOMED_PAGE])
                deleted += sum(map(commit.delete, matching))
                if len(matching) < _DOOMED_PAGE:
                    break
                after = matching[-1]
        return deleted

    def info(self) -> Info:
        head = self._ledger.head(self._name)
        generation = self._ledger.generation(head)
        with_detail = min((head.extras.get(name, 0) for name in schema.REQUIRED_EXTRAS), default=head.count)
        return Info(
            head.count,
            FORMAT,
            head.generation,
            head.position,
            whole.stored_bytes(self._ledger, head),
            generation.fitted,
            {name: weights_of(generation, name) for name in METHODS},
            head.count - with_detail,
            self._node.peers.refresh().servers,
        )

    def check(self, *, progress: OnProgress | None = None) -> CheckReport:
        head = self._ledger.head(self._name)
        report = upkeep.check(self._ledger, head, progress)
        problems = list(report.problems)
        for address, found in self._node.ask_everyone(head, questions.Problems()).items():
            listing = [f"not checked: {found}"] if isinstance(found, PaletteDBError) else found
            problems += [f"{address}: {problem}" for problem in listing]
        return CheckReport(report.records, tuple(problems))

    def compact(self, *, progress: OnProgress | None = None) -> None:
        erasure.compact(self._node, self._name, progress)

    def backup(self, destination: str | os.PathLike[str]) -> None:
        with self._gathered(None, whole.undamaged) as db:
            db.backup(destination)

    def duplicates(
        self,
        where: Where | None = None,
        level: Relation = DEFAULT_LEVEL,
        *,
        prefer: Folders = (),
        protect: Folders = (),
        exclude: str | Iterable[str] = (),
        only: str | Iterable[str] = (),
        overruled: bool = False,
        as_indexed: bool = False,
        progress: OnProgress | None = None,
    ) -> list[DuplicateGroup]:
        level, exclude = validation.check_verified_level(level), validation.check_ids(exclude)
        prefer, protect = validation.check_folders(prefer), validation.check_folders(protect)
        only, tree = validation.check_ids(only), filter_of(where)
        with self._gathered(progress, whole.matching(tree) if tree else list, where=where) as db:
            return db.duplicates(
                where,
                level,
                prefer=prefer,
                protect=protect,
                exclude=exclude,
                only=only,
                overruled=overruled,
                as_indexed=True,
                progress=progress,
            )

    def evaluate(
        self,
        method: str = DEFAULT_METHOD,
        labels: Iterable[Label] | None = None,
        *,
        samples: int = DEFAULT_SAMPLES,
        seed: int = 0,
        progress: OnProgress | None = None,
    ) -> Evaluation:
        given = _checked(method, labels, samples, seed)
        with self._gathered(progress) as db:
            return db.evaluate(method, given, samples=samples, seed=seed, progress=progress)

    def tune(
        self,
        method: str = DEFAULT_METHOD,
        labels: Iterable[Label] | None = None,
        *,
        refit_palette: bool = False,
        generations: int = DEFAULT_GENERATIONS,
        samples: int = DEFAULT_SAMPLES,
        seed: int = 0,
        dry_run: bool = False,
        progress: OnProgress | None = None,
    ) -> TuneResult:
        given = _checked(method, labels, samples, seed)
        check_count(generations, "generations", limits.TUNE_GENERATIONS, least=0)
        sample = Shard(0, max(1, ceil(self.count() / TUNED_PICTURES)))
        with self._gathered(progress, shard=sample, labels=given or ()) as db:
            return tune(
                Tuned(self._node, self._name, db.collection.store),
                method,
                given,
                refit_palette=refit_palette,
                generations=generations,
                samples=samples,
                seed=seed,
                dry_run=dry_run,
                progress=progress,
            )

    def reset_tuning(self, method: str | None = None, *, progress: OnProgress | None = None) -> None:
        publisher = Publisher(self._node, self._name)
        if method is None:
            publisher.refit(None, dict.fromkeys(METHODS), progress)
        else:
            publisher.store_weights(method_named(method).name, None)

    def close(self) -> None:
        """It holds nothing of its own."""

    @contextmanager
    def _gathered(
        self,
        progress: OnProgress | None,
        sift: Sift = list,
        *,
        where: Where | None = None,
        shard: Shard = WHOLE,
        labels: Sequence[Label] = (),
    ) -> Iterator[Database]:
        """This server's own copy if that is whole, or else a temporary one."""
        node, head = self._node, self._ledger.head(self._name)
        if node.shard == WHOLE:
            with node.current(head.key, head.position, head.token) as own:
                if not (own.needs_rebuild or (own.mark and own.mark.has_met_damage)):
                    yield own.db
                    return
        count, scratch = self.count(where) // shard.of, node.follower.cache.scratch()
        with whole.gathered(self._ledger, head, scratch, progress, sift, shard=shard, count=count) as copy:
            if shard != WHOLE:
                groups = {id(label.relevant): label.relevant for label in labels}.values()
                named = {*chain(*groups), *(label.like for label in labels if label.like)}
                for part in batched(id for id in named if not shard.holds(id)):
                    copy.apply(self._ledger.written(self._name, part))
            yield copy.db


def _checked(method: str, labels: Iterable[Label] | None, samples: int, seed: int) -> list[Label] | None:
    """A mistake must not wait for the shards to be gathered."""
    method_named(method)
    check_count(samples, "samples", limits.TUNE_SAMPLES)
    check_seed(seed)
    return None if labels is None else listed(labels)
