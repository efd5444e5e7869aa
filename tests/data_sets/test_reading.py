"""`palettedb index`, `query` and `duplicates` with Parquet files and archives on disk."""

import gzip
import json
import os
import sys
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import palettedb
from palettedb_core import limits
from palettedb_datasets import reading
from pictures import encoded, jpeg, photo
from shards import parquet, tar, zipped


@pytest.fixture
def index(cli, tmp_path):
    """Gives the report, with the records' metadata by id."""

    def run(*arguments, into=tmp_path / "new"):
        report = json.loads(cli("index", into, *arguments, "--json").out)
        with palettedb.open(into) as db:
            stored = {each.id: each.metadata for each in db.records()}
        return report | {"stored": stored, "said": [each["message"] for each in report["failed"]]}

    return run


@pytest.fixture
def read_pictures(monkeypatch):
    """The places of the pictures that reach the database."""
    places, real = [], reading.picture_at
    monkeypatch.setattr(
        reading, "picture_at", lambda place, value: places.append(place) or real(place, value)
    )
    return places


def test_hugging_faces_layout_gives_ids_splits_and_metadata(index, tmp_path):
    parquet(
        tmp_path / "set/data/train-00000-of-00001.parquet",
        [jpeg(1), {"bytes": jpeg(2), "path": "b.jpg"}],
        label=[0, 1],
    )
    parquet(tmp_path / "blobs/1a2b", [jpeg(3)], label=[2])
    (tmp_path / "set/data/test-00000-of-00001.parquet").symlink_to(tmp_path / "blobs/1a2b")  # as in its cache
    parquet(tmp_path / "set/.cache/partial.parquet", [jpeg(4)])
    (tmp_path / "set/README.md").write_text("A set")
    report = index(tmp_path / "set")
    assert report["failed"] == [] and report["stored"] == {
        "data/test-00000-of-00001.parquet:0": {"split": "test", "label": 2},
        "data/train-00000-of-00001.parquet:0": {"split": "train", "label": 0},
        "data/train-00000-of-00001.parquet:1": {"split": "train", "label": 1, "path": "b.jpg"},
    }


def test_a_pattern_and_its_files_give_the_same_ids(index, tmp_path):
    files = [
        parquet(tmp_path / f"set/{split}/0.parquet", [jpeg(n)]) for n, split in enumerate(("test", "train"))
    ]
    expected = {"test/0.parquet:0": {"split": "test"}, "train/0.parquet:0": {"split": "train"}}
    assert (
        index(*files)["stored"]
        == index(tmp_path / "set/*/*.parquet", into=tmp_path / "other")["stored"]
        == expected
    )
    index(files[0], into=tmp_path / "singly")
    assert index(files[1], into=tmp_path / "singly")["stored"] == expected


def test_splits_that_number_their_rows_alike_keep_every_row_and_their_leak(cli, tmp_path):
    parquet(tmp_path / "set/test.parquet", [jpeg(1), jpeg(2)], id=[0, 1])
    parquet(tmp_path / "set/train.parquet", [jpeg(1), jpeg(3)], id=[0, 1])
    for _ in range(2):
        assert "2 rows had the id of an earlier one" in cli("index", tmp_path / "db", tmp_path / "set").err
    assert (
        cli(
            "duplicates", tmp_path / "db", "--across", "split", "--parquet", tmp_path / "set/out.parquet"
        ).status
        == 0
    )
    rows = pq.read_table(tmp_path / "set/out.parquet", columns=["id", "split"]).to_pylist()
    assert rows == [{"id": "0", "split": "test"}, {"id": "0#2", "split": "train"}]
    assert cli("index", tmp_path / "db", tmp_path / "set").out == "Indexed 0 pictures; 4 unchanged.\n"


def test_named_columns_a_prefix_and_given_fields(index, tmp_path):
    pq.write_table(
        pa.table({"a": [jpeg(1)], "b": [jpeg(2)], "sku": ["x"], "split": ["own"]}),
        path := tmp_path / "train.pq",
    )
    assert "'a', 'b' may all hold pictures" in index(path)["said"][0]
    options = "--picture-column", "b", "--id-column", "sku", "--prefix", "shop", "--metadata", '{"n": 1}'
    assert index(path, *options)["stored"] == {"shop/x": {"split": "own", "n": 1}}


def test_a_bad_row_group_or_shard_is_named_and_stops_nothing_else(index, tmp_path):
    text = pa.array([b"fine", b"fine", b"fine", b"\xff", b"fine"]).view(pa.string())
    parquet(tmp_path / "set/a.parquet", [jpeg(1), None, jpeg(3)[:30], jpeg(4), jpeg(5)], text=text)
    path = parquet(tmp_path / "set/b.parquet", [jpeg(n) for n in range(10, 16)], group_rows=2)
    start, data = (
        pq.read_metadata(path).row_group(1).column(0).dictionary_page_offset,
        bytearray(path.read_bytes()),
    )
    data[start : start + 20] = b"\xff" * 20
    path.write_bytes(data)
    (tmp_path / "set/c.parquet").write_bytes(data[:1000])
    (tmp_path / "set/d.parquet").symlink_to("nowhere")
    report = index(tmp_path / "set")
    assert list(report["stored"]) == [
        "a.parquet:0",
        "a.parquet:3",
        "a.parquet:4",
        *(f"b.parquet:{n}" for n in (0, 1, 4, 5)),
    ]
    places = [
        "a.parquet, row 1",
        "a.parquet, row 2",
        "b.parquet, rows 2 to 3",
        "c.parquet",
        "d.parquet",
    ]
    assert [place in said for place, said in zip(places, report["said"], strict=True)] == [True] * 5


def test_a_path_in_a_shard_is_never_opened(index, tmp_path):
    (private := tmp_path / "private.jpg").write_bytes(jpeg(1))
    parquet(tmp_path / "set/a.parquet", [{"bytes": None, "path": str(private)}])
    pq.write_table(pa.table({"image": [str(private)]}), tmp_path / "set/b.parquet")
    report = index(tmp_path / "set", "--picture-column", "image")
    assert (
        report["stored"] == {}
        and all("never opened" in each for each in report["said"])
        and len(report["said"]) == 2
    )


@pytest.mark.parametrize("name", ["train.tar", "train.tar.gz", "train.zip"])
def test_a_sample_takes_its_metadata_from_the_members_of_its_name(index, tmp_path, name):
    members = {
        "1.cls": b"3\n",
        "1.jpg": jpeg(1),
        "1.json": b'\xef\xbb\xbf{"caption": "a cat", "nsfw": NaN, "exif": {"a": 1}}',
        "2.JPG": jpeg(2),
        "2.txt": "a café".encode(),
        "3.jpg": jpeg(3),
        "3.json": b"{broken",
        "3.npy": b"0",
        "cat.1.jpg": jpeg(4),
        "cat.1.txt": b"one\r\ncat\r\n",
        "cat.2.jpg": jpeg(5),
        "__MACOSX/._1.jpg": b"junk",
    }
    report = index((zipped if name.endswith("zip") else tar)(tmp_path / name, members))
    assert {id: {**fields, "split": None} for id, fields in report["stored"].items()} == {
        "1.jpg": {"cls": 3, "caption": "a cat", "split": None},
        "2.JPG": {"txt": "a café", "split": None},
        "3.jpg": {"split": None},
        "cat.1.jpg": {"txt": "one\ncat", "split": None},
        "cat.2.jpg": {"split": None},
    }
    assert {each["split"] for each in report["stored"].values()} == {"train"}
    assert [each.partition(":")[0] for each in report["said"]] == [f"{name}, 3.json", name]
    assert "1 .npy" in report["said"][1]


def test_a_samples_picture_and_id_can_be_named(index, tmp_path):
    path = tar(tmp_path / "a.tar", {"1.jpg": jpeg(1), "1.json": b'{"uid": "x"}', "1.mask.png": jpeg(2)})
    assert list(index(path, into=tmp_path / "all")["stored"]) == ["1.jpg", "1.mask.png"]
    assert list(index(path, "--picture-column", "jpg", "--id-column", "uid")["stored"]) == ["x"]


def test_a_members_name_is_only_ever_an_id(index, cli, tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    (private := tmp_path / "private.jpg").write_bytes(jpeg(1))
    link = tarfile.TarInfo("link.jpg")
    link.type, link.linkname = tarfile.SYMTYPE, str(private)
    members = {"../escape.jpg": jpeg(1), str(private): jpeg(1), "link.jpg": link, "caf\udce9.jpg": jpeg(2)}
    report = index(tar(tmp_path / "a.tar", members, format=tarfile.GNU_FORMAT))
    assert set(report["stored"]) == {"../escape.jpg", str(private), "caf\\xe9.jpg"}
    assert report["said"] == ["a.tar, link.jpg: it is a link or a device, which is never followed"]
    assert "Moved 0 spares" in cli("duplicates", tmp_path / "new", "--move-to", tmp_path / "aside").out
    assert private.exists() and not (tmp_path / "escape.jpg").exists() and os.listdir() == []


@pytest.mark.parametrize("damage", ["cut in a member", "cut between two", "a bad header", "two joined"])
def test_a_damaged_tar_gives_what_came_before_and_says_where(index, tmp_path, damage):
    path = tar(tmp_path / "a.tar", {f"{n}.jpg": jpeg(n) for n in range(3)})
    with tarfile.open(path) as archive:
        third, data = archive.getmembers()[2].offset, path.read_bytes()
    damaged = {
        "cut in a member": data[: third + 900],
        "cut between two": data[:third],
        "a bad header": data[:third] + b"x" * 512 + data[third + 512 :],
        "two joined": data[:third] + bytes(10240) + data[third:],
    }
    path.write_bytes(damaged[damage])
    report = index(path)
    assert list(report["stored"]) == ["0.jpg", "1.jpg"]
    assert [each[:15] for each in report["said"]] == ["a.tar, after '" + "12"[damage == "cut in a member"]]


def header(size, kind=tarfile.REGTYPE):
    (info := tarfile.TarInfo("big.jpg")).size, info.type = size, kind
    return info.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    ("start", "said"),
    [(header(2**40), "100 times its size"), (header(2**31, tarfile.XHDTYPE), "headers are larger")],
    ids=["member", "header"],
)
def test_a_tar_that_states_too_much_is_refused_before_it_is_unpacked(index, tmp_path, start, said):
    (path := tmp_path / "bomb.tar.gz").write_bytes(gzip.compress(start + bytes(2**20)))
    (failure,) = index(path)["failed"]
    assert failure["reason"] == "limit_exceeded" and said in failure["message"]


@pytest.mark.parametrize("limit", ["ARCHIVE_FREE_BYTES", "ARCHIVE_HEADER_BYTES"])
def test_a_zip_past_a_limit_is_refused_whole(index, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2**16)
    members = {f"{n:0200}.bmp": bytes(2**16) for n in range(400)}
    report = index(zipped(tmp_path / "bomb.zip", {"a.jpg": jpeg(1)} | members))
    assert report["stored"] == {} and [each["reason"] for each in report["failed"]] == ["limit_exceeded"]


def test_a_member_past_the_limit_or_of_an_unbounded_coding_fails_alone(index, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2**20)
    members = {"a.jpg": bytes(2**20 + 1), "b.jpg": jpeg(1)}
    for path in (tar(tmp_path / "a.tgz", members), zipped(tmp_path / "a.zip", members)):
        report = index(path)
        assert list(report["stored"]) == ["b.jpg"] and [each["reason"] for each in report["failed"]] == [
            "too_large"
        ]
    assert (
        "neither stored nor deflated"
        in index(zipped(tmp_path / "b.zip", {"c.jpg": jpeg(2)}, zipfile.ZIP_BZIP2))["said"][0]
    )


def test_a_rerun_reads_only_the_pictures_that_are_not_stored(cli, db, location, tmp_path, read_pictures):
    parquet(tmp_path / "set/a.parquet", [jpeg(n) for n in range(6)], group_rows=2)
    tar(tmp_path / "set/b.tar", {"b1.jpg": jpeg(6), "b1.cls": b"1", "b2.jpg": jpeg(7), "b2.cls": b"2"})
    zipped(tmp_path / "set/c.zip", {"c1.jpg": jpeg(8), "c2.jpg": jpeg(9)})
    assert cli("index", location, tmp_path / "set").out == "Indexed 10 pictures; 0 unchanged.\n"
    whole = list(db.records())
    db.delete(["a.parquet:3", "b2.jpg", "c2.jpg"])
    read_pictures.clear()
    assert cli("index", location, tmp_path / "set").out == "Indexed 3 pictures; 7 unchanged.\n"
    assert (
        read_pictures == ["a.parquet, row 3", "b.tar, b2.jpg", "c.zip, c2.jpg"]
        and list(db.records()) == whole
    )


def test_a_rerun_follows_a_changed_shard_and_changed_options(index, tmp_path):
    path = parquet(tmp_path / "a.parquet", [jpeg(1), jpeg(2)], id=["a", "b"], n=[1, 2])
    index(path)
    report = index(parquet(path, [jpeg(1), jpeg(3)], id=["a", "b"], n=[5, 6]))
    assert (report["replaced"], report["stored"]) == (1, {"a": {"n": 5}, "b": {"n": 6}})
    assert index(path, "--metadata", '{"m": 1}')["stored"]["a"] == {"n": 5, "m": 1}


def test_a_library_with_an_archive_in_it_is_still_only_its_pictures(cli, index, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    (folder / "a.jpg").write_bytes(jpeg(1))
    index(zipped(folder / "backup.zip", {"old.jpg": jpeg(2)}))
    assert "give it alone" in cli("index", tmp_path / "library", folder).out
    assert list(index(*folder.iterdir(), into=tmp_path / "library")["stored"]) == ["a.jpg"]
    assert list(index(folder, "--prune")["stored"]) == ["a.jpg", "old.jpg"]


def test_pictures_without_endings_are_still_a_folder(index, tmp_path):
    (folder := tmp_path / "uploads").mkdir()
    (folder / "1a2b").write_bytes(jpeg(1))
    zipped(folder / "notes.zip", {"old.jpg": jpeg(2)})
    assert list(index(folder)["stored"]) == ["1a2b"]


def test_whatever_is_not_read_beside_the_shards_is_named(index, tmp_path):
    parquet(tmp_path / "set/train/0.parquet", [jpeg(1)])
    parquet(tmp_path / "elsewhere/0.parquet", [jpeg(2)])
    (tmp_path / "set/test").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/val.tar.zst").write_bytes(b"packed")
    tar(tmp_path / "set/more.tar", {".hidden.jpg": jpeg(3)})
    pq.write_table(pa.table({"url": ["of its sample"]}), tmp_path / "set/more.parquet")
    report = index(tmp_path / "set")
    assert list(report["stored"]) == [".hidden.jpg", "train/0.parquet:0"]
    assert [each["id"] for each in report["failed"]] == ["test", "val.tar.zst"]


def test_one_file_under_one_id_in_two_splits_is_not_made_one_record(cli, index, tmp_path):
    index(parquet(tmp_path / "train.parquet", [jpeg(1), jpeg(2)], id=["a", "b"]))
    assert "there can be no leak" in cli("duplicates", tmp_path / "new", "--across", "split").err
    report = index(parquet(tmp_path / "test.parquet", [jpeg(1)], id=["a"]))
    assert "a picture of another split" in report["said"][0] and report["stored"]["a"] == {"split": "train"}
    assert index(parquet(tmp_path / "train-1.parquet", [jpeg(1)], id=["a"]))["failed"] == []


def test_rows_that_the_set_has_lost_are_no_duplicates_of_those_that_moved(cli, db, location, tmp_path):
    parquet(tmp_path / "set/data/a.parquet", [jpeg(1), jpeg(2), jpeg(3)])
    parquet(tmp_path / "set/data/b.parquet", [jpeg(4)])
    cli("index", location, tmp_path / "set")
    assert cli("index", location, tmp_path / "set/data").out == "Indexed 0 pictures; 4 unchanged.\n"
    parquet(tmp_path / "set/data/a.parquet", [jpeg(2), jpeg(3)])
    (tmp_path / "set/data/b.parquet").rename(tmp_path / "set/data/c.parquet")
    assert "2 rows missing" in cli("index", location, tmp_path / "set").out
    assert db.duplicates() == [] and db.count() == 5
    assert "Dropped the records of 2 rows" in cli("index", location, tmp_path / "set", "--prune").out
    assert list(db.ids()) == ["data/a.parquet:0", "data/a.parquet:1", "data/c.parquet:0"]


def test_a_row_may_move_to_another_split_of_its_set(index, tmp_path):
    parquet(tmp_path / "set/train.parquet", [jpeg(1), jpeg(2)], id=["a", "b"])
    index(tmp_path / "set")
    parquet(tmp_path / "set/train.parquet", [jpeg(1)], id=["a"])
    parquet(tmp_path / "set/test.parquet", [jpeg(2)], id=["b"])
    report = index(tmp_path / "set")
    assert (report["failed"], report["missing"], report["stored"]["b"]) == ([], [], {"split": "test"})


def test_a_row_group_that_states_too_much_is_not_unpacked(index, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2**20)
    report = index(parquet(tmp_path / "a.parquet", [bytes(2**22), jpeg(1)], group_rows=1))
    assert list(report["stored"]) == ["a.parquet:1"] and report["failed"][0]["reason"] == "limit_exceeded"


def test_the_rows_of_a_shard_that_cannot_be_read_are_not_pruned(index, tmp_path):
    index(parquet(tmp_path / "set/a.parquet", [jpeg(1)]).parent)
    whole = (path := tmp_path / "set/a.parquet").read_bytes()
    path.write_bytes(whole[:100])
    assert list(index(tmp_path / "set", "--prune")["stored"]) == ["a.parquet:0"]
    path.write_bytes(whole)
    assert index(tmp_path / "set")["missing"] == []


def test_query_searches_for_each_row(cli, db, location, tmp_path):
    db.index([palettedb.Item("cup", encoded(photo("coffee")), {"split": "train"})])
    rows = [jpeg(1), encoded(photo("coffee").resize((224, 224))), b"junk"]
    done = cli(
        "query",
        location,
        parquet(tmp_path / "test.parquet", rows, id=list("abc")),
        "--parquet",
        tmp_path / "out.parquet",
    )
    assert done.status == 0 and "Not searched: 'test.parquet, row 2'" in done.err
    found = pq.read_table(tmp_path / "out.parquet", columns=["query", "id", "relation", "split"]).to_pylist()
    assert found == [{"query": "b", "id": "cup", "relation": "edited", "split": "train"}]


def test_results_replace_only_results(cli, db, tmp_path):
    before = (shard := parquet(tmp_path / "train.parquet", [jpeg(1)])).read_bytes()
    done = cli("duplicates", tmp_path / "db", "--parquet", shard)
    assert (
        done.status == 1 and "only results that palettedb wrote" in done.err and shard.read_bytes() == before
    )
    assert [
        cli("duplicates", tmp_path / "db", "--parquet", tmp_path / "out.parquet").status for _ in range(2)
    ] == [0, 0]
    assert (
        "its folder is missing"
        in cli("duplicates", tmp_path / "db", "--parquet", tmp_path / "no/out.parquet").err
    )


def test_across_is_a_column_of_the_csv(cli, db, location):
    db.index(palettedb.Item(split, jpeg(1), {"split": f"={split}"}) for split in ("test", "train"))
    lines = cli("duplicates", location, "--across", "split", "--csv", "-").out.splitlines()
    assert [line.rpartition(",")[2] for line in lines] == ["split", '"\'=test"', '"\'=train"']


def test_a_field_has_one_column_name_with_or_without_a_move(cli, db, tmp_path):
    db.index(palettedb.Item(id, jpeg(1), {"problem": id}) for id in "ab")
    listed = cli("duplicates", tmp_path / "db", "--across", "problem", "--csv", "-").out
    assert listed.splitlines()[0].endswith(",metadata.problem")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["index", "new", "missing.parquet"], "no such file or folder: missing.parquet"),
        (["index", "new", "db", "--id-column", "id"], "go with a data set"),
        (["index", "new", "nowhere://user:secret@bucket/set"], "cannot list nowhere://bucket/set"),
        (["duplicates", "db", "--ray"], "not a database"),
        (["duplicates", "a.parquet", "--move-to", "aside"], "--move-to goes with a database"),
        (["duplicates", "a.parquet", "--ray", "ray://127.0.0.1:1"], "does not run through ray://"),
    ],
)
def test_a_mistake_is_named_before_anything_is_made(cli, db, tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    parquet(tmp_path / "a.parquet", [jpeg(1)])
    done = cli(*arguments)
    assert done.status == 1 and said in done.err and sorted(os.listdir()) == ["a.parquet", "db"]


def test_without_the_extra_the_error_names_it(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(palettedb.InvalidArgumentError, match=r"pip install 'palettedb\[datasets\]'"):
        palettedb.table([])
