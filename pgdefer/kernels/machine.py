"""Instructions that numba does not offer: atomics, prefetching, and short vectors of floats."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple
from numba.extending import intrinsic, models, register_jitable, register_model

LANES, WIDE = 4, 8
uint64: Any = types.uint64  # as a cast, which its type hints do not allow for
_INT, _WORD = ir.IntType(32), ir.IntType(64)
_PAIR, _VECTOR = ir.VectorType(ir.DoubleType(), 2), ir.VectorType(ir.DoubleType(), LANES)


def inner(fastmath: set[str] | bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Compile a function that only kernels call, and that allocates nothing.

    With no wrapper for Python and no reference counts, it compiles much sooner.
    """
    return register_jitable(
        fastmath=fastmath, error_model="numpy", no_cfunc_wrapper=True, _nrt=False
    )


class _Lanes(types.Type):
    """Some floats in one register, or in as few as the processor needs."""

    def __init__(self, count: int) -> None:
        super().__init__(f"lanes({count})")
        self.vector = ir.VectorType(ir.DoubleType(), count)


_lanes, _wide = _Lanes(LANES), _Lanes(WIDE)
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _instruction(result: Any, *kinds: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make ``emit(builder, *values)`` callable from kernels. An array arrives as its pointer.

    `_Lanes` takes either width, and as the result stands for that of the first argument.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if kind_wanted is types.Array
                else value
                if kind_wanted is _Lanes
                else context.cast(builder, value, kind, kind_wanted)
                for kind_wanted, kind, value in zip(
                    kinds, signature.args[0], unpack_tuple(builder, arguments[0]), strict=True
                )
            ]
            return emit(builder, *values)

        def typed(_context: Any, *given: Any) -> Any:
            own = given[0] if result is _Lanes else result
            return own(types.StarArgTuple.from_types(given)), generate

        typed.__name__, typed.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typed)

    return decorate


def _place(builder: Any, data: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())


def _vector(builder: Any, kind: Any, values: list[Any]) -> Any:
    vector = kind(None)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INT(lane))
    return vector


@_instruction(types.int64, types.Array, types.int64, types.int64)
def fetch_add(builder: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Atomically add to ``counters[index]``, and return what it held."""
    return builder.atomic_rmw("add", builder.gep(counters, [index]), amount, "seq_cst")


@_instruction(types.void, types.Array, types.uint64)
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start loading ``array[index]`` into the cache."""
    place = _place(builder, array, index, ir.IntType(8))
    flags = [_INT(flag) for flag in (0, 3, 1)]  # read, keep close, data
    kind = ir.FunctionType(ir.VoidType(), [place.type, _INT, _INT, _INT])
    function = builder.module.declare_intrinsic("llvm.prefetch", [place.type], kind)
    builder.call(function, [place, *flags])


@_instruction(types.float64, types.float64)
def power_of_two(builder: Any, exponent: Any) -> Any:
    """2 ** exponent for a whole float in [-1022, 1023], built from its bits."""
    whole = builder.sext(builder.fptosi(exponent, _INT), _WORD)
    return builder.bitcast(builder.shl(builder.add(whole, _WORD(1023)), _WORD(52)), ir.DoubleType())


@_instruction(types.float64, types.float64)
def binary_exponent(builder: Any, value: Any) -> Any:
    """floor(log2(value)) for a positive float, read from its bits."""
    biased = builder.trunc(builder.lshr(builder.bitcast(value, _WORD), _WORD(52)), _INT)
    return builder.sitofp(builder.sub(biased, _INT(1023)), ir.DoubleType())


@_instruction(types.void, types.Array, types.uint64, types.float64, types.float64)
def add_pair(builder: Any, tally: Any, index: Any, first: Any, second: Any) -> None:
    """``tally[2 * index : 2 * index + 2] += first, second`` as one vector instruction."""
    place = builder.gep(builder.bitcast(tally, _PAIR.as_pointer()), [index])
    pair = _vector(builder, _PAIR, [first, second])
    builder.store(builder.fadd(builder.load(place, align=8), pair), place, align=8)


@_instruction(types.void, types.Array, types.uint64, _lanes, _lanes)
def add_lanes(builder: Any, tally: Any, index: Any, first: Any, second: Any) -> None:
    """`add_pair`, for a tally with `LANES` floats in place of each one."""
    for order, vector in enumerate([first, second]):
        at = builder.add(builder.add(index, index), _WORD(order))
        place = builder.gep(builder.bitcast(tally, _VECTOR.as_pointer()), [at])
        summed = builder.fadd(builder.load(place, align=8), vector, flags=["contract"])
        builder.store(summed, place, align=8)


@_instruction(types.uint64, types.Array, types.uint64)
def word_at(builder: Any, array: Any, index: Any) -> Any:
    """Eight bytes from ``array[index]`` on, the first least significant."""
    return builder.load(_place(builder, array, index, _WORD), align=1)


@_instruction(_lanes, types.Array, types.uint64)
def load(builder: Any, array: Any, index: Any) -> Any:
    """``array[index : index + LANES]``."""
    return builder.load(_place(builder, array, index, _VECTOR), align=8)


@_instruction(_wide, types.Array, types.uint64)
def load_wide(builder: Any, array: Any, index: Any) -> Any:
    return builder.load(_place(builder, array, index, _wide.vector), align=8)


@_instruction(types.void, types.Array, types.uint64, _Lanes)
def store(builder: Any, array: Any, index: Any, vector: Any) -> None:
    builder.store(vector, _place(builder, array, index, vector.type), align=8)


@_instruction(_lanes, types.float64)
def spread(builder: Any, value: Any) -> Any:
    """One value in every lane."""
    return _vector(builder, _VECTOR, [value] * LANES)


@_instruction(_wide, types.float64)
def spread_wide(builder: Any, value: Any) -> Any:
    return _vector(builder, _wide.vector, [value] * WIDE)


@_instruction(_Lanes, _Lanes, _Lanes)
def plus(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=["contract"])


@_instruction(_Lanes, _Lanes, _Lanes)
def minus(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(a, b, flags=["contract"])


@_instruction(_Lanes, _Lanes, _Lanes)
def times(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b, flags=["contract"])


@_instruction(types.float64, _Lanes)
def total(builder: Any, vector: Any) -> Any:
    while (half := vector.type.count // 2) > 1:
        places = (ir.VectorType(_INT, half)(list(range(at, at + half))) for at in (0, half))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, each) for each in places))
    return builder.fadd(*(builder.extract_element(vector, _INT(lane)) for lane in range(2)))
