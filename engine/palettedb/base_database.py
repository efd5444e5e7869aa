"""The verbs of `palettedb_core.api.PaletteDB`, for the embedded database and a cluster alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from os import PathLike
from typing import Self, Unpack

from palettedb.collection import descriptions, edits, embedding, filling, searcher, viewing
from palettedb.collection.collection import Collection, filter_of
from palettedb.collection.entries import hash_of, picture_entry
from palettedb.collection.ingest import Indexer
from palettedb.collection.query import Query
from palettedb.collection.record_store import RecordStore
from palettedb.collection.schema import known_feature, with_feature, with_only, without_features
from palettedb.collection.skip_copies import ClosestCopy, CopyCheck
from palettedb.collection.vector_schema import vector_lengths
from palettedb.collection.vectors import checked_unit, units_of, unknown_name
from palettedb.duplicates.search import find
from palettedb.evaluation import evaluate
from palettedb.evaluation.cases import listed
from palettedb.evaluation.report import check_seed, method_named
from palettedb.library import facts
from palettedb.methods.auto import AUTO
from palettedb.methods.colors import COLORS, main_colors, parse
from palettedb.methods.colors.preference import ROOM
from palettedb.methods.vectors.feature import NAMED, is_vector
from palettedb.pictures.sources import Source
from palettedb.threads import ordered_map
from palettedb.tuning import TuneOptions, reset, tune
from palettedb_core import limits, validation
from palettedb_core.api import Colors, Folders, OnProgress, Where
from palettedb_core.cancellation import checkpoint
from palettedb_core.effort import large_work, turns_out_long
from palettedb_core.errors import NotFoundError, PictureError
from palettedb_core.files import Move, StoredFile
from palettedb_core.inputs import name_of
from palettedb_core.options import (
    DEFAULT_GENERATIONS,
    DEFAULT_K,
    DEFAULT_METHOD,
    DEFAULT_SAMPLES,
    QueryKeywords,
    QueryOptions,
)
from palettedb_core.progress import searching
from palettedb_core.records import (
    ColorShare,
    Extent,
    Failure,
    GivenMetadata,
    ImageInput,
    IndexReport,
    Item,
    Record,
    Vector,
    Vectors,
)
from palettedb_core.relations import DEFAULT_LEVEL, Relation
from palettedb_core.results import Comparison, DuplicateGroup, Hits, with_thumbnails
from palettedb_core.rows import Tabular
from palettedb_core.subjects import check_subject
from palettedb_core.tuning import Evaluation, Label, TuneResult
from palettedb_core.validation import brief, check_id
from palettedb_core.vectors import (
    DEFAULT_MODEL,
    check_model,
    check_using,
    check_vectors,
    check_words,
)
from palettedb_storage import Entry, Generation, Schema

_ID_PAGE = 1024
FEW_FRAMES = 16  # a query of more takes its turn with other large work


class BaseDatabase(ABC):
    """It checks arguments and calls one thing. A subclass says where the records are, and searches them."""

    _records: RecordStore
    _has_the_files = False
    """Whether the paths in its records are on this machine."""

    def index(
        self,
        items: Iterable[Item | Failure] | Tabular,
        *,
        skip_copies: bool | Relation = False,
        among: Where | None = None,
        merge_metadata: bool = False,
        replace_other_origins: bool = False,
        progress: Callable[[IndexReport], None] | None = None,
    ) -> IndexReport:
        level, tree, checking = validation.check_skip_copies(skip_copies, among), filter_of(among), None
        if level:
            checking = partial(CopyCheck, self._records, partial(self._closest, level, among), level, tree)
        return Indexer(
            self._records,
            checking=checking,
            merge=bool(merge_metadata),
            replace_other_origins=bool(replace_other_origins),
            progress=progress,
        ).run(items)

    def describe(self, items: Iterable[Item | Failure] | Tabular) -> Iterator[Item | Failure]:
        """As `palettedb.describe`, with this collection's features and palettes. It stores nothing."""
        return descriptions.describe(items, self._records.generation())

    def query(
        self,
        image: ImageInput | None = None,
        k: int = DEFAULT_K,
        method: str = DEFAULT_METHOD,
        where: Where | None = None,
        min_score: float | None = None,
        *,
        like: str | None = None,
        pdq: str | None = None,
        vector: Vector | None = None,
        using: str | None = None,
        text: str | None = None,
        colors: Colors | None = None,
        ignore_background: bool = False,
        **options: Unpack[QueryKeywords],
    ) -> Hits:
        check_subject(image, like, pdq, vector, text, colors)
        checked = QueryOptions(k, validation.check_method(method), where, min_score, **options)
        has_only_colors = all(each is None for each in (image, like, pdq, vector, text))
        query = Query(
            like=like and check_id(like),
            colors=None if colors is None else parse(colors, 1.0 if has_only_colors else ROOM),
            ignore_background=bool(ignore_background),
            vector=None if vector is None else checked_unit(vector),
            using=None if using is None else check_using(using),
            text=None if text is None else check_words(text),
        )
        query = query if image is None else query.with_pictures(Query.of_source(Source.of(image)))
        query = query if pdq is None else query.with_hash(validation.check_pdq(pdq))
        return with_thumbnails(self._hits(query, checked, name_of(image)), self.thumbnail)

    def query_batch(
        self,
        images: Iterable[ImageInput],
        k: int = DEFAULT_K,
        method: str = DEFAULT_METHOD,
        where: Where | None = None,
        min_score: float | None = None,
        **options: Unpack[QueryKeywords],
    ) -> list[Hits | PictureError]:
        validation.check_images(images)
        checked = QueryOptions(k, validation.check_method(method), where, min_score, **options)

        def answer(source: Source) -> Hits | PictureError:
            try:
                return self._hits(Query.of_source(source), checked, source.name)
            except PictureError as error:
                return PictureError(error.message, error.reason)  # without the frames, which hold the file

        return with_thumbnails(
            list(ordered_map(answer, map(Source.of, images), Source.share)), self.thumbnail
        )

    def _hits(self, query: Query, options: QueryOptions, name: str) -> Hits:
        stored = self._records.find([query.like]).get(query.like) if query.like else None
        frames = stored.frames if stored else len(query.pictures)
        if stored and frames > FEW_FRAMES:
            turns_out_long()
        with large_work() if frames > FEW_FRAMES else nullcontext(), searching(name, frames):
            if embedding.may_need_model(query, options):
                query = embedding.embedded_query(query, options, self._schema())
            return self._search(query, options)

    def query_colors(
        self,
        colors: Colors,
        k: int = DEFAULT_K,
        where: Where | None = None,
        *,
        ignore_background: bool = False,
    ) -> Hits:
        query = Query(colors=parse(colors), ignore_background=bool(ignore_background))
        return with_thumbnails(self._search(query, QueryOptions(k, where=where)), self.thumbnail)

    def compare(self, a: ImageInput, b: ImageInput) -> Comparison:
        query, stored = Query.of_source(Source.of(a)), self._records.generation()
        generation = replace(stored, schema=with_only(AUTO.needs, stored.schema))
        other, _ = picture_entry(Source.of(b), generation, with_facts=False)
        with searching(name_of(a), len(query.pictures)):
            return searcher.compare(query, other, generation)

    def colors(self, image: ImageInput) -> tuple[ColorShare, ...]:
        return main_colors(COLORS.describe(Source.of(image).picture(), {}))

    def duplicates(
        self,
        where: Where | None = None,
        level: Relation = DEFAULT_LEVEL,
        *,
        across: str | None = None,
        prefer: Folders = (),
        protect: Folders = (),
        exclude: str | Iterable[str] = (),
        only: str | Iterable[str] = (),
        overruled: bool = False,
        as_indexed: bool = False,
        progress: OnProgress | None = None,
    ) -> list[DuplicateGroup]:
        filter_of(where)
        grouping = partial(
            find,
            level=validation.check_verified_level(level),
            across=None if across is None else validation.check_field(across),
            prefer=validation.check_folders(prefer),
            protect=validation.check_folders(protect),
            exclude=validation.check_ids(exclude),
            only=validation.check_ids(only),
            overruled=bool(overruled),
            as_indexed=bool(as_indexed) or not self._has_the_files,
        )
        with self._whole(progress, where) as collection:
            return grouping(collection, where, progress=progress)

    def files(self, ids: str | Iterable[str]) -> list[StoredFile]:
        found = self._records.find(checked := validation.check_ids(ids))
        return [facts.stored_file(found[id]) for id in checked if id in found]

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
        given = None if labels is None else listed(labels)
        options = TuneOptions(method, bool(refit_palette), generations, samples, seed, bool(dry_run))
        with self._to_tune(progress, given or ()) as collection:
            return tune(collection, given, options, progress)

    def reset_tuning(self, method: str | None = None, *, progress: OnProgress | None = None) -> None:
        reset(self._records, method, progress)

    def evaluate(
        self,
        method: str = DEFAULT_METHOD,
        labels: Iterable[Label] | None = None,
        *,
        samples: int = DEFAULT_SAMPLES,
        seed: int = 0,
        progress: OnProgress | None = None,
    ) -> Evaluation:
        given, chosen = None if labels is None else listed(labels), method_named(method)
        samples, seed = validation.check_count(samples, "samples", limits.TUNE_SAMPLES), check_seed(seed)
        with self._whole(progress) as collection:
            return evaluate(collection, chosen, given, samples, seed, progress)

    def add_feature(self, name: str, *, progress: OnProgress | None = None) -> None:
        self._records.change_schema(partial(with_feature, known_feature(name)), progress)

    def drop_feature(self, name: str, *, progress: OnProgress | None = None) -> None:
        schema = self._records.generation().schema
        if validation.check_feature(name).startswith(NAMED) and name not in schema.features:
            raise unknown_name(name.removeprefix(NAMED), vector_lengths(schema))
        dropped = name if is_vector(name) else known_feature(name)
        self._records.change_schema(partial(without_features, [dropped]), progress)

    def add_model(
        self, name: str | PathLike[str] = DEFAULT_MODEL, *, progress: OnProgress | None = None
    ) -> None:
        filling.add_model(self._records, check_model(name), self._unembedded, progress)

    def get(self, id: str) -> Record | None:
        return next(iter(self._get_all([check_id(id)])), None)

    def thumbnail(self, id: str, at: float | None = None, *, fine_print: bool = False) -> bytes:
        if (thumbnail := self._thumbnail(check_id(id), validation.check_at(at), fine_print)) is None:
            raise searcher.unknown_id(id)
        if not thumbnail:
            why = (
                "it has no picture"
                if self._records.generation().schema.thumbnails
                else "this collection keeps none"
            )
            raise NotFoundError(f"{brief(id)} has no thumbnail, since {why}", "no_thumbnail")
        return thumbnail

    def extent(self, id: str) -> Extent:
        return viewing.extent_of(self._entry(id)[0])

    def hashes(self, id: str) -> list[str]:
        head, generation = self._entry(id)
        return [pdq for frame in (head, *head.later) if (pdq := hash_of(frame, generation))]

    def _entry(self, id: str) -> tuple[Entry, Generation]:
        if (found := self._records.entry(check_id(id))) is None:
            raise searcher.unknown_id(id)
        return found

    def choose(
        self,
        *,
        keep: str | Iterable[str] = (),
        apart: Iterable[str] = (),
        forget: str | Iterable[str] = (),
        unkeep: str | Iterable[str] = (),
    ) -> None:
        edits.choose(self._records, *validation.check_choices(keep, apart, forget, unkeep))

    def move(self, moves: Iterable[Move]) -> int:
        return edits.move(self._records, validation.check_moves(moves))

    def set_metadata(self, id: str, metadata: GivenMetadata) -> None:
        id, checked = check_id(id), validation.check_metadata(metadata)
        edits.change_metadata(self._records, id, lambda stored: checked)

    def update_metadata(self, id: str, changes: GivenMetadata) -> None:
        id, checked = check_id(id), validation.check_changes(changes)
        edits.change_metadata(self._records, id, lambda stored: validation.merge_metadata(stored, checked))

    def update_vectors(self, id: str, vectors: Vectors) -> None:
        edits.change_vectors(self._records, check_id(id), units_of(check_vectors(vectors)))

    def ids(self, where: Where | None = None, *, after: str | None = None) -> Iterator[str]:
        filter_of(where)

        def pages(after: str | None) -> Iterator[str]:
            while True:
                checkpoint()
                page = self.id_page(where, after, _ID_PAGE)
                yield from page
                if len(page) < _ID_PAGE:
                    return
                after = page[-1]

        return pages(None if after is None else check_id(after))

    def records(self, where: Where | None = None, *, after: str | None = None) -> Iterator[Record]:
        ids = self.ids(where, after=after)
        return chain.from_iterable(map(self._get_all, iter(lambda: list(islice(ids, _ID_PAGE)), [])))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def id_page(self, where: Where | None, after: str | None, limit: int) -> list[str]: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _get_all(self, ids: Sequence[str]) -> list[Record]:
        """Those that are stored, in this order."""

    @abstractmethod
    def _thumbnail(self, id: str, at: float | None, fine_print: bool) -> bytes | None:
        """None for an unknown id, and empty for a record that has none."""

    @abstractmethod
    def _schema(self) -> Schema:
        """As a search would find it."""

    @abstractmethod
    def _unembedded(self, limit: int) -> tuple[int, list[str]]:
        """How many pictures lack the model's vector, and the ids of at least so many of them, or of all."""

    @abstractmethod
    def _search(self, query: Query, options: QueryOptions) -> Hits: ...

    @abstractmethod
    def _closest(
        self, level: Relation, among: Where | None, query: Query, without: Iterable[str]
    ) -> ClosestCopy | None:
        """For `skip_copies`, among the records that match and have none of these ids."""

    @abstractmethod
    def _whole(
        self, progress: OnProgress | None, where: Where | None = None
    ) -> AbstractContextManager[Collection]:
        """At least the records that match, in one store."""

    @abstractmethod
    def _to_tune(
        self, progress: OnProgress | None, labels: Sequence[Label]
    ) -> AbstractContextManager[Collection]:
        """Enough of the records, with all that the labels name. What is stored in it, this database gets."""
