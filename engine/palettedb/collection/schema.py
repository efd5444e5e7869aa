"""A collection's choice of features, as the data that its store keeps."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from palettedb.collection.palettes import built_in
from palettedb.indexes.ivf import SINGLE_CELL_ROWS
from palettedb.kernels.compiling import Array
from palettedb.methods import registry
from palettedb.methods.base import EVERY_COLLECTION, Feature, Palettes
from palettedb.methods.vectors import MODEL, VectorFeature, column_of
from palettedb.methods.vectors.feature import is_vector
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.validation import brief, check_feature, check_features, check_thumbnails
from palettedb_storage import Generation, Members, Schema

DEFAULT_FEATURES = ("copies", "similar", "colors", "gmrf", "csd")
WITHOUT_THUMBNAILS = ("pdq",)


def absent_flag(feature: str) -> str:
    """The column that is true where a row lacks a feature. The feature's other columns are then zeros."""
    return f"{feature}.absent"


def approximate_flag(feature: str) -> str:
    """The column that is true where a thumbnail has stood in for the original."""
    return f"{feature}.approximate"


def statement_of(feature: Feature) -> dict[str, object]:
    flags = [absent_flag(feature.name), *[approximate_flag(feature.name)] * feature.thumbnail_will_do]
    columns = {**feature.columns, **dict.fromkeys(flags, ("?", ()))}
    return {"version": feature.version, "made_from": feature.made_from, "columns": columns}


def _schema_of(names: Collection[str], thumbnails: bool) -> Schema:
    chosen = (each for each in registry.FEATURES if each.public_name in (EVERY_COLLECTION, *names))
    return _schema(tuple((each, each.version) for each in chosen), thumbnails)


@lru_cache(64)
def _schema(versioned: tuple[tuple[Feature, int], ...], thumbnails: bool) -> Schema:
    return Schema({each.name: statement_of(each) for each, _ in versioned}, thumbnails)


def _public_names() -> list[str]:
    names = dict.fromkeys([*DEFAULT_FEATURES, *(each.public_name for each in registry.FEATURES)])
    return [name for name in names if name != EVERY_COLLECTION]


def known_feature(name: object) -> str:
    if is_vector(checked := check_feature(name)):
        how = "add_model" if checked == MODEL else "the first write of such a vector"
        raise InvalidArgumentError(f"the feature {brief(name)} is added by {how}")
    if checked not in (known := _public_names()):
        raise InvalidArgumentError(
            f"unknown feature {brief(name)}; the features are {', '.join(known)}, model and vector:NAME"
        )
    return checked


def schema_of(features: Iterable[str] | None = None, thumbnails: bool = True) -> Schema:
    """From the names that users know. None gives the default ones."""
    if (given := check_features(features)) is None:
        given = list(DEFAULT_FEATURES if thumbnails else WITHOUT_THUMBNAILS)
    names = frozenset(map(known_feature, given))
    viewable = [
        each.public_name for each in registry.FEATURES if each.is_viewable and each.public_name in names
    ]
    if viewable and not thumbnails:
        raise InvalidArgumentError(
            f"the feature {viewable[0]} would show something of each picture, so a collection without "
            "thumbnails cannot have it"
        )
    return _schema_of(names, bool(thumbnails))


def features_in(schema: Schema) -> list[Feature]:
    vectors = (_vector_feature(name, length_in(name, each)) for name, each in _vectors_in(schema).items())
    return [*(each for each in registry.FEATURES if each.name in schema.features), *vectors]


_vector_feature = lru_cache(256)(VectorFeature)


def _vectors_in(schema: Schema) -> dict[str, Any]:
    """What it states of the features that are its own, and no release's."""
    return {name: each for name, each in sorted(schema.features.items()) if is_vector(name)}


def length_in(feature: str, stated: Mapping[str, Any]) -> int:
    return int(stated["columns"][column_of(feature)][1][0])


def extended(schema: Schema, vectors: Mapping[str, Any]) -> Schema:
    return Schema({**schema.features, **vectors}, schema.thumbnails) if vectors else schema


def picture_features_in(schema: Schema) -> tuple[str, ...]:
    """Those that describe pictures, by the names that users know."""
    return tuple(name for name in _public_names() if name in schema.features)


def names_in(schema: Schema) -> tuple[str, ...]:
    """All its features, by the names that users know."""
    return (*picture_features_in(schema), *_vectors_in(schema))


def with_feature(name: str, schema: Schema) -> Schema:
    chosen = schema_of([*picture_features_in(schema), name], schema.thumbnails)
    return extended(chosen, _vectors_in(schema))


def without_features(names: Collection[str], schema: Schema) -> Schema:
    chosen = schema_of(set(picture_features_in(schema)) - set(names), schema.thumbnails)
    return extended(chosen, {name: it for name, it in _vectors_in(schema).items() if name not in names})


def with_only(names: Collection[str], schema: Schema) -> Schema:
    """Of the features that describe pictures."""
    return _schema_of([name for name in names if name in schema.features], schema.thumbnails)


def require_any(schema: Schema, needed: Collection[str], by_what: str) -> None:
    if any(name in schema.features for name in needed):
        return
    possible = [name for name in needed if schema.thumbnails or name in WITHOUT_THUMBNAILS]
    advice = "a collection without thumbnails cannot have it"
    if possible == [MODEL]:
        advice = "add one with add_model(), or `palettedb index DB --model`"
    elif possible:
        advice = f'add it with add_feature("{possible[0]}"), or `palettedb add-feature DB {possible[0]}`'
    raise InvalidArgumentError(
        f"{by_what} needs the feature {' or '.join(needed)}, which this collection lacks; {advice}",
        "missing_feature",
    )


def first_generation(schema: Schema) -> Generation:
    return Generation(0, 0, schema, built_in() if schema.thumbnails else {}, fitted=False, weights={})


def current(stored: Schema) -> Schema:
    """The same choice, as this release has it. Raises if the stored one is a later release's."""
    vectors = {
        name: each | statement_of(_vector_feature(name, length_in(name, each)))
        for name, each in _vectors_in(stored).items()
    }
    extended(_schema_of(_public_names(), True), vectors).refuse_newer(stored)
    return extended(_schema_of(picture_features_in(stored), stored.thumbnails), vectors)


@cache
def build_blank(feature: Feature) -> None:
    """Loads the kernels that build its indexes."""
    rows = SINGLE_CELL_ROWS + 1  # enough to be clustered
    made = np.ones if is_vector(feature.name) else np.zeros  # a vector of zeros is an absent one
    blank = {name: made((rows, *shape), dtype) for name, (dtype, shape) in feature.columns.items()}
    feature.build(blank, built_in())


@dataclass(frozen=True)
class Choice:
    """What the caller of `open` asked for. None takes a new collection's default, or an old one's own."""

    features: list[str] | None = None
    thumbnails: bool | None = None

    @classmethod
    def checked(cls, features: object, thumbnails: object) -> "Choice":
        choice = cls(check_features(features), None if thumbnails is None else check_thumbnails(thumbnails))
        choice.schema()
        return choice

    def schema(self) -> Schema:
        return schema_of(self.features, self.thumbnails is not False)

    def require_met_by(self, schema: Schema) -> None:
        if self.thumbnails not in (None, schema.thumbnails):
            raise InvalidArgumentError(
                f"the collection was made with thumbnails={schema.thumbnails}, which cannot change; "
                "make a new one"
            )
        for name in self.features or ():
            require_any(schema, [name], "this call")


@dataclass(frozen=True)
class Registry:
    """The `Features` of a store. A new one gets those of `choice`."""

    choice: Choice = Choice()

    def first_generation(self) -> Generation:
        return first_generation(self.choice.schema())

    def current(self, stored: Schema) -> Schema:
        return current(stored)

    def may_be_unverified(self, array: str) -> bool:
        if is_vector(feature := array.partition(".")[0]):
            return array in _named(feature).unverified
        return any(array in each.unverified for each in registry.FEATURES)

    def prepare(self, feature: str) -> None:
        build_blank(_named(feature))

    def build(self, feature: str, columns: Mapping[str, Array], palettes: Palettes) -> dict[str, Array]:
        return _named(feature).build(columns, palettes)

    def is_joined(self, feature: str) -> bool:
        return is_vector(feature) or any(
            each.is_joined and each.name == feature for each in registry.FEATURES
        )

    def join(self, feature: str, members: Members) -> Iterator[tuple[str, Array]]:
        return _named(feature).join(members)


def _named(name: str) -> Feature:
    """A vector's length makes no difference to how its indexes are built."""
    if is_vector(name):
        return _vector_feature(name)
    return next(each for each in registry.FEATURES if each.name == name)
