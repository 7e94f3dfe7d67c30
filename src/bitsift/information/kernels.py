"""The Numba decorators of all kernels, and shared compiled functions. Logarithms are natural."""

import math
from collections.abc import Callable

from numba import njit
from numba.core import event

from bitsift.data.progress import report_compiling


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Calls `report_compiling` when Numba compiles a function that is not in its cache."""

    def on_start(self, compile_event: event.Event) -> None:
        report_compiling()

    def on_end(self, compile_event: event.Event) -> None:
        pass


event.register("numba:compile", _CompileListener())


def _compile_function[Function: Callable[..., object]](
    function: Function, **options: bool
) -> Function:
    compiled: Function
    try:
        compiled = njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    except RuntimeError:  # Neither the package directory nor the user's cache is writable.
        compiled = njit(nogil=True, error_model="numpy", **options)(function)
    return compiled


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a function with Numba, with an on-disk cache and without the GIL.

    Parameters
    ----------
    function
        Plain loops over validated arrays.

    Returns
    -------
    callable
        The compiled function.
    """
    return _compile_function(function)


def vector_kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile like `kernel`, with ``fastmath``, which reorders sums so that loops vectorize.

    Parameters
    ----------
    function
        Plain loops over validated arrays. No value may be NaN or infinite.

    Returns
    -------
    callable
        The compiled function.
    """
    return _compile_function(function, fastmath=True)


@kernel
def xlogx(x: float) -> float:
    """Compute x ln x.

    Parameters
    ----------
    x
        A non-negative number.

    Returns
    -------
    float
        x ln x, or its limit 0 at x = 0.
    """
    return x * math.log(x) if x > 0 else 0.0
