"""The registry's features as the store sees them. They load the compiler, so they are imported late."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from palettedb.decoding import decode_thumbnail
from palettedb.picture import Picture
from palettedb_storage import Entry, Generation, Schema, Stored

if TYPE_CHECKING:
    from palettedb.compiled import Array
    from palettedb.methods.base import Feature, Palettes


def registered() -> tuple["Feature", ...]:
    from palettedb.methods import registry

    return registry.FEATURES


@lru_cache(maxsize=1)
def _schema_of(features: tuple["Feature", ...]) -> Schema:
    return Schema.of({feature.name: (feature.version, feature.columns) for feature in features})


class Registry:
    def schema(self) -> Schema:
        return _schema_of(registered())

    def first_palettes(self) -> "Palettes":
        from palettedb.palettes import built_in

        return built_in()

    def build(self, feature: str, columns: Mapping[str, "Array"], palettes: "Palettes") -> dict[str, "Array"]:
        return next(each for each in registered() if each.name == feature).build(columns, palettes)


def described(
    picture: Picture, palettes: "Palettes", features: Iterable["Feature"] | None = None
) -> dict[str, "Array"]:
    row: dict[str, Array] = {}
    for feature in registered() if features is None else features:
        row |= feature.describe(picture, palettes)
    return row


def stored_picture(record: Stored, thumbnail: bytes) -> Picture:
    """The picture as far as the database knows it: the original's size and digest, the thumbnail's pixels."""
    return Picture(decode_thumbnail(thumbnail), record.width, record.height, record.digest)


def outdated(old: Generation, new: Generation) -> list["Feature"]:
    """The features whose columns under `old` are of no use under `new`."""
    same_palettes = old.palettes.keys() == new.palettes.keys() and all(
        array.shape == new.palettes[name].shape and (array == new.palettes[name]).all()
        for name, array in old.palettes.items()
    )
    return [
        feature
        for feature in registered()
        if old.schema.features.get(feature.name) != new.schema.features[feature.name]
        or (feature.uses_palettes and not same_palettes)
    ]


def remade_row(entry: Entry, old: Generation, new: Generation, features: list["Feature"]) -> bytes:
    """An entry's row under `new`, with those features described again from its thumbnail."""
    picture = stored_picture(entry.record, entry.thumbnail)
    return new.schema.pack(old.schema.unpack(entry.row) | described(picture, new.palettes, features))
