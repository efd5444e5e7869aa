"""The operations that search and read. All are safe to repeat."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Unpack

from palettedb_client.pictures import load, message_of
from palettedb_client.steps import Steps, call, work
from palettedb_client.verbs import Verbs, verb
from palettedb_core import limits, validation
from palettedb_core.api import Colors, Where
from palettedb_core.batches import BATCH_ITEMS, batched
from palettedb_core.errors import InvalidArgumentError, PictureError
from palettedb_core.options import (
    DEFAULT_K,
    DEFAULT_METHOD,
    QueryKeywords,
    QueryOptions,
)
from palettedb_core.records import ColorShare, ImageInput, Info, Record, Scalar
from palettedb_core.results import Comparison, Hits
from palettedb_proto import convert, wire
from palettedb_proto.v1 import palettedb_pb2 as pb
from palettedb_proto.values import filter_of, metadata_from


class Reads(Verbs):
    @verb
    def query(
        self,
        image: ImageInput | None = None,
        k: int = DEFAULT_K,
        method: str = DEFAULT_METHOD,
        where: Where | None = None,
        min_score: float | None = None,
        *,
        like: str | None = None,
        **options: Unpack[QueryKeywords],
    ) -> Steps[Hits]:
        """Search by a picture, or by the stored picture `like`."""
        validation.check_subject(image, like)
        checked = QueryOptions(k, method, where, min_score, **options)
        request = pb.QueryRequest(image=None if image is None else (yield from load(image)))
        convert.options_to(checked, request)
        if like is not None:
            request.like = like
        return convert.hits_from((yield from call(self._settings, "Query", request)).hits)

    @verb
    def query_batch(
        self,
        images: Iterable[ImageInput],
        k: int = DEFAULT_K,
        method: str = DEFAULT_METHOD,
        where: Where | None = None,
        min_score: float | None = None,
        **options: Unpack[QueryKeywords],
    ) -> Steps[list[Hits | PictureError]]:
        """Search by many pictures. One that cannot be read has its error in place of its hits."""
        validation.check_images(images)
        template = convert.options_to(
            QueryOptions(k, method, where, min_score, **options), pb.QueryBatchRequest()
        )
        batches = batched(
            map(_message_or_error, images),
            size=lambda entry: entry.ByteSize() if isinstance(entry, pb.Image) else 0,
            most=min(BATCH_ITEMS // 4, wire.BATCH_HITS // template.k),
        )
        answers: list[Hits | PictureError] = []
        while batch := (yield from work(lambda: next(batches, None))):
            request = pb.QueryBatchRequest(images=[entry for entry in batch if isinstance(entry, pb.Image)])
            request.MergeFrom(template)
            results = iter((yield from call(self._settings, "QueryBatch", request)).results)
            answers += [_answer(next(results)) if isinstance(entry, pb.Image) else entry for entry in batch]
        return answers

    @verb
    def query_colors(
        self,
        colors: Colors,
        k: int = DEFAULT_K,
        where: Where | None = None,
        *,
        ignore_background: bool = False,
    ) -> Steps[Hits]:
        """Find pictures with about these shares of these colours: a family such as "blue", or a CSS shade."""
        if not isinstance(colors, Iterable):
            raise InvalidArgumentError("colors must be a list of CSS colours, or a mapping of them to shares")
        request = pb.QueryColorsRequest(
            k=validation.check_k(k), where=filter_of(where), ignore_background=bool(ignore_background)
        )
        for color in [colors] if isinstance(colors, str) else colors:
            name = validation.check_text(color, "a colour", limits.ID_BYTES)
            share: object = colors[name] if isinstance(colors, Mapping) else None
            if isinstance(share, bool) or not isinstance(share, Real | None):
                raise InvalidArgumentError(
                    f"the share of {validation.brief(name)} must be a number from 0 to 1"
                )
            request.colors.add(color=name, share=None if share is None else float(share))
        return convert.hits_from((yield from call(self._settings, "QueryColors", request)).hits)

    @verb
    def compare(self, a: ImageInput, b: ImageInput) -> Steps[Comparison]:
        """Judge two pictures as an `auto` query for `a` would judge a stored `b`."""
        request = pb.CompareRequest(a=(yield from load(a)), b=(yield from load(b)))
        return convert.read(Comparison, (yield from call(self._settings, "Compare", request)))

    @verb
    def colors(self, image: ImageInput) -> Steps[tuple[ColorShare, ...]]:
        """The main colours of a picture that need not be stored, largest share first."""
        request = pb.ColorsRequest(image=(yield from load(image)))
        return convert.read_all(ColorShare, (yield from call(self._settings, "Colors", request)).colors)

    @verb
    def get(self, id: str) -> Steps[Record | None]:
        """The stored record, or None."""
        response = yield from call(self._settings, "Get", pb.GetRequest(id=validation.check_id(id)))
        return convert.read(Record, response.record) if response.HasField("record") else None

    @verb
    def thumbnail(self, id: str) -> Steps[bytes]:
        """A small upright sRGB JPEG. Raises NotFoundError for an unknown id."""
        return bytes(
            (
                yield from call(self._settings, "Thumbnail", pb.ThumbnailRequest(id=validation.check_id(id)))
            ).jpeg
        )

    @verb
    def count(self, where: Where | None = None) -> Steps[int]:
        """How many pictures are stored, or match the filter."""
        return int((yield from call(self._settings, "Count", pb.CountRequest(where=filter_of(where)))).count)

    @verb
    def fields(self) -> Steps[dict[str, list[Scalar]]]:
        """By metadata field, the least and the greatest value of each type that it holds."""
        response = yield from call(self._settings, "Fields", pb.FieldsRequest())
        return metadata_from(response.fields)

    @verb
    def info(self) -> Steps[Info]:
        """Size, format and tuning."""
        return convert.read(Info, (yield from call(self._settings, "Info", pb.InfoRequest())))


def _message_or_error(image: ImageInput) -> pb.Image | PictureError:
    try:
        return message_of(image)
    except PictureError as error:
        return PictureError(error.message, error.reason)


def _answer(result: pb.QueryBatchResponse.Result) -> Hits | PictureError:
    if result.HasField("failure"):
        return PictureError(result.failure.message, result.failure.reason)
    return convert.hits_from(result.hits)


def listing(where: Where | None, after: str | None) -> pb.ListIdsRequest:
    """Made before the first id is asked for, so that a mistake raises at the call."""
    return pb.ListIdsRequest(
        where=filter_of(where), after=None if after is None else validation.check_id(after)
    )
