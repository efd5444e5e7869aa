"""What the SDK does for each verb. Most are one call, `send`, and the rest have a function of their name.

An operation takes the settings, the verb and its checked arguments, and yields steps.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from palettedb_client.backup import backup
from palettedb_client.ingest import index
from palettedb_client.pictures import labels_message, least_weight, load, message_of
from palettedb_client.settings import ClientSettings
from palettedb_client.steps import Steps, call, once, require_release, stream, work
from palettedb_core import filters, limits, validation
from palettedb_core.api import OnProgress, Where
from palettedb_core.batches import BATCH_ITEMS, batched
from palettedb_core.errors import PictureError
from palettedb_core.files import StoredFile
from palettedb_core.inputs import LongFile
from palettedb_core.options import DEFAULT_K
from palettedb_core.records import ImageInput, Progress
from palettedb_core.results import Hits
from palettedb_core.subjects import check_subject
from palettedb_core.tuning import Label
from palettedb_proto import convert, wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.verbs import VERBS, Verb


def steps_of(settings: ClientSettings, verb: Verb, /, *args: Any, **kwargs: Any) -> Steps[Any]:
    """The steps of a call of a client's method."""
    operation: Callable[..., Steps[Any]] = _OPERATIONS.get(verb.name, send)
    return operation(settings, verb, **verb.bind(*args, **kwargs))


def send(
    settings: ClientSettings, verb: Verb, /, progress: OnProgress | None = None, **arguments: Any
) -> Steps[Any]:
    """One call with the arguments as its request. A unary one must be safe to repeat."""
    attachments: list[LongFile] = []
    for name in verb.pictures:
        if name in arguments:
            arguments[name] = yield from load(arguments[name], attachments)
    request = verb.request(arguments)
    if not verb.streams:
        return verb.result((yield from call(settings, verb.rpc.name, request, attachments)))
    whole = verb.response_type()  # a long list comes in pages

    def receive(event: Any) -> None:
        if not event.HasField("progress"):
            whole.MergeFrom(event)
        elif progress:
            progress(convert.read(Progress, event.progress))

    yield from stream(settings, verb.rpc.name, request, receive)
    return verb.result(whole)


def query(
    settings: ClientSettings, verb: Verb, image: ImageInput | None = None, **options: Any
) -> Steps[Hits]:
    check_subject(image, **options)
    return send(settings, verb, **options if image is None else options | {"image": image})


def query_batch(
    settings: ClientSettings, verb: Verb, images: Iterable[ImageInput], **options: Any
) -> Steps[list[Hits | PictureError]]:
    validation.check_images(images)
    batches = batched(
        map(_message_or_error, images),
        size=lambda it: max(it.image.ByteSize(), least_weight(it.image)) if isinstance(it, _Loaded) else 0,
        most=min(BATCH_ITEMS // 4, wire.BATCH_HITS // options.get("k", DEFAULT_K)),
    )
    answers: list[Hits | PictureError] = []
    while batch := (yield from work(lambda: next(batches, None))):
        request = verb.request(options)
        loaded = [entry for entry in batch if isinstance(entry, _Loaded)]
        request.images.extend(entry.image for entry in loaded)
        attachments = [file for entry in loaded for file in entry.attachments]
        try:
            results = map(_answer, (yield from call(settings, verb.rpc.name, request, attachments)).results)
        except PictureError as error:
            if not attachments:
                raise
            answers.append(PictureError(error.message, error.reason))  # it went alone, and so fails alone
        else:
            answers += [next(results) if isinstance(entry, _Loaded) else entry for entry in batch]
    return answers


class _Loaded(NamedTuple):
    image: pb.Image
    attachments: list[LongFile]


def _message_or_error(image: ImageInput) -> _Loaded | PictureError:
    attachments: list[LongFile] = []
    try:
        return _Loaded(message_of(image, "", attachments), attachments)
    except PictureError as error:
        return PictureError(error.message, error.reason)


def _answer(result: pb.QueryBatchResponse.Result) -> Hits | PictureError:
    if result.HasField("failure"):
        return PictureError(result.failure.message, result.failure.reason)
    return Hits(VERBS["query"].result(result))


def _with_labels(
    settings: ClientSettings, verb: Verb, labels: Iterable[Label] | None = None, **options: Any
) -> Steps[Any]:
    """`tune` and `evaluate`, whose result also lists the labels that could not be read here."""
    message, unread = (None, ()) if labels is None else (yield from work(partial(labels_message, labels)))
    result = yield from send(settings, verb, labels=message, **options)
    return replace(result, failed=unread + result.failed)


def page(settings: ClientSettings, verb: Verb, arguments: dict[str, Any]) -> Steps[tuple[list[Any], bool]]:
    """One page of ids or records, and whether more follow. It moves `after` on, in the checked arguments."""
    response = yield from call(settings, verb.rpc.name, verb.request(arguments))
    found = verb.result(response)
    if response.more:
        arguments["after"] = getattr(found[-1], "id", found[-1])
    return found, response.more


def duplicates(settings: ClientSettings, verb: Verb, **options: Any) -> Steps[Any]:
    if options.get("across") is not None:
        yield from require_release(settings, "take across, and would list every group")
    return (yield from send(settings, verb, **options))


def files(settings: ClientSettings, verb: Verb, ids: list[str]) -> Steps[list[StoredFile]]:
    found: list[StoredFile] = []
    for part in _parts(ids):
        found += yield from send(settings, verb, ids=part)
    return found


def stamps(settings: ClientSettings, verb: Verb, folder: str) -> Steps[dict[str, str]]:
    whole = pb.StampsEvent()
    yield from stream(settings, verb.rpc.name, pb.StampsRequest(folder=folder), whole.MergeFrom)
    return dict(zip(whole.ids, whole.stamps, strict=True))


def delete(
    settings: ClientSettings, verb: Verb, ids: object = None, where: Where | None = None
) -> Steps[int]:
    """A delete whose answer was lost is not repeated, since the repeat would count none: it raises."""
    doomed = filters.check_deletion(ids, where)
    yield from call(settings, "Count", pb.CountRequest())  # this may be retried until it connects
    deleted = 0
    for part in [{"ids": it} for it in _parts(doomed)] if isinstance(doomed, list) else [{"where": where}]:
        request = verb.request(part)
        deleted += (yield from once(settings, verb.rpc.name, request, "the delete")).deleted
    return deleted


def _parts(ids: list[str]) -> list[list[str]]:
    return [ids[start : start + limits.BATCH_ITEMS] for start in range(0, len(ids), limits.BATCH_ITEMS)]


def _change_collections(what: str, settings: ClientSettings, verb: Verb, **arguments: Any) -> Steps[None]:
    # Unlike what follows it, this may be repeated until the server answers.
    has_schema = arguments.get("features") is not None or not arguments.get("thumbnails", True)
    yield from require_release(settings, "choose a collection's features or thumbnails", has_schema)
    yield from once(settings, verb.rpc.name, verb.request(arguments), what)


_OPERATIONS: dict[str, Callable[..., Steps[Any]]] = {
    **{
        each.__name__: each for each in (index, query, query_batch, duplicates, files, stamps, delete, backup)
    },
    "tune": _with_labels,
    "evaluate": _with_labels,
    "create_collection": partial(_change_collections, "the creation"),
    "drop_collection": partial(_change_collections, "the drop"),
}
