"""What a collection has of a data set: the rows that need no reading, and those that the set has lost."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from palettedb_core.api import PaletteDB
from palettedb_core.batches import batched
from palettedb_core.files import File, Move, StoredFile
from palettedb_core.records import Failure
from palettedb_datasets.shards import Listing

_AT_ONCE = 1000


class StoredRows:
    """`known` has the numbers of the stored rows, by the stamp of their shard.

    The records of a shard that has changed or gone are marked as missing until their rows come again.
    A row that has moved within the set would otherwise be a duplicate of itself.
    """

    def __init__(self, db: PaletteDB, listing: Listing) -> None:
        self._db, self._listing = db, listing
        self.known = defaultdict[str, list[int]](list)
        editions, doubtful = {each.edition for each in listing.shards}, []
        for id, stamp in db.stamps(listing.origin).items():
            shard, _, number = stamp.partition(":")
            if shard.partition(".")[0] in editions:
                self.known[shard].append(int(number))
            else:
                doubtful.append(id)
        origins, self._outdated = {each.origin for each in listing.shards}, list[str]()
        stale = (it for it in self._files(doubtful) if it.origin in origins or listing.has_lost(it.origin))
        for some in batched(stale, most=_AT_ONCE):
            db.move(Move(it.id, it.digest, it.id, it.origin, File("", is_missing=True)) for it in some)
            self._outdated += [each.id for each in some]

    def missing(self, failed: Iterable[Failure]) -> list[str]:
        """After a whole run, the ids whose rows did not come again, unless their shard had a fault."""
        if not self._outdated:
            return []
        places, stamps = (
            {each.id.partition(", ")[0] for each in failed},
            self._db.stamps(self._listing.origin),
        )
        shards = self._listing.shards
        unsure = {
            each.origin for each in shards if each.name.partition(", ")[0] in places or not each.version
        }
        left = (id for id in self._outdated if stamps.get(id) == "")
        return [each.id for each in self._files(left) if each.origin not in unsure]

    def _files(self, ids: Iterable[str]) -> Iterator[StoredFile]:
        return (each for some in batched(ids, most=_AT_ONCE) for each in self._db.files(some))
