"""How a process of our own gets its memory and shares its time. A library has no say in its caller's."""

import ctypes
import gc
import platform
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
"""As glibc's malloc.h numbers them."""
LARGEST_REUSED = 2**25
"""The most that glibc allows, and more than a partition's largest array."""
MOST_KEPT = 2**28
"""About what one task frees."""
SWITCH_SECONDS = 3e-4
"""How long a thread that is back from NumPy waits for one that draws. At Python's 5 ms it would mostly wait."""
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune() -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(50_000)  # imports and task graphs make many objects and little garbage
    # Asking the system anew for each task's arrays takes about a fifteenth of a large run.
    if _GLIBC:
        _GLIBC.mallopt(_MMAP_THRESHOLD, LARGEST_REUSED)
        _GLIBC.mallopt(_TRIM_THRESHOLD, MOST_KEPT)


def hand_back_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
