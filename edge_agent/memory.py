"""Keeps glibc's allocator from holding on to what a backlog or a burst of results once needed."""

import ctypes

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def give_back() -> None:
    """Return the heap's free pages to the system, where the C library can."""
    if _malloc_trim:
        _malloc_trim(0)
