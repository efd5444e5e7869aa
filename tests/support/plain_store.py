"""The store with a feature that costs nothing, so that tests can afford many rows."""

import hashlib

import numpy as np

import palettedb_storage
from palettedb_storage import MAP_SIZE, Entry, Generation, Schema, Stored

WIDE = 3000  # two rows of this make an array large enough to be read in place


class Numbers:
    """A row is a number and a wide column filled from it. The index is the numbers doubled.

    If it is `joined`, its joint index has a chunk for each member: those numbers again, and its wide column.
    """

    joined = False

    def __init__(self, wide=WIDE):
        columns = {"plain.number": ("<i8", ()), "plain.wide": ("u1", (wide,))}
        self.schema, self._wide = Schema.of({"plain": (1, columns)}), wide

    def first_generation(self):
        return Generation(0, 0, self.schema, {"plain.palette": np.arange(3)}, False, {})

    def current(self, stored):
        self.schema.refuse_newer(stored)
        return self.schema

    def may_be_unverified(self, array):
        return array == "plain.wide"

    def prepare(self, feature):
        pass

    def build(self, feature, columns, palettes):
        return {"plain.doubled": 2 * columns["plain.number"]}

    def is_joined(self, feature):
        return self.joined

    def join(self, feature, members):
        for member, rows in enumerate(members.rows):
            yield "plain.numbers", members.read(member, "plain.doubled") // 2
            halves = (0, rows // 2), (rows // 2, None)
            yield "plain.joint", np.concatenate([members.read(member, "plain.wide", *it) for it in halves])

    def entry(self, id, number, metadata=None, thumbnail_bytes=None, facts=None, extras=None):
        row = {"plain.number": number, "plain.wide": np.full(self._wide, number % 251)}
        thumbnail = hashlib.shake_128(b"%d" % number).digest(thumbnail_bytes or 1 + number * 41 % 1500)
        record = Stored(id, metadata or {}, "", hashlib.sha256(thumbnail).digest(), 4, 3, facts or {})
        return Entry(record, thumbnail, self.schema.pack(row), extras or {})


def open_store(path, sizes=None, wide=WIDE, map_size=MAP_SIZE, **options):
    store = palettedb_storage.open_store(path, Numbers(wide), True, map_size, **options)
    store.sizes = sizes or store.sizes
    return store


def put(store, entries):
    entries = list(entries)
    with store.write(len(entries)) as writer:
        for entry in entries:
            writer.put(entry)


def delete(store, ids):
    with store.write() as writer:
        return sum(map(writer.delete, ids))


def problems(store):
    return list(store.check(lambda done, total: None).problems)


def column(reader, name):
    """An array of every part, end to end."""
    return np.concatenate([reader.array(part, name) for part in reader.revision.parts])


def fill(store, numbers, **given):
    put(store, (store.features.entry(str(n), n, {"n": n}, **given) for n in numbers))


def contents(store):
    """Every entry by id, with what the index says of it."""
    with store.read() as reader:
        indexed = column(reader, "plain.doubled")[reader.revision.live].tolist() if reader.count() else []
        entries = map(reader.entry, reader.serials(reader.revision.live).tolist())
        return {entry.record.id: (entry, doubled) for entry, doubled in zip(entries, indexed, strict=True)}


def count(store):
    with store.read() as reader:
        return reader.count()


def overwrite(path, old, new):
    """Damage the data file wherever it has these bytes."""
    with (path / "data.mdb").open("r+b") as file:
        data = file.read()
        assert old in data and len(old) == len(new)
        file.seek(0)
        file.write(data.replace(old, new))
