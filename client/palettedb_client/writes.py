"""The operations that add, change and remove pictures."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from palettedb_client.pictures import message_of
from palettedb_client.settings import Settings
from palettedb_client.steps import Steps, call, once, work
from palettedb_client.verbs import Verbs, verb
from palettedb_core import filters, limits, validation
from palettedb_core.api import Where
from palettedb_core.batches import batched
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.inputs import name_of
from palettedb_core.records import Failure, GivenMetadata, IndexReport, Item, Skipped
from palettedb_core.relations import Relation
from palettedb_proto import convert, values
from palettedb_proto.v1 import palettedb_pb2 as pb


class _Upload(NamedTuple):
    id: str
    item: pb.Item
    digest: str | None  # of the file, where there is one


class Writes(Verbs):
    @verb
    def index(
        self,
        items: Iterable[Item],
        *,
        skip_copies: bool | Relation = False,
        among: Where | None = None,
        merge_metadata: bool = False,
        replace_other_origins: bool = False,
        progress: Callable[[IndexReport], None] | None = None,
    ) -> Steps[IndexReport]:
        """Add or replace pictures. A bad item fails alone; `progress` sees the report after each commit.

        A file that the server already holds as given is not sent again.
        """
        if not isinstance(items, Iterable):
            raise InvalidArgumentError("index takes a list or other iterable of Item objects")
        level = validation.check_skip_copies(skip_copies, among)
        compared_with = values.filter_of(among)
        batches = batched(
            map(_prepare, items),
            size=lambda entry: entry.item.ByteSize() if isinstance(entry, _Upload) else 0,
            key=lambda entry: entry.id,
        )
        report = IndexReport()
        while batch := (yield from work(lambda: next(batches, None))):
            uploads = [entry for entry in batch if isinstance(entry, _Upload)]
            unchanged = yield from _find_unchanged(self._settings, uploads, bool(merge_metadata))
            request = pb.IndexRequest(
                items=[upload.item for upload in uploads if upload.id not in unchanged],
                skip_copies=bool(level),
                skip_level=level or "",
                among=compared_with,
                merge_metadata=bool(merge_metadata),
                replace_other_origins=bool(replace_other_origins),
            )
            response = (
                (yield from call(self._settings, "Index", request)) if request.items else pb.IndexResponse()
            )
            _add(report, batch, unchanged, response)
            if progress:
                progress(replace(report, failed=[*report.failed], skipped=[*report.skipped]))
        if report == IndexReport():  # the caller may take what it has read as stored, so that must be durable
            yield from call(self._settings, "FindUnchanged", pb.FindUnchangedRequest())
        return report

    @verb
    def set_metadata(self, id: str, metadata: GivenMetadata) -> Steps[None]:
        """Replace a picture's metadata. Raises NotFoundError for an unknown id."""
        request = pb.SetMetadataRequest(id=validation.check_id(id))
        values.metadata_to(validation.check_metadata(metadata), request.metadata)
        yield from call(self._settings, "SetMetadata", request)

    @verb
    def update_metadata(self, id: str, changes: GivenMetadata) -> Steps[None]:
        """Set these fields and keep the rest, atomically. None removes a field."""
        request = pb.UpdateMetadataRequest(id=validation.check_id(id))
        values.metadata_to(validation.check_changes(changes), request.changes)
        yield from call(self._settings, "UpdateMetadata", request)

    @verb
    def delete(self, ids: str | Iterable[str] | None = None, *, where: Where | None = None) -> Steps[int]:
        """Remove these pictures, or those that match a filter, and say how many there were.

        A delete whose answer was lost is not repeated, since the repeat would count none: it raises.
        """
        if isinstance(doomed := filters.check_deletion(ids, where), list):
            starts = range(0, len(doomed), limits.BATCH_ITEMS)
            requests = [pb.DeleteRequest(ids=doomed[at : at + limits.BATCH_ITEMS]) for at in starts]
        else:
            requests = [pb.DeleteRequest(where=values.filter_of(where))]
        yield from call(self._settings, "Count", pb.CountRequest())  # this may be retried until it connects
        deleted = 0
        for request in requests:
            deleted += (yield from once(self._settings, "Delete", request, "the delete")).deleted
        return deleted


def _prepare(given: Item) -> _Upload | Failure:
    try:
        item = validation.check_item(given)
        image = message_of(item.image, name_of(item.image, f"the picture of {validation.brief(item.id)}"))
    except InvalidArgumentError as error:
        if not isinstance(given, Item):
            raise
        id = given.id if isinstance(given.id, str) else validation.brief(given.id)
        return Failure(id, error.reason, error.message)
    message = pb.Item(id=item.id, image=image, origin=item.origin)
    values.metadata_to(item.metadata or {}, message.metadata)
    if item.file:
        convert.fill(message.file, item.file)
    return _Upload(
        item.id, message, hashlib.sha256(image.file).hexdigest() if image.HasField("file") else None
    )


def _find_unchanged(settings: Settings, uploads: list[_Upload], merging: bool) -> Steps[set[str]]:
    request = pb.FindUnchangedRequest(merge_metadata=merging)
    for id, item, digest in uploads:
        if digest:
            file = item.file if item.HasField("file") else None
            request.candidates.add(
                id=id, digest=digest, origin=item.origin, metadata=item.metadata, file=file
            )
    return set((yield from call(settings, "FindUnchanged", request)).ids) if request.candidates else set()


def _add(
    report: IndexReport, batch: list[_Upload | Failure], unchanged: set[str], response: pb.IndexResponse
) -> None:
    report.indexed += len(unchanged)
    report.unchanged += len(unchanged) + response.unchanged
    report.replaced += response.replaced
    results = iter(response.results)
    for entry in batch:
        if isinstance(entry, Failure):
            report.failed.append(entry)
        elif entry.id not in unchanged:
            result = next(results)
            if result.stored:
                report.indexed += 1
            elif result.copy_of:
                report.skipped.append(convert.read(Skipped, result))
            else:
                report.failed.append(convert.read(Failure, result.failure))
