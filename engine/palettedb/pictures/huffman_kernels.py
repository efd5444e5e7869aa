"""A JPEG's Huffman coding under tables made for it (T.81, annexes F and K), to the bytes that libjpeg gives.

libjpeg counts its symbols by a walk over every level. This visits only those that are not 0.
"""

import numpy as np
from numpy import int32, int64, uint8, uint32, uint64

from palettedb.kernels.compiling import Array, inlined_kernel, kernel
from palettedb.kernels.intrinsics import popcount
from palettedb.pictures.thumbnail_kernels import BLOCKS

ZIGZAG = np.array(sorted(range(64), key=lambda at: (rank := at // 8 + at % 8, at if rank % 2 else -at)))
_SIZES = np.array([size.bit_length() for size in range(2048)], uint8)
_TABLES = 4  # the means and the waves of luminance, and then of colour
_SIXTEEN_ZEROS = 0xF0
_LONGEST = 16  # bits in a code
_MERGED = 2**31 - 1


@inlined_kernel
def _token(table: int, zeros: int, level: int64) -> uint32:
    """A table and its symbol in the high half, and the level's own bits in the low one."""
    size = int64(_SIZES[uint64(abs(level))])
    return uint32(table << 24 | zeros << 20 | size << 16 | level + (level >> 63) & (1 << size) - 1)


@kernel
def _tokens(levels: Array, blocks: int) -> Array:
    tokens, count = np.empty(3 * 64 * blocks, uint32), 0
    means, present = np.zeros(3, int64), np.empty((3, BLOCKS), uint64)
    for group in range(len(levels)):
        for channel in range(3):
            for block in range(BLOCKS):
                present[channel, block] = 0
            for rank in range(1, 64):
                wave = uint64(ZIGZAG[rank])
                for block in range(BLOCKS):
                    present[channel, block] |= uint64(levels[group, channel, wave, block] != 0) << uint64(
                        rank
                    )
        for block in range(min(BLOCKS, blocks - group * BLOCKS)):
            for channel in range(3):
                table, mean = 2 * min(channel, 1), int64(levels[group, channel, 0, block])
                tokens[uint64(count)] = _token(table, 0, mean - means[channel])
                count, means[channel], left, last = count + 1, mean, present[channel, block], 0
                while left:
                    rank = popcount(~left & left - uint64(1))
                    while rank - last > 16:
                        tokens[uint64(count)] = table + 1 << 24 | _SIXTEEN_ZEROS << 16
                        count, last = count + 1, last + 16
                    level = int64(levels[group, channel, uint64(ZIGZAG[uint64(rank)]), block])
                    tokens[uint64(count)] = _token(table + 1, rank - last - 1, level)
                    count, last, left = count + 1, rank, left & left - uint64(1)
                if last < 63:
                    tokens[uint64(count)], count = table + 1 << 24, count + 1
    return tokens[:count]


@kernel
def _depths(weights: Array) -> Array:
    """In Huffman's tree. Of equal weights, the last is merged first."""
    count = len(weights)
    keys, roots, depths = np.empty(count, int32), np.empty(count, int32), np.zeros(count, int32)
    for i in range(count):
        keys[i], roots[i] = weights[i] << 9 | count - 1 - i, i
    for _ in range(count - 1):
        least = second = int32(_MERGED)
        for key in keys:
            least, second = min(least, key), min(second, max(least, key))
        kept, merged = count - 1 - (least & 511), count - 1 - (second & 511)
        keys[kept], keys[merged] = least + (second & ~511), _MERGED
        for i in range(uint64(count)):
            roots[i] = kept if roots[i] == merged else roots[i]
            depths[i] += roots[i] == kept
    return depths


@kernel
def _make_table(counts: Array, table: Array, codes: Array) -> None:
    """Fills `table` as a file holds it, and `codes` with each symbol's code above a byte for its length."""
    symbols, weights, used = np.empty(257, int64), np.empty(257, int64), 0
    for symbol in range(257):  # one more takes the code of all ones, which is forbidden
        symbols[used], weights[used] = symbol, counts[symbol] if symbol < 256 else 1
        used += weights[used] > 0
    depths, of_length, place = _depths(weights[:used]), np.zeros(2 * _LONGEST + 1, int64), _LONGEST
    for depth in depths:
        of_length[depth] += 1
    for depth in range(len(of_length)):
        for i in range(used - 1 if of_length[depth] else 0):
            if depths[i] == depth:
                table[place], place = symbols[i], place + 1
    for length in range(2 * _LONGEST, _LONGEST, -1):
        while of_length[length]:
            shorter = length - 2
            while not of_length[shorter]:
                shorter -= 1
            of_length[length] -= 2
            of_length[length - 1] += 1
            of_length[shorter + 1] += 2
            of_length[shorter] -= 1
    code = done = 0
    for length in range(1, _LONGEST + 1):
        table[length - 1] = count = min(of_length[length], used - 1 - done)
        for i in range(count):
            codes[table[_LONGEST + done + i]] = code + i << 8 | length
        code, done = code + count << 1, done + count


@kernel
def huffman_coded(levels: Array, blocks: int) -> tuple[Array, Array]:
    """For the `levels_of` so many blocks: four tables with spare bytes after each, and the scan unstuffed."""
    tokens, counts = _tokens(levels, blocks), np.zeros(_TABLES * 256, int64)
    for token in tokens:
        counts[uint64(token >> 16)] += 1
    tables, codes = np.zeros((_TABLES, _LONGEST + 256), uint8), np.zeros(_TABLES * 256, int64)
    for table in range(_TABLES):
        _make_table(counts[256 * table :], tables[table], codes[256 * table :])
    words, at, pending, length = np.empty(len(tokens) + 1, uint32), 0, 0, 0
    for token in tokens:
        code, size = codes[uint64(token >> 16)], int64(token >> 16 & 15)
        bits = (code & 255) + size
        pending, length = pending << bits | code >> 8 << size | token & 0xFFFF, length + bits
        words[uint64(at)] = pending >> (length & 31)  # it is written over unless it is full
        at, length = at + (length >> 5), length & 31
    words[at] = pending << 32 - length | 0xFFFFFFFF >> length
    scan = np.empty(4 * at + (length + 7) // 8, uint8)
    for i in range(uint64(len(scan))):
        scan[i] = words[i >> uint64(2)] >> 24 - 8 * int64(i & uint64(3))
    return tables, scan
