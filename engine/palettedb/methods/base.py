"""The interface between the database and its features and search methods."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from palettedb.indexes.view import Segments, View
from palettedb.kernels.compiling import Array
from palettedb.kernels.segments import SEGMENT_ROWS
from palettedb.pictures.picture import Original, Picture, Size
from palettedb_core.options import QueryOptions
from palettedb_core.relations import LOOKALIKE, Relation, is_copy
from palettedb_core.results import Match, PagePair, Span
from palettedb_storage import Members

Palettes: TypeAlias = Mapping[str, Array]
"""A generation's fitted arrays by name: palettes, and whatever is derived from them."""
Weights: TypeAlias = Mapping[str, float]


USUAL = QueryOptions()
EVERY_COLLECTION = "*"


def require(*conditions: object) -> None:
    """For `Feature.vet`."""
    if not all(conditions):
        raise ValueError("no picture is described so")


class Feature(ABC):
    """Something stored of a picture: fixed-size columns whose names start with `name`, an extra, or both."""

    name: str
    part_of: ClassVar[str] = ""
    """The feature with which users choose it, if not by its own name, or EVERY_COLLECTION."""
    version: ClassVar[int] = 1
    """Raised when `describe`, `build` or a fitted file that they use changes, which calls for a rebuild."""
    made_from: ClassVar[Literal["thumbnail", "original", "elsewhere"]] = "thumbnail"
    """A rebuild describes a thumbnail again. Anything else it keeps as it is."""
    columns: ClassVar[Mapping[str, tuple[str, tuple[int, ...]]]]
    """The dtype and the shape of one row, by column name."""
    unverified: tuple[str, ...] = ()
    """Arrays of which a search reads little, perhaps unverified. No kernel may trust an offset from one."""
    uses_palettes: ClassVar[bool] = False
    is_joined: ClassVar[bool] = False
    thumbnail_will_do: ClassVar[bool] = False
    """It is made from the original, but where it is added later, a thumbnail gives nearly the same."""
    is_viewable: ClassVar[bool] = True
    """It shows something of the picture, so a collection without thumbnails cannot have it."""

    @property
    def public_name(self) -> str:
        return self.part_of or self.name

    def can_describe(self, picture: Picture) -> bool:
        """If not, the picture's row lacks this feature. A stored picture has at most a thumbnail."""
        takes_thumbnail = self.made_from == "thumbnail" or self.thumbnail_will_do
        return picture.original is not None or (takes_thumbnail and bool(picture.source))

    @abstractmethod
    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        """One row of each column."""

    def extra(self, picture: Picture) -> bytes | None:
        """Bytes of any length, made from the original and stored under `name`. A record may lack them."""
        return None

    def vet(self, row: Mapping[str, Array], picture: Picture) -> dict[str, Array]:
        """Raises ValueError unless the columns and the extra that another process sent are safe to store.

        The picture's size and thumbnail are sound. It gives the columns that are simpler made again than
        checked. Only a feature that has no extra, and no column but `unverified` ones, need not override it.
        """
        require(set(self.columns) <= set(self.unverified) and self.extra(picture) is None)
        return {}

    def build(self, columns: Mapping[str, Array], palettes: Palettes) -> dict[str, Array]:
        """Index arrays for a new segment: the same names for any number of rows, deterministically.

        This also runs on the unsealed tail after every write, so a few hundred rows must be quick.
        """
        return {}

    def join(self, members: Members) -> Iterator[tuple[str, Array]]:
        """If it `is_joined`: its part of an index over many segments, from theirs, in chunks and by name."""
        raise NotImplementedError

    def fit(self, pictures: Sequence[Picture], seed: int) -> dict[str, Array]:
        """The palette arrays that this feature owns, fitted to a sample of at least one picture."""
        return {}


class ExtraFeature(Feature):
    """One that has no columns. A stored picture keeps the extra that its original gave."""

    made_from = "original"
    columns: ClassVar = {}

    def can_describe(self, picture: Picture) -> bool:
        return picture.original is not None or self.name in picture.extras

    def describe(self, picture: Picture, palettes: Palettes) -> dict[str, Array]:
        return {}

    def extra(self, picture: Picture) -> bytes | None:
        if picture.original is None:
            return picture.extras.get(self.name)
        return self.packed(picture.original, (picture.width, picture.height))

    @abstractmethod
    def packed(self, original: Original, size: Size) -> bytes:
        """The extra of a picture of that width and height."""


@dataclass(slots=True)
class QueryFrame:
    """One picture of a query. `row` holds its columns, stored or described on demand."""

    picture: Picture
    palettes: Palettes
    row: dict[str, Array] = field(default_factory=dict)

    def has(self, feature: Feature) -> bool:
        return feature.columns.keys() <= self.row.keys() or feature.can_describe(self.picture)

    def described(self, feature: Feature) -> Mapping[str, Array]:
        if not feature.columns.keys() <= self.row.keys():
            self.row.update(feature.describe(self.picture, self.palettes))
        return self.row


@dataclass(slots=True)  # a frozen one takes three times as long to make
class Found:
    """A candidate hit, with a score from 0 to 1. A method finds rows, and leaves the last two empty."""

    position: int
    score: float
    relation: Relation = LOOKALIKE
    match: Match | None = None
    spans: tuple[Span, ...] = ()
    pages: tuple[PagePair, ...] = ()

    @property
    def is_copy(self) -> bool:
        return is_copy(self.relation)


@dataclass(frozen=True, slots=True)
class Parameter:
    """A tunable number, and the range that the tuner searches in 40 equal steps."""

    name: str
    default: float
    low: float
    high: float


class Method(ABC):
    """A way to rank stored pictures against a query."""

    name: str
    needs: tuple[str, ...]
    """A collection must have one of these features. With `pdq` among them, hashes stand in for the others."""
    furthest: ClassVar[Relation] = LOOKALIKE
    """The relation past which it gives no hit."""
    parameters: tuple[Parameter, ...] = ()
    verifies: bool = False
    parts: tuple["Method", ...] = ()
    """Where set, the parameters are those methods' own: each weight is stored once, under its part."""

    @abstractmethod
    def search(
        self, query: QueryFrame, view: View, k: int, weights: Weights, options: QueryOptions = USUAL
    ) -> list[Found]:
        """The best k allowed rows and any that tie with the last, in any order. `view.count` is not 0.

        Every allowed row has one of the features that it `needs`.
        The view has applied the filter, and the collector applies the other options afterwards. A method
        reads them only to save work, or to do more.
        """

    def rehearse(self, query: QueryFrame, view: View, k: int) -> Callable[[Weights], list[Found]]:
        """A search that the tuner repeats under many weights, within the view's lifetime.

        Override it to do once whatever does not depend on the weights.
        """
        return lambda weights: self.search(query, view, k, weights)

    def accepts(self, weights: Weights) -> bool:
        """Whether these weights define a ranking at all."""
        return True

    def defaults(self) -> dict[str, float]:
        return {parameter.name: parameter.default for parameter in self.parameters}


def best(positions: Array, scores: Array, k: int) -> list[Found]:
    """The k highest scores, and any that tie with the last of them."""
    if len(scores) > k:
        keep = scores >= np.partition(scores, -k)[-k]
        positions, scores = positions[keep], scores[keep]
    return [Found(*pair) for pair in zip(positions.tolist(), scores.tolist(), strict=True)]


def leading(found: list[Found], k: int) -> list[Found]:
    """Like `best`, for hits that are already made."""
    if len(found) <= k:
        return found
    least = sorted(hit.score for hit in found)[-k]
    return [hit for hit in found if hit.score >= least]


def view_of(
    rows: Sequence[Mapping[str, Array]] | Array,
    features: Sequence[Feature],
    palettes: Palettes,
    thumbnail: Callable[[int], bytes],
    extras: Callable[[int], Mapping[str, bytes]] = lambda position: {},
) -> View:
    """A view of described pictures that are not stored. Position i is `rows[i]`, a mapping or a record."""
    parts = [rows[start : start + SEGMENT_ROWS] for start in range(0, len(rows), SEGMENT_ROWS)]
    arrays = []
    for part in parts:
        segment: dict[str, Array] = {}
        for feature in features:
            columns = {name: np.stack([row[name] for row in part]) for name in feature.columns}
            segment |= columns | feature.build(columns, palettes)
        arrays.append(segment)
    segments, allowed = Segments(arrays, [len(part) for part in parts]), np.ones(len(rows), bool)
    names = {feature.name for feature in features}
    return View(
        segments,
        allowed,
        len(rows),
        thumbnail,
        lambda at, name: extras(at).get(name),
        lambda it: it not in names,
    )
