"""Ranks rows for one frame: by a method where both have what it needs, and by their hashes elsewhere."""

from palettedb.collection.lookalikes import wanted_vector
from palettedb.collection.query import Query
from palettedb.collection.schema import require_any
from palettedb.indexes.view import View
from palettedb.methods import colors
from palettedb.methods.auto import AUTO
from palettedb.methods.base import Found, Method, QueryFrame, Weights, leading
from palettedb.methods.copies import COPY_FEATURE
from palettedb.methods.copies.verification import matches
from palettedb.methods.identity import rows_of_file
from palettedb.methods.meaning import COLUMN, MEANING
from palettedb.methods.pdq import PDQ, PDQ_FEATURE
from palettedb.methods.vectors import MODEL
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.options import QueryOptions
from palettedb_core.relations import IDENTICAL, LOOKALIKE, admits
from palettedb_storage import Schema


def require_answerable(schema: Schema, method: Method, query: Query, options: QueryOptions) -> None:
    """An answer of no hits must never mean that nothing could be searched."""
    if query.colors is not None:
        require_any(schema, [colors.COLORS.name], "a search by colour")
    if query.basis and not query.has_picture and method is not AUTO and query.vector is None:
        raise InvalidArgumentError(f"the method {method.name} needs a picture, and the record has none")
    wanted = wanted_vector(schema, query, options)
    if wanted and method is not AUTO and not (method is MEANING and wanted[0] == MODEL):
        raise InvalidArgumentError(f"the method {method.name} takes neither a vector nor a text; auto does")
    if not query.has_picture:
        if not admits(options.level, LOOKALIKE):
            raise InvalidArgumentError(
                f"the level {options.level} needs a picture: all else finds lookalikes"
            )
        if not wanted and method is not AUTO:
            raise InvalidArgumentError(f"the method {method.name} needs a picture, and not only colours")
        return None
    if options.level == IDENTICAL and PDQ_FEATURE.name in method.needs and query.pictures[0].digest:
        return None
    has_vector = wanted or COLUMN in query.columns[query.middle]
    if not (method is AUTO and has_vector and admits(options.level, LOOKALIKE)):
        require_any(schema, method.needs, f"the method {method.name}")
    if method.verifies and not admits(options.level, LOOKALIKE):
        require_any(schema, [COPY_FEATURE.name, PDQ_FEATURE.name], f"the level {options.level}")
    if not query.pictures[0].digest:
        if PDQ_FEATURE.name not in method.needs:
            raise InvalidArgumentError(f"the method {method.name} needs a picture, and not only its hash")
        require_any(schema, [PDQ_FEATURE.name], "a search by a hash")
    if method is MEANING and not admits(options.level, LOOKALIKE):
        raise InvalidArgumentError(
            f"the method meaning finds lookalikes, and nothing at the level {options.level}"
        )
    if method is MEANING and not has_vector:
        raise InvalidArgumentError("the record is not embedded yet; add_model carries on with those")
    return None


def seen_by(method: Method, view: View) -> View | None:
    """The rows that a method can compare with a picture's pixels, if there are any."""
    return next(filter(None, (view.having(name) for name in method.needs if name != PDQ_FEATURE.name)), None)


def rank(
    method: Method, frame: QueryFrame, weights: Weights, options: QueryOptions, view: View, k: int
) -> list[Found]:
    """As `Method.search`, whatever the frame and the rows lack. A hash never overrules a verdict."""
    seen = seen_by(method, view) if frame.picture.source else None
    found = method.search(frame, seen, k, weights, options) if seen else []
    if PDQ_FEATURE.name not in method.needs:
        return found
    if not (unverified := view.lacking(COPY_FEATURE.name) if seen else view):
        return found
    found = sorted(found + _by_hashes(frame, unverified, k), key=lambda each: each.score)
    return leading(list({each.position: each for each in found}.values()), k)


def _by_hashes(frame: QueryFrame, view: View, k: int) -> list[Found]:
    same_file = rows_of_file(view, digest) if (digest := frame.picture.digest) else []
    found = [Found(position, 1.0, IDENTICAL, matches.IDENTICAL) for position in same_file]
    hashed = view.having(PDQ_FEATURE.name)
    return found + PDQ.search(frame, hashed, k, {}) if hashed and frame.has(PDQ_FEATURE) else found


def rank_colors(wanted: colors.Wanted, ignore_background: bool, view: View, k: int) -> list[Found]:
    seen = view.having(colors.COLORS.name)
    return colors.search(wanted, seen, k, ignore_background) if seen else []
