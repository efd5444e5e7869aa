"""`compact` in a cluster: it leaves no deleted record or dropped feature in PostgreSQL or in any copy."""

import time
from collections.abc import Callable

from palettedb.progress import reporter
from palettedb_cluster.ledger import members, upkeep, vacuum
from palettedb_cluster.node import Node
from palettedb_cluster.requests import Compaction
from palettedb_core.api import OnProgress
from palettedb_core.cancellation import checkpoint
from palettedb_core.errors import BusyError, StorageError

_POLL_SECONDS = 0.2
_CATCH_UP_SECONDS = 5.0
_PATIENCE_SECONDS = members.AWAY_SECONDS + 2  # by when a dead server is known to be away


def compact(node: Node, name: str, progress: OnProgress | None) -> None:
    """The copies go first, since one that has not applied a tombstone when it goes must fill again."""
    head, report = node.ledger.head(name), reporter("compacting", progress)
    refusals: list[str] = []

    def compact_copies() -> bool:
        """In turn, so that a shard's other replicas go on searching."""
        answers = node.ask_everyone(head, Compaction(), in_turn=True)
        refusals[:] = [f"{address}: {answer}" for address, answer in answers.items() if answer]
        return not refusals

    def have_caught_up() -> bool:
        return not any(each.lag for each in node.peers.refresh().servers if each.state == members.SERVING)

    report(0, 2)
    _wait_until(compact_copies, _PATIENCE_SECONDS)
    report(1, 2)
    upkeep.drop_abandoned_copies(node.ledger.postgres)
    upkeep.erase_dropped_features(node.ledger, head)
    upkeep.erase_tombstones(node.ledger.postgres, head)
    vacuum.rewrite_tables(node.ledger.postgres, lambda: _wait_until(have_caught_up, _CATCH_UP_SECONDS))
    report(2, 2)
    if refusals:
        raise BusyError(f"PostgreSQL is compacted, but not yet the copy of {'; '.join(refusals)}")
    if problems := upkeep.check(node.ledger, head, progress).problems:  # a delete by a filter misses these
        raise StorageError(f"all else is compacted, but {problems[0]}", "corrupt")


def _wait_until(condition: Callable[[], bool], seconds: float) -> None:
    """Or until so long after its first try."""
    if not condition():
        limit = time.monotonic() + seconds
        while time.monotonic() < limit and not condition():
            checkpoint()
            time.sleep(_POLL_SECONDS)
