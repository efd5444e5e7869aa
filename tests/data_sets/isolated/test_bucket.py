"""A mock of S3 on loopback."""

import json
import subprocess
import sys

import fsspec
import pyarrow.parquet as pq
import pytest
from moto.server import ThreadedMotoServer

from pictures import jpeg
from shards import parquet, tar, zipped


@pytest.fixture(scope="module")
def bucket():
    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", "http://{}:{}".format(*server.get_host_and_port()))
        (files := fsspec.filesystem("s3")).mkdir("bucket")
        yield files
    server.stop()


def test_shards_in_a_bucket_are_indexed_once_and_results_go_back(cli, db, bucket, tmp_path):
    parquet(tmp_path / "set/train.parquet", [jpeg(1), jpeg(2)])
    tar(tmp_path / "set/test.tar.gz", {"a.jpg": jpeg(1)})
    zipped(tmp_path / "set/val.zip", {"b.jpg": jpeg(3)})
    bucket.put(f"{tmp_path}/set/", "bucket/set/", recursive=True)
    index = "index", tmp_path / "db", "s3://bucket/set"
    assert cli(*index).out == "Indexed 4 pictures; 0 unchanged.\n"
    bucket.put(str(zipped(tmp_path / "val.zip", {"b.jpg": jpeg(4)})), "bucket/set/val.zip")
    assert cli(*index).out.startswith("Indexed 1 picture; 3 unchanged.\nReplaced 1")
    assert (
        cli(
            "duplicates", tmp_path / "db", "--across", "split", "--parquet", "s3://bucket/leaks.parquet"
        ).status
        == 0
    )
    assert pq.read_table("bucket/leaks.parquet", filesystem=bucket)["id"].to_pylist() == [
        "a.jpg",
        "train.parquet:0",
    ]
    assert bucket.ls("bucket", refresh=True) == ["bucket/leaks.parquet", "bucket/set"]


def test_loose_pictures_in_a_bucket_are_rows(cli, db, bucket, tmp_path):
    bucket.pipe({"bucket/photos/train/a.jpg": jpeg(1), "bucket/photos/test/b.jpg": jpeg(2)})
    for unchanged in (0, 2):
        assert (
            json.loads(cli("index", tmp_path / "db", "s3://bucket/photos/", "--json").out)["unchanged"]
            == unchanged
        )
    assert {it.id: it.metadata["split"] for it in db.records()} == {
        "train/a.jpg": "train",
        "test/b.jpg": "test",
    }
    assert "train/a.jpg" in cli("query", tmp_path / "db", "s3://bucket/photos/train/a.jpg").out


def test_rays_workers_read_a_bucket(bucket):
    bucket.pipe({"bucket/loose/train/a.jpg": jpeg(1), "bucket/loose/test/b.jpg": jpeg(1)})
    options = "--level", "identical", "--across", "split", "--ray", "--parquet", "s3://bucket/found.parquet"
    subprocess.run(
        [sys.executable, "-m", "palettedb_cli", "duplicates", "s3://bucket/loose/", *options], check=True
    )
    bucket.invalidate_cache()
    assert pq.read_table("bucket/found.parquet", filesystem=bucket)["split"].to_pylist() == ["test", "train"]


def test_a_missing_bucket_is_named(cli, bucket, tmp_path):
    done = cli("index", tmp_path / "db", "s3://elsewhere/set")
    assert done.status == 1 and "s3://elsewhere/set" in done.err and not (tmp_path / "db").exists()
