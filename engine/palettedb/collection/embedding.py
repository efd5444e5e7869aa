"""Runs a collection's model on stored frames and on queries."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from palettedb.collection.query import Query
from palettedb.collection.rows import lacks, with_vectors
from palettedb.collection.schema import require_any
from palettedb.collection.vector_schema import model_in
from palettedb.kernels.compiling import Array
from palettedb.methods.meaning import COLUMN, MEANING
from palettedb.methods.vectors import MODEL, unit_of
from palettedb.models.loading import encoder_of
from palettedb.pictures.picture import Pixels
from palettedb.pictures.thumbnails import decode_thumbnail
from palettedb_core.batches import batched
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import AccessError, InvalidArgumentError
from palettedb_core.options import DEFAULT_METHOD, QueryOptions
from palettedb_core.records import Model
from palettedb_core.relations import LOOKALIKE, RELATED, admits
from palettedb_storage import Entry, Schema

COMMIT_RECORDS = 64  # a stop loses no more work than this

log = logging.getLogger("palettedb.models")


def is_due(head: Entry, schema: Schema) -> bool:
    return MODEL in schema.features and bool(head.thumbnail) and lacks(head, MODEL, schema)


def embedded(entries: Sequence[Entry], schema: Schema) -> list[Entry]:
    """Whole records, with the model's vector in the row of each frame."""
    frames = [frame for entry in entries for frame in (entry, *entry.later)]
    units = _units(_model_of(schema), (decode_thumbnail(each.thumbnail) for each in frames))
    done = (with_vectors(frame, {MODEL: unit}, schema) for frame, unit in zip(frames, units, strict=True))
    return [next(done)._replace(later=tuple(next(done) for _ in entry.later)) for entry in entries]


def _model_of(schema: Schema) -> Model:
    if not (model := model_in(schema)):
        raise dropped()
    return model


def dropped() -> InvalidArgumentError:
    return InvalidArgumentError("the model was dropped meanwhile", "missing_feature")


def _units(model: Model, pictures: Iterable[Pixels]) -> Iterator[Array]:
    encoder = encoder_of(model)
    for batch in batched(pictures, most=encoder.batch, is_timed=False):
        checkpoint()
        yield from (_unit(model, vector) for vector in encoder.pictures(batch))


def _unit(model: Model, vector: Array) -> Array:
    if not (np.isfinite(vector).all() and vector.any()):
        raise InvalidArgumentError(f"the model {model.name!r} gave a NaN, or only zeros", "missing_model")
    return unit_of(vector)


def may_need_model(query: Query, options: QueryOptions) -> bool:
    """Without a look at the schema, so that a query at `edited` or closer pays nothing."""
    is_wanted = options.method in (DEFAULT_METHOD, MEANING.name) and admits(options.level, RELATED)
    return query.text is not None or (is_wanted and bool(query.pictures[0].source))


def embedded_query(query: Query, options: QueryOptions, schema: Schema) -> Query:
    """With its text as a vector, and with the model's vector of the frame that stands for its file."""
    if query.text is not None:
        require_any(schema, [MODEL], "a search by words")
        if not (model := _model_of(schema)).reads_text:
            raise InvalidArgumentError(f"the model {model.name!r} does not read text", "missing_feature")
        if query.using not in (None, model.name):
            raise InvalidArgumentError("a text is compared by the model, and so takes no `using`")
        text, query = query.text, query._replace(text=None)
        if admits(options.level, LOOKALIKE):
            query = query._replace(vector=_unit(model, encoder_of(model).text(text)[0]), using=model.name)
    if MODEL not in schema.features or not may_need_model(query, options):
        return query
    try:
        return with_meaning(query, schema)
    except (InvalidArgumentError, AccessError) as error:
        if options.method == MEANING.name or (query.using and query.vector is None):
            raise
        _warn(error.message)  # no verdict rests on it, and a service must go on giving those
        return query


def with_meaning(query: Query, schema: Schema) -> Query:
    if not (model := model_in(schema)) or COLUMN in query.columns[query.middle]:
        return query
    if not (picture := query.pictures[query.middle]).source:
        return query
    columns = list(query.columns)
    columns[query.middle] = {**columns[query.middle], COLUMN: next(_units(model, [picture.pixels]))}
    return query._replace(columns=tuple(columns))


@lru_cache(16)
def _warn(cause: str) -> None:
    log.warning("Lookalikes come by colour and not by meaning, since %s", cause)
