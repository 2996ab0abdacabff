"""Keeps the C allocator and Python's collector from work that would be in vain."""

import ctypes
import gc
import platform
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # From <malloc.h>.
_open: Counter[str] = Counter()


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Inside the block, glibc keeps whatever is freed. It gives that back at the end.

    By default it returns large temporaries to the kernel, and the next ones take a page fault for
    every 4 kB, which can cost ten times as much as filling them.
    """
    yield from _counted("reusing")


@contextmanager
def returning_memory() -> Iterator[None]:
    """Suspends `reusing_memory`, for a few huge tensors in a row.

    An aligned tensor doesn't fit the gap that one of its own size left, so each would add to the
    heap. Over many steps that levels off, as neighbouring gaps merge.
    """
    yield from _counted("returning")


def _counted(kind: str) -> Iterator[None]:
    _count(kind, 1)
    try:
        yield
    finally:
        _count(kind, -1)


def _count(kind: str, change: int) -> None:
    kept = _keeps()
    _open[kind] += change
    if kept == _keeps() or (libc := _glibc()) is None:
        return
    if _keeps():
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
    else:  # Setting anything stopped glibc's own tuning. These are where it ends up.
        libc.mallopt(_M_MMAP_MAX, 65536)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)


def _keeps() -> bool:
    return _open["reusing"] > 0 and not _open["returning"]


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
