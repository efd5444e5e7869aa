"""A schema for each collection: chosen, changed while servers lag or are away, and copied."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event, current_thread

import pytest

import palettedb
from animations import film
from palettedb_client import steps
from palettedb_cluster import replica
from palettedb_cluster.ledger import upkeep
from palettedb_cluster.ledger.ledger import Ledger
from palettedb_cluster.record_store import LedgerStore
from palettedb_cluster.transfer import copy_in
from palettedb_core import InvalidArgumentError, Item, UnavailableError
from pictures import items, jpeg
from serving import wait_until
from traces import FEATURES, bytes_under, fill, pieces_in, traces

GIVEN, BARE = "5a3c" * 16, "96e1" * 16


@pytest.fixture(autouse=True)
def no_retries(monkeypatch):
    monkeypatch.setattr(steps, "_RECONNECTS", 0)


def by_hash(db, hash):
    return [hit.id for hit in db.query(pdq=hash)]


@contextmanager
def held_at(monkeypatch, module, function, call, *arguments):
    """The block runs while a call waits at a function. It then ends."""
    reached, released, real = Event(), Event(), getattr(module, function)

    def held(*given, **options):
        reached.set()
        assert released.wait(60)
        return real(*given, **options)

    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.setattr(module, function, held)
        job = pool.submit(call, *arguments)
        try:
            assert reached.wait(60)
            yield
        finally:
            released.set()
        job.result()


def test_each_collection_has_the_schema_that_it_was_created_with(four, created):
    few, blocklist = created("few", features=["colors"]), created("list", thumbnails=False)
    assert [(each.info().features, each.info().thumbnails) for each in (few, blocklist)] == [
        (("colors",), True),
        (("pdq",), False),
    ]
    for schema in ({"features": ["pdf"]}, {"features": ["copies"], "thumbnails": False}):
        with pytest.raises(InvalidArgumentError, match=schema["features"][0]):
            few.create_collection("bad", **schema)
    assert "bad" not in few.collections()


def test_the_first_server_chooses_for_the_collection_without_a_name(cluster, monkeypatch):
    monkeypatch.setattr(replica, "switch", None)  # its copy has the schema from the start
    assert cluster.add(thumbnails=False).db.info().features == ("pdq",)
    assert cluster.add().db.info().thumbnails is False
    for role, cause in (
        ({"thumbnails": True}, "cannot change"),
        ({"features": ["copies"]}, "lacks"),
        ({"features": ["pdq"], "has_names": True}, "when it is created"),
    ):
        with pytest.raises(InvalidArgumentError, match=cause):
            cluster.add(folder=cluster.root / "refused", **role)


def test_a_shard_that_is_still_rebuilding_answers_as_before_or_says_so(cluster, monkeypatch):
    db, _ = (cluster.add(shard).db for shard in ("0/2", "1/2"))
    db.index(items(4))
    hits = db.query(jpeg(1))
    with held_at(monkeypatch, replica, "switch", db.add_feature, "pdq"):
        assert db.query(jpeg(1)) == hits
        with pytest.raises(UnavailableError, match="still adding pdq"):
            db.query(jpeg(1), method="pdq")
        db.index([Item("given", jpeg(7), pdq=GIVEN), Item("bare", pdq=BARE)])
        for call in (lambda: db.query(jpeg(1)), lambda: db.index(items(1, 8), skip_copies=True)):
            with pytest.raises(UnavailableError, match="still adding pdq"):  # it could miss the bare hash
                call()
        assert (db.query(jpeg(1), 1, "gmrf")[0].id, db.info().uncounted_shards) == ("p00001", 2)
    assert (by_hash(db, GIVEN), by_hash(db, BARE)) == (["given"], ["bare"])
    assert (db.query(jpeg(1), 1, "pdq")[0].id, db.info().uncounted_shards) == ("p00001", 0)


def test_a_server_that_was_away_gains_the_hashes_that_came_with_the_feature(cluster, monkeypatch):
    monkeypatch.setattr("palettedb_cluster.ledger.ledger.PAGE_ROWS", 2)
    writer, away = cluster.add(), cluster.add()
    writer.db.index(items(2))
    assert away.db.count({"even": True}) == 1
    away.close()
    writer.db.add_feature("pdq")
    writer.db.index([*items(4, 2), Item("given", film([7, 8]), pdq=GIVEN), Item("bare", pdq=BARE)])
    writer.close()
    db = (back := cluster.add(folder=away.folder)).db
    wait_until(lambda: not db.info().uncounted_shards)
    assert (by_hash(db, GIVEN), by_hash(db, BARE), back.node.follower._losses) == (["given"], ["bare"], 0)


def test_a_dropped_feature_is_refused_at_once(cluster, monkeypatch):
    db = cluster.add().db
    db.index(items(2))
    with held_at(monkeypatch, replica, "switch", db.drop_feature, "gmrf"):
        with pytest.raises(InvalidArgumentError, match="add_feature"):
            db.query(jpeg(1), method="gmrf")
        assert db.query(jpeg(1))[0].id == "p00001"


def test_a_dropped_feature_does_not_come_back_stale(cluster, monkeypatch):
    restate = upkeep.restate  # as if no server had got round to it
    monkeypatch.setattr(upkeep, "restate", lambda *it: current_thread().name == "upkeep" or restate(*it))
    writer, away = cluster.add(features=["similar", "pdq"]), cluster.add()
    writer.db.index([Item("given", jpeg(6), pdq=GIVEN), Item("film", film([7, 8]))])
    assert by_hash(away.db, GIVEN) == ["given"]
    away.close()
    writer.db.drop_feature("pdq")
    writer.db.update_metadata("film", {"n": 1})  # now only its block has the old columns
    writer.db.add_feature("pdq")
    entry, generation = LedgerStore(writer.node, "").entry("film")
    assert generation.schema.unpack(entry.later[0].row)["pdq.approximate"]
    writer.close()
    for folder in (writer.folder, away.folder, cluster.root / "new"):
        with cluster.add(folder=folder) as member:
            assert by_hash(member.db, GIVEN) == []
            assert [member.db.query(jpeg(n), method="pdq")[0].id for n in (6, 8)] == ["given", "film"]


def test_pdq_is_kept_while_a_record_has_nothing_else(cluster, monkeypatch):
    db, scan = cluster.add(features=["similar", "pdq"]).db, Ledger.has_bare_hashes
    db.index(items(1))

    def then_arrive(ledger, head, after):
        found = scan(ledger, head, after)
        if not (after or found):  # between the scan and the lock
            with ThreadPoolExecutor(1) as other:
                other.submit(db.index, [Item("bare", pdq=BARE)]).result()
        return found

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "has_bare_hashes", then_arrive)
        for _ in range(2):
            with pytest.raises(InvalidArgumentError, match="only a hash"):
                db.drop_feature("pdq")
    assert by_hash(db, BARE) == ["bare"]
    db.delete("bare")
    db.drop_feature("pdq")
    assert db.info().features == ("similar",)


def test_info_says_which_counts_leave_out_a_shard(cluster, cli):
    first, second = (cluster.add(shard, features=["colors", "pdq"]) for shard in ("0/2", "1/2"))
    first.db.index(Item(id, pdq=BARE) for id in "abcdefgh")
    info = first.db.info()
    assert (info.lacking, info.uncounted_shards) == ({"colors": 8}, 0)
    second.close()
    info = first.db.info()
    assert (info.count, info.lacking, info.uncounted_shards) == (8, {"colors": len(first.own_ids())}, 1)
    assert "not known for 1 shard" in cli("info", f"grpc://{first.address}").out


@pytest.mark.parametrize("schema", [{"features": ["colors", "pdq"]}, {"thumbnails": False}])
def test_a_copy_keeps_the_schema_both_ways(cluster, cli, tmp_path, schema):
    member = cluster.add()
    with palettedb.open(tmp_path / "db", **schema) as db:
        db.index([Item("film", film([1, 2])), Item("bare", pdq=BARE)])
        copy_in(db, cluster.url, "")
        assert cli("copy", cluster.url, tmp_path / "out").status == 0
        with palettedb.open(tmp_path / "out") as out:
            seen = [
                (
                    it.info().features,
                    it.info().thumbnails,
                    list(it.records()),
                    it.query(jpeg(2), method="pdq"),
                )
                for it in (db, member.db, out)
            ]
    assert seen[0] == seen[1] == seen[2] and seen[0][3][0].id == "film"


def test_a_copy_puts_no_pictures_into_a_collection_without_thumbnails(cluster, db):
    member = cluster.add(thumbnails=False)
    db.index(items(1))
    with pytest.raises(InvalidArgumentError, match="without thumbnails"):
        copy_in(db, cluster.url, "")
    assert (member.db.info().thumbnails, cluster.sql("select from palettedb.records")) == (False, [])


def test_a_collection_without_thumbnails_has_no_picture_anywhere(cluster, postgres, tmp_path_factory):
    with palettedb.open(tmp_path_factory.mktemp("usual"), features=FEATURES) as usual:
        fill(usual)
        pieces = pieces_in(usual)
    members = [cluster.add(shard, has_names=True) for shard in ("0/2", "1/2")]
    ((oid,),) = cluster.sql("select oid from pg_database where datname = current_database()")
    for name, schema, expected in (
        ("list", {"thumbnails": False}, set()),
        ("usual", {"features": FEATURES}, {"JPEG", *pieces}),
    ):
        with cluster.connect(collection=name) as db:
            db.create_collection(name, **schema)
            fill(db)
            db.backup(backup := tmp_path_factory.mktemp("backups") / name)
        cluster.sql("checkpoint")
        found = [cluster.sql(f"table palettedb.{table}") for table in ("records", "frames", "bases")]
        places = {
            "rows": b"".join(it for rows in found for row in rows for it in row if isinstance(it, bytes)),
            "PostgreSQL's files": bytes_under(postgres.data_folder / "base" / str(oid)),
            "copies": b"".join(bytes_under(member.folder) for member in members),
            "backup": bytes_under(backup),
        }
        assert {place: traces(data, pieces) for place, data in places.items()} == dict.fromkeys(
            places, expected
        )
