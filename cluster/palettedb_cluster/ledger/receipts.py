"""What each write has stored, so that no other attempt at it, on any server, stores that again."""

import hashlib
from collections.abc import Collection

from palettedb_cluster.ledger.connections import Connection
from palettedb_cluster.ledger.postgres import DISK_SECONDS
from palettedb_core.attempts import current_attempt, superseded

_HASH_BYTES = 8
_CLAIM = """
    with kept as (
        insert into palettedb.receipts values (%(client)b, %(number)s, %(epoch)s, %(attempt)s, %(ids)b)
    ) select (select max(epoch) from palettedb.receipts where client = %(client)b), (
        select string_agg(ids, '') from palettedb.receipts
        where client = %(client)b and number = %(number)s and attempt <> %(attempt)s
    )
"""


def claim(connection: Connection, ids: Collection[str] = ()) -> list[str]:
    """Under the collection's lock, note that this attempt writes these ids. Gives those that another has.

    Raises if the client has given this attempt up, and has stored a write since.
    """
    attempt = current_attempt()
    if (write := attempt.write) is None:
        return []
    secret = write.client.encode()
    hashes = {id: hashlib.blake2b(id.encode(), digest_size=_HASH_BYTES, key=secret).digest() for id in ids}
    receipt = {
        "client": hashlib.sha256(secret).digest(),
        "number": write.number,
        "epoch": write.epoch,
        "attempt": attempt.key,
        "ids": b"".join(hashes.values()),
    }
    ((epoch, joined),) = connection.rows(_CLAIM, receipt, DISK_SECONDS)
    if (epoch or 0) > write.epoch:
        raise superseded()
    written = {joined[at : at + _HASH_BYTES] for at in range(0, len(joined or b""), _HASH_BYTES)}
    return [id for id, each in hashes.items() if each in written]
