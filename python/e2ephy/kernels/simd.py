"""Sixteen float32 lanes as one value inside Numba kernels.

Filters and the decoder run several times faster when their sums stay in registers, which the
compiler does not arrange by itself. LLVM maps these vectors onto whatever the processor has.
Lanes take +, -, * and / with lanes or scalars. `load` and `store` check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from e2ephy.kernels.jit import inlined

WIDTH = 16
Lanes = Any  # for annotations: the type exists only in compiled code

_FLOATS, _INTEGERS = (ir.VectorType(each, WIDTH) for each in (ir.FloatType(), ir.IntType(32)))
RAMP = np.arange(WIDTH, dtype=np.float32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, _INTEGERS(order))


def _generator(emit: Callable[..., Any]) -> Any:
    """Return a code generator that copies scalar arguments to all lanes, then calls `emit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = []
        for value, kind in zip(arguments, signature.args, strict=True):
            if kind != _LANES:
                scalar = context.cast(builder, value, kind, types.float32)
                first = builder.insert_element(_FLOATS(None), scalar, ir.IntType(32)(0))
                value = _shuffle(builder, first, first, [0] * WIDTH)
            vectors.append(value)
        return emit(builder, *vectors)

    return generate


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a: (_LANES(a), _generator(emit)))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: (_LANES(a, b), _generator(emit)))


def _arithmetic(symbol: Callable[..., Any], instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None)


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _arithmetic(getattr(operator, _prefix + _name), "f" + _name.removeprefix("true"))


def _choose(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _round(builder: Any, a: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS])
    name = f"llvm.rint.v{WIDTH}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [a])


def _power_of_two(builder: Any, whole: Any) -> Any:
    exponent = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS([127] * WIDTH))
    return builder.bitcast(builder.shl(exponent, _INTEGERS([23] * WIDTH)), _FLOATS)


_ZIPPED = [lane // 2 + lane % 2 * WIDTH for lane in range(2 * WIDTH)]

spread = _unary(lambda _, a: a)
rounded = _unary(_round)
power_of_two = _unary(_power_of_two)
maximum = _binary(lambda builder, a, b: _choose(builder, a, b, a, b))  # b where a is NaN
minimum = _binary(lambda builder, a, b: _choose(builder, b, a, a, b))
zip_low = _binary(lambda builder, a, b: _shuffle(builder, a, b, _ZIPPED[:WIDTH]))
zip_high = _binary(lambda builder, a, b: _shuffle(builder, a, b, _ZIPPED[WIDTH:]))


@intrinsic
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where a > b, and `otherwise` in the rest."""
    return _LANES(a, b, then, otherwise), _generator(_choose)


@intrinsic
def greater_bits(_: Any, a: Any, b: Any) -> Any:
    """Return an integer whose bit k is set where a > b in lane k."""

    def emit(builder: Any, first: Any, second: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", first, second), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, b), _generator(emit)


@intrinsic
def total(_: Any, a: Any) -> Any:
    """Return the sum of the lanes."""

    def emit(builder: Any, lanes: Any) -> Any:
        for shift in (8, 4, 2, 1):
            turned = _shuffle(builder, lanes, lanes, [lane ^ shift for lane in range(WIDTH)])
            lanes = builder.fadd(lanes, turned)
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return types.float32(a), _generator(emit)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    floats = builder.bitcast(data, ir.FloatType().as_pointer())
    return builder.bitcast(builder.gep(floats, [offset]), _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Return the floats from `offset` on, in a C-ordered float32 or complex64 array."""
    return _LANES(array, offset), lambda *site: site[1].load(_address(*site), align=4)


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write `lanes` where `load` would read them."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, offset, lanes), generate


@inlined
def store_complex(array: np.ndarray, index: int, real: Lanes, imag: Lanes) -> None:
    """Write `WIDTH` values to a complex64 array from `index` on."""
    store(array, 2 * index, zip_low(real, imag))
    store(array, 2 * index + WIDTH, zip_high(real, imag))


@inlined
def exp(x: Lanes) -> Lanes:
    """Return e^x for x <= 0, to 1 part in 100,000, and at least e^-80."""
    power = maximum(x, -80) * 1.442695041
    whole = rounded(power)
    r = (power - whole) * 0.693147181
    return power_of_two(whole) * (
        1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120)))))
    )


@inlined
def cos_sin(turns: Lanes) -> tuple[Lanes, Lanes]:
    """Return the cosine and sine of 2 pi `turns`, to about 1e-5."""
    a = (turns - rounded(turns)) * (np.pi / 2)  # a quarter of the angle
    square = a * a
    sin = a * (1 + square * (-1 / 6 + square * (1 / 120 + square * (-1 / 5040))))
    cos = 1 + square * (-1 / 2 + square * (1 / 24 + square * (-1 / 720 + square * (1 / 40320))))
    for _ in range(2):
        cos, sin = cos * cos - sin * sin, 2 * sin * cos
    return cos, sin
