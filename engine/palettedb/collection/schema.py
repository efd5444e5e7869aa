"""What is stored of each picture: the features as the store sees them, and making rows from pictures."""

from collections.abc import Iterable, Mapping
from functools import cache, lru_cache

import numpy as np

from palettedb.collection.palettes import built_in
from palettedb.indexes.ivf import SINGLE_CELL_ROWS
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods import registry
from palettedb.methods.base import Feature, Palettes
from palettedb.pictures.picture import Picture
from palettedb_storage import Entry, Generation, Schema, Stored

REQUIRED_EXTRAS = ("detail", "provenance")
"""A record that lacks one of these is described again when its file is next indexed."""


@lru_cache(maxsize=1)
def _schema_of(features: tuple[Feature, ...]) -> Schema:
    return Schema(
        {
            each.name: {"version": each.version, "made_from": each.made_from, "columns": each.columns}
            for each in features
        }
    )


@cache
def build_blank(feature: Feature) -> None:
    """Loads the kernels that build its indexes."""
    rows = SINGLE_CELL_ROWS + 1  # enough to be clustered
    blank = {name: np.zeros((rows, *shape), dtype) for name, (dtype, shape) in feature.columns.items()}
    feature.build(blank, built_in())


class Registry:
    """The `Features` of a store."""

    def schema(self) -> Schema:
        return _schema_of(registry.FEATURES)

    def first_palettes(self) -> Palettes:
        return built_in()

    def may_be_unverified(self, array: str) -> bool:
        return any(array in each.unverified for each in registry.FEATURES)

    def prepare(self) -> None:
        for feature in registry.FEATURES:
            build_blank(feature)

    def build(self, feature: str, columns: Mapping[str, Array], palettes: Palettes) -> dict[str, Array]:
        return next(each for each in registry.FEATURES if each.name == feature).build(columns, palettes)


def described(
    picture: Picture, palettes: Palettes, features: Iterable[Feature] | None = None
) -> dict[str, Array]:
    row: dict[str, Array] = {}
    for feature in registry.FEATURES if features is None else features:
        row |= feature.describe(picture, palettes)
    return row


def extras_of(picture: Picture) -> dict[str, bytes]:
    return {each.name: extra for each in registry.FEATURES if (extra := each.extra(picture)) is not None}


def has_detail(extras: Iterable[str]) -> bool:
    return set(extras).issuperset(REQUIRED_EXTRAS)


def extras_at(view: View, position: int) -> dict[str, bytes]:
    names = (each.name for each in registry.FEATURES if each.made_from == "original")
    return {name: extra for name in names if (extra := view.extra(position, name)) is not None}


def stored_picture(record: Stored, thumbnail: bytes, extras: Mapping[str, bytes]) -> Picture:
    """The picture as far as the database knows it."""
    return Picture(thumbnail, record.width, record.height, record.digest, extras)


def outdated(old: Generation, new: Generation) -> list[Feature]:
    """The features whose columns under `old` are of no use under `new`, and can be made again."""
    same_palettes = old.palettes.keys() == new.palettes.keys() and all(
        np.array_equal(array, new.palettes[name]) for name, array in old.palettes.items()
    )
    return [
        feature
        for feature in registry.FEATURES
        if feature.made_from == "thumbnail"
        and (
            old.schema.features.get(feature.name) != new.schema.features[feature.name]
            or (feature.uses_palettes and not same_palettes)
        )
    ]


def remade_row(entry: Entry, old: Generation, new: Generation, features: list[Feature]) -> bytes:
    """An entry's row under `new`, with those features described again from its thumbnail.

    A column that is new, and made from the original, is all zeros.
    """
    blank = new.schema.unpack(bytes(new.schema.dtype.itemsize))
    remade = described(stored_picture(entry.record, entry.thumbnail, entry.extras), new.palettes, features)
    return new.schema.pack(blank | old.schema.unpack(entry.row) | remade)
