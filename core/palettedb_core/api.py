"""The verbs of an embedded database and of a connection to a server.

The SDK's two clients, the gRPC service and the HTTP routes are all made from these signatures, with the
checks that their types carry. A verb needs a call of the same name in the .proto file, whose request has a
field for each parameter.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Annotated, Protocol, Self, TypeAlias, Unpack

from palettedb_core import limits, validation
from palettedb_core.arguments import Bounded, CollectionName, FeatureName, Id, Ids, K, MethodName, Score, Seed
from palettedb_core.arguments import Where as Where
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
    Extent,
    Failure,
    GivenMetadata,
    ImageInput,
    IndexReport,
    Info,
    Item,
    Progress,
    Record,
    Scalar,
    Vector,
    Vectors,
)
from palettedb_core.relations import DEFAULT_LEVEL, Relation
from palettedb_core.results import Comparison, DuplicateGroup, Hits
from palettedb_core.rows import Tabular
from palettedb_core.tuning import Evaluation, Label, TuneResult
from palettedb_core.vectors import (
    DEFAULT_MODEL,
    check_model,
    check_using,
    check_vector,
    check_vectors,
    check_words,
)

Colors: TypeAlias = Mapping[str, float | None] | Sequence[str]
Folders: TypeAlias = Annotated[str | PathLike[str] | Iterable[str | PathLike[str]], validation.check_folders]
OnProgress: TypeAlias = Callable[[Progress], None]
"""Called often during long work. Raising from it stops the work, and the exception propagates."""


class PaletteDB(Protocol):
    """Every method may be called from any thread."""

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
        """Add or replace pictures. A bad item fails alone; `progress` sees the report after each commit.

        `skip_copies` leaves out what is the same as, or at the named level of, a stored picture that
        matches `among`. Checking and storing are one atomic step. With `merge_metadata`, an item's
        metadata is merged into the stored, as by `update_metadata`, if its picture is the stored one or
        an edit of it. A Failure, as `describe` gives, is only reported. A table is read by `items_of`.
        """
        ...

    def query(
        self,
        image: ImageInput | None = None,
        k: K = DEFAULT_K,
        method: MethodName = DEFAULT_METHOD,
        where: Where | None = None,
        min_score: Score | None = None,
        *,
        like: Id | None = None,
        pdq: Annotated[str, validation.check_pdq] | None = None,
        vector: Annotated[Vector, check_vector] | None = None,
        using: Annotated[str, check_using] | None = None,
        text: Annotated[str, check_words] | None = None,
        colors: Colors | None = None,
        ignore_background: bool = False,
        **options: Unpack[QueryKeywords],
    ) -> Hits:
        """Search by a picture, a PDQ hash or the stored record `like`, by a vector or a text, or by both.

        Verified hits come first. `using` names the vectors to compare with. Among the lookalikes, those with
        the wanted `colors` rise.
        """
        ...

    def query_batch(
        self,
        images: Iterable[ImageInput],
        k: K = DEFAULT_K,
        method: MethodName = DEFAULT_METHOD,
        where: Where | None = None,
        min_score: Score | None = None,
        **options: Unpack[QueryKeywords],
    ) -> list[Hits | PictureError]:
        """Search by many pictures. One that cannot be read has its error in place of its hits."""
        ...

    def query_colors(
        self,
        colors: Colors,
        k: K = DEFAULT_K,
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
        level: Annotated[Relation, validation.check_verified_level] = DEFAULT_LEVEL,
        *,
        across: Annotated[str, validation.check_field] | None = None,
        prefer: Folders = (),
        protect: Folders = (),
        exclude: Ids = (),
        only: Ids = (),
        overruled: bool = False,
        as_indexed: bool = False,
        progress: OnProgress | None = None,
    ) -> list[DuplicateGroup]:
        """Group the stored pictures, each at `level` or closer to its group's keeper. Deletes nothing.

        With `across`, only the groups whose members differ in that field are listed.
        A keeper is taken from the first folder in `prefer` that has one, and nothing in `protect` is a spare.
        The ids in `exclude` take no part, and if `only` has any, no others do. With `overruled`, a copy that
        is protected or set apart is listed as staying. An embedded database also asks the files themselves,
        unless `as_indexed`. A server never does.
        """
        ...

    def choose(
        self,
        *,
        keep: Ids = (),
        apart: Ids = (),
        forget: Ids = (),
        unkeep: Ids = (),
    ) -> None:
        """Tell `duplicates` of keepers, and of pictures that are not duplicates.

        First, `forget` drops all earlier choices for its pictures, and `unkeep` only that of a keeper.
        """
        ...

    def files(self, ids: Ids) -> list[StoredFile]:
        """What these records know of their files. Unknown ids are left out."""
        ...

    def stamps(self, folder: Annotated[str, validation.check_origin]) -> dict[str, str]:
        """By id, the stamp of each record whose origin is in a folder; empty if the file must be read."""
        ...

    def move(self, moves: Annotated[Iterable[Move], validation.check_moves]) -> int:
        """Give records new ids and files in one commit, keeping all else, and say how many moved."""
        ...

    def tune(
        self,
        method: MethodName = DEFAULT_METHOD,
        labels: Iterable[Label] | None = None,
        *,
        refit_palette: bool = False,
        generations: Annotated[int, Bounded("generations", 0, limits.TUNE_GENERATIONS)] = DEFAULT_GENERATIONS,
        samples: Annotated[int, Bounded("samples", 2, limits.TUNE_SAMPLES)] = DEFAULT_SAMPLES,
        seed: Seed = 0,
        dry_run: bool = False,
        progress: OnProgress | None = None,
    ) -> TuneResult:
        """Search for better parameters, and store them if they win on held-out labels."""
        ...

    def reset_tuning(self, method: MethodName | None = None, *, progress: OnProgress | None = None) -> None:
        """Restore one method's default parameters, or all of them and the built-in palettes."""
        ...

    def evaluate(
        self,
        method: MethodName = DEFAULT_METHOD,
        labels: Iterable[Label] | None = None,
        *,
        samples: Annotated[int, Bounded("samples", 1, limits.TUNE_SAMPLES)] = DEFAULT_SAMPLES,
        seed: Seed = 0,
        progress: OnProgress | None = None,
    ) -> Evaluation:
        """Measure a method on labels, or on `samples` edited copies of stored thumbnails."""
        ...

    def get(self, id: Id) -> Record | None:
        """The stored record, or None."""
        ...

    def thumbnail(
        self, id: Id, at: Annotated[float, validation.check_at] | None = None, *, fine_print: bool = False
    ) -> bytes:
        """A small upright sRGB JPEG of the first frame, or of the one nearest a time in seconds or a page.

        With `fine_print`, a frame that has any is enlarged, and has it drawn in.
        Raises NotFoundError for an unknown id, and for a record that has none.
        """
        ...

    def extent(self, id: Id) -> Extent:
        """A record's length, and the times of its frames. Raises NotFoundError for an unknown id."""
        ...

    def hashes(self, id: Id) -> list[str]:
        """The PDQ hash of each distinct frame that has one. Raises NotFoundError for an unknown id."""
        ...

    def set_metadata(self, id: Id, metadata: Annotated[GivenMetadata, validation.check_metadata]) -> None:
        """Replace a picture's metadata. Raises NotFoundError for an unknown id."""
        ...

    def update_metadata(self, id: Id, changes: Annotated[GivenMetadata, validation.check_changes]) -> None:
        """Set these fields and keep the rest, atomically. None removes a field."""
        ...

    def update_vectors(self, id: Id, vectors: Annotated[Vectors, check_vectors]) -> None:
        """Set these vectors and keep the rest, atomically. None removes one."""
        ...

    def delete(self, ids: str | Iterable[str] | None = None, *, where: Where | None = None) -> int:
        """Remove these pictures, or those that match a filter, and say how many there were."""
        ...

    def count(self, where: Where | None = None) -> int:
        """How many pictures are stored, or match the filter."""
        ...

    def ids(self, where: Where | None = None, *, after: Id | None = None) -> Iterator[str]:
        """Yield ids in a stable order, starting past `after`, a page at a time."""
        ...

    def records(self, where: Where | None = None, *, after: Id | None = None) -> Iterator[Record]:
        """Yield whole records as `ids` yields their ids."""
        ...

    def fields(self) -> dict[str, list[Scalar]]:
        """By metadata field, the least and the greatest value of each type that it holds."""
        ...

    def info(self) -> Info:
        """Size, format, features and tuning."""
        ...

    def add_feature(self, name: FeatureName, *, progress: OnProgress | None = None) -> None:
        """Give the collection a feature, and fill it in from the thumbnails while searches go on."""
        ...

    def add_model(
        self,
        name: Annotated[str | PathLike[str], check_model] = DEFAULT_MODEL,
        *,
        progress: OnProgress | None = None,
    ) -> None:
        """Give the collection a model, by its name on Hugging Face or its folder, and embed the thumbnails.

        Searches go on meanwhile. If it is stopped, the next call carries on.
        """
        ...

    def drop_feature(self, name: FeatureName, *, progress: OnProgress | None = None) -> None:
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


class Catalog(Protocol):
    """The verbs for a server's collections. They work whichever collection a client is for."""

    def collections(self) -> list[str]:
        """The names of the collections that the token may use, sorted."""
        ...

    def create_collection(
        self,
        name: CollectionName,
        features: Annotated[str | Iterable[str], validation.check_features] | None = None,
        thumbnails: Annotated[bool, validation.check_thumbnails] = True,
    ) -> None:
        """Make an empty collection. Without `thumbnails` it keeps nothing viewable, ever.

        A name that is in use fails with the reason `already_exists`.
        """
        ...

    def drop_collection(self, name: CollectionName) -> None:
        """Remove a collection with all its pictures. Raises NotFoundError for an unknown name."""
        ...
