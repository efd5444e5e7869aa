"""The calls of the gRPC service, each a translation between messages and the database."""

import hashlib
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import suppress
from itertools import islice
from typing import Any

from palettedb_core import limits, validation
from palettedb_core.api import Colors, OnProgress, PaletteDB, Where
from palettedb_core.attempts import attempting, current_attempt
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError, LimitError, PictureError, StorageError, unless_damaged
from palettedb_core.files import File, Move, StoredFile
from palettedb_core.options import OPTION_NAMES, QueryOptions
from palettedb_core.records import Failure, GivenMetadata, Item, same_metadata
from palettedb_core.results import Hits
from palettedb_core.tuning import Label
from palettedb_proto import convert, values, wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_server.context import RequestContext
from palettedb_server.pictures import image_from
from palettedb_server.progress import throttled
from palettedb_storage import staging_folder

Send = Callable[[Any], None]

_PAGE = 1000
_CHUNK_BYTES = 2**20
_METADATA_BYTES = 8 * limits.METADATA_BYTES  # no value takes eight times its JSON in a message


class Service:
    """Made for one call. A streaming call hands its events to `send`."""

    def __init__(self, context: RequestContext) -> None:
        self._context = context

    @property
    def _db(self) -> PaletteDB:
        return self._context.db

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
                    image, metadata = image_from(item.image), _metadata(item.metadata)
                except InvalidArgumentError as error:
                    failed[item.id] = Failure(item.id, error.reason, error.message)
                else:
                    yield Item(item.id, image, metadata, item.origin, _file(item))

        skip_copies = validation.check_verified_level(request.skip_level) if request.skip_level else None
        report = self._db.index(
            items(),
            skip_copies=skip_copies or request.skip_copies,
            **convert.given(request, ("among", "merge_metadata", "replace_other_origins")),
        )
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
        if (file := _file(given)) and known.file != file:
            return False
        wanted = validation.merge_metadata(stored.metadata if merging else {}, _metadata(given.metadata))
        return stored.has_detail and same_metadata(stored.metadata, wanted)

    def Query(self, request: pb.QueryRequest) -> pb.QueryResponse:
        image = image_from(request.image) if request.HasField("image") else None
        return _hits(self._db.query(image, **convert.given(request, (*OPTION_NAMES, "like"))))

    def QueryBatch(self, request: pb.QueryBatchRequest) -> pb.QueryBatchResponse:
        _check_batch(request.images, "pictures")
        options = QueryOptions(**convert.given(request))
        if len(request.images) * options.k > wire.BATCH_HITS:
            raise LimitError(f"a batch may ask for {wire.BATCH_HITS} hits in all: send fewer pictures")
        answers = self._db.query_batch(map(image_from, request.images), **options.keywords())
        response = pb.QueryBatchResponse()
        for answer in answers:
            if isinstance(answer, PictureError):
                convert.fill(response.results.add().failure, Failure("", answer.reason, answer.message))
            else:
                convert.fill_all(response.results.add().hits, answer)
        return response

    def QueryColors(self, request: pb.QueryColorsRequest) -> pb.QueryResponse:
        colors: Colors = [part.color for part in request.colors]
        if any(part.HasField("share") for part in request.colors):
            colors = {part.color: part.share if part.HasField("share") else None for part in request.colors}
            if len(colors) < len(request.colors):
                raise InvalidArgumentError("a colour is given twice")
        options = convert.given(request, ("k", "where", "ignore_background"))
        return _hits(self._db.query_colors(colors, **options))

    def Compare(self, request: pb.CompareRequest) -> pb.CompareResponse:
        comparison = self._db.compare(image_from(request.a), image_from(request.b))
        return convert.fill(pb.CompareResponse(), comparison)

    def Colors(self, request: pb.ColorsRequest) -> pb.ColorsResponse:
        response = pb.ColorsResponse()
        convert.fill_all(response.colors, self._db.colors(image_from(request.image)))
        return response

    def Get(self, request: pb.GetRequest) -> pb.GetResponse:
        record = self._db.get(request.id)
        return pb.GetResponse(record=convert.fill(pb.Record(), record) if record else None)

    def Thumbnail(self, request: pb.ThumbnailRequest) -> pb.ThumbnailResponse:
        return pb.ThumbnailResponse(jpeg=self._db.thumbnail(request.id))

    def SetMetadata(self, request: pb.SetMetadataRequest) -> pb.SetMetadataResponse:
        self._db.set_metadata(request.id, _metadata(request.metadata))
        return pb.SetMetadataResponse()

    def UpdateMetadata(self, request: pb.UpdateMetadataRequest) -> pb.UpdateMetadataResponse:
        self._db.update_metadata(request.id, _metadata(request.changes))
        return pb.UpdateMetadataResponse()

    def Delete(self, request: pb.DeleteRequest) -> pb.DeleteResponse:
        _check_batch(request.ids, "ids")
        if (where := _where(request)) is None:
            return pb.DeleteResponse(deleted=self._db.delete(list(request.ids)))
        return pb.DeleteResponse(deleted=self._db.delete(list(request.ids) or None, where=where))

    def Count(self, request: pb.CountRequest) -> pb.CountResponse:
        return pb.CountResponse(count=self._db.count(_where(request)))

    def Fields(self, request: pb.FieldsRequest) -> pb.FieldsResponse:
        response = pb.FieldsResponse()
        values.metadata_to(self._db.fields(), response.fields)
        return response

    def ListIds(self, request: pb.ListIdsRequest) -> pb.ListIdsResponse:
        size = min(request.page_size or _PAGE, _PAGE)
        after = request.after if request.HasField("after") else None
        ids = list(islice(self._db.ids(_where(request), after=after), size + 1))
        return pb.ListIdsResponse(ids=ids[:size], more=len(ids) > size)

    def Info(self, request: pb.InfoRequest) -> pb.InfoResponse:
        return convert.fill(pb.InfoResponse(), self._db.info())

    def CreateCollection(self, request: pb.CreateCollectionRequest) -> pb.CreateCollectionResponse:
        self._context.create_collection(request.name)
        return pb.CreateCollectionResponse()

    def DropCollection(self, request: pb.DropCollectionRequest) -> pb.DropCollectionResponse:
        self._context.drop_collection(request.name)
        return pb.DropCollectionResponse()

    def ListCollections(self, request: pb.ListCollectionsRequest) -> pb.ListCollectionsResponse:
        return pb.ListCollectionsResponse(names=self._context.collections())

    def Duplicates(self, request: pb.DuplicatesRequest, send: Send) -> None:
        options = convert.given(request, ("where", "level", "overruled"))
        options |= {name: list(getattr(request, name)) for name in ("prefer", "protect", "exclude", "only")}
        groups = self._context.duplicates(**options, progress=_reporter(send, pb.DuplicatesEvent))
        for start in range(0, len(groups), _PAGE):
            event = pb.DuplicatesEvent()
            convert.fill_all(event.groups, groups[start : start + _PAGE])
            send(event)

    def Choose(self, request: pb.ChooseRequest) -> pb.ChooseResponse:
        self._db.choose(keep=request.keep, apart=request.apart, forget=request.forget, unkeep=request.unkeep)
        return pb.ChooseResponse()

    def Files(self, request: pb.FilesRequest) -> pb.FilesResponse:
        _check_batch(request.ids, "ids")
        response = pb.FilesResponse()
        convert.fill_all(response.files, self._db.files(request.ids))
        return response

    def Stamps(self, request: pb.StampsRequest, send: Send) -> None:
        stamps = iter(self._db.stamps(request.folder).items())
        while page := dict(islice(stamps, _PAGE)):
            send(pb.StampsEvent(ids=page.keys(), stamps=page.values()))

    def Move(self, request: pb.MoveRequest) -> pb.MoveResponse:
        return pb.MoveResponse(moved=self._db.move(convert.read(Move, each) for each in request.moves))

    def Tune(self, request: pb.TuneRequest, send: Send) -> None:
        names = ("method", "refit_palette", "generations", "samples", "seed", "dry_run")
        result = self._db.tune(
            labels=_labels(request.labels) if request.HasField("labels") else None,
            progress=_reporter(send, pb.TuneEvent),
            **convert.given(request, names),
        )
        send(pb.TuneEvent(result=convert.fill(pb.TuneResult(), result)))

    def ResetTuning(self, request: pb.ResetTuningRequest, send: Send) -> None:
        method = request.method if request.HasField("method") else None
        self._db.reset_tuning(method, progress=_reporter(send, pb.ResetTuningEvent))

    def Evaluate(self, request: pb.EvaluateRequest, send: Send) -> None:
        result = self._db.evaluate(
            labels=_labels(request.labels) if request.HasField("labels") else None,
            progress=_reporter(send, pb.EvaluateEvent),
            **convert.given(request, ("method", "samples", "seed")),
        )
        send(pb.EvaluateEvent(result=convert.fill(pb.Evaluation(), result)))

    def Check(self, request: pb.CheckRequest, send: Send) -> None:
        report = self._db.check(progress=_reporter(send, pb.CheckEvent))
        send(pb.CheckEvent(result=convert.fill(pb.CheckReport(), report)))

    def Compact(self, request: pb.CompactRequest, send: Send) -> None:
        self._context.require_right_to_compact()
        self._db.compact(progress=_reporter(send, pb.CompactEvent))

    def AddFeature(self, request: pb.AddFeatureRequest, send: Send) -> None:
        self._db.add_feature(request.name, progress=_reporter(send, pb.AddFeatureEvent))

    def DropFeature(self, request: pb.DropFeatureRequest, send: Send) -> None:
        self._db.drop_feature(request.name, progress=_reporter(send, pb.DropFeatureEvent))

    def Backup(self, request: pb.BackupRequest, send: Send) -> None:
        db = self._db
        try:
            with staging_folder(self._context.scratch) as staging:
                db.backup(staging)
                # Open and then removed, the copy cannot be left behind by a crash while it is sent.
                file = (staging / wire.DATA_FILE).open("rb")
        except OSError as error:
            raise StorageError(f"the server cannot stage a backup: {error.strerror}") from None
        with file:
            digest = hashlib.sha256()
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


def _hits(hits: Hits) -> pb.QueryResponse:
    response = pb.QueryResponse()
    convert.fill_all(response.hits, hits)
    return response


def _where(request: Any) -> Where | None:
    return values.filter_from(request.where) if request.HasField("where") else None


def _file(item: Any) -> File | None:
    return convert.read(File, item.file) if item.HasField("file") else None


def _metadata(fields: Any) -> GivenMetadata:
    """What is far past the limit is refused here, since to convert it would take long."""
    if len(fields) > limits.METADATA_BYTES or sum(fields[key].ByteSize() for key in fields) > _METADATA_BYTES:
        raise LimitError(f"metadata is larger than the limit of {limits.METADATA_BYTES} bytes as JSON")
    return values.metadata_from(fields)


def _labels(message: pb.LabelList) -> Iterator[Label]:
    relevant: tuple[str, ...] = ()
    for label in message.labels:
        relevant = relevant if label.relevant_as_before else tuple(label.relevant)
        image = image_from(label.image) if label.HasField("image") else None
        yield Label(relevant, image, label.like if label.HasField("like") else None, label.group)


def _reporter(send: Send, event: Callable[..., Any]) -> OnProgress:
    return throttled(lambda progress: send(event(progress=convert.fill(pb.Progress(), progress))))
