"""The decorator for numba kernels.

Keep a kernel and the kernels that it calls in one file: numba's cache misses edits elsewhere.
"""

from collections.abc import Callable
from typing import Any, cast

import numba


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use, and cache the result wherever numba finds a writable folder."""
    try:
        return cast(F, numba.njit(cache=True, error_model="numpy")(function))
    except RuntimeError:  # neither the install folder nor the user's cache is writable
        return cast(F, numba.njit(error_model="numpy")(function))
