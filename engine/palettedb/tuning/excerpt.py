"""Rows copied out of a collection, so that long work on them holds no read transaction."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Self

from palettedb.collection.schema import described, extras_at
from palettedb.evaluation.sources import Searchable
from palettedb.kernels.compiling import Array
from palettedb.methods.base import Palettes, QueryFrame, view_of
from palettedb.methods.registry import FEATURES
from palettedb.pictures.picture import Picture


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    columns: Mapping[str, Array]
    thumbnail: bytes
    extras: Mapping[str, bytes]

    def picture(self) -> Picture:
        width, height = self.columns["identity.size"].tolist()
        digest = self.columns["identity.digest"].tobytes()
        return Picture(self.thumbnail, width, height, digest, self.extras)

    def under(self, palettes: Palettes) -> "Row":
        """This row as a palette refit would rebuild it."""
        refitted = described(self.picture(), palettes, (each for each in FEATURES if each.uses_palettes))
        return replace(self, columns={**self.columns, **refitted})


def copy_rows(reader: Searchable, positions: Array) -> list[Row]:
    names = [name for feature in FEATURES for name in feature.columns]
    columns = {name: reader.view.segments.gather(name, positions) for name in names}
    return [
        Row(
            reader.id(at),
            {name: columns[name][i] for name in names},
            bytes(reader.view.thumbnail(at)),
            extras_at(reader.view, at),
        )
        for i, at in enumerate(positions.tolist())
    ]


class Excerpt:
    """Reads like a collection and like its snapshot."""

    def __init__(self, rows: Sequence[Row], palettes: Palettes) -> None:
        self.rows, self.palettes = rows, palettes
        self.view = view_of(
            [row.columns for row in rows],
            FEATURES,
            palettes,
            lambda at: rows[at].thumbnail,
            lambda at: rows[at].extras,
        )
        self._positions = {row.id: position for position, row in enumerate(rows)}

    def snapshot(self) -> AbstractContextManager[Self]:
        return nullcontext(self)

    def id(self, position: int) -> str:
        return self.rows[position].id

    def position(self, id: str) -> int | None:
        return self._positions.get(id)

    def query_like(self, position: int) -> QueryFrame:
        row = self.rows[position]
        return QueryFrame(row.picture(), self.palettes, dict(row.columns))
