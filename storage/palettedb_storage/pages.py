"""LMDB's B-tree pages, read with bounds checks and without LMDB.

LMDB trusts its pages: a cursor that steps onto a zeroed one aborts the process, and so may a delete
beside one. `lmdb.verify` judges only a whole file at rest. This validates a few pages of a live one.
"""

import os
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from palettedb_core.errors import StorageError
from palettedb_core.lazy import lazy
from palettedb_storage import files
from palettedb_storage.layout import PREFIX, Array, Tables

MAIN, FREE = "main", "free"  # LMDB's own trees: the names of the tables, and the lists of free pages

_BRANCH, _LEAF, _OVERFLOW = 1, 2, 4  # a page's flags
_IS_LARGE = 1  # a node's flag: the value has pages of its own
_NODE = struct.Struct("=IHH")  # the value's length, flags, and the key's length
_TREE = struct.Struct("=4xHH24xQQ")
_META = struct.Struct("=24x48s48sQQ")
_NO_ROOT = 2**64 - 1


class Geometry(NamedTuple):
    """What a file's pages look like. LMDB 1.0 has a longer header than 0.9, and pads its keys."""

    path: Path
    descriptor: int
    page_bytes: int
    is_lmdb_1: bool


class _Tree(NamedTuple):
    flags: int
    depth: int
    entries: int
    root: int


class _Page(NamedTuple):
    number: int
    data: bytes
    nodes: list[int]

    def key(self, node: int) -> bytes:
        return self.data[node + _NODE.size : node + _NODE.size + _NODE.unpack_from(self.data, node)[2]]

    def child(self, index: int) -> int:
        low, high, _ = _NODE.unpack_from(self.data, self.nodes[index])
        return int(low | high << 32)


class Extent(NamedTuple):
    """Where a value lies in the file."""

    offset: int
    length: int


class Pages:
    """Sound only while `transaction` is open, which keeps the pages of every later commit too."""

    def __init__(self, geometry: Geometry, transaction: int, strict: bool = False) -> None:
        """`strict` looks at every node of a branch, as of a leaf. A search needs only a few of them."""
        self._is_strict = strict
        self._path, self._descriptor, self._page_bytes, self._is_lmdb_1 = geometry
        self._header = struct.Struct("=Q10xHHH" if self._is_lmdb_1 else "=Q2xHHH")
        self._read_pages: dict[int, _Page] = {}
        metas = self._metas()
        free, main, self._last_page, _ = next((meta for meta in metas if meta[3] == transaction), metas[1])
        self._trees = {FREE: _Tree(*_TREE.unpack(free))._replace(flags=0), MAIN: _Tree(*_TREE.unpack(main))}
        self._file_pages = os.fstat(self._descriptor).st_size // self._page_bytes
        self._end = min(self._file_pages, self._last_page + 1)

    def _metas(self) -> list[tuple[bytes, bytes, int, int]]:
        """The last two commits, in order."""

        def both() -> list[bytes]:
            return [self._read(page * self._page_bytes + self._header.size, _META.size) for page in (0, 1)]

        seen = both()
        while (again := both()) != seen:  # a commit was under way
            seen = again
        older, newer = sorted(map(_META.unpack, seen), key=lambda meta: meta[3])
        if newer[3] and newer[3] != older[3] + 1:
            raise self._damaged("its last two commits are not numbered in turn")
        return [older, newer]

    def _read(self, offset: int, length: int) -> bytes:
        try:
            data = os.pread(self._descriptor, length, offset)
        except OSError as error:
            raise self._damaged(f"byte {offset} cannot be read ({error.strerror})") from None
        if len(data) < length:
            raise self._damaged("its data file is cut short")
        return data

    def _damaged(self, how: str) -> StorageError:
        return files.damaged(self._path, how)

    def _bad_page(self, table: str, number: int) -> StorageError:
        return self._damaged(f"page {number} of the table {table} is not as LMDB wrote it")

    def has_table(self, table: str) -> bool:
        found = self._entry_of(table)
        return found is not None and found.length == _TREE.size

    def _entry_of(self, table: str) -> Extent | None:
        return self.extent(MAIN, f"{PREFIX}{table}".encode() + b"\0" * self._is_lmdb_1)

    @property
    def has_foreign_data(self) -> bool:
        return self._tree(MAIN).entries > len(Tables._fields)

    def _tree(self, table: str) -> _Tree:
        if table not in self._trees:
            found = self._entry_of(table) if self.has_table(table) else None
            stated = _TREE.unpack(self._read(found.offset, _TREE.size)) if found else (0, 0, 0, _NO_ROOT)
            self._trees[table] = _Tree(*stated)
        tree = self._trees[table]
        if tree.flags or tree.depth > 32 or (tree.root == _NO_ROOT) != (tree.depth == 0):
            raise self._damaged(f"the table {table} is not as LMDB wrote it")
        return tree

    def _page(self, table: str, number: int, depth: int) -> _Page:
        """A branch, or at depth 1 a leaf, all of whose nodes lie within it and the file."""
        if page := self._read_pages.get(number * 64 + depth):
            return page
        if not 2 <= number < self._end:
            raise self._bad_page(table, number)
        size, start = self._page_bytes, self._header.size
        data, base = self._read(number * size, size), start * self._is_lmdb_1
        stated, flags, lower, upper = self._header.unpack_from(data)
        count = (lower + base - start) // 2
        kind, least = (_LEAF, 1) if depth == 1 else (_BRANCH, 1 + (table != FREE))
        if (stated, flags) != (number, kind) or count < least or not lower <= upper <= size - base:
            raise self._bad_page(table, number)
        nodes = [base + at for at in struct.unpack_from(f"={count}H", data, start)]
        if min(nodes) < upper + base or max(nodes) > size - _NODE.size:
            raise self._bad_page(table, number)
        page = _Page(number, data, nodes)
        if depth == 1 or self._is_strict:
            self._require_nodes_apart(table, page, is_leaf=depth == 1)
        if len(self._read_pages) > 4096:
            self._read_pages.clear()
        self._read_pages[number * 64 + depth] = page
        return page

    def _require_nodes_apart(self, table: str, page: _Page, is_leaf: bool) -> None:
        """LMDB moves nodes by their stated lengths, and would write outside the page for a wrong one."""
        for node, following in pairwise([*sorted(page.nodes), self._page_bytes]):
            length, flags, key_bytes = _NODE.unpack_from(page.data, node)
            if is_leaf and flags:
                self._extent_of(table, page, node)
            inline = 0 if not is_leaf else 8 if flags == _IS_LARGE else length
            if node + _NODE.size + key_bytes + inline > following:
                raise self._bad_page(table, page.number)

    def _extent_of(self, table: str, leaf: _Page, node: int) -> tuple[int, int]:
        length, flags, key_bytes = _NODE.unpack_from(leaf.data, node)
        size, start = self._page_bytes, node + _NODE.size + key_bytes + (key_bytes & self._is_lmdb_1)
        if flags == _IS_LARGE:
            first = int.from_bytes(leaf.data[start : start + 8], "little")
            offset = first * size + self._header.size
            if start + 8 <= size and first >= 2 and offset + length <= self._end * size:
                return offset, length
        elif (not flags or table == MAIN) and start + length <= size:
            return leaf.number * size + start, length
        raise self._bad_page(table, leaf.number)

    def _leaves(self, table: str, low: bytes, met: Callable[[_Page, int, int], None]) -> Iterator[_Page]:
        """From the leaf where `low` belongs. `met` hears each branch, its depth and the child taken."""

        def below(number: int, depth: int, low: bytes) -> Iterator[_Page]:
            page = self._page(table, number, depth)
            if depth == 1:
                yield page
                return
            first = bisect_right(page.nodes, low, 1, key=page.key) - 1 if low else 0
            for index in range(first, len(page.nodes)):
                met(page, depth, index)
                yield from below(page.child(index), depth - 1, low if index == first else b"")

        tree = self._tree(table)
        return below(tree.root, tree.depth, low) if tree.depth else iter(())

    def validate(
        self, table: str, prefix: bytes = b"", to_delete: bool = False, is_whole_key: bool = False
    ) -> None:
        """Raises unless it is safe to walk the keys that start with `prefix`, or to delete them."""

        def siblings(branch: _Page, depth: int, index: int) -> None:
            for each in (index - 1, index + 1) if to_delete else ():
                if 0 <= each < len(branch.nodes):
                    self._page(table, branch.child(each), depth - 1)

        for leaf in self._leaves(table, prefix, siblings):
            if is_whole_key or leaf.key(leaf.nodes[-1])[: len(prefix)] > prefix:
                return

    def validate_next(self, table: str, low: bytes, entries: int) -> None:
        """Raises unless it is safe to walk so many entries from `low`."""
        for leaf in islice(self._leaves(table, low, _unheeded), 1, None):
            if (entries := entries - len(leaf.nodes)) < 0:
                return

    def validate_beside(self, table: str, key: bytes) -> None:
        """Raises unless a cursor can step to the keys on either side of `key`. It reads no whole leaf."""
        tree = self._tree(table)
        number, sides = tree.root, {}  # by the child that faces `key`, the pages to its left and right
        for depth in range(tree.depth, 1, -1):
            page = self._page(table, number, depth)
            index = bisect_right(page.nodes, key, 1, key=page.key) - 1
            for facing, sibling in ((-1, index - 1), (0, index + 1)):
                if 0 <= sibling < len(page.nodes):
                    sides[facing] = page.child(sibling)
                elif facing in sides:
                    sides[facing] = self._page(table, sides[facing], depth).child(facing)
            number = page.child(index)
        for leaf in sides.values():
            header = self._read(leaf * self._page_bytes, self._header.size) if leaf < self._end else None
            if header is None or self._header.unpack(header)[:2] != (leaf, _LEAF):
                raise self._bad_page(table, leaf)

    def extent(self, table: str, key: bytes) -> Extent | None:
        """Unlike LMDB's `get`, this reads nothing of the value."""
        if leaf := next(self._leaves(table, key, _unheeded), None):
            node = leaf.nodes[bisect_right(leaf.nodes, key, 1, key=leaf.key) - 1]
            if leaf.key(node) == key:
                return Extent(*self._extent_of(table, leaf, node))
        return None

    def read_ahead(self, extent: Extent) -> None:
        """The map has no readahead, and would fetch a long value one page at a time."""
        if extent.length > self._page_bytes and hasattr(os, "posix_fadvise"):
            for at in range(0, extent.length, step := 2**17):  # Linux heeds no more than its own window
                length = min(step, extent.length - at)
                os.posix_fadvise(self._descriptor, extent.offset + at, length, os.POSIX_FADV_WILLNEED)

    @lazy
    def free(self) -> Array:
        """The numbers of the pages that LMDB will write over."""
        lists = [np.empty(0, np.uint64)]
        for leaf in self._leaves(FREE, b"", _unheeded):
            for node in leaf.nodes:
                value = self._read(*self._extent_of(FREE, leaf, node))
                words = np.frombuffer(value, np.uint64, len(value) // 8)
                if not len(words) or words[0] >= len(words):
                    raise self._bad_page(FREE, leaf.number)
                lists.append(words[1 : 1 + int(words[0])])
        free = np.sort(np.concatenate(lists))
        if len(free) and (free[0] < 2 or free[-1] > self._last_page or (free[1:] == free[:-1]).any()):
            raise self._damaged("its list of free pages is wrong")
        return free

    def refuse_cut_file(self) -> None:
        """Reading past the end would kill the process. But a whole file may lack its last free pages."""
        missing = self._last_page + 1 - self._file_pages
        if missing > 0 and np.count_nonzero(self.free >= self._file_pages) != missing:
            raise self._damaged("its data file is cut short")

    def problems(self, progress: Callable[[], None]) -> Iterator[str]:
        """The first fault in each table's pages, each of which must have one use."""
        self._is_strict = True
        self._read_pages.clear()
        is_used = np.zeros(self._end, bool)
        for table in (FREE, *Tables._fields):
            try:
                if table == FREE:
                    self.validate(MAIN, PREFIX.encode())
                    self.refuse_cut_file()
                    is_used[self.free[self.free < self._end]] = True
                self._claim_pages(table, is_used, progress)
            except StorageError as error:
                yield files.damage_in(error)

    def _claim_pages(self, table: str, is_used: Array, progress: Callable[[], None]) -> None:
        def claim(first: int, count: int = 1) -> None:
            if first + count > self._end or is_used[first : first + count].any():
                raise self._damaged(f"page {first} of the table {table} has another use too")
            is_used[first : first + count] = True

        def met(branch: _Page, depth: int, index: int) -> None:
            if not index:
                claim(branch.number)
                progress()

        entries = 0
        for leaf in self._leaves(table, b"", met):
            claim(leaf.number)
            entries += len(leaf.nodes)
            for node in leaf.nodes:
                if _NODE.unpack_from(leaf.data, node)[1] == _IS_LARGE:
                    offset, length = self._extent_of(table, leaf, node)
                    first = offset // self._page_bytes
                    header = self._read(first * self._page_bytes, self._header.size)
                    stated, flags, low, high = self._header.unpack(header)
                    count = low | high << 16
                    if (stated, flags) != (first, _OVERFLOW) or count * self._page_bytes < len(
                        header
                    ) + length:
                        raise self._bad_page(table, first)
                    claim(first, count)
        if entries != (stated := self._tree(table).entries):
            raise self._damaged(f"the table {table} holds {entries} entries, and states {stated}")


def _unheeded(branch: _Page, depth: int, index: int) -> None:
    pass
