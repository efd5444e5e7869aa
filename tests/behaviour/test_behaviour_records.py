"""Storing and reading, the same embedded, through the blocking client and through the asyncio one."""

import hashlib
import io

import numpy as np
import pytest
from PIL import Image, ImageOps

import palettedb
from palettedb_core import InvalidArgumentError, Item, LimitError, NotFoundError, limits
from pictures import encoded, items, jpeg, photo, solid, synthetic


def reasons(report):
    return {failure.id: failure.reason for failure in report.failed}


def test_a_stored_picture_is_described_by_its_record(api):
    file = encoded(solid("#c03020", (300, 200)), "PNG")
    report = api.index([Item("red", file, {"room": "kitchen"}, origin="shop")])
    record = api.get("red")
    assert (report.indexed, report.unchanged, report.failed) == (1, 0, [])
    assert (record.id, record.metadata, record.origin) == ("red", {"room": "kitchen"}, "shop")
    assert (record.width, record.height, record.digest) == (300, 200, hashlib.sha256(file).hexdigest())
    assert record.colors[0].share > 0.95
    assert Image.open(io.BytesIO(api.thumbnail("red"))).getpixel((9, 9)) == pytest.approx(
        (192, 48, 32), abs=4
    )


def test_an_unknown_id(api):
    assert api.get("nobody") is None
    for call in (api.thumbnail, lambda id: api.set_metadata(id, {}), lambda id: api.query(like=id)):
        with pytest.raises(NotFoundError, match="nobody"):
            call("nobody")


def test_ids_come_back_unchanged_and_bad_ones_fail_alone(api):
    good = ["B07YSTB5HX", "007", "a/b", "Füße 写真", "x" * 600, "x" * 599 + "y", "line\nbreak\0"]
    too_long = "x" * (limits.ID_BYTES + 1)
    report = api.index(Item(id, jpeg(n)) for n, id in enumerate(["", too_long, *good]))
    assert reasons(report) == {"": "invalid_argument", too_long: "limit_exceeded"}
    assert "empty" in report.failed[0].message
    assert sorted(api.ids()) == sorted(good)
    assert [api.get(id).id for id in good] == good
    assert [api.query(jpeg(n), k=1)[0].id for n in range(2, 2 + len(good))] == good


def test_metadata_keeps_its_types(api):
    metadata = {
        "big": 2**63 - 1,
        "empty": [],
        "false": False,
        "float": 1.0,
        "mixed": [1, 1.0, True, "1"],
        "negative": -(2**63),
        "text": "",
        "zero": 0,
    }
    api.index([Item("a", jpeg(0), metadata)])
    for found in (api.get("a").metadata, api.query(jpeg(0))[0].metadata):
        assert repr(sorted(found.items())) == repr(sorted(metadata.items()))


def test_a_bad_item_fails_alone_and_names_its_cause(api, tmp_path):
    (tmp_path / "page.jpg").write_text("<html>404</html>")
    report = api.index(
        [
            Item("first", jpeg(0)),
            Item("page", tmp_path / "page.jpg"),
            Item("missing", tmp_path / "missing.jpg"),
            Item("empty", b""),
            Item("half", jpeg(1)[:1500]),
            Item("pdf", b"%PDF-1.7"),
            Item("nested", jpeg(2), {"a": {"b": 1}}),
            Item("wordy", jpeg(2), {"a": "x" * limits.METADATA_BYTES}),
            Item("last", jpeg(3)),
        ]
    )
    assert reasons(report) == {
        "page": "not_a_picture",
        "missing": "unreadable",
        "empty": "empty",
        "half": "damaged",
        "pdf": "damaged",
        "nested": "invalid_argument",
        "wordy": "limit_exceeded",
    }
    messages = {failure.id: failure.message for failure in report.failed}
    assert "PDF" in messages["pdf"]
    assert "page" in messages["page"]
    assert report.indexed == 2
    assert sorted(api.ids()) == ["first", "last"]


def test_every_kind_of_image_argument_gives_the_same_picture(api, tmp_path):
    image = synthetic(5).quantize(64)
    file = encoded(image, "PNG")
    (tmp_path / "a.png").write_bytes(file)
    turned = image.convert("RGB").transpose(Image.Transpose.ROTATE_90)
    turned.getexif()[0x0112] = 6
    pixels = np.asarray(image.convert("RGBA"))
    kinds = [file, tmp_path / "a.png", str(tmp_path / "a.png"), io.BytesIO(file), image, turned]
    kinds += [pixels, np.asfortranarray(pixels[:, :, :3]) / 255]
    assert api.index(Item(str(n), kind) for n, kind in enumerate(kinds)).failed == []
    assert {api.thumbnail(str(n)) for n in range(len(kinds))} == {api.thumbnail("0")}


def test_indexing_again_replaces_only_what_changed(api):
    api.index([Item(id, jpeg(0), {"n": 1}) for id in "abc"])
    report = api.index([Item("a", jpeg(0), {"n": 1}), Item("b", jpeg(0), {"n": True}), Item("c", jpeg(1))])
    assert (report.indexed, report.unchanged, api.count()) == (3, 1, 3)
    assert api.get("b").metadata["n"] is True
    assert api.get("c").metadata == {}
    assert [hit.id for hit in api.query(jpeg(1), method="copies")] == ["c"]


@pytest.mark.parametrize("skip_copies", [False, "identical"])
def test_another_picture_under_a_known_id_starts_afresh_and_an_edit_does_not(api, skip_copies):
    old = {"cropped": photo("chelsea"), "other": photo("coffee"), "resaved": photo("rocket")}
    new = {
        "cropped": ImageOps.mirror(ImageOps.crop(old["cropped"], 30)),
        "new": photo("camera"),
        "other": photo("astronaut"),
        "resaved": photo("rocket", 200),
    }
    assert api.index(Item(id, encoded(image), {"was": id}, "card") for id, image in old.items()).replaced == 0
    again = [Item(id, encoded(image), {"n": 2}, "card") for id, image in new.items()]
    report = api.index(again, merge_metadata=True, skip_copies=skip_copies)
    assert (report.indexed, report.replaced) == (4, 1)
    assert [api.get(id).metadata.get("was") for id in new] == ["cropped", None, None, "resaved"]
    assert api.index([Item("other", jpeg(0))]).replaced == 1


def test_without_an_origin_only_a_picture_at_the_same_path_starts_afresh(api, tmp_path):
    for seed, name, kept in (
        (0, "a.jpg", {}),
        (1, "a.jpg", {}),
        (2, "b.jpg", {"1": 1}),
        (3, None, {"1": 1, "2": 1}),
    ):
        if name:
            (tmp_path / name).write_bytes(jpeg(seed))
        api.index([Item("sku", tmp_path / name if name else jpeg(seed), {str(seed): 1})], merge_metadata=True)
        assert api.get("sku").metadata == kept | {str(seed): 1}


def test_what_came_before_an_error_in_the_items_is_stored(api):
    def cut_short():
        yield from items(3)
        raise KeyError("the catalogue broke")

    with pytest.raises(KeyError, match="catalogue"):
        api.index(cut_short())
    assert api.count() == 3


def test_progress_is_given_reports_that_do_not_change_later(api):
    seen = []
    report = api.index([Item("bad", b"")], progress=seen.append)
    report.failed.clear()
    assert reasons(seen[-1]) == {"bad": "empty"}


def test_the_last_item_with_an_id_wins(api):
    api.index([Item("a", jpeg(0))])
    api.index([Item("a", jpeg(1)), Item("a", jpeg(0))])
    assert api.get("a").digest == hashlib.sha256(jpeg(0)).hexdigest()


def test_a_picture_from_elsewhere_replaces_only_on_request(api):
    api.index([Item("a.jpg", jpeg(0), origin="/spring")])
    other = [Item("a.jpg", jpeg(1), origin="/autumn")]
    assert reasons(api.index(other)) == {"a.jpg": "id_taken"}
    assert api.get("a.jpg").origin == "/spring"
    assert api.index(other, replace_other_origins=True).indexed == 1
    assert api.get("a.jpg").origin == "/autumn"


def test_skipping_copies_of_stored_and_of_earlier_pictures(api):
    api.index([Item("cat", photo("chelsea"))])
    batch = {
        "cat, mirrored": ImageOps.mirror(photo("chelsea")),
        "coffee": photo("coffee"),
        "coffee, small": photo("coffee", 200),
    }
    report = api.index((Item(id, encoded(image)) for id, image in batch.items()), skip_copies="edited")
    assert [(each.id, each.copy_of) for each in report.skipped] == [
        ("cat, mirrored", "cat"),
        ("coffee, small", "coffee"),
    ]
    assert sorted(api.ids()) == ["cat", "coffee"]


def test_metadata_changes_without_the_picture(api):
    api.index(items(3))
    api.set_metadata("p00001", {"sold": True})
    assert api.get("p00001").metadata == {"sold": True}
    assert [hit.id for hit in api.query(jpeg(0), where={"sold": True})] == ["p00001"]
    assert api.count({"even": False}) == 0
    with pytest.raises(LimitError, match="metadata"):
        api.set_metadata("p00001", {"a": ["x" * 1000] * 100})


def test_deleting_counts_what_existed(api):
    api.index(items(3))
    assert [api.delete(["p00001", "never"]) for _ in range(2)] == [1, 0]
    assert "p00001" not in [hit.id for hit in api.query(jpeg(1))]
    assert api.delete("p00002") == 1
    assert list(api.ids()) == ["p00000"]


def test_a_10_mb_photo(api):
    noise = np.random.default_rng(0).integers(0, 256, (1850, 1850, 3), np.uint8)
    file = encoded(Image.fromarray(noise), "BMP")
    assert len(file) > 10**7
    assert api.index([Item("large", file)]).indexed == 1
    assert api.query(file, k=1)[0].match.identical


def test_a_large_batch_and_a_long_listing(api):
    """The ids, and the metadata of the hits, each pass the 4 MiB at which gRPC stops by default."""
    ids = [f"{n:04}" + "x" * 4000 for n in range(1100)]
    file, metadata, seen = jpeg(0, (16, 16)), {"note": "y" * 5000}, []
    report = api.index((Item(id, file, metadata) for id in ids), progress=lambda r: seen.append(r.indexed))
    assert report.indexed == seen[-1] == 1100
    listed = list(api.ids())
    assert sorted(listed) == ids
    assert list(api.ids(after=listed[49])) == listed[50:]
    assert [hit.metadata for hit in api.query(file, k=1000, method="gmrf")] == [metadata] * 1000
    assert api.delete(ids) == 1100


def test_info_and_check(api):
    before = api.info()
    api.index(items(5))
    after, stages = api.info(), []
    assert (before.count, after.count, after.palette_fitted) == (0, 5, False)
    assert after.revision > before.revision
    assert after.disk_bytes > 0
    assert after.parameters["gmrf"] == pytest.approx({"r1": 1.65, "r2": 0.5})
    report = api.check(progress=stages.append)
    assert (report.records, report.problems) == (5, ())
    assert stages[-1].done == stages[-1].total


def test_a_backup_opens_as_it_is_and_overwrites_nothing(api, tmp_path):
    api.index(items(5))
    api.backup(tmp_path / "copy")
    api.delete("p00000")
    with pytest.raises(InvalidArgumentError, match="copy"):
        api.backup(tmp_path / "copy")
    with palettedb.open(tmp_path / "copy", create=False) as copy:
        assert (copy.count(), copy.check().problems) == (5, ())
        assert copy.query(jpeg(0))[0].id == "p00000"


def test_fields_gives_the_range_of_each_type(api):
    assert api.fields() == {}
    stored = [{"n": 2**63 - 1, "mixed": ["b", True], "none": []}, {"n": 0.5, "mixed": [3, "a"]}, {"gone": 1}]
    api.index(Item(str(at), jpeg(at), metadata) for at, metadata in enumerate(stored))
    api.delete("2")
    assert repr(api.fields()) == repr(
        {"mixed": [True, True, 3, 3, "a", "b"], "n": [0.5, 2**63 - 1], "none": []}
    )
