"""Uses damaged copies of a database, each use in a process of its own: `python damaging.py SUBJECT COUNT`.

It prints a line of JSON for each copy: the harm, and what each use gave or how its process died.
"""

import hashlib
import json
import logging
import os
import random
import shutil
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import plain_store
from palettedb_core import StorageError, filters

PAGE = 4096


def zeroed_page(data, chance):
    at = chance.randrange(len(data) // PAGE) * PAGE
    data[at : at + PAGE] = bytes(PAGE)
    return at


def flipped_bit(data, chance):
    data[at := chance.randrange(len(data))] ^= 1 << chance.randrange(8)
    return at


class Rows:
    """The store alone, which is quick."""

    def fill(self, path):
        with closing(plain_store.open_store(path, (16, 128), wide=100)) as store:
            for start in range(0, 600, 25):
                plain_store.put(store, map(partial(self._entry, store), range(start, start + 25)))
            plain_store.put(store, map(partial(self._entry, store), range(0, 70, 10)))

    def _entry(self, store, n):
        extras = {"fine": bytes([n % 256]) * (9 * n)} if n % 25 == 0 else {}
        return store.features.entry(f"row {n}", n, {"n": n}, 100 + n, extras=extras)

    def _opened(self, path, **options):
        return closing(plain_store.open_store(path, (16, 128), wide=100, **options))

    def check(self, path):
        with self._opened(path, readonly=True) as store:
            return plain_store.problems(store)

    def read(self, path):
        with self._opened(path, readonly=True) as store, store.read() as reader:
            ids = store.selector.ids(reader, None, None, 1000)
            few = store.selector.ids(reader, filters.parse({"n": {"lt": 300}}), None, 1000)
            entries = [serial is not None and reader.entry(serial) for serial in map(reader.serial, ids)]
            return few, entries, plain_store.column(reader, "plain.doubled").tolist()

    def write(self, path):
        with self._opened(path) as store:
            plain_store.put(store, map(partial(self._entry, store), range(580, 620)))
            plain_store.delete(store, [f"row {n}" for n in range(600) if n % 7])


class Pictures:
    """The whole database, searched by every method."""

    def fill(self, path):
        import palettedb
        from pictures import items

        with palettedb.open(path) as db:
            db.index(items(150))
            db.index(items(20, 150))
            db.delete([f"p{n:05}" for n in range(0, 100, 10)])

    def check(self, path):
        import palettedb

        with palettedb.open(path, readonly=True) as db:
            return db.check().problems

    def read(self, path):
        import palettedb
        from pictures import jpeg

        with palettedb.open(path, readonly=True) as db:
            found = [db.query(jpeg(n), 5, method) for method in palettedb.METHODS for n in (5, 160)]
            found += [db.query(like="p00077", where={"even": False}), db.query_colors(["navy"])]
            return found, db.count(), [(db.get(id), db.thumbnail(id)) for id in db.ids()]

    def write(self, path):
        import palettedb
        from pictures import items

        with palettedb.open(path, create=False) as db:
            db.index(items(2, 200))
            db.delete([f"p{n:05}" for n in range(170) if n % 3])


def outcome(use, data, scratch):
    """`check`'s problems or a digest of the answers; else an error's reason, or how the process ended."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    (scratch / "data.mdb").write_bytes(data)
    if not (child := os.fork()):
        try:
            (scratch / "result").write_text(json.dumps(result(use, scratch)))
        finally:
            os._exit(0)
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        return {"died": status}
    return json.loads((scratch / "result").read_text())


def result(use, path):
    try:
        answer = use(path)
    except Exception as error:
        return {"error": error.reason if isinstance(error, StorageError) else repr(error)}
    if use.__name__ == "check":
        return {"problems": answer}
    return {"answer": hashlib.sha256(repr(answer).encode()).hexdigest()}


def trials(subject, count, harms=(zeroed_page, flipped_bit)):
    uses = subject.check, subject.read, subject.write
    with tempfile.TemporaryDirectory() as scratch:
        subject.fill(path := Path(scratch, "db"))
        whole = (path / "data.mdb").read_bytes()
        yield {use.__name__: result(use, path) for use in uses}  # which also loads every kernel
        for harm in harms:
            for seed in range(count):
                at = harm(data := bytearray(whole), random.Random(seed))
                outcomes = {use.__name__: outcome(use, data, Path(scratch, "copy")) for use in uses}
                yield {"harm": harm.__name__, "at": at, **outcomes}


if __name__ == "__main__":
    logging.disable()
    for trial in trials(globals()[sys.argv[1]](), int(sys.argv[2])):
        print(json.dumps(trial), flush=True)
