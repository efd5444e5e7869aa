"""One snapshot of the rows. A *position* numbers those of the segments and the tail, dead ones included."""

import ctypes
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from palettedb_storage import blocks, layout
from palettedb_storage.blocks import Blocks
from palettedb_storage.formats import CURRENT, Format
from palettedb_storage.layout import BLOCKS, SERIALS, Array, Entry, address_of
from palettedb_storage.manifest import Features
from palettedb_storage.mapping import Map, Transaction
from palettedb_storage.records import Records
from palettedb_storage.revision import Joint, Part, Revision

# To verify an array is to read it all. Past both of these, one that searches only skim is left unread.
MANY_ROWS, LONG_ARRAY_BYTES = 8192, 2**17


class Reader(Records):
    """Arrays and addresses that it gives are valid only until its transaction ends."""

    def __init__(
        self,
        txn: Transaction,
        map: Map,
        features: Features,
        known: Revision | None,
        thorough: bool = True,
        format: Format = CURRENT,
    ) -> None:
        """Unless it is `thorough`, it lets searches skim long arrays unverified."""
        super().__init__(txn, map, format)
        self._features, self._is_thorough = features, thorough
        packed = bytes(self.raw("state", layout.MANIFEST) or b"")
        if (zeros := self.raw("state", layout.ANCHOR)) is None:
            raise self.damaged("the value 'anchor' is missing")
        anchor = address_of(np.frombuffer(zeros, np.uint8))
        is_current = known is not None and known.packed == packed and known.is_of(self, anchor)
        self.revision = known if known and is_current else Revision(self, packed, anchor, known)
        self.generation = self.revision.generation

    def array(self, part: Part, name: str) -> Array:
        """A read-only column or index array."""
        array = part.arrays.get(name)
        if array is None:
            for loaded_name, loaded in self._load(part, name).items():
                loaded.flags.writeable = False
                part.arrays.setdefault(loaded_name, loaded)  # the first of two racing threads wins
            array = part.arrays[name]
        return array

    def _load(self, part: Part, name: str) -> dict[str, Array]:
        schema = self.generation.schema
        if name == BLOCKS and part.group is not None:
            return {name: self.stored_blocks(part.group)}
        if name == BLOCKS:
            serials = self.array(part, SERIALS).tolist()
            return {name: blocks.listed(self.record_value(serial).later for serial in serials)}
        if part.group is not None:
            if (skimmed := self._unverified_view(part.group, name)) is not None:
                part.unverified.add(name)
                return {name: skimmed}
            array = self.stored_array(part.group, name)
            # A small value lies among others in a page, which any write may move.
            return {name: array if array.nbytes >= self.map.geometry.page_bytes else array.copy()}
        if name == SERIALS or name in schema.names:
            serials, packed = self.tail_rows()
            rows = np.frombuffer(packed, schema.dtype)
            return {SERIALS: np.array(serials, np.int64)} | {each: rows[each].copy() for each in schema.names}
        feature = name.partition(".")[0]
        # Copies are writable, as a merge's columns are, so that kernels compile for one type of array.
        columns = {each: self.array(part, each).copy() for each in schema.columns_of(feature)}
        built = self._features.build(feature, columns, self.generation.palettes)
        return {each: np.ascontiguousarray(array) for each, array in built.items()}

    def _unverified_view(self, group: int, name: str) -> Array | None:
        """A view that has touched only its header, where LMDB's `get` would read every page."""
        if (
            self._is_thorough
            or self.revision.sealed_rows <= MANY_ROWS
            or not self._features.may_be_unverified(name.partition("#")[0])
        ):
            return None
        anchor = self.pages.extent("state", layout.ANCHOR)
        found = self.pages.extent("arrays", layout.array_key(group, name))
        if not anchor or not found or found.length <= LONG_ARRAY_BYTES:
            return None
        address = self.revision.anchor - anchor.offset + found.offset
        value = (ctypes.c_char * (found.length - layout.CHECKSUM_BYTES)).from_address(address)
        with suppress(ValueError, TypeError, SyntaxError):  # a damaged header, which verifying will report
            array = layout.unpack_array(memoryview(value))
            schema = self.generation.schema
            if name not in schema.names or np.dtype((array.dtype, array.shape[1:])) == schema.dtype[name]:
                return array
        return None

    def table(self, name: str, only_loose: bool = False) -> Array:
        """int64 (part, 2): the address and the length of an array in each part, or in each loose one."""
        revision, key = self.revision, (name, only_loose)
        table = revision.tables.get(key)
        if table is None:
            parts, count = revision.parts, len(revision.sealed.groups)
            if (sealed := revision.sealed.tables.get(key)) is None:
                numbers = revision.sealed.loose if only_loose else range(count)
                sealed = revision.sealed.tables[key] = self._places((parts[n], name) for n in numbers)
            tail = self._places((part, name) for part in parts[count:])
            table = revision.tables[key] = np.concatenate([sealed, tail])
        return table

    def joint_table(self, joint: Joint, name: str) -> Array:
        """int64 (chunk, 2): the address and the length of each chunk of a joint index's array, if any."""
        if (table := joint.tables.get(name)) is None:
            part = self.revision.joint_parts[joint.index.group]
            numbers = range(joint.index.chunks.get(name, 0))
            table = joint.tables[name] = self._places((part, layout.chunk_name(name, n)) for n in numbers)
        return table

    def _places(self, arrays: Iterable[tuple[Part, str]]) -> Array:
        places = []
        for part, name in arrays:
            if name not in part.places:
                array = self.array(part, name)
                part.places[name] = address_of(array), len(array)
            places.append(part.places[name])
        return np.array(places, np.int64).reshape(-1, 2)

    def flags(self, name: str) -> Array | None:
        """A column of booleans at every position, or None if none is set. It is shared."""
        revision = self.revision
        if name not in revision.flags:
            for part in revision.parts:
                if name not in part.has_any:
                    part.has_any[name] = bool(self.array(part, name).any())
            is_any = any(part.has_any[name] for part in revision.parts)
            columns = [self.array(part, name) for part in revision.parts if is_any]
            revision.flags[name] = np.concatenate(columns) if is_any else None
        return revision.flags[name]

    def blocks(self) -> Blocks | None:
        """None if every record has one row."""
        revision = self.revision
        if revision.blocks is None and revision.manifest.later_frames:
            parts = zip(revision.parts, revision.bounds, strict=False)
            found = np.concatenate(
                [self.array(part, BLOCKS) + np.array([start, 0, 0]) for part, start in parts]
            )
            heads, firsts, lengths = found[revision.live[found[:, 0]]].T
            if lengths.sum() != revision.manifest.later_frames:
                raise self.damaged("the segments do not list the frames that the manifest counts")
            revision.blocks = Blocks(heads, self._positions_of(firsts), lengths)
        return revision.blocks

    def _positions_of(self, serials: Array) -> Array:
        revision, positions = self.revision, np.empty_like(serials)
        numbers = np.searchsorted(revision.lasts, serials)
        for number in np.unique(numbers).tolist():
            own, column = numbers == number, self.array(revision.parts[number], SERIALS)
            positions[own] = revision.bounds[number] + column.searchsorted(serials[own])
        return positions

    def _locate(self, position: int) -> tuple[Part, int]:
        bounds = self.revision.bounds
        number = bisect_right(bounds, position) - 1
        return self.revision.parts[number], position - bounds[number]

    def serial_at(self, position: int) -> int:
        part, row = self._locate(position)
        serial: int = self.array(part, SERIALS).item(row)
        return serial

    def serials(self, mask: Array) -> Array:
        """The serials, in rising order, of the positions where the mask is true."""
        parts = zip(self.revision.parts, self.revision.bounds, strict=False)
        found = [self.array(part, SERIALS)[mask[start : start + part.rows]] for part, start in parts]
        return np.concatenate([np.empty(0, np.int64), *found])

    def position_of(self, serial: int) -> int:
        """The position of a live serial, or else of the next row."""
        revision = self.revision
        number = bisect_left(revision.lasts, serial)
        if number == len(revision.parts):
            return revision.bounds[-1]
        return revision.bounds[number] + int(self.array(revision.parts[number], SERIALS).searchsorted(serial))

    def row(self, position: int, names: Iterable[str]) -> dict[str, Array]:
        """A copy of some of a row's columns."""
        part, row = self._locate(position)
        return {name: self._verified_column(part, name)[row, ...].copy() for name in names}

    def _verified_column(self, part: Part, name: str) -> Array:
        """However long it is."""
        column = self.array(part, name)
        if name in part.unverified:
            self.stored_array(part.group or 0, name)
            part.unverified.discard(name)
        return layout.full_column(column, part.rows)

    def frame(self, serial: int) -> Entry:
        """One row. If it is the head of many, a writer can `put` it back without the others."""
        (record, stated, later), (part, at) = (
            self.record_value(serial),
            self._locate(self.position_of(serial)),
        )
        row = b"".join(
            [
                self._verified_column(part, name)[at : at + 1].tobytes()
                for name in self.generation.schema.names
            ]
        )
        extras = {name: self._extra(serial, name, *each) for name, each in stated.items()}
        return Entry(record, self.thumbnail(serial), row, extras, later_of=record.id if later else "")

    def entry(self, serial: int) -> Entry:
        """The whole record with this head."""
        if not (head := self.frame(serial)).later_of:
            return head
        return head._replace(later=tuple(map(self.frame, self.record_value(serial).later)), later_of="")

    def heads_since(self, serial: int = 0) -> list[int]:
        """The serials of the records written from that one on, in order."""
        first = self.position_of(serial)
        live = first + np.flatnonzero(self.revision.live[first:])
        serials = map(self.serial_at, live.tolist())
        return list(filter(self.id, serials) if self.revision.manifest.later_frames else serials)
