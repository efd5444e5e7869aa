"""What the embedded database and a cluster share of the public API."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Self, Unpack

from palettedb.collection import edits, searcher
from palettedb.collection.collection import filter_of
from palettedb.collection.ingest import Indexer
from palettedb.collection.pending import Pending
from palettedb.collection.record_store import RecordStore
from palettedb.collection.skip_copies import BatchCheck, Settle
from palettedb.library import records as library
from palettedb.methods.colors import COLORS, Wanted, main_colors, parse
from palettedb.pictures.decoding import decode
from palettedb.pictures.picture import Picture
from palettedb.pictures.sources import Source
from palettedb.threads import ordered_map
from palettedb_core import validation
from palettedb_core.api import Colors, Where
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError, PictureError
from palettedb_core.files import Move
from palettedb_core.options import (
    DEFAULT_K,
    DEFAULT_METHOD,
    QueryKeywords,
    QueryOptions,
)
from palettedb_core.records import (
    ColorShare,
    GivenMetadata,
    ImageInput,
    IndexReport,
    Item,
)
from palettedb_core.relations import Relation
from palettedb_core.results import Comparison, Hits, with_thumbnails
from palettedb_core.validation import brief, check_id

_ID_PAGE = 1024


class BaseDatabase(ABC):
    """The verbs that are the same wherever the records are kept."""

    _records: RecordStore

    def index(
        self,
        items: Iterable[Item],
        *,
        skip_copies: bool | Relation = False,
        among: Where | None = None,
        merge_metadata: bool = False,
        replace_other_origins: bool = False,
        progress: Callable[[IndexReport], None] | None = None,
    ) -> IndexReport:
        if not isinstance(items, Iterable):
            raise InvalidArgumentError(f"index takes a list of Item(id, image, metadata), not {brief(items)}")
        level = validation.check_skip_copies(skip_copies, among)
        filter_of(among)
        return Indexer(
            self._records,
            checking=partial(self._copy_check, level, among) if level else None,
            merge=bool(merge_metadata),
            replace_other_origins=bool(replace_other_origins),
            progress=progress,
        ).run(items)

    def query(
        self,
        image: ImageInput | None = None,
        k: int = DEFAULT_K,
        method: str = DEFAULT_METHOD,
        where: Where | None = None,
        min_score: float | None = None,
        *,
        like: str | None = None,
        **options: Unpack[QueryKeywords],
    ) -> Hits:
        validation.check_subject(image, like)
        checked = QueryOptions(k, validation.check_method(method), where, min_score, **options)
        subject = check_id(like) if image is None else decode(image)
        return with_thumbnails(self._search(subject, checked), self.thumbnail)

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
                return self._search(source.picture(), checked)
            except PictureError as error:
                return PictureError(error.message, error.reason)  # without the frames, which hold the file

        return with_thumbnails(
            list(ordered_map(answer, map(Source.of, images), Source.share)), self.thumbnail
        )

    def query_colors(
        self,
        colors: Colors,
        k: int = DEFAULT_K,
        where: Where | None = None,
        *,
        ignore_background: bool = False,
    ) -> Hits:
        wanted, options = parse(colors), QueryOptions(k, where=where)
        hits = self._search_colors(wanted, bool(ignore_background), options)
        return with_thumbnails(hits, self.thumbnail)

    def compare(self, a: ImageInput, b: ImageInput) -> Comparison:
        return searcher.compare(self._records.generation(), decode(a), decode(b))

    def colors(self, image: ImageInput) -> tuple[ColorShare, ...]:
        return main_colors(COLORS.describe(decode(image), self._records.generation().palettes))

    def choose(
        self,
        *,
        keep: str | Iterable[str] = (),
        apart: Iterable[str] = (),
        forget: str | Iterable[str] = (),
        unkeep: str | Iterable[str] = (),
    ) -> None:
        library.choose(self._records, *validation.check_choices(keep, apart, forget, unkeep))

    def move(self, moves: Iterable[Move]) -> int:
        return library.move(self._records, validation.check_moves(moves))

    def set_metadata(self, id: str, metadata: GivenMetadata) -> None:
        id, checked = check_id(id), validation.check_metadata(metadata)
        edits.change_metadata(self._records, id, lambda stored: checked)

    def update_metadata(self, id: str, changes: GivenMetadata) -> None:
        id, checked = check_id(id), validation.check_changes(changes)
        edits.change_metadata(self._records, id, lambda stored: validation.merge_metadata(stored, checked))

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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def id_page(self, where: Where | None, after: str | None, limit: int) -> list[str]: ...

    @abstractmethod
    def thumbnail(self, id: str) -> bytes: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _search(self, subject: Picture | str, options: QueryOptions) -> Hits: ...

    @abstractmethod
    def _search_colors(self, wanted: Wanted, ignore_background: bool, options: QueryOptions) -> Hits: ...

    @abstractmethod
    def _copy_check(
        self, level: Relation, among: Where | None, batch: list[Pending], settle: Settle
    ) -> BatchCheck: ...
