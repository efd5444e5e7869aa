"""Runs a collection's model on thumbnails and queries, and fills in the records that lack its vector."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from palettedb.collection.query import Query
from palettedb.collection.record_store import RecordStore
from palettedb.collection.rows import lacks, moved, with_vectors
from palettedb.collection.schema import model_in, other_model, require_any, with_model
from palettedb.kernels.compiling import Array
from palettedb.methods.meaning import COLUMN, MEANING
from palettedb.methods.vectors import MODEL, unit_of
from palettedb.models.loading import encoder_of, model_named
from palettedb.pictures.picture import Pixels
from palettedb.pictures.thumbnails import decode_thumbnail
from palettedb.progress import reporter
from palettedb_core.api import OnProgress
from palettedb_core.batches import batched
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import AccessError, InvalidArgumentError, unless_damaged
from palettedb_core.options import DEFAULT_METHOD, QueryOptions
from palettedb_core.records import Model
from palettedb_core.relations import LOOKALIKE, RELATED, admits
from palettedb_storage import Entry, Generation, Schema

COMMIT_RECORDS = 64  # a stop loses no more work than this
_PAGE = 65_536  # ids

Unembedded = Callable[[int], tuple[int, list[str]]]
"""Counts the records that have a thumbnail and no vector of the model, and names so many of them."""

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
        raise _dropped()
    return model


def _dropped() -> InvalidArgumentError:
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
        is_used = admits(options.level, LOOKALIKE)
        unit = (
            _unit(model, encoder_of(model).text(query.text)[0])
            if is_used
            else np.ones(model.length, np.int16)
        )
        query = query._replace(text=None, vector=unit, using=model.name)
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


def add_model(records: RecordStore, name: str, unembedded: Unembedded, progress: OnProgress | None) -> None:
    schema = (generation := records.generation()).schema
    if not schema.thumbnails:
        raise InvalidArgumentError("a model embeds thumbnails, and this collection keeps none")
    if not (model := model_in(schema)) or model.name != name:
        if model and not os.path.isabs(model.name):  # before a download; a folder may only have moved
            raise other_model(model)
        model = model_named(name)
    encoder_of(model)
    if MODEL not in schema.features and MEANING.name in generation.weights:  # an earlier model's
        records.store_weights(MEANING.name, None)
    records.change_schema(partial(with_model, model), progress, wait=True)
    report, done, tried = reporter("embedding", progress), 0, set[str]()
    while True:
        left, ids = unembedded(_PAGE + len(tried))
        tried &= set(ids)  # those that are damaged, which are passed over
        if not (ids := [id for id in ids if id not in tried]):
            return
        report(done, total := done + left - len(tried))
        for batch in batched(_whole_records(records, ids), _thumbnail_bytes, COMMIT_RECORDS, is_timed=False):
            _fill(records, batch)
            report(done := done + len(batch), total)
        tried.update(ids)


def _whole_records(records: RecordStore, ids: list[str]) -> Iterator[tuple[Entry, Generation]]:
    for id in ids:
        with unless_damaged():
            if (found := records.entry(id)) and found[0].thumbnail:
                yield found


def _thumbnail_bytes(found: tuple[Entry, Generation]) -> int:
    return sum(len(each.thumbnail) for each in found[0].later)


def _fill(records: RecordStore, batch: list[tuple[Entry, Generation]]) -> None:
    """A record's metadata and other vectors may change while the model runs, so only its own are written."""
    generation = batch[-1][1]
    entries = embedded([moved(*each, generation) for each in batch], generation.schema)
    with records.edit([each.record.id for each in entries]) as edit:
        schema = edit.generation.schema
        if model_in(schema) != model_in(generation.schema):
            raise _dropped()
        for entry in (moved(each, generation, edit.generation) for each in entries):
            head = edit.head(entry.record.id)
            is_it = head and (head.record.digest, head.record.frames) == (
                entry.record.digest,
                entry.record.frames,
            )
            if head and is_it and is_due(head, schema):
                head = with_vectors(head, {MODEL: schema.unpack(entry.row, [COLUMN])[COLUMN]}, schema)
                edit.put(head._replace(later=entry.later, later_of=""))
