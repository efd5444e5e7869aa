"""A process that changes a database until it is killed: `python worker.py DB KIND SEED`.

It prints each change as JSON before making it, and "ok" once the call has returned.
"""

import json
import random
import sys
from contextlib import contextmanager

import palettedb
from palette_changes import rolled
from pictures import jpeg

IDS = [f"p{n}" for n in range(150)]
SIZE = (48, 36)


def item(id, number):
    return palettedb.Item(id, jpeg(number, SIZE), {"number": number})


@contextmanager
def announced(**change):
    print(json.dumps(change), flush=True)
    yield
    print("ok", flush=True)


def index(db, chance, most=40):
    numbers = {id: chance.randrange(300) for id in chance.sample(IDS, chance.randint(1, most))}
    with announced(pictures=numbers):
        assert db.index(item(*each) for each in numbers.items()).indexed == len(numbers)


def delete(db, chance):
    if db.count() < 60:
        index(db, chance)
    ids = chance.sample(IDS, chance.randint(1, 4))
    with announced(pictures=dict.fromkeys(ids)):
        db.delete(ids)


def tune(db, chance):
    weights = {"r1": chance.uniform(1, 2), "r2": chance.uniform(0, 1)}
    with announced(weights=weights):
        db.collection.store_weights("gmrf", weights)
    with announced():
        db.tune("csd1", generations=2, samples=4, seed=chance.randrange(99))


def refit(db, chance):
    weights = {"r1": chance.uniform(1, 2), "r2": chance.uniform(0, 1)}
    with announced(weights=weights):
        db.collection.refit(rolled(db), {"gmrf": weights})
    index(db, chance, most=3)


if __name__ == "__main__":
    path, kind, seed = sys.argv[1:]
    with palettedb.open(path, create=False) as database:
        database.collection.store.sizes = (4, 12, 40)  # so that kills land in seals, merges and staging
        generator = random.Random(seed)
        while True:
            globals()[kind](database, generator)
