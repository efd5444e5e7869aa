"""A process that writes, searches and so builds joint indexes until it is killed.

`python joint_worker.py DB FIRST STEP` adds every STEP-th picture from FIRST, and prints each number once it
is stored.
"""

import itertools
import sys
import time

import palettedb
from palettedb.indexes import joint_postings
from palettedb_storage import joint_build
from pictures import jpeg

SIZE, SIZES = (96, 72), (2, 4, 10)


def item(number):
    return palettedb.Item(f"p{number}", jpeg(number, SIZE))


def announce_commits():
    commit = joint_build._Build._commit

    def announced(build):
        print("commit\n", end="", flush=True)
        return commit(build)

    joint_build._Build._commit = announced


if __name__ == "__main__":
    path, first, step = sys.argv[1:]
    joint_postings._CHUNK_ENTRIES = 1000
    announce_commits()
    with palettedb.open(path, create=False) as db:
        db.collection.store.sizes = SIZES
        for number in itertools.count(int(first), int(step)):
            db.index([item(number)])
            print(f"{number}\n", end="", flush=True)
            db.query(like=f"p{number}", level="same")
            time.sleep(0.005)
