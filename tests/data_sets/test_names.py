import pytest

from palettedb_datasets import names


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("data/train-00000-of-00004.parquet", {"split": "train"}),
        ("data/test_hard-00000-of-00001-1a2b3c.parquet", {"split": "test_hard"}),
        ("data/holdout-00000-of-00001.parquet", {"split": "holdout"}),
        ("default/validation/0000.parquet", {"split": "validation"}),
        ("train/part-00000-of-00002.parquet", {"split": "train"}),
        ("imagenet1k-val-0001.tar", {"split": "val"}),
        ("Train2017.zip", {"split": "train"}),
        ("year=2024/split=a%20b/0.parquet", {"year": "2024", "split": "a b"}),
        ("latest/contest.parquet", {}),
        ("train_test_split/0.parquet", {}),
    ],
)
def test_a_shard_tells_its_split(name, fields):
    assert names.fields_of(name) == fields


@pytest.mark.parametrize(
    ("shard", "folder", "split"),
    [
        ("", "test/train", "test"),
        ("val.tar", "train", "val"),
        ("flowers-dev.zip", "test", "test"),
        ("set.zip", "intel-training-set/test/cats", "test"),
        ("set.zip", "seg_train/cats", "train"),
        ("set.zip", "cats", None),
    ],
)
def test_the_clearest_and_outermost_name_tells_a_pictures_split(shard, folder, split):
    assert names.fields_of(shard, folder).get("split") == split


@pytest.mark.parametrize(
    ("files", "is_so"),
    [
        (["a.parquet", "README.md"], True),
        (["a.tar", "b.tar", "banner.png"], True),
        (["a.zip"], True),
        (["metadata.parquet", "a.jpg"], False),
        (["a.zip", "b.zip", "a.jpg"], False),
        (["README.md"], False),
    ],
)
def test_a_folder_of_pictures_with_an_archive_in_it_has_no_shards(files, is_so):
    assert names.has_shards(map(names.kind_of, files)) == is_so


def test_a_url_is_shown_without_its_secrets():
    said = "cannot read https://me:p@ss@host/a.tar?X-Amz-Signature=abc or s3://key:sec/ret@bucket/b"
    assert names.without_secrets(said) == "cannot read https://host/a.tar or s3://bucket/b"
