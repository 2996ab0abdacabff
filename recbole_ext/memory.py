"""Measures memory, and refuses work that won't fit in it."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from recbole_ext.errors import InputError

GB = 1 << 30
Needs = dict[str, float]
"""Bytes, by what the user can lower to need fewer."""

_CGROUPS = {
    "memory.max": ("memory.stat", "anon"),
    "memory/memory.limit_in_bytes": ("memory/memory.stat", "total_rss"),
}
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def free_bytes() -> int:
    """What the system, or a container, has left. Processes of one torchrun job share it."""
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    for limit, (statistics, key) in _CGROUPS.items():
        with suppress(OSError, ValueError, KeyError):  # Without a limit it says "max".
            used = dict(map(str.split, (_CGROUP_ROOT / statistics).read_text().splitlines()))[key]
            free = min(free, int((_CGROUP_ROOT / limit).read_text()) - int(used))
    return free // int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def allowed_bytes(limit_gb: float | None) -> float:
    """How much this process may hold in all: the setting `memory_limit`, or else what it can."""
    return limit_gb * GB if limit_gb else psutil.Process().memory_info().rss + free_bytes()


def require(work: str, needs: Mapping[str, float], allowed: float, where: str = "memory") -> None:
    if (total := sum(needs.values())) > allowed:
        largest = max(needs, key=needs.__getitem__)
        raise InputError(
            f"{work} needs about {total / GB:,.1f} GB of {where}, and {allowed / GB:,.1f} GB is "
            f"available. {needs[largest] / GB:,.1f} GB of that grows with {largest}: lower it, "
            "or to try anyway, set memory_limit to a number of GB."
        )


def peak_rss_mb() -> int:
    """The most memory that this process has held."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset >> 20
    if sys.platform == "linux":  # Here `ru_maxrss` would start from the parent's.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) >> 10
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 20
