"""The calls of the gRPC service, each a translation between messages and the database."""

import hashlib
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence, Sized
from itertools import islice
from pathlib import Path
from typing import Any

from palettedb_core import limits, validation
from palettedb_core.api import Colors, OnProgress, PaletteDB, Where
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import InvalidArgumentError, LimitError, PictureError, StorageError
from palettedb_core.records import Failure, Item, Metadata, Progress, same_metadata
from palettedb_core.tuning import Label
from palettedb_proto import convert, wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_server.pictures import image_from

Send = Callable[[Any], None]

_PAGE = 1000
_CHUNK_BYTES = 2**20
_PROGRESS_SECONDS = 0.05
_METADATA_BYTES = 8 * limits.METADATA_BYTES  # no value takes eight times its JSON in a message


class Service:
    """A streaming call hands its events to `send`. Backups are staged in the folder `scratch`."""

    def __init__(self, db: PaletteDB, scratch: Path | None) -> None:
        self._db = db
        self._scratch = scratch

    def Index(self, request: pb.IndexRequest) -> pb.IndexResponse:
        _check_batch(request.items, "items")
        response = pb.IndexResponse()
        for run in _runs_of_distinct_ids(request.items):
            self._index(run, request, response)
        return response

    def _index(self, run: list[pb.Item], request: pb.IndexRequest, response: pb.IndexResponse) -> None:
        failed: dict[str, Failure] = {}

        def items() -> Iterator[Item]:
            for item in run:
                try:
                    image, metadata = image_from(item.image), _metadata(item)
                except InvalidArgumentError as error:
                    failed[item.id] = Failure(item.id, error.reason, error.message)
                else:
                    yield Item(item.id, image, metadata, item.origin)

        report = self._db.index(
            items(), skip_copies=request.skip_copies, replace_other_origins=request.replace_other_origins
        )
        failed |= {failure.id: failure for failure in report.failed}
        copies = {skipped.id: skipped.copy_of for skipped in report.skipped}
        response.unchanged += report.unchanged
        for item in run:
            if item.id in failed:
                response.results.add(id=item.id, failure=convert.failure_to(failed[item.id]))
            elif item.id in copies:
                response.results.add(id=item.id, copy_of=copies[item.id])
            else:
                response.results.add(id=item.id, stored=True)

    def FindUnchanged(self, request: pb.FindUnchangedRequest) -> pb.FindUnchangedResponse:
        _check_batch(request.candidates, "candidates")
        response = pb.FindUnchangedResponse()
        for given in request.candidates:
            checkpoint()
            stored = self._db.get(given.id)
            if stored is None or (stored.digest, stored.origin) != (given.digest, given.origin):
                continue
            if same_metadata(stored.metadata, _metadata(given)):
                response.ids.append(given.id)
        return response

    def Query(self, request: pb.QueryRequest) -> pb.QueryResponse:
        subject = request.WhichOneof("query")
        hits = self._db.query(
            image_from(request.image) if subject == "image" else None,
            request.k or 10,
            request.method or "auto",
            _where(request),
            request.min_score if request.HasField("min_score") else None,
            like=request.like if subject == "like" else None,
            exact=request.exact,
        )
        response = pb.QueryResponse()
        convert.hits_to(hits, response.hits)
        return response

    def QueryBatch(self, request: pb.QueryBatchRequest) -> pb.QueryBatchResponse:
        _check_batch(request.images, "pictures")
        k = validation.check_k(request.k or 10)
        if len(request.images) * k > wire.BATCH_HITS:
            raise LimitError(f"a batch may ask for {wire.BATCH_HITS} hits in all: send fewer pictures")
        answers = self._db.query_batch(
            map(image_from, request.images),
            k,
            request.method or "auto",
            _where(request),
            request.min_score if request.HasField("min_score") else None,
            exact=request.exact,
        )
        response = pb.QueryBatchResponse()
        for answer in answers:
            if isinstance(answer, PictureError):
                response.results.add(failure=convert.failure_to(Failure("", answer.reason, answer.message)))
            else:
                convert.hits_to(answer, response.results.add().hits)
        return response

    def QueryColors(self, request: pb.QueryColorsRequest) -> pb.QueryResponse:
        colors: Colors = [part.color for part in request.colors]
        if any(part.HasField("share") for part in request.colors):
            colors = {part.color: part.share if part.HasField("share") else None for part in request.colors}
        hits = self._db.query_colors(
            colors, request.k or 10, _where(request), ignore_background=request.ignore_background
        )
        response = pb.QueryResponse()
        convert.hits_to(hits, response.hits)
        return response

    def Compare(self, request: pb.CompareRequest) -> pb.CompareResponse:
        return convert.comparison_to(self._db.compare(image_from(request.a), image_from(request.b)))

    def Colors(self, request: pb.ColorsRequest) -> pb.ColorsResponse:
        return pb.ColorsResponse(colors=convert.colors_to(self._db.colors(image_from(request.image))))

    def Get(self, request: pb.GetRequest) -> pb.GetResponse:
        record = self._db.get(request.id)
        return pb.GetResponse(record=convert.record_to(record) if record else None)

    def Thumbnail(self, request: pb.ThumbnailRequest) -> pb.ThumbnailResponse:
        return pb.ThumbnailResponse(jpeg=self._db.thumbnail(request.id))

    def SetMetadata(self, request: pb.SetMetadataRequest) -> pb.SetMetadataResponse:
        self._db.set_metadata(request.id, _metadata(request))
        return pb.SetMetadataResponse()

    def Delete(self, request: pb.DeleteRequest) -> pb.DeleteResponse:
        _check_batch(request.ids, "ids")
        return pb.DeleteResponse(deleted=self._db.delete(list(request.ids)))

    def Count(self, request: pb.CountRequest) -> pb.CountResponse:
        return pb.CountResponse(count=self._db.count(_where(request)))

    def ListIds(self, request: pb.ListIdsRequest) -> pb.ListIdsResponse:
        size = min(request.page_size or _PAGE, _PAGE)
        after = request.after if request.HasField("after") else None
        ids = list(islice(self._db.ids(_where(request), after=after), size + 1))
        return pb.ListIdsResponse(ids=ids[:size], more=len(ids) > size)

    def Info(self, request: pb.InfoRequest) -> pb.InfoResponse:
        return convert.info_to(self._db.info())

    def Duplicates(self, request: pb.DuplicatesRequest, send: Send) -> None:
        groups = self._db.duplicates(_where(request), progress=_reporter(send, pb.DuplicatesEvent))
        for start in range(0, len(groups), _PAGE):
            page = groups[start : start + _PAGE]
            send(pb.DuplicatesEvent(groups=[pb.DuplicateGroup(ids=group.ids) for group in page]))

    def Tune(self, request: pb.TuneRequest, send: Send) -> None:
        result = self._db.tune(
            request.method or "auto",
            _labels(request.labels) if request.HasField("labels") else None,
            refit_palette=request.refit_palette,
            seed=request.seed,
            dry_run=request.dry_run,
            progress=_reporter(send, pb.TuneEvent),
            **{name: getattr(request, name) for name in ("generations", "samples") if request.HasField(name)},
        )
        send(pb.TuneEvent(result=convert.tune_result_to(result)))

    def ResetTuning(self, request: pb.ResetTuningRequest, send: Send) -> None:
        method = request.method if request.HasField("method") else None
        self._db.reset_tuning(method, progress=_reporter(send, pb.ResetTuningEvent))

    def Evaluate(self, request: pb.EvaluateRequest, send: Send) -> None:
        result = self._db.evaluate(
            request.method or "auto",
            _labels(request.labels) if request.HasField("labels") else None,
            seed=request.seed,
            progress=_reporter(send, pb.EvaluateEvent),
            **({"samples": request.samples} if request.HasField("samples") else {}),
        )
        send(pb.EvaluateEvent(result=convert.evaluation_to(result)))

    def Check(self, request: pb.CheckRequest, send: Send) -> None:
        report = self._db.check(progress=_reporter(send, pb.CheckEvent))
        problems = map(convert.text, report.problems)
        send(pb.CheckEvent(result=pb.CheckReport(records=report.records, problems=problems)))

    def Backup(self, request: pb.BackupRequest, send: Send) -> None:
        try:
            with tempfile.TemporaryDirectory(prefix="backup-", dir=self._scratch) as staging:
                self._db.backup(Path(staging, "copy"))
                # Open and then removed, the copy cannot be left behind by a crash while it is sent.
                file = Path(staging, "copy", wire.DATA_FILE).open("rb")  # noqa: SIM115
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


def _where(request: Any) -> Where | None:
    if not request.HasField("where"):
        return None
    if request.where.ByteSize() > wire.FILTER_BYTES:
        raise LimitError(f"the filter is larger than the limit of {wire.FILTER_BYTES >> 20} MiB")
    return convert.where_from(request.where)


def _metadata(holder: Any) -> Metadata:
    """What is far past the limit is refused here, since to convert it would take long."""
    fields = holder.metadata
    if len(fields) > limits.METADATA_BYTES or sum(fields[key].ByteSize() for key in fields) > _METADATA_BYTES:
        raise LimitError(f"metadata is larger than the limit of {limits.METADATA_BYTES} bytes as JSON")
    return convert.metadata_from(fields)


def _labels(message: pb.LabelList) -> Iterator[Label]:
    relevant: tuple[str, ...] = ()
    for label in message.labels:
        relevant = relevant if label.relevant_as_before else tuple(label.relevant)
        image = image_from(label.image) if label.HasField("image") else None
        yield Label(relevant, image, label.like if label.HasField("like") else None, label.group)


def _reporter(send: Send, event: Callable[..., Any]) -> OnProgress:
    """Passes on the ends of each stage and every point of the fitness curve, and thins out the rest."""
    lock = threading.Lock()
    stage, due = "", 0.0

    def report(progress: Progress) -> None:
        nonlocal stage, due
        checkpoint()
        with lock:
            notable = (
                progress.stage != stage or progress.done == progress.total or progress.fitness is not None
            )
            if notable or time.monotonic() >= due:
                stage, due = progress.stage, time.monotonic() + _PROGRESS_SECONDS
                send(event(progress=convert.progress_to(progress)))

    return report
