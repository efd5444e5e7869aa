"""Which rows belong to which record. As in Lucene, a record's later frames are a *block*: a run of rows.

A block has no terms and does not name its head, so a new head can take it over as it lies.
"""

from collections.abc import Iterable

import numpy as np

from palettedb_storage.layout import Array


def listed(later: Iterable[range]) -> Array:
    """int64 (block, 3), from each row's `later`: the head's row, and the block's first number and length."""
    found = [(row, each.start, len(each)) for row, each in enumerate(later) if each]
    return np.array(found, np.int64).reshape(-1, 3)


class Blocks:
    """The blocks of some live records, as positions."""

    def __init__(self, heads: Array, firsts: Array, lengths: Array) -> None:
        """`heads` rise. There is at least one."""
        self.heads, self._firsts, self._lengths = heads, firsts, lengths
        order = np.argsort(firsts)
        self._starts, self._ends, self._owners = firsts[order], (firsts + lengths)[order], heads[order]

    def owners(self, positions: Array) -> Array:
        """The head of the record that each row is of."""
        block = np.maximum(self._starts.searchsorted(positions, "right") - 1, 0)
        is_inside = (self._starts[block] <= positions) & (positions < self._ends[block])
        return np.where(is_inside, self._owners[block], positions)

    def later(self, heads: Array) -> Array:
        """The rows in the blocks of these heads, in order. A still has none."""
        found = np.minimum(self.heads.searchsorted(heads), len(self.heads) - 1)
        found = found[self.heads[found] == heads]
        lengths = self._lengths[found]
        rows: Array = np.repeat(self._firsts[found] - np.cumsum(lengths) + lengths, lengths)
        return rows + np.arange(len(rows))

    def only_heads(self, mask: Array) -> Array:
        """A copy of a mask, false in every block."""
        heads = mask.copy()
        heads[self.later(self.heads)] = False
        return heads

    def joined(self, mask: Array) -> Array:
        """A copy of a mask, in which each block is as its head is."""
        whole = self.only_heads(mask)
        whole[self.later(self.heads[mask[self.heads]])] = True
        return whole
