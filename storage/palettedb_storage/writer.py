"""The changes that one write transaction can make."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from palettedb_core.errors import unless_damaged
from palettedb_core.records import Metadata
from palettedb_storage import blocks, layout, terms
from palettedb_storage.formats import CURRENT, Format
from palettedb_storage.layout import BLOCKS, DEAD, SERIALS, Array, Entry, array_key, number_key
from palettedb_storage.manifest import Features, Generation, Manifest, Segment
from palettedb_storage.mapping import Map, Transaction
from palettedb_storage.merge_policy import Merge
from palettedb_storage.records import Records


class Writer(Records):
    """`finish` writes the manifest. It touches no cache, so a failed commit leaves nothing stale."""

    _moves_nodes = True

    def __init__(
        self,
        txn: Transaction,
        map: Map,
        features: Features | None,
        sizes: Sequence[int],
        manifest: Manifest,
        generation: Generation,
        may_build: bool,
        format: Format = CURRENT,
    ) -> None:
        """Without `features`, its segments get no index arrays."""
        super().__init__(txn, map, format)
        self.manifest, self.generation = manifest, generation
        self.has_changed = False
        self.is_seal_due = False
        self._features, self._sizes, self._may_build = features, sizes, may_build
        self._new_rows: dict[int, bytes] = {}
        self._dying: list[int] = []
        self._orphans: dict[str, range] = {}  # blocks, by the id that their heads had

    def put(self, entry: Entry) -> None:
        """Add or replace. The rows must have been made under this generation's basis."""
        record = entry.record
        if (old := self.serial(record.id)) is not None:
            self._forget_head(record.id, old)
        if entry.later_of:
            later = self._orphans.pop(entry.later_of)
        else:
            later = range(self.manifest.next_serial, self.manifest.next_serial + len(entry.later))
            self.manifest.later_frames += len(later)
            for frame in entry.later:
                self._append(frame)
        if len(later) != record.frames - 1:
            raise ValueError("an entry does not have the frames that its record counts")
        self.put_value("ids", layout.id_key(record.id), number_key(self._append(entry, later.start)))

    def _append(self, entry: Entry, first_later: int = 0) -> int:
        """One row, under the serial that it gives."""
        if (entry.thumbnail or entry.extras) and not self.generation.schema.thumbnails:
            raise ValueError("a collection without thumbnails was given one")
        serial = self.manifest.next_serial
        self.manifest.next_serial += 1
        self.has_changed = True
        # Appending leaves full pages behind, where a plain put would leave them half empty.
        self.put_value("records", number_key(serial), layout.pack_record(entry, first_later), append=True)
        chunks = layout.chunks_of(serial, entry.thumbnail)
        for name, extra in sorted(entry.extras.items()):
            chunks += layout.chunks_of_extra(serial, name, extra)
            self.manifest.extras[name] = self.manifest.extras.get(name, 0) + 1
        with self.txn.cursor(self.tables.thumbnails) as cursor:
            if cursor.putmulti(chunks, append=True)[1] != len(chunks):
                raise self.damaged("the table thumbnails has a key out of order")
        self._new_rows[serial] = entry.row
        return serial

    def delete(self, id: str) -> bool:
        if (serial := self.serial(id)) is None:
            return False
        self._delete("ids", layout.id_key(id))
        self._forget_head(id, serial)
        self.has_changed = True
        return True

    def _forget_head(self, id: str, serial: int) -> None:
        """Its later frames wait until `finish`, for a `put` that takes them over."""
        later = self._later_of(serial) if self.manifest.later_frames else range(0)
        self._forget(serial)
        if later is None:
            self._forget_block(self._unowned_frames())
        elif later and self._orphans.setdefault(id, later) != later:
            self._forget_block(later)

    def _later_of(self, serial: int) -> range | None:
        """None if its record is damaged."""
        with unless_damaged():
            return self.record_value(serial).later
        return None

    def _unowned_frames(self) -> list[int]:
        """It reads every record, which is the price of deleting a damaged one."""
        frames, owned = set[int](), {serial for later in self._orphans.values() for serial in later}
        for serial in map(layout.number_of, self.keys("records")):
            with unless_damaged():
                record, _, later = self.record_value(serial)
                owned.update(later)
                frames.update(() if record.id else [serial])
        return sorted(frames - owned)

    def _forget_block(self, later: Sequence[int]) -> None:
        self.manifest.later_frames -= len(later)
        for serial in later:
            self._forget(serial)

    def _forget(self, serial: int) -> None:
        key = number_key(serial)
        self._delete("records", key)
        chunks = self._delete_all("thumbnails", layout.chunk_key(serial, 0)[:-1])
        for name in self.manifest.extras.keys() & map(layout.extra_name, chunks):
            self.manifest.extras[name] -= 1
        if self._new_rows.pop(serial, None) is None and not self._delete("tail", key):
            self._dying.append(serial)

    def _delete(self, table: str, key: bytes) -> bool:
        self.pages.validate(table, key, to_delete=True, is_whole_key=True)
        return self.txn.delete(key, db=getattr(self.tables, table))

    def _delete_all(self, table: str, prefix: bytes) -> list[bytes]:
        self.pages.validate(table, prefix, to_delete=True)
        doomed = self.keys(table, prefix)
        for key in doomed:
            self.txn.delete(key, db=getattr(self.tables, table))
        return doomed

    def empty_tail(self) -> None:
        self.pages.validate("tail")
        self.txn.drop(self.tables.tail, delete=False)

    def finish(self) -> None:
        while self._orphans:
            self._forget_block(self._orphans.popitem()[1])
        self._mark_dead()
        self._store_new_rows()
        self.manifest.revision += 1
        self.put_value("state", layout.MANIFEST, self.manifest.pack())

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
            self.put_value("tail", number_key(serial), row, append=True)

    def seal(self) -> None:
        """Make segments of the tail and the new rows."""
        tail_serials, packed = self.tail_rows()
        self.empty_tail()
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
            self.put_value("arrays", array_key(group, name), layout.pack_array(array))

    def drop_groups(self, groups: Iterable[int]) -> None:
        for group in groups:
            self._delete_all("arrays", number_key(group))
            self.has_changed = True

    def drop_arrays(self, group: int, most: int) -> int:
        """Deletes some of a group's, and counts them."""
        keys = self.keys_from("arrays", prefix := number_key(group), most)
        return sum(self._delete("arrays", key) for key in keys if key.startswith(prefix))

    def write_packed(self, serials: Array, rows: Array, generation: Generation) -> Segment:
        """A new segment, not yet in the manifest, from an array of packed rows."""
        return self._write_segment(serials, lambda name: rows[name].copy(), generation)

    def _write_segment(
        self, serials: Array, column: Callable[[str], Array], generation: Generation
    ) -> Segment:
        group, schema = self.new_group(), generation.schema
        for feature in schema.features:
            columns = {name: column(name) for name in schema.columns_of(feature)}
            self.put_arrays(group, columns)
            if columns and self._features:
                self.put_arrays(group, self._features.build(feature, columns, generation.palettes))
        later: list[range] = []
        term_arrays = terms.build(self._metadata_of(serials.tolist(), later))
        self.put_arrays(group, {SERIALS: serials, **term_arrays})
        if any(later):
            self.put_arrays(group, {BLOCKS: blocks.listed(later)})
        term_bytes = sum(array.nbytes for array in term_arrays.values())
        return Segment(group, len(serials), 0, int(serials[-1]), term_bytes)

    def _metadata_of(self, serials: list[int], later: list[range]) -> Iterator[Metadata]:
        """It adds each row's later frames to a list as it goes, so that a record is parsed once."""
        for serial in serials:
            is_dead = self.raw("records", number_key(serial)) is None  # a rebuild's row may have died
            value = None if is_dead else self.record_value(serial)
            later.append(value.later if value else range(0))
            yield value.record.metadata if value else {}

    def merge(self, merge: Merge) -> None:
        sources = self.manifest.segments[merge.start : merge.stop]
        self.manifest.segments[merge.start : merge.stop] = self.rewritten(self, sources, merge.size)
        self.drop_groups(segment.group for segment in sources)

    def rewritten(self, origin: Records, sources: Sequence[Segment], size: int) -> list[Segment]:
        """The live rows as new segments of `size` rows and a remainder. What it copies is verified."""
        live = [np.flatnonzero(origin.live_rows(segment)) for segment in sources]
        firsts = np.cumsum([0, *map(len, live)]).tolist()

        def piece(start: int) -> Segment:
            def column(name: str) -> Array:
                parts = []
                for segment, rows, first in zip(sources, live, firsts, strict=False):
                    taken = rows[max(0, start - first) : max(0, start + size - first)]
                    array = layout.full_column(origin.stored_array(segment.group, name), segment.rows)
                    parts.append(array if len(taken) == len(array) else array[taken])
                return np.concatenate(parts)

            return self._write_segment(column(SERIALS), column, self.generation)

        return list(map(piece, range(0, firsts[-1], size)))

    def set_weights(self, weights: Mapping[str, Mapping[str, float] | None]) -> None:
        """Begin a generation with these methods' weights changed. None restores the defaults."""
        merged = {**self.generation.weights, **weights}
        kept = {method: dict(each) for method, each in merged.items() if each is not None}
        self.manifest.generation += 1
        self.generation = replace(self.generation, number=self.manifest.generation, weights=kept)
        self.put_value("state", layout.GENERATION, self.generation.pack())
        self.has_changed = True

    def set_basis(self, generation: Generation) -> None:
        """Store a generation's schema and palettes. `set_weights` must follow, and begins it."""
        self.generation = replace(generation, basis=self.new_group(), weights=self.generation.weights)
        self.put_arrays(self.generation.basis, generation.palettes)
