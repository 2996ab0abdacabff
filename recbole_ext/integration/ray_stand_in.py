"""RecBole imports Ray for one call, and the Ray that it pins no longer imports."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

_MODULES = "ray", "ray.tune", "ray.tune.schedulers"


class _StandIn(ModuleType):
    """Any name can be imported from it, and calling one says what is missing."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _StandIn(f"{self.__name__}.{name}")

    def __call__(self, *args: Any, **options: Any) -> None:
        raise RuntimeError(f"{self.__name__} needs a working Ray. Tune with hyperopt instead.")


def ray_works() -> bool:
    """Whether Ray Tune imports. A failed attempt is undone: Ray adds its own psutil and others."""
    path, modules = sys.path.copy(), set(sys.modules)
    try:
        import_module(_MODULES[-1])
    except Exception:
        sys.path[:] = path
        for name in sys.modules.keys() - modules:
            if name.partition(".")[0] in ("ray", "psutil", "colorama"):
                del sys.modules[name]
        return False
    return True


@contextmanager
def ray_stand_in() -> Iterator[None]:
    """Let Ray's imports succeed inside the block, and leave no trace after it."""
    added = [name for name in _MODULES if name not in sys.modules]
    sys.modules.update({name: _StandIn(name) for name in added})
    try:
        yield
    finally:
        for name in added:
            del sys.modules[name]


def report(**metrics: float) -> None:
    """`tune.report`, which only means something inside a trial of Ray Tune."""
    tune = sys.modules.get("ray.tune")
    in_trial = None if isinstance(tune, _StandIn) else getattr(tune, "is_session_enabled", None)
    if tune and in_trial and in_trial():
        tune.report(**metrics)
