"""Reads the arrays of the segments that a joint index is built from."""

import os
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from palettedb_core.cancellation import checkpoint
from palettedb_storage import files, layout
from palettedb_storage.layout import Array
from palettedb_storage.manifest import Manifest, Segment
from palettedb_storage.mapping import Map
from palettedb_storage.records import Records
from palettedb_storage.store import Store

_STEP_BYTES = 2**20


class GoneError(Exception):
    """A member was rewritten before the build had read it."""


class _Place(NamedTuple):
    """Where a verified array's items begin in a map's file, unless it is so small that it is held `whole`."""

    map: Map
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]
    whole: Array | None = None


class StoredMembers:
    """The `Members` of a store. Each read is a transaction of its own, and copies from the file."""

    def __init__(self, store: Store, segments: Sequence[Segment]) -> None:
        self._store, self._groups = store, [each.group for each in segments]
        self.rows = [each.rows for each in segments]
        self._places: dict[tuple[int, str], _Place] = {}
        self._manifest, self._present = b"", set[int]()

    def read(self, member: int, name: str, start: int = 0, stop: int | None = None) -> Array:
        checkpoint()
        with self._store.records(copying=True) as records, files.explaining(records.map.path):
            group, place = self._groups[member], self._places.get((member, name))
            is_there = group in self._groups_in(records)
            if is_there and (place is None or place.map is not records.map):
                place = self._places[member, name] = _verified_place(records, layout.array_key(group, name))
            if place is None:
                raise GoneError
            if place.whole is not None:
                return place.whole[start:stop].copy()
            items = range(place.shape[0])[start:stop]
            out = np.zeros((len(items), *place.shape[1:]), place.dtype)
            if is_there and out.size:
                offset = place.offset + items.start * out[:1].nbytes
                os.preadv(records.map.geometry.descriptor, [out.reshape(-1).view(np.uint8).data], offset)
            return out

    def _groups_in(self, records: Records) -> set[int]:
        if (packed := bytes(records.value("state", layout.MANIFEST))) != self._manifest:
            self._manifest, self._present = packed, {each.group for each in Manifest.unpack(packed).segments}
        return self._present


def _verified_place(records: Records, key: bytes) -> _Place:
    geometry, extent = records.map.geometry, records.pages.extent("arrays", key)
    if extent is None or extent.length < geometry.page_bytes:  # any write may move a small value
        whole = layout.unpack_array(bytes(records.value("arrays", key)))
        return _Place(records.map, 0, whole.dtype, whole.shape, whole)
    checksum, end = zlib.crc32(key), extent.offset + extent.length
    for at in range(extent.offset, end, _STEP_BYTES):
        checksum = zlib.crc32(os.pread(geometry.descriptor, min(_STEP_BYTES, end - at), at), checksum)
    if checksum != layout.CRC_RESIDUE:
        raise records.damaged(f"{layout.describe('arrays', key)} fails its checksum")
    header = os.pread(geometry.descriptor, layout.ARRAY_HEADER_BYTES, extent.offset)
    return _Place(records.map, extent.offset + len(header), *layout.array_type(header))
