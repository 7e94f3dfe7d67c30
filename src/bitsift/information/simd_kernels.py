"""A float32 SIMD vector type for Numba kernels, with arithmetic and a binary logarithm.

LLVM does not vectorize a loop over a small number of clusters. A kernel can instead call
`load_vector` to read `LANE_COUNT` values as one vector, and apply the arithmetic operators to it.
With compilation disabled, a vector is a NumPy array. All operations are lane-wise, so the vector
width does not affect results.
"""

# Numba's `intrinsic` decorator has no annotations.
# mypy: allow-untyped-decorators

import operator
from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model

from bitsift.information.kernels import vector_kernel

LANE_COUNT = 16 if binding.get_host_cpu_features().get("avx512f") else 8

#: `LANE_COUNT` float32 values: an LLVM vector in compiled code, and an array otherwise.
type Vector = np.ndarray
#: The signature and code generator of a Numba intrinsic, or None for unsupported types.
type _Intrinsic = tuple[Signature, Callable[..., object]] | None
type _Operands = Sequence[ir.Value]

_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
_INTEGER_VECTOR = ir.VectorType(ir.IntType(32), LANE_COUNT)
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name=f"Float32x{LANE_COUNT}")


_VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, model_manager: object, numba_type: types.Type) -> None:
        super().__init__(model_manager, numba_type, _FLOAT_VECTOR)


def load_vector(array: np.ndarray, start: int | np.integer) -> Vector:
    """Load `LANE_COUNT` consecutive values. Compiled code does not check the bounds.

    Parameters
    ----------
    array
        A flat float32 array.
    start
        The index of the first value.

    Returns
    -------
    Vector
    """
    return array[start : start + LANE_COUNT].reshape(LANE_COUNT).copy()


def store_vector(array: np.ndarray, start: int | np.integer, vector: Vector) -> None:
    """Store `LANE_COUNT` consecutive values. Compiled code does not check the bounds.

    Parameters
    ----------
    array
        A flat float32 array.
    start
        The index of the first value.
    vector
        The values to store.
    """
    array[start : start + LANE_COUNT].reshape(LANE_COUNT)[:] = vector


def clip_negative(vector: Vector) -> Vector:
    """Replace negative lanes by zero.

    Parameters
    ----------
    vector
        The values to clip.

    Returns
    -------
    Vector
    """
    clipped: Vector = np.maximum(vector, 0)
    return clipped


def _decompose_float(vector: Vector) -> tuple[Vector, Vector]:
    """Return the mantissa m in [1, 2) and the exponent e of each positive lane, m * 2**e."""
    mantissa, exponent = np.frexp(vector)
    return 2 * mantissa, (exponent - 1).astype(np.float32)


def _emit_pointer(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands
) -> ir.Value:
    """Emit a vector pointer to ``array[start]``, where those are the first two operands."""
    array = context.make_array(signature.args[0])(context, builder, operands[0])
    start = context.cast(builder, operands[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [start]), _FLOAT_VECTOR.as_pointer())


@intrinsic
def _lower_load(typing_context: object, array: types.Array, start: types.Type) -> _Intrinsic:
    def emit_load(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands
    ) -> ir.Value:
        return builder.load(_emit_pointer(context, builder, signature, operands), align=4)

    return (_VECTOR(array, start), emit_load) if array.dtype == types.float32 else None


@intrinsic
def _lower_store(
    typing_context: object, array: types.Array, start: types.Type, vector: types.Type
) -> _Intrinsic:
    def emit_store(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands
    ) -> None:
        builder.store(operands[2], _emit_pointer(context, builder, signature, operands), align=4)

    return (types.none(array, start, vector), emit_store) if array.dtype == types.float32 else None


@intrinsic
def _lower_clip(typing_context: object, vector: types.Type) -> _Intrinsic:
    def emit_clip(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands
    ) -> ir.Value:
        zero = _FLOAT_VECTOR(None)
        return builder.select(builder.fcmp_ordered(">", operands[0], zero), operands[0], zero)

    return _VECTOR(vector), emit_clip


@intrinsic
def _lower_decompose(typing_context: object, vector: types.Type) -> _Intrinsic:
    def emit_decompose(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands
    ) -> ir.Value:
        bits = builder.bitcast(operands[0], _INTEGER_VECTOR)
        one = _INTEGER_VECTOR([_EXPONENT_BIAS << _MANTISSA_BITS] * LANE_COUNT)
        fraction = builder.and_(bits, _INTEGER_VECTOR([(1 << _MANTISSA_BITS) - 1] * LANE_COUNT))
        mantissa = builder.bitcast(builder.or_(fraction, one), _FLOAT_VECTOR)
        shift = _INTEGER_VECTOR([_MANTISSA_BITS] * LANE_COUNT)
        exponent = builder.sitofp(builder.ashr(builder.sub(bits, one), shift), _FLOAT_VECTOR)
        return context.make_tuple(builder, signature.return_type, (mantissa, exponent))

    return types.UniTuple(_VECTOR, 2)(vector), emit_decompose


overload(load_vector, strict=False)(
    lambda array, start: lambda array, start: _lower_load(array, start)
)
overload(store_vector, strict=False)(
    lambda array, start, vector: lambda array, start, vector: _lower_store(array, start, vector)
)
overload(clip_negative, strict=False)(lambda vector: lambda vector: _lower_clip(vector))
overload(_decompose_float, strict=False)(lambda vector: lambda vector: _lower_decompose(vector))


def _emit_broadcast(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, numba_type: types.Type
) -> ir.Value:
    """Emit a vector with the scalar `value` in every lane. A vector is returned unchanged."""
    if numba_type == _VECTOR:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first_lane = builder.insert_element(_FLOAT_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first_lane, first_lane, _INTEGER_VECTOR(None))


def _register_operator(function: Callable[..., object], instruction: str) -> None:
    """Overload a binary operator with an LLVM instruction. One operand may be a scalar."""

    @intrinsic
    def lower_operator(typing_context: object, left: types.Type, right: types.Type) -> _Intrinsic:
        def emit_operator(
            context: BaseContext, builder: ir.IRBuilder, signature: Signature, operands: _Operands
        ) -> ir.Value:
            typed_operands = zip(operands, signature.args, strict=True)
            vectors = (_emit_broadcast(context, builder, *pair) for pair in typed_operands)
            return getattr(builder, instruction)(*vectors, flags=("contract",))

        return _VECTOR(left, right), emit_operator

    overload(function, strict=False)(
        lambda left, right: (
            (lambda left, right: lower_operator(left, right)) if _VECTOR in (left, right) else None
        )
    )


_register_operator(operator.add, "fadd")
_register_operator(operator.sub, "fsub")
_register_operator(operator.mul, "fmul")
_register_operator(operator.truediv, "fdiv")


@vector_kernel
def log2(vector: Vector) -> Vector:
    """Approximate the binary logarithm by a polynomial in the mantissa.

    Parameters
    ----------
    vector
        Positive values.

    Returns
    -------
    Vector
        The logarithms, with an absolute error below 2e-4.
    """
    m, exponent = _decompose_float(vector)
    polynomial = 2.5198223 + m * (-1.5665414 + m * (0.5675736 - m * 0.0821293))
    logarithm: Vector = exponent + (m - 1.0) * polynomial
    return logarithm
