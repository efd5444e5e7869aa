"""What ranks a query's lookalikes where its method does not: a vector, the model, or wanted colours."""

from functools import partial

from palettedb.collection.query import Query
from palettedb.collection.record_search import RecordSearch, Search
from palettedb.collection.snapshot import Searchable
from palettedb.collection.timeline import STILL
from palettedb.collection.vector_schema import model_in, vector_lengths
from palettedb.collection.vectors import unknown_name, wrong_length
from palettedb.indexes.view import View
from palettedb.kernels.compiling import Array
from palettedb.methods import vectors
from palettedb.methods.base import Found, Weights, leading
from palettedb.methods.colors.preference import preferring
from palettedb.methods.copies.verification.judgement import LOOKALIKE_SCALE
from palettedb.methods.meaning import COLUMN, MEANING
from palettedb.methods.similar import SIMILAR
from palettedb.methods.vectors import MODEL
from palettedb.methods.vectors.feature import NAMED
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.options import QueryOptions
from palettedb_core.relations import LOOKALIKE, admits
from palettedb_storage import Schema


def wanted_vector(schema: Schema, query: Query, options: QueryOptions) -> tuple[str, Array] | None:
    """The feature to search, and the vector: the one given, or else that of the query's own record."""
    is_asked = query.using is not None and admits(options.level, LOOKALIKE)
    if query.vector is None and not is_asked and (query.has_picture or not query.basis):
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


def lookalikes_of(
    records: Searchable, query: Query, weights: Weights, options: QueryOptions
) -> Search | None:
    """It gives one find a record. None where the method ranks them by itself."""
    if wanted := wanted_vector(records.generation.schema, query, options):
        search = with_colors(
            partial(vectors.search, *wanted, options.exact), query, options, vectors.UNRELATED
        )
        # Only a record's first row has a named vector, so there are no frames to tell of.
        return RecordSearch(records, [search], STILL, None) if wanted[0] == MODEL else search
    if COLUMN not in query.columns[query.middle] and (query.colors is None or not query.pictures[0].source):
        return None
    frame = query.frames(records.generation)[query.middle]
    method, unrelated = (MEANING, vectors.UNRELATED) if COLUMN in frame.row else (SIMILAR, 0.0)

    def by_picture(view: View, k: int) -> list[Found]:
        seen = view if method is MEANING else view.having(SIMILAR.name)
        return method.search(frame, seen, k, weights, options) if seen else []

    return RecordSearch(records, [with_colors(by_picture, query, options, unrelated)], STILL, None)


def with_colors(search: Search, query: Query, options: QueryOptions, unrelated: float = 0.0) -> Search:
    """`unrelated` is what the search scores for a row with no likeness at all."""
    if query.colors is None:
        return search
    return partial(preferring, search, unrelated, query.colors, query.ignore_background, options.exact)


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
