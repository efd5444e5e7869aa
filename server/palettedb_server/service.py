"""The calls of the gRPC service. Most are their verb's, and `Service` spells out the rest."""

import hashlib
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import Any

from palettedb_core import limits, validation
from palettedb_core.api import PaletteDB
from palettedb_core.attempts import attempting, current_attempt
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import (
    InvalidArgumentError,
    LimitError,
    NotFoundError,
    PictureError,
    unless_damaged,
)
from palettedb_core.files import File, StoredFile
from palettedb_core.options import QueryOptions
from palettedb_core.records import Failure, ImageInput, Item, same_metadata
from palettedb_proto import convert, values, wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.verbs import VERBS, Verb
from palettedb_server.context import RequestContext
from palettedb_server.pictures import image_from, labels_from
from palettedb_server.progress import throttled
from palettedb_server.spool import SpooledFile

Send = Callable[[Any], None]

_PAGE = 1000
_PAGE_BYTES = 4 * 2**20 - 2**10  # what gRPC's clients accept by default
_CHUNK_BYTES = 2**20


def handler_of(rpc: Any) -> Callable[..., Any]:
    """A function of a `Service` and a request. That of a streaming call also takes `send`, for its events."""
    if rpc.name in vars(Service):
        return vars(Service)[rpc.name]  # type: ignore[no-any-return]
    (verb,) = (each for each in VERBS.values() if each.rpc is rpc)
    return partial(
        Service.stream if verb.streams else Service.page if verb.is_paged else Service.answer, verb=verb
    )


class Service:
    """The gRPC service, made anew for each call.

    `answer`, `page` and `stream` serve any verb. A method with the name of a call takes their place.
    """

    def __init__(self, context: RequestContext, attachments: Sequence[SpooledFile] = ()) -> None:
        self._context, self._attachments = context, attachments

    def _image(self, message: pb.Image) -> ImageInput:
        return image_from(message, self._attachments)

    @property
    def _db(self) -> PaletteDB:
        return self._context.db

    def answer(self, request: Any, verb: Verb) -> Any:
        return verb.response(self._call(verb, request))

    def page(self, request: Any, verb: Verb) -> Any:
        size = min(request.page_size or _PAGE, _PAGE)
        found = list(islice(self._call(verb, request), size + 1))
        while (response := verb.response(found[:size])).ByteSize() > _PAGE_BYTES and size > 1:
            size //= 2
        response.more = len(found) > size
        return response

    def stream(self, request: Any, send: Send, verb: Verb) -> None:
        """Sends progress, and then the result if there is one. A list goes in pages."""
        report = throttled(lambda it: send(verb.response_type(progress=convert.fill(pb.Progress(), it))))
        result = self._call(verb, request, progress=report)
        if isinstance(result, list):
            for start in range(0, len(result), _PAGE):
                send(verb.response(result[start : start + _PAGE]))
        elif result is not None:
            send(verb.response(result))

    def _call(self, verb: Verb, request: Any, **others: Any) -> Any:
        arguments = verb.arguments(request)
        readers: dict[type, Callable[[Any], Any]] = {pb.Image: self._image, pb.LabelList: labels_from}
        arguments |= {name: readers[type(it)](it) for name, it in arguments.items() if type(it) in readers}
        return self._context.call(verb.name, **arguments, **others)

    def Index(self, request: pb.IndexRequest) -> pb.IndexResponse:
        _check_batch(request.items, "items")
        response = pb.IndexResponse()
        for number, run in enumerate(_runs_of_distinct_ids(request.items)):
            with attempting(current_attempt().part(number)):
                self._index(run, request, response)
        return response

    def _index(self, run: list[pb.Item], request: pb.IndexRequest, response: pb.IndexResponse) -> None:
        failed: dict[str, Failure] = {}

        def items() -> Iterator[Item]:
            for item in run:
                try:
                    yield _item_from(item, self._image(item.image) if item.HasField("image") else None)
                except InvalidArgumentError as error:
                    failed[item.id] = Failure(item.id, error.reason, error.message)

        options = VERBS["index"].arguments(request, without="items")
        if request.skip_level:
            options["skip_copies"] = validation.check_verified_level(request.skip_level)
        report = self._db.index(items(), **options)
        failed |= {failure.id: failure for failure in report.failed}
        copies = {skipped.id: skipped for skipped in report.skipped}
        response.unchanged += report.unchanged
        response.replaced += report.replaced
        for item in run:
            if item.id in failed:
                convert.fill(response.results.add(id=item.id).failure, failed[item.id])
            elif item.id in copies:
                convert.fill(response.results.add(), copies[item.id])
            else:
                response.results.add(id=item.id, stored=True)

    def FindUnchanged(self, request: pb.FindUnchangedRequest) -> pb.FindUnchangedResponse:
        _check_batch(request.candidates, "candidates")
        response = pb.FindUnchangedResponse()
        files = {each.id: each for each in self._db.files([given.id for given in request.candidates])}
        known = [it for it in request.candidates if it.id in files and files[it.id].digest == it.digest]
        if known or not request.candidates:
            # This stands for a write: a commit fences the client's earlier ones, and waits for a standby.
            self._db.delete([])
        for given in known:
            checkpoint()
            # Index will mend a damaged record, and say what is wrong with an item.
            with unless_damaged(), suppress(InvalidArgumentError):
                if self._is_unchanged(given, files[given.id], request.merge_metadata):
                    response.ids.append(given.id)
        return response

    def _is_unchanged(
        self, given: pb.FindUnchangedRequest.Candidate, known: StoredFile, merging: bool
    ) -> bool:
        stored = self._db.get(given.id)
        if stored is None or (stored.digest, stored.origin) != (given.digest, given.origin):
            return False
        if (file := _file(given)) and known.file != file and (known.file or self._keeps_files):
            return False
        if stored.frames > 1:
            with suppress(NotFoundError):  # unlike `get`, this meets damage to a cluster's later frames
                self._db.hashes(given.id)
        changes = values.given_metadata_from(given.metadata)
        wanted = validation.merge_metadata(stored.metadata if merging else {}, changes)
        return stored.is_complete and same_metadata(stored.metadata, wanted)

    @cached_property
    def _keeps_files(self) -> bool:
        """A collection without thumbnails records no path."""
        return self._db.info().thumbnails

    def QueryBatch(self, request: pb.QueryBatchRequest) -> pb.QueryBatchResponse:
        _check_batch(request.images, "pictures")
        options = QueryOptions(**VERBS["query_batch"].arguments(request, without="images"))
        wire.check_batch_hits(len(request.images), options.k)
        answers = self._db.query_batch(map(self._image, request.images), **options.keywords())
        response = pb.QueryBatchResponse()
        for answer in answers:
            if isinstance(answer, PictureError):
                convert.fill(response.results.add().failure, Failure("", answer.reason, answer.message))
            else:
                convert.fill_all(response.results.add().hits, answer)
        return response

    def Delete(self, request: pb.DeleteRequest) -> pb.DeleteResponse:
        _check_batch(request.ids, "ids")
        return pb.DeleteResponse(deleted=self._db.delete(**VERBS["delete"].arguments(request) or {"ids": []}))

    def Files(self, request: pb.FilesRequest) -> Any:
        _check_batch(request.ids, "ids")
        return self.answer(request, VERBS["files"])

    def ListCollections(self, request: pb.ListCollectionsRequest) -> pb.ListCollectionsResponse:
        return pb.ListCollectionsResponse(names=self._context.collections(), has_schemas=True)

    def Stamps(self, request: pb.StampsRequest, send: Send) -> None:
        stamps = iter(self._db.stamps(request.folder).items())
        while page := dict(islice(stamps, _PAGE)):
            send(pb.StampsEvent(ids=page.keys(), stamps=page.values()))

    def Backup(self, request: pb.BackupRequest, send: Send) -> None:
        file, digest = self._context.backup(), hashlib.sha256()
        while data := file.read(_CHUNK_BYTES):
            checkpoint()
            digest.update(data)
            send(pb.BackupChunk(data=data))
        send(pb.BackupChunk(digest=digest.hexdigest()))


def _check_batch(batch: Sized, what: str) -> None:
    if len(batch) > limits.BATCH_ITEMS:
        raise LimitError(f"the request has {len(batch)} {what}, past the limit of {limits.BATCH_ITEMS}")


def _runs_of_distinct_ids(items: Sequence[pb.Item]) -> Iterator[list[pb.Item]]:
    """A report names items by id, so it tells their results apart only if no id repeats."""
    run: dict[str, pb.Item] = {}
    for item in items:
        if item.id in run:
            yield list(run.values())
            run = {}
        run[item.id] = item
    yield list(run.values())


def _item_from(item: pb.Item, image: ImageInput | None) -> Item:
    return Item(
        item.id,
        image,
        values.given_metadata_from(item.metadata),
        item.origin,
        _file(item),
        item.pdq if item.HasField("pdq") else None,
        item.description if item.HasField("description") else None,
        values.vectors_from(item.vectors),
    )


def _file(item: Any) -> File | None:
    return convert.read(File, item.file) if item.HasField("file") else None
