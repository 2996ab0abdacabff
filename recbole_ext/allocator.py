"""Keeps the C allocator and Python's collector from work that would be in vain."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # From <malloc.h>.
_depth = 0


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Inside the block, glibc keeps whatever is freed. It gives that back at the end.

    By default it returns large temporaries to the kernel, and the next ones take a page fault for
    every 4 kB, which can cost ten times as much as filling them.
    """
    global _depth
    if (libc := _glibc()) is None:
        yield
        return
    _depth += 1
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        _depth -= 1
        if not _depth:  # Setting anything stopped glibc's own tuning. These are where it ends up.
            libc.mallopt(_M_MMAP_MAX, 65536)
            libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
            libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
            libc.malloc_trim(0)


@contextmanager
def pausing_collection() -> Iterator[None]:
    """For importing torch and RecBole, which makes a million objects and no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
