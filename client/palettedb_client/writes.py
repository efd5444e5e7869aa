"""The operations that add, change and remove pictures."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from palettedb_client.pictures import message_of
from palettedb_client.settings import Settings
from palettedb_client.steps import Steps, call, work
from palettedb_core import limits, validation
from palettedb_core.batches import batched
from palettedb_core.errors import InvalidArgumentError, UnavailableError
from palettedb_core.inputs import name_of
from palettedb_core.records import Failure, IndexReport, Item, Metadata, Skipped
from palettedb_proto import convert
from palettedb_proto.v1 import palettedb_pb2 as pb


class _Upload(NamedTuple):
    id: str
    item: pb.Item
    digest: str | None  # of the file, where there is one


def index(
    settings: Settings,
    items: Iterable[Item],
    *,
    skip_copies: bool = False,
    replace_other_origins: bool = False,
    progress: Callable[[IndexReport], None] | None = None,
) -> Steps[IndexReport]:
    """Add or replace pictures. A bad item fails alone; `progress` sees the report after each commit.

    A file that the server already holds as given is not sent again.
    """
    if not isinstance(items, Iterable):
        raise InvalidArgumentError("index takes a list or other iterable of Item objects")
    batches = batched(
        map(_prepare, items),
        size=lambda entry: entry.item.ByteSize() if isinstance(entry, _Upload) else 0,
        key=lambda entry: entry.id,
    )
    report = IndexReport()
    while batch := (yield from work(lambda: next(batches, None))):
        uploads = [entry for entry in batch if isinstance(entry, _Upload)]
        unchanged = yield from _find_unchanged(settings, uploads)
        request = pb.IndexRequest(
            items=[upload.item for upload in uploads if upload.id not in unchanged],
            skip_copies=bool(skip_copies),
            replace_other_origins=bool(replace_other_origins),
        )
        response = (yield from call(settings, "Index", request)) if request.items else pb.IndexResponse()
        _add(report, batch, unchanged, response)
        if progress:
            progress(replace(report, failed=[*report.failed], skipped=[*report.skipped]))
    return report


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
    convert.metadata_to(item.metadata or {}, message.metadata)
    return _Upload(
        item.id, message, hashlib.sha256(image.file).hexdigest() if image.HasField("file") else None
    )


def _find_unchanged(settings: Settings, uploads: list[_Upload]) -> Steps[set[str]]:
    request = pb.FindUnchangedRequest()
    for id, item, digest in uploads:
        if digest:
            request.candidates.add(id=id, digest=digest, origin=item.origin, metadata=item.metadata)
    return set((yield from call(settings, "FindUnchanged", request)).ids) if request.candidates else set()


def _add(
    report: IndexReport, batch: list[_Upload | Failure], unchanged: set[str], response: pb.IndexResponse
) -> None:
    report.indexed += len(unchanged)
    report.unchanged += len(unchanged) + response.unchanged
    results = iter(response.results)
    for entry in batch:
        if isinstance(entry, Failure):
            report.failed.append(entry)
        elif entry.id not in unchanged:
            result = next(results)
            if result.stored:
                report.indexed += 1
            elif result.copy_of:
                report.skipped.append(Skipped(entry.id, result.copy_of))
            else:
                report.failed.append(convert.failure_from(result.failure))


def set_metadata(settings: Settings, id: str, metadata: Metadata) -> Steps[None]:
    """Replace a picture's metadata. Raises NotFoundError for an unknown id."""
    request = pb.SetMetadataRequest(id=validation.check_id(id))
    convert.metadata_to(validation.check_metadata(metadata), request.metadata)
    yield from call(settings, "SetMetadata", request)


def delete(settings: Settings, ids: str | Iterable[str]) -> Steps[int]:
    """Remove pictures, and say how many of them existed.

    A delete whose answer was lost is not repeated, since the repeat would count none: it raises.
    """
    checked = validation.check_ids(ids)
    yield from call(settings, "Count", pb.CountRequest())  # this one may be retried until it connects
    deleted = 0
    for start in range(0, len(checked), limits.BATCH_ITEMS):
        request = pb.DeleteRequest(ids=checked[start : start + limits.BATCH_ITEMS])
        try:
            deleted += (yield from call(settings, "Delete", request, repeatable=False)).deleted
        except UnavailableError as error:
            raise UnavailableError(f"the delete may or may not have happened: {error}") from None
    return deleted
