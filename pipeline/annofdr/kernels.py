"""The one set of Numba options."""

from collections.abc import Callable
from typing import cast

import numba


def kernel[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile at first use, keep the code on disk, and let other threads run meanwhile."""
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    return cast("Callable[Arguments, Result]", compiled)
