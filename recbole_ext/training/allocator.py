"""Keeps the C allocator from handing memory back between one batch and the next."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From <malloc.h>.


def keep_freed_memory() -> None:
    """Let glibc hold up to 256 MB of freed memory, for the rest of the process.

    By default it returns a batch's temporaries to the kernel, and the next batch takes a page
    fault for every 4 kB of them: up to a third of an epoch's time.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # The most that it accepts.
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
