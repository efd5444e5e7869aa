"""The changes that one write transaction can make."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from palettedb_storage import layout, terms
from palettedb_storage.environment import Transaction
from palettedb_storage.layout import DEAD, SERIALS, Array, Entry, Tables, array_key, number_key, number_of
from palettedb_storage.manifest import Features, Generation, Manifest, Segment
from palettedb_storage.merging import Merge
from palettedb_storage.records import Records


class Writer(Records):
    """`finish` writes the manifest. It touches no cache, so a failed commit leaves nothing stale."""

    def __init__(
        self,
        txn: Transaction,
        tables: Tables,
        features: Features,
        sizes: Sequence[int],
        manifest: Manifest,
        generation: Generation,
        may_build: bool,
    ) -> None:
        super().__init__(txn, tables)
        self.manifest, self.generation = manifest, generation
        self.has_changed = False
        self.is_seal_due = False
        self._features, self._sizes, self._may_build = features, sizes, may_build
        self._new_rows: dict[int, bytes] = {}
        self._dying: list[int] = []

    def put(self, entry: Entry) -> None:
        """Add or replace. The row must have been made under this generation's basis."""
        txn, tables, serial = self.txn, self.tables, self.manifest.next_serial
        self.manifest.next_serial += 1
        self.has_changed = True
        key = number_key(serial)
        if (old := txn.replace(layout.id_key(entry.record.id), key, tables.ids)) is not None:
            self._forget(number_of(old))
        # Appending leaves full pages behind, where a plain put would leave them half empty.
        txn.put(key, layout.pack_record(entry), append=True, db=tables.records)
        with txn.cursor(tables.thumbnails) as cursor:
            cursor.putmulti(layout.chunks_of(serial, entry.thumbnail), append=True)
            for name, extra in sorted(entry.extras.items()):
                cursor.putmulti(layout.chunks_of_extra(serial, name, extra), append=True)
                self.manifest.extras[name] = self.manifest.extras.get(name, 0) + 1
        self._new_rows[serial] = entry.row

    def delete(self, id: str) -> bool:
        if (serial := self.serial(id)) is None:
            return False
        self.txn.delete(layout.id_key(id), db=self.tables.ids)
        self._forget(serial)
        self.has_changed = True
        return True

    def _forget(self, serial: int) -> None:
        key = number_key(serial)
        self.txn.delete(key, db=self.tables.records)
        chunks = self._delete_all(self.tables.thumbnails, layout.chunk_key(serial, 0)[:-1])
        for name in self.manifest.extras.keys() & map(layout.extra_name, chunks):
            self.manifest.extras[name] -= 1
        if self._new_rows.pop(serial, None) is None and not self.txn.delete(key, db=self.tables.tail):
            self._dying.append(serial)

    def _delete_all(self, table: object, prefix: bytes) -> list[bytes]:
        with self.txn.cursor(table) as cursor:  # type: ignore[arg-type]
            keys = cursor.iternext(values=False) if cursor.set_range(prefix) else ()
            doomed = []
            for key in keys:
                if key[: len(prefix)] != prefix:
                    break
                doomed.append(bytes(key))
        for each in doomed:
            self.txn.delete(each, db=table)  # type: ignore[arg-type]
        return doomed

    def finish(self) -> None:
        self._mark_dead()
        self._store_new_rows()
        self.manifest.revision += 1
        self.txn.put(layout.MANIFEST, self.manifest.pack(), db=self.tables.state)

    def _mark_dead(self) -> None:
        segments = self.manifest.segments
        lasts, dying = [segment.last for segment in segments], defaultdict(list)
        for serial in self._dying:
            dying[bisect_left(lasts, serial)].append(serial)
        for number, serials in dying.items():
            live = self.live_rows(segments[number])
            live[self.stored_array(segments[number].group, SERIALS).searchsorted(serials)] = False
            segments[number] = self.with_live_rows(segments[number], live)

    def with_live_rows(self, segment: Segment, live: Array) -> Segment:
        self.put_arrays(segment.group, {DEAD: np.packbits(~live)})
        return segment._replace(dead=segment.rows - int(np.count_nonzero(live)))

    def _store_new_rows(self) -> None:
        if not self._new_rows:
            return
        is_full = self.tail_count() + len(self._new_rows) >= self._sizes[0]
        if is_full and self._may_build:
            return self.seal()
        self.is_seal_due = is_full
        for serial, row in self._new_rows.items():
            self.txn.put(number_key(serial), row, append=True, db=self.tables.tail)

    def seal(self) -> None:
        """Make segments of the tail and the new rows."""
        tail_serials, packed = self.tail_rows()
        self.txn.drop(self.tables.tail, delete=False)
        serials = np.array([*tail_serials, *self._new_rows], np.int64)
        rows = np.frombuffer(b"".join([packed, *self._new_rows.values()]), self.generation.schema.dtype)
        for start in range(0, len(rows), size := self._sizes[-1]):
            part = slice(start, start + size)
            self.manifest.segments.append(self.write_packed(serials[part], rows[part], self.generation))

    def new_group(self) -> int:
        self.has_changed = True
        self.manifest.next_group += 1
        return self.manifest.next_group - 1

    def put_arrays(self, group: int, arrays: Mapping[str, Array]) -> None:
        for name, array in arrays.items():
            self.txn.put(array_key(group, name), layout.pack_array(array), db=self.tables.arrays)

    def drop_groups(self, groups: Iterable[int]) -> None:
        for group in groups:
            self._delete_all(self.tables.arrays, number_key(group))
            self.has_changed = True

    def write_packed(self, serials: Array, rows: Array, generation: Generation) -> Segment:
        """A new segment, not yet in the manifest, from an array of packed rows."""
        return self._write_segment(serials, lambda name: rows[name].copy(), generation)

    def _write_segment(
        self, serials: Array, column: Callable[[str], Array], generation: Generation
    ) -> Segment:
        group, schema = self.new_group(), generation.schema
        for feature in schema.features:
            columns = {name: column(name) for name in schema.columns_of(feature)}
            if columns:
                self.put_arrays(group, columns)
                self.put_arrays(group, self._features.build(feature, columns, generation.palettes))
        term_arrays = terms.build(map(self.metadata, serials.tolist()))
        self.put_arrays(group, {SERIALS: serials, **term_arrays})
        term_bytes = sum(array.nbytes for array in term_arrays.values())
        return Segment(group, len(serials), 0, int(serials[-1]), term_bytes)

    def merge(self, merge: Merge) -> None:
        sources = self.manifest.segments[merge.start : merge.stop]
        live = [np.flatnonzero(self.live_rows(segment)) for segment in sources]
        firsts = np.cumsum([0, *map(len, live)]).tolist()

        def piece(start: int) -> Segment:
            def column(name: str) -> Array:
                parts = []
                for segment, rows, first in zip(sources, live, firsts, strict=False):
                    taken = rows[max(0, start - first) : max(0, start + merge.size - first)]
                    array = self.stored_array(segment.group, name)
                    parts.append(array if len(taken) == len(array) else array[taken])
                return np.concatenate(parts)

            return self._write_segment(column(SERIALS), column, self.generation)

        self.manifest.segments[merge.start : merge.stop] = map(piece, range(0, firsts[-1], merge.size))
        self.drop_groups(segment.group for segment in sources)

    def set_weights(self, weights: Mapping[str, Mapping[str, float] | None]) -> None:
        """Begin a generation with these methods' weights changed. None restores the defaults."""
        merged = {**self.generation.weights, **weights}
        kept = {method: dict(each) for method, each in merged.items() if each is not None}
        self.manifest.generation += 1
        self.generation = replace(self.generation, number=self.manifest.generation, weights=kept)
        self.txn.put(layout.GENERATION, self.generation.pack(), db=self.tables.state)
        self.has_changed = True

    def set_basis(self, generation: Generation) -> None:
        """Store a generation's schema and palettes. `set_weights` must follow, and begins it."""
        self.generation = replace(generation, basis=self.new_group(), weights=self.generation.weights)
        self.put_arrays(self.generation.basis, generation.palettes)
