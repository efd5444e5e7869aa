"""Keeps the smallest of many keys, which are not negative. Few of the rest get past the top of the heap."""

import numpy as np
from numpy import uint64

from palettedb.kernels.compiling import Array, borrowing_kernel, kernel

_NONE = 2**63 - 1


@kernel
def empty_heap(size: int) -> Array:
    """An int64 max-heap with room for `size` keys, and a last item that is no key."""
    heap = np.empty(size + 1, np.int64)
    for i in range(size):
        heap[i] = _NONE
    heap[size] = -1  # stands in for a missing right child
    return heap


@borrowing_kernel
def replace_largest(heap: Array, key: int) -> None:
    """Put a key in place of the largest in a heap."""
    parent, child, one = uint64(0), uint64(1), uint64(1)
    while child < uint64(len(heap) - 1):
        child += uint64(heap[child + one] > heap[child])
        if heap[child] <= key:
            break
        heap[parent] = heap[child]
        parent, child = child, child + child + one
    heap[parent] = key


@kernel
def emptied(heap: Array) -> Array:
    """A heap's int64 keys in ascending order. The heap is used up."""
    keys, count = np.empty(len(heap) - 1, np.int64), 0
    for i in range(len(keys) - 1, -1, -1):
        keys[i], count = heap[0], count + (heap[0] != _NONE)
        replace_largest(heap, -1)
    return keys[:count]


@kernel
def smallest(keys: Array, count: int) -> Array:
    """The `count` smallest of some int64 keys, or all if they are fewer, in ascending order."""
    heap = empty_heap(min(count, len(keys)))
    for key in keys:
        if key < heap[0]:
            replace_largest(heap, key)
    return emptied(heap)
