"""E-commerce recommenders for RecBole. Importing this package plugs them in."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

from recbole_ext.errors import DivergedError, InputError, UnknownItemsWarning

if TYPE_CHECKING:
    from recbole_ext.comparison import compare
    from recbole_ext.conversion import convert
    from recbole_ext.experiment import resume, run
    from recbole_ext.serving.recommender import Recommender
    from recbole_ext.serving.spark import recommend_on_spark
    from recbole_ext.tuning import tune

__all__ = [
    "DivergedError",
    "InputError",
    "Recommender",
    "UnknownItemsWarning",
    "compare",
    "convert",
    "recommend_on_spark",
    "resume",
    "run",
    "tune",
]

_LAZY = {
    "Recommender": "serving.recommender",
    "compare": "comparison",
    "convert": "conversion",
    "recommend_on_spark": "serving.spark",
    "resume": "experiment",
    "run": "experiment",
    "tune": "tuning",
}

# RecBole takes seconds to import, so the plugin waits until something else imports it.
register_post_import_hook("recbole_ext.integration:install", "recbole")


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
