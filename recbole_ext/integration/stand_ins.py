"""Stand-ins for two libraries that RecBole imports for a call or three.

The Ray that it pins no longer imports, and scikit-learn takes a second to.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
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


def ray_stand_in() -> AbstractContextManager[None]:
    """Let Ray's imports succeed inside the block."""
    return _standing_in(map(_StandIn, _MODULES))


def deferring_sklearn() -> AbstractContextManager[None]:
    """Inside the block, `from sklearn.metrics import f` gives an f that imports when called."""

    def defer(name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *args, **options: getattr(import_module(module.__name__), name)(
            *args, **options
        )

    module = ModuleType("sklearn.metrics")
    vars(module)["__getattr__"] = defer
    return _standing_in([module])


@contextmanager
def _standing_in(modules: Iterable[ModuleType]) -> Iterator[None]:
    """For those that are not imported yet. It leaves no trace."""
    added = {module.__name__: module for module in modules if module.__name__ not in sys.modules}
    sys.modules.update(added)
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
