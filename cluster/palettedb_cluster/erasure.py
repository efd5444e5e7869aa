"""`compact` in a cluster: it leaves nothing of deleted records, in PostgreSQL or in any server's copy."""

from palettedb.progress import reporter
from palettedb_cluster.ledger import upkeep, vacuum
from palettedb_cluster.node import Node
from palettedb_cluster.questions import Compaction
from palettedb_cluster.replica import log
from palettedb_core.api import OnProgress
from palettedb_core.errors import BusyError, PaletteDBError


def compact(node: Node, name: str, progress: OnProgress | None) -> None:
    """The copies go first, since one that has not applied a tombstone when it goes must fill again.

    They take turns, so that a shard's other replicas go on searching.
    """
    head, report = node.ledger.head(name), reporter("compacting", progress)
    report(0, 2)
    answers = node.ask_everyone(head, Compaction(), in_turn=True)
    report(1, 2)
    upkeep.drop_abandoned_copies(node.ledger.postgres)
    upkeep.erase_tombstones(node.ledger.postgres, head)
    vacuum.rewrite_tables(node.ledger.postgres)
    for address, answer in answers.items():
        if isinstance(answer, PaletteDBError):
            log.warning(
                "compacts when it can", extra={"fields": {"address": address, "cause": answer.message}}
            )
    if refusals := [f"{address}: {each}" for address, each in answers.items() if isinstance(each, str)]:
        raise BusyError(f"PostgreSQL is compacted, but not yet the copy of {'; '.join(refusals)}")
    report(2, 2)
