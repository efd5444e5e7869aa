"""The code that `intrinsics` emit. Its distance is vector code for whichever processor runs it, because the
compiler's own loops are unrolled for long arrays, and leave a short vector to scalar code.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from palettedb.kernels.numba_version import is_tested
from palettedb.kernels.widths import BYTE_LANES, SIGNATURE_LANES


def pointer(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), emit


def popcount(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


def prefetch(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        call = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(call, [builder.inttoptr(arguments[0], cgutils.voidptr_t), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(types.int64), emit


def _lanes(bits: int, count: int = BYTE_LANES) -> Any:
    return ir.VectorType(ir.IntType(bits), count)


def _load(builder: Any, address: Any, offset: Any) -> Any:
    place = builder.inttoptr(builder.add(address, offset), _lanes(8).as_pointer())
    return builder.load(place, typ=_lanes(8), align=1)


def squared_distance(_: Any, first: Any, second: Any, length: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *addresses, end = arguments
        sums = _lanes(32, BYTE_LANES // 2)
        total = cgutils.alloca_once_value(builder, sums(None))
        with cgutils.for_range_slice(builder, end.type(0), end, end.type(BYTE_LANES)) as (offset, _):
            a, b = (builder.sext(_load(builder, address, offset), _lanes(16)) for address in addresses)
            difference = builder.sext(builder.sub(a, b), _lanes(32))
            squares = builder.mul(difference, difference)
            # Adding neighbours is the pattern that becomes one multiply-add instruction.
            even, odd = (
                builder.shuffle_vector(squares, squares, sums(list(range(first, BYTE_LANES, 2))))
                for first in (0, 1)
            )
            builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
        add_lanes = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.IntType(32), [sums]),
            f"llvm.vector.reduce.add.v{sums.count}i32",
        )
        return builder.zext(builder.call(add_lanes, [builder.load(total)]), end.type)

    return types.int64(types.int64, types.int64, types.int64), emit


def near_signatures(_: Any, address: Any, signature: Any, mask: Any, farthest: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address, signature, mask, farthest = arguments
        words = _lanes(32, SIGNATURE_LANES)

        def spread(value: Any) -> Any:
            first = builder.insert_element(words(None), builder.trunc(value, words.element), words.element(0))
            return builder.shuffle_vector(first, first, words(0))

        count = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(words, [words]), f"llvm.ctpop.v{words.count}i32"
        )
        stored = builder.load(builder.inttoptr(address, words.as_pointer()), typ=words, align=4)
        differing = builder.xor(stored, spread(signature))
        once, twice = (
            builder.call(count, [builder.and_(differing, spread(half))])
            for half in (mask, builder.lshr(mask, mask.type(32)))
        )
        near = builder.icmp_signed("<=", builder.add(once, builder.add(twice, twice)), spread(farthest))
        return builder.zext(builder.bitcast(near, ir.IntType(words.count)), mask.type)

    return types.uint64(types.int64, types.uint64, types.uint64, types.int64), emit


def prefer_wide_vectors(_: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if is_tested():  # it goes round llvmlite's list of known attributes
            builder.function.attributes.update(['"prefer-vector-width"="512"'])
        return context.get_dummy_value()

    return types.void(), emit
