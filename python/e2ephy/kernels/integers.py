"""128 lanes of int8 or of int16 as one value inside Numba kernels.

LLVM maps these vectors onto whatever the processor has. They span several registers on purpose:
the registers' chains of dependent instructions then overlap. Lanes take +, - and ^, which wrap,
with lanes of their own size or with scalars. `load` and `store` check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from e2ephy.kernels.jit import kernel

WIDTH = 128
Integers = Any  # for annotations: the type exists only in compiled code

RAMP = np.arange(WIDTH, dtype=np.int8)


def _vector(bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), WIDTH)


def _constant(bits: int, value: int) -> Any:
    return _vector(bits)([value] * WIDTH)


class _IntegersType(types.Type):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"Integers{bits}")


_BYTES, _WORDS = _IntegersType(8), _IntegersType(16)


@register_model(_IntegersType)
class _IntegersModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _vector(numba_type.bits))


def _typed(emit: Callable[..., Any], *kinds: Any, result: Any = None) -> Any:
    """Return an intrinsic's signature, and a generator that spreads scalars and calls `emit`.

    Scalars take the size of the first lanes among the arguments, or int8 if there are none.
    """
    lanes = next((kind for kind in kinds if isinstance(kind, _IntegersType)), _BYTES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = []
        for value, kind in zip(arguments, signature.args, strict=True):
            if not isinstance(kind, _IntegersType):
                scalar = context.cast(builder, value, kind, types.Integer.from_bitwidth(lanes.bits))
                first = builder.insert_element(_vector(lanes.bits)(None), scalar, ir.IntType(32)(0))
                value = builder.shuffle_vector(first, first, _vector(32)(None))
            vectors.append(value)
        return emit(builder, *vectors)

    return (result or lanes)(*map(types.unliteral, kinds)), generate


def _unary(emit: Callable[..., Any], result: Any = None) -> Any:
    return intrinsic(lambda _, a: _typed(emit, a, result=result))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: _typed(emit, a, b))


def _arithmetic(symbol: Callable[..., Any], instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if {a, b} & {_BYTES, _WORDS} else None)


for _name in ("add", "sub", "xor"):
    for _prefix in ("", "i"):
        _arithmetic(getattr(operator, _prefix + _name), _name)


def _call(builder: Any, name: str, *arguments: Any, result: Any = None) -> Any:
    kind = arguments[0].type
    signature = ir.FunctionType(result or kind, [each.type for each in arguments])
    name = f"llvm.{name}.v{WIDTH}i{kind.element.width}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _named(name: str) -> Any:
    return _binary(lambda builder, a, b: _call(builder, name, a, b))


def _narrow(builder: Any, a: Any) -> Any:
    a = _call(builder, "smin", _call(builder, "smax", a, _constant(16, -128)), _constant(16, 127))
    return builder.trunc(a, _vector(8))


def _average(builder: Any, a: Any, b: Any) -> Any:
    both = builder.add(builder.zext(a, _vector(16)), builder.zext(b, _vector(16)))
    one = _constant(16, 1)
    return builder.trunc(builder.lshr(builder.add(both, one), one), _vector(8))


def _total(builder: Any, a: Any) -> Any:
    return _call(builder, "vector.reduce.add", builder.zext(a, _vector(32)), result=ir.IntType(32))


def _chooser(comparison: str) -> Any:
    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.icmp_signed(comparison, a, b), then, otherwise)

    return intrinsic(lambda _, a, b, then, otherwise: _typed(emit, a, b, then, otherwise))


# These read their lanes as signed.
spread = _unary(lambda _, a: a)  # a scalar in every int8 lane
widen = _unary(lambda builder, a: builder.sext(a, _vector(16)), _WORDS)
narrow = _unary(_narrow, _BYTES)  # saturates
magnitude = _unary(lambda builder, a: _call(builder, "abs", a, ir.IntType(1)(0)))
if_less, if_equal = _chooser("<"), _chooser("==")  # (a, b, then, otherwise)

# These read them as unsigned.
minimum, maximum = _named("umin"), _named("umax")
excess = _named("usub.sat")  # max(a - b, 0)
average = _binary(_average)  # of int8 lanes, rounded up
halve = _unary(lambda builder, a: builder.lshr(a, a.type([1] * WIDTH)))  # rounded down
total = _unary(_total, types.int32)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, arguments[0]).data
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), _vector(array.dtype.bitwidth).as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Return the lanes from `offset` on, in a C-ordered array of 8-bit or 16-bit integers."""
    lanes = _IntegersType(array.dtype.bitwidth)
    return lanes(array, offset), lambda *site: site[1].load(_address(*site), align=1)


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write `lanes` where `load` would read them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)

    return types.void(array, offset, lanes), generate


@kernel
def aligned_zeros(count: int) -> np.ndarray:
    """Return `count` int8 zeros, which start with a cache line."""
    array = np.zeros(count + 64, np.int8)
    start = -np.intp(array.ctypes.data) % 64
    return array[start : start + count]
