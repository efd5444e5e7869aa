"""A row that is damaged in PostgreSQL is named, can be removed or replaced, and is in no other's way."""

from random import Random

import pytest

from palettedb_cluster.ledger import rows
from palettedb_cluster.shards import key_of
from palettedb_core import Item, StorageError
from palettedb_storage import Entry, Stored
from pictures import items, jpeg
from serving import wait_until

SMALL = (32, 24)
ID_START = 48


def flip(column, byte):
    return f"{column} = set_byte({column}, {byte}, get_byte({column}, {byte}) # 1)"


DAMAGE = {
    "digest": flip("record", 3),
    "the id's length": flip("record", 44),
    "id": flip("record", ID_START + 2),
    "metadata": flip("record", ID_START + 9),
    "columns": flip("columns", 9),
    "pictures": flip("pictures", 9),
    "basis": "basis = basis # 1",
}


def damage(cluster, change, id="p00001"):
    cluster.sql(f"update palettedb.records set {change} where key = '\\x{key_of(id).hex()}'")


def found(db):
    return sorted(hit.id for hit in db.query(jpeg(0, SMALL), 10, "gmrf"))


@pytest.mark.parametrize("mending", ["delete", "index", "index another"])
@pytest.mark.parametrize("where", DAMAGE)
def test_a_damaged_record_is_named_and_can_be_mended(four, name, api, where, mending):
    api.index(items(3, size=SMALL))
    key = four.members[0].node.ledger.head(name).key
    four.sql(
        f"update palettedb.records set {DAMAGE[where]} "
        f"where key = '\\x{key_of('p00001').hex()}' and collection = '{key}'"
    )
    (problem,) = api.check().problems
    assert "the record 'p00001' fails its checksum" in problem
    for call in (api.get, api.thumbnail, lambda id: api.update_metadata(id, {"n": 5})):
        with pytest.raises(StorageError, match="'p00001' fails its checksum"):
            call("p00001")
    if mending == "delete":
        assert api.delete("p00001") == 1
    else:
        picture = jpeg(1 if mending == "index" else 7, SMALL)
        report = api.index([Item("p00001", picture, {"n": 1, "even": False})], merge_metadata=True)
        assert (report.indexed, report.unchanged, api.get("p00001").metadata["n"]) == (1, 0, 1)
    left = ["p00000", "p00002"] if mending == "delete" else ["p00000", "p00001", "p00002"]
    assert (found(api), api.count(), api.check().problems, api.info().lacking_detail) == (
        left,
        len(left),
        (),
        0,
    )


def test_a_new_replica_gets_healthy_and_no_backup_lacks_the_record_in_silence(cluster, cli, tmp_path):
    first = cluster.add()
    first.db.index(items(3, size=SMALL))
    first.close()
    damage(cluster, DAMAGE["digest"])
    fresh = cluster.add()
    assert fresh.node.is_healthy() and found(fresh.db) == ["p00000", "p00002"]
    assert fresh.db.duplicates() == []
    with pytest.raises(StorageError, match="'p00001' fails"):
        fresh.db.backup(tmp_path / "backup")
    assert "'p00001' fails" in cli("copy", cluster.url, tmp_path / "out").err
    with pytest.raises(StorageError, match="all else is compacted, but the record 'p00001'"):
        fresh.db.compact()
    fresh.db.delete("p00001")
    fresh.db.backup(tmp_path / "backup")
    assert cli("info", tmp_path / "backup").out.startswith("2 pictures")


def test_a_record_whose_id_is_lost_is_removed_by_the_name_that_check_gives(cluster):
    member = cluster.add()
    member.db.index(items(3, size=SMALL))
    wait_until(lambda: len(member.own_ids()) == 3)
    names = [f"damaged:{key_of(id).hex()}" for id in ("p00000", "p00001")]
    damage(cluster, "record = 'nothing'")
    (problem,) = member.db.check().problems
    assert repr(names[1]) in problem
    assert member.db.delete(names) == 1
    assert (found(member.db), member.db.count(), member.db.check().problems) == (["p00000", "p00002"], 2, ())


def test_a_damaged_tombstone_still_deletes(cluster):
    writer, away = cluster.add(), cluster.add()
    writer.db.index(items(2, size=SMALL))
    assert len(found(away.db)) == 2
    away.close()
    writer.db.delete("p00001")
    damage(cluster, r"record = '\xffff'")
    assert cluster.add(folder=away.folder).own_ids() == ["p00000"]


def test_a_tenant_whose_palettes_are_lost_keeps_no_server_from_the_others(cluster):
    first = cluster.add(has_names=True)
    for name in ("sound", "spoilt"):
        first.db.create_collection(name)
    first.close()
    cluster.sql("insert into palettedb.bases select 7, stated, 'spoilt' from palettedb.bases")
    cluster.sql("update palettedb.collections set basis = 7 where name = 'spoilt'")
    cluster.members[:] = [cluster.add(has_names=True)]
    with cluster.connect(collection="sound") as sound, cluster.connect(collection="spoilt") as spoilt:
        assert sound.index(items(1, size=SMALL)).indexed == len(found(sound)) == 1
        with pytest.raises(StorageError, match="palettes"):
            spoilt.index(items(1, size=SMALL))


def test_any_one_flipped_bit_leaves_the_id_known():
    for id in ("a", "Füße/写真.jpg", "x" * 300):
        entry = Entry(Stored(id, {"n": 1}, "/origin", bytes(32), 4, 3), b"thumbnail", b"row")
        record, columns, pictures = rows.pack_head(entry)
        for bit in Random(0).sample(range(8 * len(record)), 200):
            spoilt = bytearray(record)
            spoilt[bit // 8] ^= 1 << bit % 8
            written = rows.unpack_head(key_of(id), 1, 1, bytes(spoilt), columns, pictures)
            assert (written.id, written.entry, written.is_damaged) == (id, None, True)
