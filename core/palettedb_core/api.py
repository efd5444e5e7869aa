"""The one interface of an embedded database and of a connection to a server."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, Protocol, Self, TypeAlias, Unpack

from palettedb_core.errors import PictureError
from palettedb_core.files import Move, StoredFile
from palettedb_core.options import (
    DEFAULT_GENERATIONS,
    DEFAULT_K,
    DEFAULT_METHOD,
    DEFAULT_SAMPLES,
    QueryKeywords,
)
from palettedb_core.records import (
    CheckReport,
    ColorShare,
    Failure,
    GivenMetadata,
    ImageInput,
    IndexReport,
    Info,
    Item,
    Progress,
    Record,
    Scalar,
)
from palettedb_core.relations import DEFAULT_LEVEL, Relation
from palettedb_core.results import Comparison, DuplicateGroup, Hits
from palettedb_core.tuning import Evaluation, Label, TuneResult

Where: TypeAlias = Mapping[str, Any]
Colors: TypeAlias = Mapping[str, float | None] | Sequence[str]
Folders: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]]
OnProgress: TypeAlias = Callable[[Progress], None]
"""Called often during long work. Raising from it stops the work, and the exception propagates."""


class PaletteDB(Protocol):
    """Every method may be called from any thread."""

    def index(
        self,
        items: Iterable[Item | Failure],
        *,
        skip_copies: bool | Relation = False,
        among: Where | None = None,
        merge_metadata: bool = False,
        replace_other_origins: bool = False,
        progress: Callable[[IndexReport], None] | None = None,
    ) -> IndexReport:
        """Add or replace pictures. A bad item fails alone; `progress` sees the report after each commit.

        `skip_copies` leaves out what is the same as, or at the named level of, a stored picture that
        matches `among`. Checking and storing are one atomic step. With `merge_metadata`, an item's
        metadata is merged into the stored, as by `update_metadata`, if its picture is the stored one or
        an edit of it. A Failure, as `describe` gives, is only reported.
        """
        ...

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
        **options: Unpack[QueryKeywords],
    ) -> Hits:
        """Search by a picture, by a PDQ hash, or by the stored picture `like`."""
        ...

    def query_batch(
        self,
        images: Iterable[ImageInput],
        k: int = DEFAULT_K,
        method: str = DEFAULT_METHOD,
        where: Where | None = None,
        min_score: float | None = None,
        **options: Unpack[QueryKeywords],
    ) -> list[Hits | PictureError]:
        """Search by many pictures. One that cannot be read has its error in place of its hits."""
        ...

    def query_colors(
        self,
        colors: Colors,
        k: int = DEFAULT_K,
        where: Where | None = None,
        *,
        ignore_background: bool = False,
    ) -> Hits:
        """Find pictures with about these shares of these colours: a family such as "blue", or a CSS shade."""
        ...

    def compare(self, a: ImageInput, b: ImageInput) -> Comparison:
        """Judge two pictures as an `auto` query for `a` would judge a stored `b`."""
        ...

    def colors(self, image: ImageInput) -> tuple[ColorShare, ...]:
        """The main colours of a picture that need not be stored, largest share first."""
        ...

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
        """Group the stored pictures, each at `level` or closer to its group's keeper. Deletes nothing.

        A keeper is taken from the first folder in `prefer` that has one, and nothing in `protect` is a spare.
        The ids in `exclude` take no part, and if `only` has any, no others do. With `overruled`, a copy that
        is protected or set apart is listed as staying. An embedded database also asks the files themselves,
        unless `as_indexed`. A server never does.
        """
        ...

    def choose(
        self,
        *,
        keep: str | Iterable[str] = (),
        apart: Iterable[str] = (),
        forget: str | Iterable[str] = (),
        unkeep: str | Iterable[str] = (),
    ) -> None:
        """Tell `duplicates` of keepers, and of pictures that are not duplicates.

        First, `forget` drops all earlier choices for its pictures, and `unkeep` only that of a keeper.
        """
        ...

    def files(self, ids: str | Iterable[str]) -> list[StoredFile]:
        """What these records know of their files. Unknown ids are left out."""
        ...

    def stamps(self, folder: str) -> dict[str, str]:
        """By id, the stamp of each record whose origin is in a folder; empty if the file must be read."""
        ...

    def move(self, moves: Iterable[Move]) -> int:
        """Give records new ids and files in one commit, keeping all else, and say how many moved."""
        ...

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
        """Search for better parameters, and store them if they win on held-out labels."""
        ...

    def reset_tuning(self, method: str | None = None, *, progress: OnProgress | None = None) -> None:
        """Restore one method's default parameters, or all of them and the built-in palettes."""
        ...

    def evaluate(
        self,
        method: str = DEFAULT_METHOD,
        labels: Iterable[Label] | None = None,
        *,
        samples: int = DEFAULT_SAMPLES,
        seed: int = 0,
        progress: OnProgress | None = None,
    ) -> Evaluation:
        """Measure a method on labels, or on `samples` edited copies of stored thumbnails."""
        ...

    def get(self, id: str) -> Record | None:
        """The stored record, or None."""
        ...

    def thumbnail(self, id: str, at: float | None = None) -> bytes:
        """A small upright sRGB JPEG of the first frame, or of the one nearest a time in seconds or a page.

        Raises NotFoundError for an unknown id, and for a record that has none.
        """
        ...

    def set_metadata(self, id: str, metadata: GivenMetadata) -> None:
        """Replace a picture's metadata. Raises NotFoundError for an unknown id."""
        ...

    def update_metadata(self, id: str, changes: GivenMetadata) -> None:
        """Set these fields and keep the rest, atomically. None removes a field."""
        ...

    def delete(self, ids: str | Iterable[str] | None = None, *, where: Where | None = None) -> int:
        """Remove these pictures, or those that match a filter, and say how many there were."""
        ...

    def count(self, where: Where | None = None) -> int:
        """How many pictures are stored, or match the filter."""
        ...

    def ids(self, where: Where | None = None, *, after: str | None = None) -> Iterator[str]:
        """Yield ids in a stable order, starting past `after`, a page at a time."""
        ...

    def fields(self) -> dict[str, list[Scalar]]:
        """By metadata field, the least and the greatest value of each type that it holds."""
        ...

    def info(self) -> Info:
        """Size, format, features and tuning."""
        ...

    def add_feature(self, name: str, *, progress: OnProgress | None = None) -> None:
        """Give the collection a feature, and fill it in from the thumbnails while searches go on."""
        ...

    def drop_feature(self, name: str, *, progress: OnProgress | None = None) -> None:
        """Take a feature out of every record, while searches go on."""
        ...

    def check(self, *, progress: OnProgress | None = None) -> CheckReport:
        """Read everything, and report what is inconsistent."""
        ...

    def backup(self, destination: str | PathLike[str]) -> None:
        """Write a compact, consistent copy to a new folder on the caller's machine."""
        ...

    def compact(self, *, progress: OnProgress | None = None) -> None:
        """Rewrite the file without its free space, leaving nothing of deleted or replaced pictures."""
        ...

    def close(self) -> None: ...

    def __enter__(self) -> Self: ...

    def __exit__(self, *exception: object) -> None: ...
