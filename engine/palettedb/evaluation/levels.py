"""How many stored pictures have another at each level: what acting at that level would touch."""

from palettedb.collection.collection import Collection
from palettedb.collection.query import Query
from palettedb.collection.searcher import search
from palettedb.evaluation.cases import sampled_ids
from palettedb.progress import tell
from palettedb.threads import ordered_map
from palettedb_core.api import OnProgress
from palettedb_core.errors import NotFoundError
from palettedb_core.options import QueryOptions
from palettedb_core.records import Progress
from palettedb_core.relations import LOOKALIKE, RELATED, RELATIONS, Relation, admits

_ITSELF_AND_ANOTHER = QueryOptions(k=2, level=RELATED)


def matches_by_level(
    collection: Collection, samples: int, seed: int, progress: OnProgress | None
) -> tuple[int, dict[str, int]]:
    """How many pictures were sampled, and by level how many of them have a match."""

    def closest(id: str) -> Relation:
        try:
            with collection.snapshot() as snapshot:
                hits = search(snapshot, Query(like=id), _ITSELF_AND_ANOTHER)
        except NotFoundError:  # deleted meanwhile
            return LOOKALIKE
        return next((hit.relation for hit in hits if hit.id != id), LOOKALIKE)

    ids, found = sampled_ids(collection, samples, seed), []
    for relation in ordered_map(closest, ids):
        found.append(relation)
        tell(progress, Progress("counting matches", len(found), len(ids)))
    return len(ids), {level: sum(admits(level, each) for each in found) for level in RELATIONS[:-1]}
