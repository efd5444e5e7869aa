"""Between palettedb's types and its messages: `x_to` makes or fills a message, and `x_from` reads one.

Values and filters must be valid before they are written. What is read is validated by the database.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from google.protobuf.internal.containers import MessageMap, RepeatedCompositeFieldContainer

from palettedb_core.api import Where
from palettedb_core.errors import InvalidArgumentError
from palettedb_core.records import ColorShare, Failure, Info, Metadata, Progress, Record
from palettedb_core.results import Box, Comparison, Hit, Hits, Match
from palettedb_core.tuning import Evaluation, Metrics, TuneResult
from palettedb_proto.v1 import palettedb_pb2 as pb

_LIST_OPERATORS = {"in": "one_of", "nin": "none_of"}
_LIST_FIELDS = {field: operator for operator, field in _LIST_OPERATORS.items()}


def text(words: str) -> str:
    """Escape what UTF-8 cannot hold, such as the stray bytes of a file name."""
    return words.encode("utf-8", "backslashreplace").decode()


def _value_to(value: Any, message: pb.Value) -> None:
    if isinstance(value, str):
        message.text = value
    elif isinstance(value, bool):
        message.boolean = value
    elif isinstance(value, int):
        message.integer = value
    elif isinstance(value, float):
        message.number = value
    elif getattr(value, "shape", None) == ():  # a numpy scalar
        _value_to(value.item(), message)
    else:
        _values_to(value, message.list)


def _values_to(values: Iterable[Any], message: pb.ValueList) -> None:
    message.SetInParent()
    for value in values:
        _value_to(value, message.values.add())


def _value_from(message: pb.Value) -> Any:
    kind = message.WhichOneof("kind")
    if kind == "list":
        return [_value_from(value) for value in message.list.values]
    return getattr(message, kind) if kind else None


def metadata_to(metadata: Metadata, message: MessageMap[str, pb.Value]) -> None:
    for key, value in metadata.items():
        _value_to(value, message[key])


def metadata_from(message: MessageMap[str, pb.Value]) -> Metadata:
    return {key: _value_from(message[key]) for key in sorted(message)}


def where_to(where: Where, message: pb.Filter) -> None:
    message.SetInParent()
    for key, test in where.items():
        if key == "$not":
            where_to(test, message.negated)
        elif key in ("$and", "$or"):
            parts = message.all_of if key == "$and" else message.any_of
            parts.SetInParent()
            for part in test:
                where_to(part, parts.filters.add())
        else:
            _condition_to(test if isinstance(test, Mapping) else {"eq": test}, message.fields[key])


def _condition_to(test: Mapping[str, Any], message: pb.Condition) -> None:
    for operator, operand in test.items():
        if operator == "exists":
            message.exists = operand
        elif operator in _LIST_OPERATORS:
            _values_to(operand, getattr(message, _LIST_OPERATORS[operator]))
        else:
            _value_to(operand, getattr(message, operator))


def where_from(message: pb.Filter) -> Where:
    where: dict[str, Any] = {}
    for key in message.fields:
        if key in ("$and", "$or", "$not"):
            raise InvalidArgumentError(f"{key} is not a metadata key: use all_of, any_of or negated")
        where[key] = _condition_from(message.fields[key])
    if message.HasField("all_of"):
        where["$and"] = [where_from(part) for part in message.all_of.filters]
    if message.HasField("any_of"):
        where["$or"] = [where_from(part) for part in message.any_of.filters]
    if message.HasField("negated"):
        where["$not"] = where_from(message.negated)
    return where


def _condition_from(message: pb.Condition) -> dict[str, Any]:
    test: dict[str, Any] = {}
    for field, operand in message.ListFields():
        if field.name == "exists":
            test["exists"] = operand
        elif field.name in _LIST_FIELDS:
            test[_LIST_FIELDS[field.name]] = [_value_from(value) for value in operand.values]
        else:
            test[field.name] = _value_from(operand)
    return test


def _match_to(match: Match, message: pb.Match) -> None:
    message.identical = bool(match.identical)
    message.mirrored = bool(match.mirrored)
    message.angle = match.angle
    for box, part in ((match.box, message.box), (match.query_box, message.query_box)):
        part.left, part.top, part.right, part.bottom = box


def _match_from(holder: pb.Hit | pb.CompareResponse) -> Match | None:
    if not holder.HasField("match"):
        return None
    match = holder.match
    box, query_box = (Box(b.left, b.top, b.right, b.bottom) for b in (match.box, match.query_box))
    return Match(match.identical, match.mirrored, match.angle, box, query_box)


def hits_to(hits: Iterable[Hit], messages: RepeatedCompositeFieldContainer[pb.Hit]) -> None:
    for hit in hits:
        message = messages.add(id=hit.id, score=hit.score, is_copy=hit.is_copy)
        if hit.metadata:
            metadata_to(hit.metadata, message.metadata)
        if hit.match:
            _match_to(hit.match, message.match)


def hits_from(messages: Iterable[pb.Hit]) -> Hits:
    return Hits(
        [
            Hit(hit.id, hit.score, hit.is_copy, metadata_from(hit.metadata), _match_from(hit))
            for hit in messages
        ]
    )


def comparison_to(comparison: Comparison) -> pb.CompareResponse:
    message = pb.CompareResponse(score=comparison.score, is_copy=comparison.is_copy)
    if comparison.match:
        _match_to(comparison.match, message.match)
    return message


def comparison_from(message: pb.CompareResponse) -> Comparison:
    return Comparison(message.score, message.is_copy, _match_from(message))


def colors_to(colors: Iterable[ColorShare]) -> list[pb.ColorShare]:
    return [pb.ColorShare(color=part.color, share=part.share) for part in colors]


def colors_from(messages: Iterable[pb.ColorShare]) -> tuple[ColorShare, ...]:
    return tuple(ColorShare(part.color, part.share) for part in messages)


def record_to(record: Record) -> pb.Record:
    message = pb.Record(
        id=record.id,
        width=record.width,
        height=record.height,
        digest=record.digest,
        origin=record.origin,
        colors=colors_to(record.colors),
    )
    metadata_to(record.metadata, message.metadata)
    return message


def record_from(message: pb.Record) -> Record:
    return Record(
        id=message.id,
        metadata=metadata_from(message.metadata),
        width=message.width,
        height=message.height,
        digest=message.digest,
        origin=message.origin,
        colors=colors_from(message.colors),
    )


def failure_to(failure: Failure) -> pb.Failure:
    return pb.Failure(id=text(failure.id), reason=failure.reason, message=text(failure.message))


def failure_from(message: pb.Failure) -> Failure:
    return Failure(message.id, message.reason, message.message)


def _numbers_from(message: Mapping[str, float]) -> dict[str, float]:
    return dict(sorted(message.items()))


def progress_to(progress: Progress) -> pb.Progress:
    return pb.Progress(
        stage=progress.stage,
        done=progress.done,
        total=progress.total,
        fitness=progress.fitness,
        parameters=dict(progress.parameters),
    )


def progress_from(message: pb.Progress) -> Progress:
    fitness = message.fitness if message.HasField("fitness") else None
    return Progress(message.stage, message.done, message.total, fitness, _numbers_from(message.parameters))


def _metrics_to(metrics: Metrics) -> pb.Metrics:
    return pb.Metrics(**asdict(metrics))


def _metrics_from(message: pb.Metrics) -> Metrics:
    return Metrics(
        message.queries, message.acc_at_1, message.acc_at_10, message.anmrr, message.mean_average_precision
    )


def evaluation_to(evaluation: Evaluation) -> pb.Evaluation:
    return pb.Evaluation(
        method=evaluation.method,
        overall=_metrics_to(evaluation.overall),
        groups=[
            pb.Evaluation.Group(name=name, metrics=_metrics_to(metrics))
            for name, metrics in evaluation.groups.items()
        ],
        failed=map(failure_to, evaluation.failed),
    )


def evaluation_from(message: pb.Evaluation) -> Evaluation:
    return Evaluation(
        method=message.method,
        overall=_metrics_from(message.overall),
        groups={group.name: _metrics_from(group.metrics) for group in message.groups},
        failed=tuple(map(failure_from, message.failed)),
    )


def tune_result_to(result: TuneResult) -> pb.TuneResult:
    return pb.TuneResult(
        method=result.method,
        parameters=dict(result.parameters),
        before=_metrics_to(result.before),
        after=_metrics_to(result.after),
        applied=result.applied,
        palette_refitted=result.palette_refitted,
        fitness=result.fitness,
        failed=map(failure_to, result.failed),
    )


def tune_result_from(message: pb.TuneResult) -> TuneResult:
    return TuneResult(
        method=message.method,
        parameters=_numbers_from(message.parameters),
        before=_metrics_from(message.before),
        after=_metrics_from(message.after),
        applied=message.applied,
        palette_refitted=message.palette_refitted,
        fitness=tuple(message.fitness),
        failed=tuple(map(failure_from, message.failed)),
    )


def info_to(info: Info) -> pb.InfoResponse:
    return pb.InfoResponse(
        count=info.count,
        format_version=info.format_version,
        generation=info.generation,
        revision=info.revision,
        disk_bytes=info.disk_bytes,
        palette_fitted=info.palette_fitted,
        parameters=[
            pb.InfoResponse.Parameters(method=method, values=dict(values))
            for method, values in info.parameters.items()
        ],
    )


def info_from(message: pb.InfoResponse) -> Info:
    return Info(
        count=message.count,
        format_version=message.format_version,
        generation=message.generation,
        revision=message.revision,
        disk_bytes=message.disk_bytes,
        palette_fitted=message.palette_fitted,
        parameters={entry.method: _numbers_from(entry.values) for entry in message.parameters},
    )
