"""A description with a right checksum is refused, or else no later call suffers from it."""

import copy
import hashlib
import math
import struct
import zlib
from contextlib import suppress
from random import Random

import pytest

import palettedb
from forgeries import FEATURES, Forgery, files
from palettedb import Item
from palettedb.pictures.thumbnails import decode_thumbnail
from palettedb_core import limits
from palettedb_storage import layout
from pictures import jpeg

FILES = files()


def in_thumbnail(old, new):
    return lambda it: it.entry(thumbnail=it.frame.thumbnail.replace(old, new, 1))


def later(**fields):
    def change(it):
        it.at = 1
        it.record(**fields)

    return change


def with_crossed_ends(it):
    """Each tile's darkest shade and its lightest follow a bit for each of 300 tiles."""
    count = (len(zlib.decompress(it.frame.extras["detail"][11:])) - 38) // 130
    it.inflated("detail", lambda body: body[:38] + b"\2" * count + b"\1" * count + body[38 + 2 * count :])


# The file, the change, and the part that the refusal names.
REFUSED = {
    "no frames": ("photo", lambda it: setattr(it, "frames", ()), "frames"),
    "too many frames": ("tiny", lambda it: setattr(it, "frames", it.frames * 10_001), "frames"),
    "long record": ("tiny", lambda it: it.facts(other=[[]] * 2**21), "frames"),
    "no width": ("photo", lambda it: it.claim(bytes(32), (0, 240)), "sizes"),
    "too wide": ("strip", lambda it: it.claim(bytes(32), (limits.SIDE_PIXELS + 1, 1)), "sizes"),
    "another shape": ("photo", lambda it: it.claim(bytes(32), (240, 320)), "thumbnail"),
    "no thumbnail": ("photo", lambda it: it.entry(thumbnail=b""), "thumbnail"),
    "png": ("tiny", lambda it: it.entry(thumbnail=FILES["tiny"]), "thumbnail"),
    "comment": ("photo", in_thumbnail(b"\xff\xda", b"\xff\xfe\0\4hi\xff\xda"), "thumbnail"),
    "second jpeg": ("photo", in_thumbnail(b"\xff\xd9", b"\xff\xd9" + jpeg(1)), "thumbnail"),
    "long thumbnail": ("photo", in_thumbnail(b"\xff\xd9", bytes(130_000) + b"\xff\xd9"), "thumbnail"),
    "bad table": (
        "photo",
        in_thumbnail(b"\xff\xc4", b"\xff\xc4\0\x13" + b"\x77" * 17 + b"\xff\xc4"),
        "thumbnail",
    ),
    "short row": ("photo", lambda it: it.entry(row=it.frame.row[:-1]), "columns"),
    "absent": ("photo", lambda it: it.column("copies.absent", 0, 1), "columns"),
    "flag of 2": ("photo", lambda it: it.column("pdq.approximate", 0, 2), "columns"),
    "unknown extra": ("photo", lambda it: it.extra("a\0b", b"c"), "extras"),
    "no extras": ("photo", lambda it: it.entry(extras={}), "`detail`"),
    "another's digest": ("photo", lambda it: it.column("identity.digest", 1, 7), "`identity`"),
    "a frame with a file's digest": (
        "film",
        later(digest=hashlib.sha256(FILES["photo"]).digest()),
        "digests",
    ),
    "keypoints": ("photo", lambda it: it.column("copies.outline", 8, 129), "`copies`"),
    "blocks": ("photo", lambda it: it.column("gmrf.outline", 0, 60_000), "`gmrf`"),
    "nan": ("photo", lambda it: it.column("gmrf.theta", 5, math.nan), "`gmrf`"),
    "infinity": ("photo", lambda it: it.column("gmrf.theta", 5, math.inf), "`gmrf`"),
    "pixels": ("photo", lambda it: it.column("csd.count", 0, 60_000), "`csd`"),
    "shares": ("photo", lambda it: it.column("colors.summary", 72, 255), "`colors`"),
    "good flat hash": ("flat", lambda it: it.column("pdq.quality", 0, 100), "`pdq`"),
    "huge detail": ("page", lambda it: it.header("detail", 0, 2**31), "`detail`"),
    "turned opacity": (
        "clear",
        lambda it: [it.header("detail", *each) for each in ((2, 160), (3, 120))],
        "`detail`",
    ),
    "more frames": ("page", lambda it: it.header("detail", 4, True), "`detail`"),
    "few tiles": ("page", lambda it: it.inflated("detail", lambda body: body[:-128]), "`detail`"),
    "crossed ends": ("page", with_crossed_ends, "`detail`"),
    "past black": (
        "page",
        lambda it: it.inflated("detail", lambda body: body[:-6400] + b"\xff" * 6400),
        "`detail`",
    ),
    "detail bomb": ("page", lambda it: it.inflated("detail", lambda _: bytes(2**25)), "`detail`"),
    "pixel bomb": ("tiny", lambda it: it.inflated("provenance", lambda _: bytes(2**22)), "`provenance`"),
    "other size": ("photo", lambda it: it.header("provenance", -1, 241), "`provenance`"),
    "jpeg quality": ("photo", lambda it: it.header("provenance", 1, 101), "`provenance`"),
    "short sketch": (
        "photo",
        lambda it: it.extra("provenance", it.frame.extras["provenance"][:-4]),
        "`provenance`",
    ),
    "never shown": ("film", later(facts={"pages": []}), "times"),
    "backwards": ("film", later(facts={"times": [200, 100]}), "times"),
    "overlap": ("film", later(facts={"times": [50, 200]}), "times"),
    "endless": ("film", later(facts={"times": [500, 10**400]}), "times"),
    "times and pages": ("film", later(facts={"pages": [2]}), "times"),
    "page twice": ("book", later(facts={"pages": [1]}), "pages"),
    "far page": ("book", later(facts={"pages": [2**32]}), "pages"),
    "half a page": ("book", later(facts={"pages": [2.5]}), "pages"),
    "a still with a strip": ("photo", lambda it: it.extra("frames", b""), "strip"),
    "a gap in a strip": ("video", lambda it: it.strip(ticks=1), "strip"),
    "a query's strip": ("video", lambda it: it.strip(fineness=2), "strip"),
    "odd colours": ("video", lambda it: it.strip(colors=b"a"), "strip"),
    "early sound": ("video", lambda it: it.strip(sound=b"a"), "strip"),
    "few planes": ("video", lambda it: it.strip(content=zlib.compress(bytes(1024))), "`frames`"),
    "plane bomb": ("video", lambda it: it.strip(content=zlib.compress(bytes(2**25))), "`frames`"),
    "format": ("photo", lambda it: it.facts(format="<b>"), "facts"),
    "size": ("photo", lambda it: it.facts(size=-1), "facts"),
    "quality": ("photo", lambda it: it.facts(quality=["best", 90, ""]), "facts"),
    "holds": ("photo", lambda it: it.facts(holds=["the address"]), "facts"),
}


def refusal(db, description):
    report = db.index([Item("forged", description=description), Item("honest", FILES["tiny"])])
    (failure,) = report.failed
    assert failure.reason == "bad_description" and list(db.ids()) == ["honest"]
    return failure.message


@pytest.mark.parametrize("case", REFUSED)
def test_what_no_picture_gives_is_refused_alone(db, case):
    name, change, part = REFUSED[case]
    change(forgery := Forgery(FILES[name]))
    assert part in refusal(db, bytes(forgery))


def test_extras_cannot_overlap_to_multiply_their_bytes(db):
    forgery = Forgery(FILES["photo"])
    frame = forgery.frame._replace(extras={"a": bytes(99), "b": b""})
    record = layout.pack_record(frame).replace(b'"b":[0,', b'"b":[-99,')
    parts = record, frame.row, frame.thumbnail
    assert "frames" in refusal(db, forgery.sealed(struct.pack("<III", *map(len, parts)) + b"".join(parts)))


def test_nothing_to_look_at_gets_into_a_collection_without_thumbnails(tmp_path):
    shown, hidden, told = (Forgery(FILES["photo"], thumbnails=False) for _ in range(3))
    shown.entry(thumbnail=jpeg(1))
    hidden.extra("detail", jpeg(1))
    told.record(
        metadata={"a": 1}, facts={"path": "/a", "quality": jpeg(1).hex(), "times": [1, 2], "blank": "a"}
    )
    with palettedb.open(tmp_path / "db", thumbnails=False) as db:
        assert "thumbnail" in refusal(db, bytes(shown)) and "extras" in refusal(db, bytes(hidden))
        db.index([Item("a", FILES["photo"])])
        expected = db.collection.entry("a")
        assert db.delete("a") and db.index([Item("a", description=bytes(told))]).indexed
        assert db.collection.entry("a") == expected


def test_an_outline_is_made_again_from_the_thumbnail(db):
    forgery = Forgery(FILES["photo"])
    forgery.column("copies.outline", slice(8), 255)
    db.index([Item("a", description=bytes(forgery)), Item("b", FILES["photo"])])
    assert db.collection.entry("a")[0].row == db.collection.entry("b")[0].row


def mutants(random, count, thumbnails):
    """Each is named after its file."""
    honest = {name: Forgery(file, thumbnails) for name, file in FILES.items()}
    for number in range(count):
        forgery = copy.copy(honest[name := random.choice(list(honest))])
        forgery.claim(random.randbytes(32))  # or it would be found as identical, and never looked at
        for _ in range(random.randint(1, 3)):
            with suppress(zlib.error):  # an earlier change may have spoilt what this one opens
                forgery.mutate(random, random.choice(list(honest.values())))
        yield Item(f"{name} {number}", description=bytes(forgery))


def use(db, ids, methods):
    """Every call that reads those records."""
    for method in methods:
        searches = [db.query(like=id, method=method, k=20) for id in ids]
        searches += [db.query(file, method=method, k=100, exact=True) for file in FILES.values()]
        assert all(0 <= hit.score <= 1 for hits in searches for hit in hits), method
    assert all(db.get(id).width for id in ids)
    for level in ("same", "edited"):
        db.duplicates(level=level)


@pytest.mark.parametrize("thumbnails", [True, False])
def test_a_mutant_is_refused_or_harms_no_call(tmp_path, thumbnails, seed=0, count=60):
    items, features = list(mutants(Random(seed), count, thumbnails)), FEATURES if thumbnails else None
    with palettedb.open(tmp_path / "db", features=features, thumbnails=thumbnails) as db:
        failed = db.index(items).failed
        assert {each.reason for each in failed} == {"bad_description"}
        ids = list(db.ids())
        assert len(ids) == count - len(failed) > count // 5
        db.index(Item(name, file) for name, file in FILES.items())
        use(db, ids, [*palettedb.METHODS, "pdq"] if thumbnails else ["auto", "pdq"])
        if thumbnails:
            assert all(decode_thumbnail(db.thumbnail(id, at=1)).size for id in ids)
            for ignore in (False, True):
                assert all(
                    0 <= hit.score <= 1
                    for hit in db.query_colors(["red", "#123456"], 100, ignore_background=ignore)
                )
            for feature in ("pdq", "colors"):
                db.drop_feature(feature)
                db.add_feature(feature)
            db.tune("gmrf", refit_palette=True, generations=1, samples=8)
        for each in (
            items,
            [Item(id, description=it.description) for id, it in zip(ids, items, strict=False)],
        ):
            assert {it.reason for it in db.index(each, skip_copies=True).failed} <= {"bad_description"}
        assert db.check().problems == ()
        db.backup(tmp_path / "backup")
