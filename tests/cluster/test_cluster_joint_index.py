"""A replica builds a joint index by itself, and answers through it."""

import io

from PIL import Image

from joint_worker import SIZE, SIZES, item
from palettedb.indexes import postings
from palettedb_storage import merge_policy
from pictures import encoded, jpeg
from serving import wait_until


def copies_of(db, number):
    part = Image.open(io.BytesIO(jpeg(number, SIZE))).crop((8, 4, 92, 68))
    return [hit.id for hit in db.query(encoded(part, "PNG")) if hit.is_copy]


def is_in_joint_index(replica, id):
    with replica.db.collection.store.read() as reader:
        position = reader.position_of(reader.serial(id))
        extents = [extent for joint in reader.revision.sealed.joint for extent in joint.extents.tolist()]
    return any(first <= position < first + rows for first, rows in extents)


def test_a_replica_answers_through_its_joint_index_and_follows_a_delete(cluster, monkeypatch):
    monkeypatch.setattr(merge_policy, "SIZES", SIZES)
    writer, follower = cluster.add(), cluster.add()
    writer.db.index(map(item, range(60)))
    assert copies_of(follower.db, 5) == ["p5"]
    (replica,) = follower.node.follower.cache.opened()
    wait_until(lambda: copies_of(follower.db, 6) == ["p6"] and is_in_joint_index(replica, "p5"))

    reads, leaf_reads = [], postings.leaf_reads
    monkeypatch.setattr(postings, "leaf_reads", lambda *given: reads.append(1) or leaf_reads(*given))
    assert [copies_of(follower.db, number) for number in (5, 6, 31)] == [["p5"], ["p6"], ["p31"]]
    writer.db.delete("p5")
    assert [copies_of(follower.db, number) for number in (5, 6)] == [[], ["p6"]]
    assert reads and is_in_joint_index(replica, "p6") and replica.db.check().problems == ()
