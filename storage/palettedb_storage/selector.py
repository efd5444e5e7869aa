"""The rows and the ids that a filter selects."""

import threading
from collections import OrderedDict
from functools import partial
from typing import NamedTuple

import numpy as np

from palettedb_core.fields import extremes
from palettedb_core.filters import Filter
from palettedb_core.records import Scalar
from palettedb_storage import terms
from palettedb_storage.layout import ID_KEY_BYTES, SERIALS, Array, id_key, number_of
from palettedb_storage.reader import Reader

_REMEMBERED = 16
_FEW_MATCHES = 8192  # up to this many, to sort them is quicker than to walk all ids


class _Selection(NamedTuple):
    """Its parts go stale one by one: `allowed` with any write, `in_sealed` with a new segment."""

    revision: int
    allowed: Array
    allowed_count: int
    groups: list[int]
    in_sealed: Array
    in_tail: dict[int, bool]


class Selector:
    """Remembers the masks of the latest filters."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: OrderedDict[str, _Selection] = OrderedDict()

    def allowed(self, reader: Reader, tree: Filter | None) -> tuple[Array, int]:
        """A shared bool per position, true in the rows of live records that match, and how many are."""
        if tree is None:
            return reader.revision.live, reader.revision.live_rows
        key = repr(tree)
        selection = self._latest.get(key)
        if selection is None or selection.revision != reader.revision.manifest.revision:
            selection = _select(reader, terms.matcher(tree), selection)
        with self._lock:
            self._latest[key] = selection
            self._latest.move_to_end(key)
            if len(self._latest) > _REMEMBERED:
                self._latest.popitem(last=False)
        return selection.allowed, selection.allowed_count

    def heads(self, reader: Reader, tree: Filter | None) -> Array:
        """`allowed`, in each record's first row alone."""
        allowed = self.allowed(reader, tree)[0]
        return blocks.only_heads(allowed) if (blocks := reader.blocks()) else allowed

    def count(self, reader: Reader, tree: Filter | None) -> int:
        """How many records match."""
        return reader.revision.count if tree is None else int(np.count_nonzero(self.heads(reader, tree)))

    def ids(self, reader: Reader, tree: Filter | None, after: str | None, limit: int) -> list[str]:
        """Up to `limit` matching ids in the order of their keys, starting past `after`."""
        past = b"" if after is None else id_key(after)
        wanted = None if tree is None else reader.serials(self.heads(reader, tree))
        if wanted is not None and len(wanted) <= _FEW_MATCHES:
            keyed = sorted((id_key(id), id) for id in map(reader.id, wanted.tolist()))
            return [id for key, id in keyed if key > past][:limit]
        found: list[str] = []
        while len(found) < limit and (keys := reader.keys_from("ids", past + b"\0", limit)):
            page, past = [(key, number_of(reader.value("ids", key))) for key in keys], keys[-1]
            if wanted is not None:
                serials = np.array([serial for _, serial in page], np.int64)
                matches = wanted.take(wanted.searchsorted(serials), mode="clip") == serials
                page = [page[number] for number in np.flatnonzero(matches)]
            found += [key.decode() if len(key) <= ID_KEY_BYTES else reader.id(serial) for key, serial in page]
        return found[:limit]

    def fields(self, reader: Reader) -> dict[str, list[Scalar]]:
        """A term has only a hash of its field's name, so the records that hold the extremes are read."""
        revision = reader.revision
        wanted = np.arange(len(revision.live)) >= revision.sealed_rows
        for part, start in zip(revision.parts[: len(revision.sealed.groups)], revision.bounds, strict=False):
            for row in terms.outermost(partial(reader.array, part), revision.live[start : start + part.rows]):
                wanted[start + row] = True
        return extremes(map(reader.metadata, reader.serials(wanted).tolist()))


def _select(reader: Reader, match: terms.Matcher, earlier: _Selection | None) -> _Selection:
    revision = reader.revision
    groups, end = revision.sealed.groups, revision.sealed_rows
    if earlier and earlier.groups == groups:
        in_sealed = earlier.in_sealed
    else:
        masks = [match(partial(reader.array, part), part.rows) for part in revision.parts[: len(groups)]]
        in_sealed = np.concatenate([np.empty(0, bool), *masks])

    # The metadata under a serial never changes, so only the tail's new rows need a look.
    serials = reader.array(revision.parts[-1], SERIALS).tolist() if end < len(revision.live) else []
    known = dict(earlier.in_tail) if earlier else {}
    if new := [serial for serial in serials if serial not in known]:
        arrays = terms.build(map(reader.metadata, new))
        known.update(zip(new, match(arrays.__getitem__, len(new)).tolist(), strict=True))
    in_tail = {serial: known[serial] for serial in serials}

    allowed = np.empty(len(revision.live), bool)
    np.logical_and(in_sealed, revision.live[:end], out=allowed[:end])
    allowed[end:] = list(in_tail.values())
    if blocks := reader.blocks():
        allowed = blocks.joined(allowed)
    count = int(np.count_nonzero(allowed))
    return _Selection(revision.manifest.revision, allowed, count, groups, in_sealed, in_tail)
