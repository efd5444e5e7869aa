"""Two Ray nodes answer as one machine does. The sizes of tasks are cut down, so that a small set has many."""

import os
import random

import local_cluster
import local_ray
import numpy as np
import pytest
import ray.data
from PIL import ImageOps

import palettedb
import palettedb_ray
from animations import animation
from palettedb import InvalidArgumentError, Item
from palettedb_cluster.transfer import copy_in
from palettedb_ray import cluster_records, grouping, judging, layouts, partitions
from palettedb_server.server import Server
from palettedb_server.settings import Settings
from pictures import encoded, jpeg, photo, photos, solid, synthetic
from shards import groups_of, hugging_face, parquet


@pytest.fixture(scope="module", autouse=True)
def nodes():
    with (
        pytest.MonkeyPatch.context() as patch,
        local_ray.two_nodes() as cluster,
    ):
        patch.setattr(layouts, "BUCKET_ROWS", 16)
        patch.setattr(partitions, "SEGMENT_FRAMES", 40)
        patch.setattr(partitions, "SEGMENTS", 2)
        patch.setattr(judging, "TASK_PAIRS", 20)
        patch.setattr(grouping, "TASK_FILES", 10)
        patch.setattr(cluster_records, "_TASK_RECORDS", 30)
        yield cluster


@pytest.fixture(scope="module")
def rows():
    """Each id, picture and split."""
    train = {name: encoded(image, quality=95) for name, image in photos().items()}
    train |= {f"drawing {n}": jpeg(n) for n in range(50)}
    frames = [synthetic(n) for n in (100, 101, 102)]
    train |= {
        "film": animation(frames, "APNG"),
        "blue": encoded(solid("blue"), "PNG"),
        "red": encoded(solid("red"), "PNG"),
    }
    train |= {"drawing 3 again": jpeg(3), "camera again": encoded(photo("camera"), quality=85)}
    test = {
        "twin": jpeg(1),
        "other twin": jpeg(1),
        "cat": encoded(photo("chelsea"), quality=80),
        "small cat": encoded(photo("chelsea", 300), quality=90),
        "cup": encoded(photo("coffee").resize((224, 224))),
        "part": encoded(ImageOps.mirror(ImageOps.crop(photo("astronaut"), 40))),
        "film again": animation(frames, "WebP"),
        "blue again": encoded(solid("blue"), "BMP"),
        "stranger": jpeg(77),
    }
    return [
        (id, file, split) for split, some in (("train", train), ("test", test)) for id, file in some.items()
    ]


def table_of(rows):
    ids, files, splits = zip(*rows, strict=True)
    return hugging_face(files, id=ids, split=splits)


@pytest.fixture(scope="module")
def alone(rows, tmp_path_factory):
    with palettedb.open(tmp_path_factory.mktemp("alone") / "db") as db:
        db.index(table_of(rows))
        yield db


def expected(db, **options):
    return groups_of(palettedb.table(db.duplicates(**options)).to_pylist())


@pytest.mark.parametrize(("level", "count"), [("identical", 2), ("same", 6), ("edited", 8)])
def test_the_groups_are_those_of_one_machine(rows, alone, level, count):
    found = palettedb_ray.duplicates(ray.data.from_arrow(table_of(rows)), level).take_all()
    assert groups_of(found) == expected(alone, level=level)
    assert [row["group"] for row in found if row["role"] == "keep"] == list(range(1, count + 1))


def test_crowds_that_fill_their_own_shortlists_are_still_one_group(tmp_path):
    resaves = [encoded(photo("chelsea", 200), quality=(92, 80)[n % 2], comment=str(n)) for n in range(80)]
    part = encoded(ImageOps.crop(photo("chelsea", 200), 12))
    path = parquet(tmp_path / "crowd.parquet", [*resaves, part, *[jpeg(1)] * 1000])
    for level, sizes in (("same", [80, 1000]), ("edited", [81, 1000])):
        assert sorted(map(len, groups_of(palettedb_ray.duplicates(path, level).take_all()))) == sizes


def test_rows_that_share_an_id_are_still_told_apart():
    rows = [("0", jpeg(1), "train"), ("1", jpeg(2), "train"), ("0", jpeg(2), "test"), ("1", jpeg(1), "test")]
    found = palettedb_ray.duplicates(
        ray.data.from_arrow(table_of(rows)), "identical", across="split"
    ).take_all()
    pairs = [[(row["id"], row["split"]) for row in found if row["group"] == group] for group in (1, 2)]
    assert sorted(pairs) == [[("0", "test"), ("1", "train")], [("0", "train"), ("1", "test")]]


def test_rays_own_readers_give_pictures(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        (tmp_path / f"{name}.jpg").write_bytes(jpeg(seed, (128, 64 + 16 * seed)))
    for read in (ray.data.read_binary_files, ray.data.read_images):
        dataset = read(str(tmp_path), include_paths=True, override_num_blocks=1)
        before = dataset.context.target_max_block_size
        found = palettedb_ray.duplicates(dataset, "identical").take_all()
        assert [os.path.basename(row["id"]) for row in found] == ["a.jpg", "b.jpg"]
        assert dataset.context.target_max_block_size == before


def test_no_groups_are_an_empty_table_and_mistakes_are_errors(tmp_path):
    path = parquet(tmp_path / "train.parquet", [jpeg(1), jpeg(2)])
    found = palettedb_ray.duplicates(path, across="split")
    assert found.count() == 0 and found.columns()[:4] == ["group", "id", "keeper", "relation"]
    with pytest.raises(InvalidArgumentError, match="no picture has the field 'splti'"):
        palettedb_ray.duplicates(path, across="splti")
    with pytest.raises(InvalidArgumentError, match="no row of the data set has a picture"):
        palettedb_ray.duplicates(parquet(tmp_path / "junk.parquet", [b"junk"]))
    with pytest.raises(InvalidArgumentError, match="they need ids"):
        palettedb_ray.duplicates(ray.data.from_arrow(hugging_face([jpeg(1)])))


def test_index_gives_a_folder_the_records_of_one_machine(rows, alone, tmp_path):
    report = palettedb_ray.index(
        ray.data.from_arrow(table_of([*rows, ("junk", b"junk", "test")])), tmp_path / "db"
    )
    assert (report.indexed, [each.id for each in report.failed]) == (len(rows), ["junk"])
    with palettedb.open(tmp_path / "db") as db:
        assert list(db.records()) == list(alone.records())


def test_index_into_a_server_resumes(db, tmp_path):
    path = parquet(tmp_path / "train.parquet", [jpeg(n) for n in range(4)], id=[1, 2, 3, 1])
    with Server(db, Settings(port=0)) as server:
        assert palettedb_ray.index(path, f"grpc://{server.address}").indexed == 4
        db.delete("1#2")
        report = palettedb_ray.index(path, f"grpc://{server.address}")
    assert (report.indexed, report.unchanged) == (4, 3) and db.query(jpeg(3), k=1)[0].id == "1#2"


def test_a_clusters_records_are_searched_where_they_are(rows, db):
    if local_cluster.programs() is None:
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)(local_cluster.MISSING)
    db.index(table_of(rows))
    db.index([Item("only a vector", vectors={"v": np.ones(4)})])
    db.choose(keep="cat", apart=["drawing 3", "drawing 3 again"])
    with local_cluster.Postgres(durable=False) as postgres:
        copy_in(db, url := postgres.new_database(), "set")
        found = groups_of(palettedb_ray.duplicates(url, collection="set").take_all())
        assert found == expected(db) and ("chelsea", "cat", "spare", "same") in [
            it for group in found for it in group
        ]
        where = {"split": "test"}
        found = palettedb_ray.duplicates(url, "identical", collection="set", where=where).take_all()
        assert groups_of(found) == expected(db, level="identical", where=where) != []


def test_leaks_do_not_depend_on_the_shards_or_on_a_lost_node(rows, alone, nodes):
    """It is the last, since it leaves one node."""
    first = palettedb_ray.duplicates(ray.data.from_arrow(table_of(rows)), "edited", across="split").take_all()
    assert groups_of(first) == expected(alone, level="edited", across="split") and len(groups_of(first)) == 6
    mixed = random.Random(0).sample([*rows, ("junk", b"junk", "test")], len(rows) + 1)
    blocks = ray.data.from_arrow([table_of(mixed[n::9]) for n in range(9)]).repartition(9)
    failed = []

    def kill(failure):
        """It is told once all is described, and so a node goes with its share of that."""
        failed.append(failure.id)
        nodes.remove_node(*nodes.worker_nodes, allow_graceful=False)

    assert palettedb_ray.duplicates(blocks, "edited", across="split", on_failure=kill).take_all() == first
    assert failed == ["junk"]
