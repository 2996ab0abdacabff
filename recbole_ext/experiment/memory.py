"""Measures memory."""

import sys
from pathlib import Path

import psutil


def peak_rss_mb() -> int:
    """The most memory that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset >> 20
    if sys.platform == "linux":  # Here `ru_maxrss` would start from the parent's.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) >> 10
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 20
