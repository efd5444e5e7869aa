"""`add_model`: gives a collection a model, and fills in the records that lack its vector.

It does so by ordinary writes, and not by a rebuild. The flags then say what is left, and a cluster embeds a
picture once, not once for each replica.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial

from palettedb.collection.embedding import COMMIT_RECORDS, dropped, embedded, is_due
from palettedb.collection.record_store import RecordStore
from palettedb.collection.rows import moved, with_vectors
from palettedb.collection.vector_schema import model_in, other_model, with_model
from palettedb.methods.meaning import COLUMN, MEANING
from palettedb.methods.vectors import MODEL
from palettedb.models.loading import encoder_of, model_named
from palettedb.progress import reporter
from palettedb_core.api import OnProgress
from palettedb_core.batches import batched
from palettedb_core.errors import InvalidArgumentError, unless_damaged
from palettedb_storage import Entry, Generation

_PAGE = 65_536  # ids

Unembedded = Callable[[int], tuple[int, list[str]]]
"""Counts the records that have a thumbnail and no vector of the model, and names so many of them."""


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
            raise dropped()
        for entry in (moved(each, generation, edit.generation) for each in entries):
            head = edit.head(entry.record.id)
            if head and _file_of(head) == _file_of(entry) and is_due(head, schema):
                head = with_vectors(head, {MODEL: schema.unpack(entry.row, [COLUMN])[COLUMN]}, schema)
                edit.put(head._replace(later=entry.later, later_of=""))


def _file_of(entry: Entry) -> tuple[bytes, int]:
    return entry.record.digest, entry.record.frames
