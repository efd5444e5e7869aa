"""The SDK's `index`: it cuts the items into requests, and sends no file that the server holds as given."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from palettedb_client.pictures import least_weight, message_of
from palettedb_client.settings import ClientSettings
from palettedb_client.steps import Steps, call, require_release, work
from palettedb_core import limits, validation
from palettedb_core.batches import BATCH_BYTES, batched
from palettedb_core.errors import InvalidArgumentError, PictureError
from palettedb_core.inputs import LongFile, name_of, reading
from palettedb_core.records import Failure, IndexReport, Item, Skipped
from palettedb_core.relations import Relation
from palettedb_core.rows import Tabular, as_items
from palettedb_core.subjects import check_item
from palettedb_proto import convert, values
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.verbs import Verb

# The most in a request. Without thumbnails it makes one segment, whose arrays then nearly fill their pages.
_PICTURES = 500
_CHECKED_PICTURES = 250  # with skip_copies, where each costs a search too


class _Upload(NamedTuple):
    id: str
    item: pb.Item
    digest: str | None  # of the file, where that decides all that is stored
    attachments: list[LongFile]


def index(
    settings: ClientSettings,
    verb: Verb,
    items: Iterable[Item | Failure] | Tabular,
    skip_copies: bool | Relation = False,
    progress: Callable[[IndexReport], None] | None = None,
    **options: Any,
) -> Steps[IndexReport]:
    level = validation.check_skip_copies(skip_copies, options.get("among"))
    weight = partial(_weight, _CHECKED_PICTURES if level else _PICTURES)
    batches = batched(map(_prepare, as_items(items)), weight, limits.BATCH_ITEMS, key=lambda entry: entry.id)
    report, is_vetted = IndexReport(), False
    while batch := (yield from work(lambda: next(batches, None))):
        uploads = [entry for entry in batch if isinstance(entry, _Upload)]
        if not is_vetted and any(upload.item.vectors for upload in uploads):
            is_vetted = True
            yield from require_release(settings, "store vectors, and would drop them")
        request = verb.request(options)
        request.skip_copies, request.skip_level = bool(level), level or ""
        unchanged = yield from _find_unchanged(settings, uploads, request.merge_metadata)
        response = yield from _send(settings, request, [it for it in uploads if it.id not in unchanged])
        _add(report, batch, unchanged, response)
        if progress:
            progress(replace(report, failed=[*report.failed], skipped=[*report.skipped]))
    if report == IndexReport():  # the caller may take what it has read as stored, so that must be durable
        yield from call(settings, "FindUnchanged", pb.FindUnchangedRequest())
    return report


def _send(
    settings: ClientSettings, request: pb.IndexRequest, uploads: list[_Upload]
) -> Steps[pb.IndexResponse]:
    request.items.extend(upload.item for upload in uploads)
    attachments = [file for upload in uploads for file in upload.attachments]
    try:
        return (yield from call(settings, "Index", request, attachments)) if uploads else pb.IndexResponse()
    except PictureError as error:
        if not attachments:
            raise
        failure = pb.Failure(id=uploads[0].id, reason=error.reason, message=error.message)
        return pb.IndexResponse(results=[pb.ItemResult(failure=failure)])  # it went alone, and so fails alone


def _prepare(given: Item | Failure) -> _Upload | Failure:
    if isinstance(given, Failure):
        return given
    attachments: list[LongFile] = []
    try:
        item = check_item(given)
        name = name_of(item.image, f"the picture of {validation.brief(item.id)}")
        image = None if item.image is None else message_of(item.image, name, attachments)
        with reading(name):
            digest = _digest(image, attachments) if image and not (item.pdq or item.vectors) else None
    except InvalidArgumentError as error:
        if not isinstance(given, Item):
            raise
        id = given.id if isinstance(given.id, str) else validation.brief(given.id)
        return Failure(id, error.reason, error.message)
    message = pb.Item(id=item.id, image=image, origin=item.origin, pdq=item.pdq, description=item.description)
    values.metadata_to(item.metadata or {}, message.metadata)
    values.vectors_to(item.vectors or {}, message.vectors)
    if item.file:
        convert.fill(message.file, item.file)
    return _Upload(item.id, message, digest, attachments)


def _digest(image: pb.Image, attachments: list[LongFile]) -> str | None:
    if attachments:
        return attachments[0].digest().hex()
    return hashlib.sha256(image.file).hexdigest() if image.HasField("file") else None


def _weight(pictures: int, entry: _Upload | Failure) -> int:
    """Bytes, but so many for a picture that at most `pictures` go together. Other items fill a request."""
    if isinstance(entry, Failure):
        return 0
    is_hash = not (entry.item.HasField("image") or entry.item.HasField("description"))
    return max(
        entry.item.ByteSize(), least_weight(entry.item.image), 0 if is_hash else BATCH_BYTES // pictures
    )


def _find_unchanged(settings: ClientSettings, uploads: list[_Upload], merging: bool) -> Steps[set[str]]:
    request = pb.FindUnchangedRequest(merge_metadata=merging)
    for id, item, digest, _ in uploads:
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
