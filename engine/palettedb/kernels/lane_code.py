"""The code that `lanes` emit. LLVM splits a vector to fit the processor's registers."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from palettedb.kernels import targets
from palettedb.kernels.widths import FLOAT_LANES as WIDTH

_FLOATS, _FLAGS = ir.VectorType(ir.FloatType(), WIDTH), ir.VectorType(ir.IntType(1), WIDTH)
_INDEX, _WORD = ir.IntType(64), ir.IntType(32)
_WORDS = ir.VectorType(_WORD, WIDTH)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(LanesType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_LANES = LanesType()


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, _WORD(0))
    return builder.shuffle_vector(first, first, _WORDS(0))


def _vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    return [
        value if kind == _LANES else _repeated(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(kinds, values, strict=True)
    ]


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    prototype = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), arguments, **options)


def _define(operations: tuple[Any, ...], result: Any, emit: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        return result if _LANES in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_vectors(context, builder, signature.args, arguments))

    for operation in operations:
        type_callable(operation)(lambda _: typer)
        for kinds in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
            lower_builtin(operation, *kinds)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.zext(
        builder.bitcast(builder.fcmp_ordered(sign, a, b), ir.IntType(WIDTH)), _INDEX
    )


_define((operator.add, operator.iadd), _LANES, _arithmetic("fadd"))
_define((operator.sub, operator.isub), _LANES, _arithmetic("fsub"))
_define((operator.mul, operator.imul), _LANES, _arithmetic("fmul"))
_define((operator.truediv,), _LANES, _arithmetic("fdiv"))
for _operation, _sign in {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}.items():
    _define((_operation,), types.int64, _comparison(_sign))


def _of_lanes(result: Any, emit: Callable[..., Any], *kinds: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_vectors(context, builder, signature.args, arguments))

    return result(*kinds), lower


def _unary(name: str) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        return _call(builder, f"llvm.{name}.v{WIDTH}f32", _FLOATS, value)

    return lambda _, value: _of_lanes(_LANES, emit, value)


def _choice(sign: str) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_ordered(sign, a, b), a, b)

    return lambda _, a, b: _of_lanes(_LANES, emit, a, b)


def _sum(builder: Any, value: Any) -> Any:
    name, zero = f"llvm.vector.reduce.fadd.v{WIDTH}f32", _FLOATS.element(0)
    return _call(builder, name, _FLOATS.element, zero, value, fastmath=["reassoc", "nsz"])


absolute, floor, root = _unary("fabs"), _unary("floor"), _unary("sqrt")
larger, smaller = _choice(">"), _choice("<")


def spread(_: Any, value: Any) -> Any:
    return _of_lanes(_LANES, lambda _, vector: vector, value)


def summed(_: Any, value: Any) -> Any:
    return _of_lanes(types.float32, _sum, value)


def where(_: Any, bits: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.bitcast(builder.trunc(arguments[0], ir.IntType(WIDTH)), _FLAGS)
        return builder.select(flags, *_vectors(context, builder, signature.args[1:], arguments[1:]))

    return _LANES(types.int64, a, b), emit


def flanks(_: Any, before: Any, middle: Any, after: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def slid(pair: Any, places: int) -> Any:
            return builder.shuffle_vector(*pair, _WORDS(list(range(places, places + WIDTH))))

        sums = [builder.fadd(slid(arguments[:2], WIDTH - n), slid(arguments[1:], n)) for n in (1, 2, 3, 4)]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(_LANES, 4)(_LANES, _LANES, _LANES), emit


def _is_plane(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _place(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: Any) -> Any:
    """The address of so many items."""
    fields = context.make_array(kind)(context, builder, array)
    if config.BOUNDSCHECK:
        for each in (index, builder.add(index, builder.sub(count, _INDEX(1)))):
            cgutils.do_boundscheck(context, builder, each, fields.nitems)
    return builder.gep(fields.data, [index], inbounds=True)


def _span(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    """The address, the lanes in use, and whether to move all of them at once."""
    array, index, left = arguments[:3]
    is_whole = builder.icmp_signed(">=", left, _INDEX(WIDTH))
    count = builder.select(is_whole, _INDEX(WIDTH), left)
    place = builder.bitcast(
        _place(context, builder, signature.args[0], array, index, count), _FLOATS.as_pointer()
    )
    flags = builder.icmp_signed(
        "<", _WORDS(list(range(WIDTH))), _repeated(builder, builder.trunc(count, _WORD))
    )
    has_cheap_masks = "+avx512f" in targets.own().features
    return place, flags, cgutils.false_bit if has_cheap_masks else is_whole


def load(_: Any, array: Any, index: Any, left: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place, flags, is_whole = _span(context, builder, signature, arguments)
        result, name = cgutils.alloca_once(builder, _FLOATS), f"llvm.masked.load.v{WIDTH}f32.p0"
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(place, typ=_FLOATS, align=4), result)
            with part:
                builder.store(_call(builder, name, _FLOATS, place, _WORD(4), flags, _FLOATS(None)), result)
        return builder.load(result)

    return (_LANES(array, types.int64, types.int64), emit) if _is_plane(array) else None


def store(_: Any, array: Any, index: Any, left: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place, flags, is_whole = _span(context, builder, signature, arguments)
        name = f"llvm.masked.store.v{WIDTH}f32.p0"
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(arguments[3], place, align=4)
            with part:
                _call(builder, name, ir.VoidType(), arguments[3], place, _WORD(4), flags)
        return context.get_dummy_value()

    return (types.void(array, types.int64, types.int64, _LANES), emit) if _is_plane(array) else None


def neighbours(_: Any, array: Any, indexes: Any) -> Any:
    """One load a pair, which is quicker than a processor's gather."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        spilled = cgutils.alloca_once_value(builder, builder.fptosi(arguments[1], _WORDS))
        pairs = ir.VectorType(_INDEX, WIDTH)(None)
        for lane in map(_WORD, range(WIDTH)):
            index = builder.load(builder.gep(builder.bitcast(spilled, _WORD.as_pointer()), [lane]), typ=_WORD)
            place = _place(context, builder, array, arguments[0], builder.zext(index, _INDEX), _INDEX(2))
            pair = builder.load(builder.bitcast(place, _INDEX.as_pointer()), typ=_INDEX, align=4)
            pairs = builder.insert_element(pairs, pair, lane)
        both = builder.bitcast(pairs, ir.VectorType(_FLOATS.element, 2 * WIDTH))
        halves = [builder.shuffle_vector(both, both, _WORDS(list(range(n, 2 * WIDTH, 2)))) for n in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    return (types.UniTuple(_LANES, 2)(array, _LANES), emit) if _is_plane(array) else None


def transpose_block(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def rows(kind: Any, array: Any, first: Any) -> list[Any]:
            stride = builder.extract_value(context.make_array(kind)(context, builder, array).shape, 1)
            starts = [builder.add(first, builder.mul(stride, _INDEX(row))) for row in range(WIDTH)]
            places = [_place(context, builder, kind, array, each, _INDEX(WIDTH)) for each in starts]
            return [builder.bitcast(each, _FLOATS.as_pointer()) for each in places]

        vectors = [builder.load(each, typ=_FLOATS, align=4) for each in rows(source, *arguments[:2])]
        half = WIDTH // 2
        zips = [_WORDS([first + n // 2 + n % 2 * WIDTH for n in range(WIDTH)]) for first in (0, half)]
        for _ in range(half.bit_length()):  # so many perfect shuffles make a transpose
            vectors = [
                builder.shuffle_vector(*vectors[row::half], each) for row in range(half) for each in zips
            ]
        for vector, row in zip(vectors, rows(target, *arguments[2:]), strict=True):
            builder.store(vector, row, align=4)
        return context.get_dummy_value()

    is_fit = _is_plane(source) and _is_plane(target)
    return (types.void(source, types.int64, target, types.int64), emit) if is_fit else None
