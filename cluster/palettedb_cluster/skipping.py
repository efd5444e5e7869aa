"""`skip_copies` across shards. Under the lock, the shards look only at the ids written since the search."""

from collections.abc import Sequence

from palettedb.collection.pending import Pending
from palettedb.collection.skip_copies import BatchCheck, ClosestCopy, Search, Settle
from palettedb.threads import ordered_map
from palettedb_cluster.ledger.catalog import Head
from palettedb_cluster.node import Node
from palettedb_cluster.questions import Closest, Subject
from palettedb_core.api import Where
from palettedb_core.relations import Relation


class ShardsCheck(BatchCheck):
    def __init__(
        self,
        node: Node,
        name: str,
        level: Relation,
        among: Where | None,
        batch: Sequence[Pending],
        settle: Settle,
    ) -> None:
        super().__init__(level, among, batch, settle)
        self._node, self._name = node, name
        self._head: Head | None = None
        self._compared: set[int] = set()  # the searches that are complete as of that head
        self._left_out: set[str] = set()

    def update(self) -> None:
        ledger = self._node.ledger
        head = ledger.head(self._name)
        if self._head and self._head.token == head.token:
            return
        changed = ledger.changed_ids(self._head, head) if self._head else None
        stored = ledger.summaries(self._name, [search.pending.id for search in self.searches])
        generation = ledger.generation(head)
        new = self.new_pictures(generation, lambda id: stored[id].record if id in stored else None)
        replaced = {self.searches[number].pending.id for number in new} & stored.keys()
        if changed is not None:
            changed |= self._left_out ^ replaced

        def compare(number: int) -> None:
            search, only = self.searches[number], changed if number in self._compared else None
            if search.stored and only is not None:
                if search.stored.id not in only:
                    return
                only = None  # its original has changed, and an older picture may be one too
            search.stored = self._closest(head, search, replaced, only)

        list(ordered_map(compare, list(new)))
        self.decide(new, generation)
        self._head, self._compared, self._left_out = head, set(new), replaced

    def _closest(
        self, head: Head, search: Search, without: set[str], only: set[str] | None
    ) -> ClosestCopy | None:
        pending = search.pending
        subject = Subject(pending.query().picture, pending.entry.row, pending.generation.basis)
        question = Closest(
            subject, self.level, self.among, list(without), None if only is None else list(only)
        )
        return min(filter(None, self._node.ask(head, question)), key=ClosestCopy.distance, default=None)
