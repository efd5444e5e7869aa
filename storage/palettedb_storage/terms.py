"""A segment's metadata as sorted terms with their rows, and filters as masks over those rows.

A term is a hash of the field's name, a letter for the value's kind, and the value in bytes that sort
as it does. So a range of values is a range of terms, whose rows lie side by side. A time is kept as the
text that was given. An offset is under a day, so only the terms within a day of a bound can be out of place.
"""

import hashlib
import struct
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np

from palettedb_core.cancellation import checkpoint
from palettedb_core.filters import And, Bound, Exists, Filter, Not, OneOf, Range
from palettedb_core.records import Metadata, Scalar
from palettedb_core.times import DAY, Time, day_text, time_in
from palettedb_storage import time_terms
from palettedb_storage.layout import Array

TEXT, TEXT_STARTS, ROWS, ROW_STARTS, LOOKUP = (
    f"_terms.{name}" for name in ("text", "text_starts", "rows", "row_starts", "lookup")
)
_DOUBLE, _BITS, _NUMBER = struct.Struct(">d"), struct.Struct(">Q"), struct.Struct(">cQH")
_FIELD_BYTES = 12
_EMPTY_LIST, _PAST_EVERY_KIND = b"e", b"z"

Arrays = Callable[[str], Array]
Matcher = Callable[[Arrays, int], Array]
"""From a segment's arrays by name and its number of rows, to a new bool per row."""


@lru_cache(maxsize=256)
def _field(name: str) -> bytes:
    return hashlib.blake2b(name.encode(), digest_size=_FIELD_BYTES).digest()


def _value(value: Scalar) -> bytes:
    if isinstance(value, str):
        return b"s" + value.encode()
    if isinstance(value, bool):
        return b"b1" if value else b"b0"
    # The nearest float and then what it misses, so that large integers stay apart and 1 equals 1.0.
    nearest = value + 0.0
    (bits,) = _BITS.unpack(_DOUBLE.pack(nearest))
    rest = value - int(nearest) if isinstance(value, int) else 0
    return _NUMBER.pack(b"n", bits ^ (2**64 - 1 if nearest < 0 else 2**63), rest + 2**15)


def build(rows: Iterable[Metadata]) -> dict[str, Array]:
    rows_by_term: dict[bytes, list[int]] = defaultdict(list)
    for row, metadata in enumerate(rows):
        for name, value in metadata.items():
            field = _field(name)
            if isinstance(value, str | int | float):
                rows_by_term[field + _value(value)].append(row)
            else:
                for element in set(map(_value, value)) or [_EMPTY_LIST]:
                    rows_by_term[field + element].append(row)
    terms = sorted(rows_by_term)
    lists = [rows_by_term[term] for term in terms]
    return {
        TEXT: np.frombuffer(b"".join(terms), np.uint8),
        TEXT_STARTS: np.cumsum([0, *map(len, terms)]).astype("<u4"),
        ROWS: np.fromiter(chain.from_iterable(lists), "<u2"),
        ROW_STARTS: np.cumsum([0, *map(len, lists)]).astype("<u4"),
        LOOKUP: np.sort(_hashes(terms) | np.arange(len(terms), dtype="<u8")),
    }


def _hashes(terms: list[bytes]) -> Array:
    """In the upper half of a word, whose lower half is for a term's number."""
    return np.array([zlib.crc32(term) << 32 for term in terms], "<u8")


def matcher(tree: Filter) -> Matcher:
    if isinstance(tree, OneOf):
        return _equal(_field(tree.field), tree.values)
    if isinstance(tree, Exists):
        return _between(_field(tree.field), _field(tree.field) + _PAST_EVERY_KIND)
    if isinstance(tree, Range):
        return _range(_field(tree.field), tree.bounds)
    if isinstance(tree, Not):
        opposite = matcher(tree.part)
        return lambda arrays, rows: ~opposite(arrays, rows)
    parts, is_and = list(map(matcher, tree.parts)), isinstance(tree, And)

    def match(arrays: Arrays, rows: int) -> Array:
        mask = np.full(rows, is_and)
        for part in parts:
            checkpoint()
            (np.logical_and if is_and else np.logical_or)(mask, part(arrays, rows), out=mask)
        return mask

    return match


def _span(field: bytes, bound: Bound) -> tuple[bytes, bytes]:
    """The first term within a bound, and the first past it. A zero byte makes the very next term."""
    value = _value(time.clock_text() if (time := time_in(bound.value)) else bound.value)
    edge = field + value + b"\0" * (bound.inclusive == bound.is_upper)
    return (field + value[:1], edge) if bound.is_upper else (edge, field + bytes([value[0] + 1]))


def _days_around(field: bytes, earliest: int, latest: int) -> tuple[bytes, bytes]:
    """The span of every term that could be a time from the one second to the other, in any zone."""
    return field + _value(day_text(earliest // DAY - 1)), field + _value(day_text(latest // DAY + 2))


def _term_reader(arrays: Arrays) -> Callable[[int], bytes]:
    text, starts = arrays(TEXT).data, arrays(TEXT_STARTS).item
    return lambda number: text[starts(number) : starts(number + 1)].tobytes()


def _mark(mask: Array, arrays: Arrays, first: int, stop: int) -> None:
    starts = arrays(ROW_STARTS)
    mask[arrays(ROWS)[starts[first] : starts[stop]].astype(np.intp)] = True


def _mark_each(mask: Array, arrays: Arrays, first: int, chosen: Array) -> None:
    """`chosen` has a bool for each term from `first` on."""
    starts = arrays(ROW_STARTS)[first : first + len(chosen) + 1]
    mask[arrays(ROWS)[starts[0] : starts[-1]][np.repeat(chosen, np.diff(starts))]] = True


def _numbers(arrays: Arrays, low: bytes, high: bytes) -> tuple[int, int]:
    """Of the first term from `low` on, and of the first from `high` on."""
    term, numbers = _term_reader(arrays), range(len(arrays(LOOKUP)))
    return bisect_left(numbers, low, key=term), bisect_left(numbers, high, key=term)


def _times(arrays: Arrays, first: int, stop: int) -> time_terms.Times:
    starts = arrays(TEXT_STARTS)[first : stop + 1].astype(np.intp)
    return time_terms.read(arrays(TEXT), starts[:-1] + _FIELD_BYTES + 1, starts[1:])


def _exact_times(arrays: Arrays, first: int, chosen: Array) -> Iterator[tuple[int, Time]]:
    """The chosen terms' times with their fractions, by their places in `chosen`."""
    term = _term_reader(arrays)
    for at in np.flatnonzero(chosen).tolist():
        if time := time_in(term(first + at)[_FIELD_BYTES + 1 :].decode()):
            yield at, time


def _between(low: bytes, high: bytes) -> Matcher:
    def match(arrays: Arrays, rows: int) -> Array:
        mask = np.zeros(rows, bool)
        _mark(mask, arrays, *_numbers(arrays, low, high))
        return mask

    return match


def _range(field: bytes, bounds: Sequence[Bound]) -> Matcher:
    if not any(time_in(bound.value) for bound in bounds):
        lows, highs = zip(*(_span(field, bound) for bound in bounds), strict=True)
        return _between(max(lows), min(highs))

    def match(arrays: Arrays, rows: int) -> Array:
        mask, (first, stop) = np.zeros(rows, bool), _numbers(arrays, field + b"s", field + b"t")
        within = np.logical_and.reduce([_within(arrays, field, bound) for bound in bounds])
        _mark_each(mask, arrays, first, within[first:stop])
        return mask

    return match


def _within(arrays: Arrays, field: bytes, bound: Bound) -> Array:
    """A bool for each term: by its place, or by its time if that is near the bound's."""
    within = np.zeros(len(arrays(LOOKUP)), bool)
    within[slice(*_numbers(arrays, *_span(field, bound)))] = True
    if time := time_in(bound.value):
        first, stop = _numbers(arrays, *_days_around(field, time.seconds, time.seconds))
        near = _times(arrays, first, stop)
        are_instants = near.has_zone & (time.offset is not None)
        later = np.where(are_instants, near.seconds - time.seconds, near.clock - time.clock)
        for at, tied in _exact_times(arrays, first, near.is_time & (later == 0)):
            later[at] = tied.compared_to(time)
        inward = -later if bound.is_upper else later
        np.copyto(within[first:stop], inward >= 0 if bound.inclusive else inward > 0, where=near.is_time)
    return within


def _equal(field: bytes, values: Sequence[Scalar]) -> Matcher:
    read = [(value, time_in(value)) for value in values]
    others = _one_of({field + _value(value) for value, time in read if not time})
    if not (times := [time for _, time in read if time]):
        return others
    identities, seconds = {time.identity for time in times}, sorted(time.seconds for time in times)

    def match(arrays: Arrays, rows: int) -> Array:
        first, stop = _numbers(arrays, *_days_around(field, seconds[0], seconds[-1]))
        mask, equal = others(arrays, rows), np.zeros(stop - first, bool)
        for at, time in _exact_times(arrays, first, np.isin(_times(arrays, first, stop).seconds, seconds)):
            equal[at] = time.identity in identities
        _mark_each(mask, arrays, first, equal)
        return mask

    return match


def _one_of(terms: set[bytes]) -> Matcher:
    hashes = np.sort(_hashes(list(terms)))
    bounds = np.stack([hashes, hashes | np.uint64(2**32 - 1)])

    def match(arrays: Arrays, rows: int) -> Array:
        mask, term, lookup = np.zeros(rows, bool), _term_reader(arrays), arrays(LOOKUP)
        spans = lookup.searchsorted(bounds)
        for first, stop in spans[:, spans[0] < spans[1]].T.tolist():
            for word in lookup[first:stop].tolist():
                if term(number := word % 2**32) in terms:
                    _mark(mask, arrays, number, number + 1)
        return mask

    return match


def outermost(arrays: Arrays, live: Array) -> Iterator[int]:
    """Live rows, among which are those with the least and the greatest value of each field and kind."""
    term, numbers, first = _term_reader(arrays), range(len(arrays(LOOKUP))), 0
    while first < len(numbers):
        checkpoint()
        field, kind = term(first)[:_FIELD_BYTES], term(first)[_FIELD_BYTES]
        stop = bisect_left(numbers, field + bytes([kind + 1]), first, key=term)
        starts = arrays(ROW_STARTS)[first : stop + 1]
        rows = arrays(ROWS)[starts[0] : starts[-1]]
        in_order = live[rows]
        if kind == ord("s") and (times := _times(arrays, first, stop)).is_time.any():
            timed = in_order & np.repeat(times.is_time, np.diff(starts))
            if len(seconds := np.repeat(times.seconds, np.diff(starts))[timed]):
                terms = np.repeat(np.arange(first, stop), np.diff(starts))[timed]
                ends = np.flatnonzero((seconds == seconds.min()) | (seconds == seconds.max()))
                yield from rows[timed][ends[np.unique(terms[ends], return_index=True)[1]]].tolist()
            in_order &= ~timed
        rows, first = rows[in_order], stop
        yield from rows[:1].tolist() + rows[-1:].tolist()


def listed(arrays: Arrays, live: Array) -> list[tuple[bytes, int]]:
    """Every (term, row) of the live rows."""
    term, rows = _term_reader(arrays), arrays(ROWS)
    numbers = np.repeat(np.arange(len(arrays(LOOKUP))), np.diff(arrays(ROW_STARTS)))
    return list(zip(map(term, numbers[live[rows]].tolist()), rows[live[rows]].tolist(), strict=True))
