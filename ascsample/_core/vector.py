"""Branch-free exp and log, which the compiler can run in vector lanes, and array sums.

A loop that also accumulates a sum does not vectorise: fill a buffer, then call `total` or `dot`.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload
from numpy.polynomial import Chebyshev, Polynomial

from .jit import inline_kernel, inner_kernel, kernel, summing_kernel
from .types import Floats

_INLINE = {"forceinline": True, "no_cfunc_wrapper": True}
LOG2_E = 1 / math.log(2)
# ln 2 in two parts; the first ends in zeros, so its product with an exponent is exact.
_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
# Adding this rounds to an integer and leaves it, biased as an exponent, in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
_SQRT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.uint64)
_ONE_BITS = np.float64(1.0).view(np.uint64)
TWO_52_BITS = np.float64(2.0**52).view(np.uint64)
_MANTISSA = np.uint64(2**52 - 1)


# Numba lacks the next three operations. Their Python bodies serve when the compiler is switched off.
def reverse_bits(word: np.uint32) -> np.uint32:
    return np.uint32(int(f"{int(word):032b}"[::-1], 2))


def horner(coefficients: tuple[float, ...], x: float) -> float:
    """Evaluate a polynomial whose highest power comes first. A compiled loop would not be unrolled."""
    return float(np.polyval(coefficients, x))


def add_eight_powers(out: Floats, row: np.uint64, x: float) -> None:
    """Add 1, x, …, x⁷ to a row of a contiguous array. Numba would not use vector lanes for so few."""
    out[row] += x ** np.arange(8.0)


def _compile_as(function: Any, result: Any, operand: Any, emit: Any) -> None:
    """Make kernels replace calls of `function` by the LLVM instructions of `emit(builder, *values)`.

    The last argument is converted to the type `operand`.
    """

    def generate(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit(builder, *values)

    if function.__code__.co_argcount == 1:
        unary = intrinsic(lambda context, a: (result(operand), generate))
        overload(function, strict=False, jit_options=_INLINE)(lambda a: lambda a: unary(a))
    else:
        binary = intrinsic(lambda context, a, b: (result(a, operand), generate))
        overload(function, strict=False, jit_options=_INLINE)(lambda a, b: lambda a, b: binary(a, b))


def _emit_horner(builder: Any, coefficients: Any, x: Any) -> Any:
    def multiply_add(factor: Any, power: Any, term: Any) -> Any:
        return builder.fadd(builder.fmul(factor, power, flags=["contract"]), term, flags=["contract"])

    terms = [builder.extract_value(coefficients, i) for i in range(coefficients.type.count)]
    # A long chain of dependent steps stalls the processor: pair the terms up first (Estrin's scheme).
    while len(terms) > 6:
        odd = len(terms) % 2
        terms[odd:] = [multiply_add(terms[i], x, terms[i + 1]) for i in range(odd, len(terms), 2)]
        x = builder.fmul(x, x)
    value = terms[0]
    for term in terms[1:]:
        value = multiply_add(value, x, term)
    return value


def _emit_eight_powers(context: Any, builder: Any, signature: Any, values: Any) -> None:
    array, row, x = values
    four = ir.VectorType(x.type, 4)
    square = builder.fmul(x, x)
    fourth = builder.fmul(square, square)
    low = factor = four([1.0] * 4)
    for lane, power in enumerate((x.type(1.0), x, square, builder.fmul(square, x))):
        low = builder.insert_element(low, power, row.type(lane))
        factor = builder.insert_element(factor, fourth, row.type(lane))
    data = context.make_array(signature.args[0])(context, builder, array).data
    halves = builder.bitcast(builder.gep(data, [builder.mul(row, row.type(8))]), four.as_pointer())
    for half, powers in enumerate((low, builder.fmul(low, factor))):
        place = builder.gep(halves, [row.type(half)])
        builder.store(builder.fadd(builder.load(place, align=8), powers), place, align=8)


_eight_powers = intrinsic(
    lambda _, out, row, x: (types.none(out, types.uint64, types.float64), _emit_eight_powers)
)
overload(add_eight_powers, strict=False, jit_options=_INLINE)(
    lambda out, row, x: lambda out, row, x: _eight_powers(out, row, x)
)
_compile_as(reverse_bits, types.uint32, types.uint32, lambda b, x: b.bitreverse(x))
_compile_as(horner, types.float64, types.float64, _emit_horner)


def economised(series: list[float], low: float, high: float, degree: int) -> tuple[float, ...]:
    """Shorten a power series on [low, high] by dropping its last Chebyshev terms; highest power first."""
    short = Polynomial(series).convert(kind=Chebyshev, domain=[low, high]).truncate(degree + 1)
    return tuple(float(c) for c in short.convert(kind=Polynomial).coef[::-1])


# exp(r) = 1 + r + r²·P(r) for |r| ≤ ln(2)/2, and log((1+s)/(1−s)) = 2s + s³·Q(s²) for |s| ≤ 3 − 2√2.
_EXP_TAIL = economised([1 / math.factorial(n) for n in range(2, 18)], -0.3466, 0.3466, 9)
_LOG_TAIL = economised([2 / n for n in range(3, 31, 2)], 0.0, 0.02944, 6)
# 2^r = 1 + r·R(r) for |r| ≤ 1/2.
_EXP2_TAIL = economised([math.log(2) ** n / math.factorial(n) for n in range(1, 18)], -0.5, 0.5, 9)


@inline_kernel
def float_to_bits(value: float) -> np.uint64:
    return np.float64(value).view(np.uint64)


@inline_kernel
def bits_to_float(bits: np.uint64) -> float:
    return float(np.uint64(bits).view(np.float64))


@inline_kernel
def exp(x: float) -> float:
    """Return e^x within about one ulp for x ≤ 709. Results below 1e-307 become 0."""
    rounded = x * LOG2_E + _ROUNDER
    exponent = rounded - _ROUNDER
    r = (x - exponent * _LN2_HIGH) - exponent * _LN2_LOW
    mantissa = (horner(_EXP_TAIL, r) * r + 1.0) * r + 1.0
    value = mantissa * bits_to_float(float_to_bits(rounded) << np.uint64(52))
    return 0.0 if x < -707.0 else value


@inline_kernel
def exp2(x: float) -> float:
    """Return 2^x to a relative 1e-15 for x ≤ 1023, in fewer steps than `exp`. From −1023 down it is 0."""
    x = x if x > -1023.0 else -1023.0
    rounded = x + _ROUNDER
    r = x - (rounded - _ROUNDER)
    return (horner(_EXP2_TAIL, r) * r + 1.0) * bits_to_float(float_to_bits(rounded) << np.uint64(52))


@inline_kernel
def log(x: float) -> float:
    """Return ln x within about two ulp, for positive normal x."""
    shifted = float_to_bits(x) + (_ONE_BITS - _SQRT_HALF_BITS)
    exponent = bits_to_float((shifted >> np.uint64(52)) | TWO_52_BITS) - (2.0**52 + 1023)
    mantissa = bits_to_float((shifted & _MANTISSA) + _SQRT_HALF_BITS)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square = s * s
    return exponent * _LN2_HIGH + (s * (2.0 + square * horner(_LOG_TAIL, square)) + exponent * _LN2_LOW)


@inline_kernel
def log1p(x: float) -> float:
    """Return ln(1 + x) for finite x > −1, keeping the relative accuracy of tiny x."""
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


@kernel
def fill_exp(values: Floats, shift: float, scale: float, out: Floats) -> None:
    """Set out = exp(scale·(values − shift)); no exponent may exceed 709."""
    for i in range(values.size):
        out[i] = exp(scale * (values[i] - shift))


@inner_kernel
def add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for i in range(target.size):
        target[i] += factor * source[i]


@inner_kernel
def add_product(target: Floats, factor: float, left: Floats, right: Floats) -> None:
    """Add factor·left·right. Written out in a loop over rows of one array, this would not vectorise."""
    for i in range(target.size):
        target[i] += factor * left[i] * right[i]


@summing_kernel
def total(values: Floats) -> float:
    result = 0.0
    for i in range(values.size):
        result += values[i]
    return result


@summing_kernel
def dot(left: Floats, right: Floats) -> float:
    result = 0.0
    for i in range(left.size):
        result += left[i] * right[i]
    return result
