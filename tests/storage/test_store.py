"""The store against a dictionary, and at the sizes where it seals, merges and reuses space."""

import ctypes
import random
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import filter_reference
from palettedb_core import StorageError, filters
from palettedb_storage import layout, merge_policy
from palettedb_storage.manifest import Segment
from palettedb_storage.rebuild import rebuild, sole_rebuilder
from plain_store import WIDE, column, delete, open_store, problems, put

SMALL = (3, 8, 20)
ids = st.sampled_from([*map(str, range(40)), "a/b", "é" * 224, "é" * 300, "é" * 300 + "x"])
batches = st.lists(st.tuples(ids, filter_reference.metadata), min_size=1, max_size=12)


def extras(number):
    lengths = {"fine": (0, 10, 483, 3000, 4080, 25_000)[number % 6], "fine.er": 700}
    return {name: random.Random(number).randbytes(lengths[name]) for name in list(lengths)[: number % 5]}


class AgainstADictionary(RuleBasedStateMachine):
    """Two handles take turns to write, so each must notice what its caches have missed."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.stores = [self.opened(), self.opened()]
        self.model, self.wheres, self.number = {}, [{"a": {"exists": True}}], 0

    def opened(self):
        return open_store(Path(self.folder.name), SMALL)

    def teardown(self):
        for store in self.stores:
            store.close()
        self.folder.cleanup()

    @rule(batch=batches, turn=st.booleans())
    def add(self, batch, turn):
        entries = [self.made(id, metadata) for id, metadata in batch]
        put(self.stores[turn], entries)
        self.model |= {entry.record.id: entry for entry in entries}

    def made(self, id, metadata):
        """Some have later frames, enough to span several segments."""
        later = tuple(self.row("", {}) for _ in range((0, 0, 1, 0, 0, 11, 0)[self.number % 7]))
        head = self.row(id, metadata)
        return head._replace(record=head.record._replace(frames=1 + len(later)), later=later)

    def row(self, id, metadata):
        n = self.number = self.number + 1
        return self.stores[0].features.entry(
            id, n, metadata, facts={"n": n} if n % 2 else {}, extras=extras(n)
        )

    @rule(pair=st.lists(ids, min_size=2, max_size=2, unique=True), metadata=filter_reference.metadata)
    def swap_heads(self, pair, metadata):
        """Each takes the other's id and new metadata, and keeps its own frames where they are."""
        store, new_ids = self.stores[1], dict(zip(pair, pair[::-1], strict=True))
        with store.read() as reader:
            heads = {id: reader.frame(reader.serial(id)) for id in pair if id in self.model}
            before = reader.revision.manifest.next_serial
        whole = {id: self.model.pop(id) for id in heads}
        with store.write() as writer:
            assert all(map(writer.delete, heads))
            for id, head in heads.items():
                record = head.record._replace(id=new_ids[id], metadata=metadata)
                writer.put(head._replace(record=record))
                self.model[record.id] = whole[id]._replace(record=record)
        assert writer.manifest.next_serial == before + len(heads)

    @rule(doomed=st.lists(ids, max_size=15), turn=st.booleans())
    def remove(self, doomed, turn):
        existed = sum(self.model.pop(id, None) is not None for id in doomed)
        assert delete(self.stores[turn], doomed) == existed

    @rule(batch=batches)
    def abandon_a_write(self, batch):
        with pytest.raises(KeyboardInterrupt), self.stores[0].write() as writer:
            for id, metadata in batch:
                writer.put(self.stores[0].features.entry(id, 0, metadata))
            writer.finish()
            raise KeyboardInterrupt

    @rule(batch=batches, doomed=st.lists(ids, max_size=5))
    def rebuild_during_writes(self, batch, doomed):
        store, meanwhile = self.stores[0], [lambda: self.add(batch, 1), lambda: self.remove(doomed, 1)]
        old = store.generation()
        with sole_rebuilder(store, wait=False):
            rebuild(
                store,
                replace(old, palettes={"plain.palette": old.palettes["plain.palette"] + 1}),
                lambda generation: {},
                lambda entries: [entry.row for entry in entries],
                lambda done, total: meanwhile and meanwhile.pop()(),
            )
        assert (self.stores[1].generation().palettes["plain.palette"] > old.palettes["plain.palette"]).all()

    @rule()
    def reopen(self):
        for store in self.stores:
            store.close()
        self.stores = [self.opened(), self.opened()]

    @rule(where=filter_reference.wheres)
    def watch(self, where):
        self.wheres = [*self.wheres[-2:], where]

    @invariant()
    def agrees(self):
        store = self.stores[0]
        assert problems(store) == []
        with store.read() as reader:
            assert reader.count() == reader.revision.count == len(self.model)
            for id, entry in self.model.items():
                assert repr(reader.entry(reader.serial(id))) == repr(entry)
                assert reader.extra(reader.serial(id), "fine") == entry.extras.get("fine")
            rows = {
                serial: row
                for id, entry in self.model.items()
                for head in [reader.serial(id)]
                for serial, row in zip(
                    [head, *reader.record_value(head).later], [entry, *entry.later], strict=True
                )
            }
            numbers = [store.features.schema.unpack(rows[each].row)["plain.number"] for each in sorted(rows)]
            if numbers:
                live = reader.revision.live
                assert column(reader, "plain.doubled")[live].tolist() == [2 * n for n in numbers]
                wide = b"".join(
                    ctypes.string_at(at, rows * WIDE) for at, rows in reader.table("plain.wide").tolist()
                )
                assert (np.mod(numbers, 251) == np.frombuffer(wide, np.uint8).reshape(-1, WIDE)[live].T).all()
            for where in self.wheres:
                records = [entry.record for entry in self.model.values()]
                expected = [each.id for each in records if filter_reference.matches(where, each.metadata)]
                listed = store.selector.ids(reader, filters.parse(where), None, 100)
                assert listed == sorted(expected, key=layout.id_key)
                assert store.selector.count(reader, filters.parse(where)) == len(expected)
                allowed = np.flatnonzero(store.selector.allowed(reader, filters.parse(where))[0])
                owners = reader.blocks().owners(allowed) if reader.blocks() else allowed
                assert sorted(reader.id(reader.serial_at(at)) for at in owners.tolist()) == sorted(
                    id for id in expected for _ in range(self.model[id].record.frames)
                )
            assert store.selector.ids(reader, None, None, 100) == sorted(self.model, key=layout.id_key)
            assert merge_policy.next_merge(reader.revision.manifest.segments, SMALL) is None


TestAgainstADictionary = AgainstADictionary.TestCase
TestAgainstADictionary.settings = settings(max_examples=20, stateful_step_count=30)


def test_full_size_segments_hold_every_row_through_merges_and_deletes(tmp_path):
    store, count = open_store(tmp_path / "db", wide=8), 70_000
    for start in range(0, count, 700):
        put(store, (store.features.entry(f"p{n}", n, {"c": n % 64}, 9) for n in range(start, start + 700)))
    with store.read() as reader:
        assert [part.rows for part in reader.revision.parts][:2] == [32_768, 32_768]
        assert len(reader.revision.parts) < 10
        assert (column(reader, "plain.number") == np.arange(count)).all()
    assert delete(store, (f"p{n}" for n in range(0, 40_000, 3))) == 13_334
    kept = np.array([n for n in range(count) if n >= 40_000 or n % 3])
    with store.read() as reader:
        assert reader.revision.parts[0].rows == 21_845  # rewritten, while the next only has dead rows
        assert (column(reader, "plain.doubled")[reader.revision.live] == 2 * kept).all()
        allowed, _ = store.selector.allowed(reader, filters.parse({"c": 5}))
        assert (column(reader, "plain.number")[allowed] == kept[kept % 64 == 5]).all()
    assert problems(store) == []
    store.close()


def test_the_file_levels_off_over_rounds_of_adding_and_deleting(tmp_path):
    store, sizes = open_store(tmp_path / "db"), []
    for round in range(20):
        names = [f"{round}/{n}" for n in range(1000)]
        for start in range(0, 1000, 250):
            put(store, (store.features.entry(names[n], n, {}, 5000) for n in range(start, start + 250)))
        assert delete(store, names) == 1000
        sizes.append(store.disk_bytes())
    assert sizes[-1] <= 1.1 * sizes[5] < 3 * 1000 * (5000 + WIDE)
    store.close()


def test_thumbnails_waste_little_of_their_pages(tmp_path):
    store, lengths = open_store(tmp_path / "db", wide=1), range(2500, 8500, 6)
    put(store, (store.features.entry(str(n), n, {}, n) for n in lengths))
    assert store.disk_bytes() < 1.17 * sum(lengths)
    store.close()


def test_extras_waste_little_of_their_pages(tmp_path):
    store, lengths = open_store(tmp_path / "db", wide=1), [*range(10, 30_000, 100), 2**19]
    put(store, (store.features.entry(str(n), n, {}, 5000, extras={"fine": bytes(n)}) for n in lengths))
    assert store.disk_bytes() < 1.08 * sum(5000 + n for n in lengths)
    with store.read() as reader:
        assert reader.extra(len(lengths) - 1, "fine") == bytes(2**19)
    store.close()


@pytest.mark.parametrize("adding", [0, 1])
def test_features_are_prepared_outside_the_write_lock_and_only_to_build(tmp_path, adding):
    calls = []

    def opened():
        store = open_store(tmp_path / "db", SMALL)
        build = store.features.build

        def prepare(feature):
            with store.environment.map.lmdb.begin(write=True):  # raises inside another write
                calls.append("prepare")

        store.features.prepare = prepare
        store.features.build = lambda *arguments: calls.append("build") or build(*arguments)
        return store

    for numbers, expected in (([0, 1], []), ([2, 3], ["prepare", "build"])):
        with closing(opened()) as store, store.write(adding * len(numbers)) as writer:
            for n in numbers:
                writer.put(store.features.entry(str(n), n))
        assert calls == expected
    for id, expected in (("0", []), ("1", ["prepare", "build"])):
        calls.clear()
        with closing(opened()) as store:
            assert (delete(store, [id]), calls) == (1, expected)


def test_a_snapshot_keeps_its_arrays_while_their_segments_are_merged_away(tmp_path):
    store = open_store(tmp_path / "db", SMALL)
    put(store, (store.features.entry(str(n), n) for n in range(4)))
    with store.read() as reader:
        wide = reader.array(reader.revision.parts[0], "plain.wide")
        for round in range(1, 12):
            put(store, (store.features.entry(str(n), 10 * round + n) for n in range(4)))
        assert not wide.flags.owndata and wide.ctypes.data % 64 == 0
        assert (range(4) == wide.T).all() and column(reader, "plain.number").tolist() == [0, 1, 2, 3]
    store.close()


def test_a_full_map_says_so_and_loses_nothing(tmp_path):
    store, stored = open_store(tmp_path / "db", SMALL, map_size=2**20), 0
    with pytest.raises(StorageError, match="map_size") as raised:
        for stored in range(1000):
            put(store, [store.features.entry(str(stored), stored)])
    store.close()
    store = open_store(tmp_path / "db", SMALL)
    put(store, [store.features.entry("more", 0)])
    with store.read() as reader:
        assert (raised.value.reason, reader.count()) == ("map_full", stored + 1)
    assert problems(store) == []
    store.close()


def test_heavy_metadata_stops_a_segment_from_merging():
    light = [Segment(n, 256, 0, n, 1000) for n in range(16)]
    assert merge_policy.next_merge(light, merge_policy.SIZES) == (0, 16, 4096)
    assert (
        merge_policy.next_merge([each._replace(term_bytes=2**25) for each in light], merge_policy.SIZES)
        is None
    )
