"""Many small collections in one server: fills them, searches each, and reports the server's memory.

python -m benchmarks.service.tenants [--collections 1000] [--pictures 20]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.service.launch import expect, picture, serving
from palettedb_client import Item, connect


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--collections", type=int, default=1000)
    parser.add_argument("--pictures", type=int, default=20)
    options = parser.parse_args()
    names = [f"tenant-{number:05}" for number in range(options.collections)]
    with tempfile.TemporaryDirectory() as root, serving(Path(root), "--collections") as server:
        print(f"At the start: {server.megabytes('VmRSS'):.0f} MB resident")
        for number, name in enumerate(names):
            with connect(server.address, collection=name) as db:
                db.create_collection(name)
                seeds = range(number * options.pictures, (number + 1) * options.pictures)
                expect(db.index(Item(str(seed), picture(seed)) for seed in seeds).indexed, options.pictures)
        for number, name in enumerate(names):
            seed = number * options.pictures
            hits = server.http("POST", "/v1/query", picture(seed, 200, 70), collection=name)["hits"]
            expect((hits[0]["id"], hits[0]["is_copy"]), (str(seed), True))
            expect({int(hit["id"]) // options.pictures for hit in hits}, {number})
        expect(server.http("GET", "/v1/collections")["collections"], names)
        disk = sum(path.stat().st_blocks * 512 for path in Path(root).rglob("*")) / 1e6
        print(f"{len(names)} collections of {options.pictures} pictures, {disk:.0f} MB on disk")
        print(f"At the end: {server.megabytes('VmRSS'):.0f} MB resident, {server.megabytes():.0f} MB private")
        print(f"At the peak: {server.megabytes('VmHWM'):.0f} MB resident")


if __name__ == "__main__":
    main()
