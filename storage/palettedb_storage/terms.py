"""A segment's metadata as sorted terms with their rows, and filters as masks over those rows.

A term is a hash of the field's name, a letter for the value's kind, and the value in bytes that sort
as it does. So a range of values is a range of terms, whose rows lie side by side.
"""

import hashlib
import struct
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain

import numpy as np

from palettedb_core.cancellation import checkpoint
from palettedb_core.filters import And, Exists, Filter, Not, OneOf, Range
from palettedb_core.records import Metadata, Scalar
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
        return _one_of({_field(tree.field) + _value(value) for value in tree.values})
    if isinstance(tree, Exists):
        return _between(_field(tree.field), _field(tree.field) + _PAST_EVERY_KIND)
    if isinstance(tree, Range):
        return _between(*_span(tree))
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


def _span(tree: Range) -> tuple[bytes, bytes]:
    """The first term in the range, and the first past it. A zero byte makes the very next term."""
    field, low, high = _field(tree.field), tree.low, tree.high
    kind = next(_value(bound.value)[0] for bound in (low, high) if bound)
    return (
        field + (_value(low.value) + b"\0" * (not low.inclusive) if low else bytes([kind])),
        field + (_value(high.value) + b"\0" * high.inclusive if high else bytes([kind + 1])),
    )


def _term_reader(arrays: Arrays) -> Callable[[int], bytes]:
    text, starts = arrays(TEXT).data, arrays(TEXT_STARTS).item
    return lambda number: text[starts(number) : starts(number + 1)].tobytes()


def _mark(mask: Array, arrays: Arrays, first: int, stop: int) -> None:
    starts = arrays(ROW_STARTS)
    mask[arrays(ROWS)[starts[first] : starts[stop]].astype(np.intp)] = True


def _between(low: bytes, high: bytes) -> Matcher:
    def match(arrays: Arrays, rows: int) -> Array:
        mask, term, numbers = np.zeros(rows, bool), _term_reader(arrays), range(len(arrays(LOOKUP)))
        _mark(mask, arrays, bisect_left(numbers, low, key=term), bisect_left(numbers, high, key=term))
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
    """For each field and kind, a live row with its least value and one with its greatest."""
    term, numbers, first = _term_reader(arrays), range(len(arrays(LOOKUP))), 0
    while first < len(numbers):
        checkpoint()
        field, kind = term(first)[:_FIELD_BYTES], term(first)[_FIELD_BYTES]
        stop = bisect_left(numbers, field + bytes([kind + 1]), first, key=term)
        rows = arrays(ROWS)[arrays(ROW_STARTS)[first] : arrays(ROW_STARTS)[stop]]
        rows, first = rows[live[rows]], stop
        yield from rows[:1].tolist() + rows[-1:].tolist()


def listed(arrays: Arrays, live: Array) -> list[tuple[bytes, int]]:
    """Every (term, row) of the live rows."""
    term, rows = _term_reader(arrays), arrays(ROWS)
    numbers = np.repeat(np.arange(len(arrays(LOOKUP))), np.diff(arrays(ROW_STARTS)))
    return list(zip(map(term, numbers[live[rows]].tolist()), rows[live[rows]].tolist(), strict=True))
