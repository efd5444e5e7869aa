"""A replica and two shards beside one plain server: queries, indexing, filling, and the size of it all.

To be quick, it describes a few thousand collages and stores each under many ids. Indexing is timed on
collages that are really decoded and described.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import cycle, islice
from pathlib import Path
from random import Random
from statistics import median, quantiles

from skimage.data import data_dir

import palettedb
import palettedb_client
from benchmarks.distractors import collages
from benchmarks.pictures import as_jpeg, opened
from palettedb import Item
from palettedb.collection.schema import schema_of
from palettedb_client import Client
from palettedb_cluster.ledger import catalog
from palettedb_cluster.ledger.commit import committing
from palettedb_cluster.ledger.ledger import Ledger
from palettedb_core.batches import batched
from palettedb_storage import Entry
from scripts.local_cluster import Postgres, Server, servers

SIDE = 384  # as on the performance page
SOURCES = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png", "ihc.png")
QUERIES = {"`auto`": {}, "`similar`": {"method": "similar"}, '`level="same"`': {"level": "same"}}
ROUNDS = 3  # of indexing, in which the three take turns


def pictures(folder: Path, count: int) -> list[bytes]:
    images = (opened(file) for _, file in collages(folder, count))
    return [as_jpeg(each.resize([side * SIDE // max(each.size) for side in each.size])) for each in images]


def described(folder: Path, files: list[bytes]) -> list[Entry]:
    with palettedb.open(folder) as db:
        db.warm_up()
        db.index(Item(str(number), file) for number, file in enumerate(files))
        with db.collection.store.read() as reader:
            return [reader.entry(reader.serial(id)) for id in db.ids()]


def load(ledger: Ledger, entries: list[Entry], size: int) -> None:
    catalog.create(ledger.postgres, "", schema_of())
    for batch in batched(enumerate(islice(cycle(entries), size))):
        with committing(ledger, "") as commit:
            for number, entry in batch:
                commit.put(entry._replace(record=entry.record._replace(id=f"stored/{number}")))


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def restart(server: Server) -> None:
    server.kill()
    server.start()
    server.wait()


@contextmanager
def only(name: str, arrangements: dict[str, list[Server]]) -> Iterator[None]:
    """The others would follow its writes, on the same cores."""
    with ExitStack() as stack:
        for server in (each for other, group in arrangements.items() if other != name for each in group):
            stack.enter_context(server.frozen())
        yield


def index(db: Client, prefix: str, files: list[bytes]) -> None:
    """Until a search sees them."""
    report = db.index(Item(f"{prefix}/{n}", file, {"run": prefix}) for n, file in enumerate(files))
    assert report.indexed == db.count({"run": prefix}) == len(files)


def time_queries(clients: dict[str, Client], files: list[bytes]) -> None:
    print(f"\n| Median (p99), ms | {' | '.join(clients)} |\n|---|---|---|---|")
    for label, options in QUERIES.items():
        times = {name: [] for name in clients}
        for number, file in enumerate(files[:20] + files):
            for name in Random(number).sample(list(clients), len(clients)):
                times[name].append(1000 * seconds(clients[name].query, file, **options))
        cells = (f"{median(it[20:]):.2f} ({quantiles(it[20:], n=100)[98]:.1f})" for it in times.values())
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def time_indexing(
    clients: dict[str, Client], arrangements: dict[str, list[Server]], files: list[bytes]
) -> float:
    spent = dict.fromkeys(clients, 0.0)
    for turn in range(ROUNDS):
        for name, db in clients.items():
            with only(name, arrangements):
                time.sleep(1.5)  # a server that was frozen holds its writes back for a second
                db.count({"run": ""})
                spent[name] += seconds(index, db, f"{name} {turn}", files[turn::ROUNDS])
    plain = spent["Plain"]
    cells = (f"{len(files) / each:.0f} ({plain / each:.0%})" for each in spent.values())
    print(f"| Indexing, pictures a second | {' | '.join(cells)} |")
    return len(files) / plain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, help="how many pictures to store")
    parser.add_argument("--distinct", type=int, default=3000, help="how many to describe, and to index")
    parser.add_argument("--queries", type=int, default=300)
    parser.add_argument("--collages-from", type=Path, help="a folder of photos; by default, scikit-image's")
    options = parser.parse_args()
    size = options.size
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (root / "sources").mkdir()
        for name in SOURCES:
            shutil.copy(Path(data_dir, name), root / "sources")
        files = pictures(options.collages_from or root / "sources", options.distinct)
        queries = [as_jpeg(opened(file), 70) for file in islice(cycle(files), options.queries)]
        url = stack.enter_context(Postgres()).url()
        ledger = stack.enter_context(closing(Ledger(url)))
        loading = seconds(load, ledger, described(root / "described", files), size)
        ((in_postgres,),) = ledger.postgres.rows("select pg_total_relation_size('palettedb.records')")
        ledger.postgres.rows("checkpoint")

        replica = stack.enter_context(Server(root / "replica", "--postgres", url))
        first_start, second_start = seconds(replica.wait), seconds(restart, replica)
        (filled,) = replica.folder.glob("*.0of1")
        in_copy = (filled / "data.mdb").stat().st_size
        (root / "plain").mkdir()
        shutil.copy(filled / "data.mdb", root / "plain")
        os.sync()
        plain = stack.enter_context(Server(root / "plain"))
        shards = stack.enter_context(servers(root, url, "0/2", "1/2"))
        plain.wait()
        arrangements = {"Plain": [plain], "A replica": [replica], "Two shards": shards}
        clients = {
            name: stack.enter_context(palettedb_client.connect(group[0].address, timeout=600))
            for name, group in arrangements.items()
        }
        time.sleep(2)  # until the shards know of each other
        assert [db.count({"run": {"exists": False}}) for db in clients.values()] == [size] * 3

        time_queries(clients, queries)
        indexing = time_indexing(clients, arrangements, files)
        head = median(seconds(ledger.head, "") for _ in range(1000))
        filling = size / first_start
        print(f"\n| At {size:,} pictures | |\n|---|---|")
        print(f"| A new replica is healthy after, s | {first_start:.1f}, or {second_start:.1f} if filled |")
        print(
            f"| F: it fills, pictures a second | {filling:,.0f} ({filling / indexing:.1f} times indexing) |"
        )
        print(f"| W: one writer commits, described pictures a second | {size / loading:,.0f} |")
        print(f"| H: reading the head, ms | {1000 * head:.2f} |")
        print(f"| P: in PostgreSQL, kB a picture | {in_postgres / size / 1000:.1f} |")
        print(f"| C: in a server's copy, kB a picture | {in_copy / size / 1000:.1f} |")
        print("\n| Pictures | 100 million | A billion |\n|---|---|---|")
        for label, value in (
            ("PostgreSQL's disk, TB: N \N{MULTIPLICATION SIGN} P", lambda n: n * in_postgres / size / 1e12),
            ("One set of copies, TB: N \N{MULTIPLICATION SIGN} C", lambda n: n * in_copy / size / 1e12),
            ("Filling one shard, minutes: 5 million / F", lambda n: 5e6 / filling / 60),
            ("Loading one collection, hours: N / W", lambda n: n * loading / size / 3600),
        ):
            print(f"| {label} | {value(1e8):,.1f} | {value(1e9):,.1f} |")


if __name__ == "__main__":
    main()
