"""What ranks a query's lookalikes where its method does not: a vector, the model, or wanted colours."""

from functools import partial

from palettedb.collection.query import Query
from palettedb.collection.record_search import Search
from palettedb.collection.schema import model_in, vector_lengths
from palettedb.collection.vectors import unknown_name, wrong_length
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods import vectors
from palettedb.methods.base import Found, QueryFrame, Weights, leading
from palettedb.methods.colors.preference import preferring
from palettedb.methods.copies.verification.judgement import LOOKALIKE_SCALE
from palettedb.methods.meaning import COLUMN, MEANING
from palettedb.methods.similar import SIMILAR
from palettedb.methods.vectors import MODEL
from palettedb.methods.vectors.feature import NAMED
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.options import QueryOptions
from palettedb_core.relations import LOOKALIKE
from palettedb_storage import Schema


def wanted_vector(schema: Schema, query: Query) -> tuple[str, Array] | None:
    """The feature to search, and the vector: the one given, or else that of the query's own record."""
    if query.vector is None and query.using is None and (query.has_picture or not query.basis):
        return None
    features, model = {name: NAMED + name for name in vector_lengths(schema)}, model_in(schema)
    choices = list(features) or ([model.name] if model else [])
    features |= {model.name: MODEL} if model else {}
    if query.using is None and len(choices) != 1:
        if choices:
            raise InvalidArgumentError(f"say which vectors with using=: {', '.join(map(repr, choices))}")
        raise InvalidArgumentError("this collection has no vectors to compare with", "missing_feature")
    if (name := choices[0] if query.using is None else query.using) not in features:
        raise unknown_name(name, features)
    column = vectors.column_of(feature := features[name])
    own = query.columns[query.middle if feature == MODEL else 0].get(column)
    if (unit := own if query.vector is None else query.vector) is None:
        lacking = (
            "the record has no vector" if query.basis else "the query needs a vector to compare with those"
        )
        raise InvalidArgumentError(f"{lacking} named {name!r}")
    if len(unit) != (length := schema.dtype[column].shape[0]):
        raise wrong_length(name, len(unit), length)
    return feature, unit


def by_vector(schema: Schema, query: Query, options: QueryOptions) -> Search | None:
    wanted = wanted_vector(schema, query)
    return partial(vectors.search, *wanted, options.exact) if wanted else None


def by_picture(frame: QueryFrame, query: Query, weights: Weights, options: QueryOptions) -> Search | None:
    """None where `auto` ranks them by itself."""
    if COLUMN in frame.row:
        return lambda view, k: MEANING.search(frame, view, k, weights, options)
    if query.colors is None or not frame.picture.source:
        return None
    return lambda view, k: (
        SIMILAR.search(frame, alike, k, weights, options) if (alike := view.having(SIMILAR.name)) else []
    )


def with_colors(search: Search, query: Query, options: QueryOptions) -> Search:
    if query.colors is None:
        return search
    return partial(preferring, search, query.colors, query.ignore_background, options.exact)


def verified_first(verifying: Search, lookalikes: Search, view: View, k: int) -> list[Found]:
    """Each gives one find a record. The first's own lookalikes are left out."""
    verified = [each for each in verifying(view, k) if each.relation != LOOKALIKE]
    if len(verified) >= k:
        return verified
    taken = {each.position for each in verified}
    others = [each for each in lookalikes(view, k) if each.position not in taken]
    for each in others:
        each.score *= LOOKALIKE_SCALE
    return leading(verified + others, k)
