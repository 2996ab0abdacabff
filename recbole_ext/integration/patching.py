"""The ways in which the plugin changes a function of RecBole's."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any

from wrapt import register_post_import_hook

Function = Callable[..., Any]


def wrap(owner: Any, name: str) -> Callable[[Function], Function]:
    """Replace `owner.name` by the decorated function, whose first argument is the original."""

    def replace(wrapper: Function) -> Function:
        original = getattr(owner, name)

        @wraps(original)
        def wrapped(*args: Any, **options: Any) -> Any:
            return wrapper(original, *args, **options)

        setattr(owner, name, wrapped)
        return wrapper

    return replace


def on_model(family: str, name: str, change: Callable[[Any], object]) -> None:
    """Change one of RecBole's models once it is imported. Importing a family takes a second."""
    module = f"recbole.model.{family}_recommender.{name.lower()}"
    register_post_import_hook(lambda imported: change(getattr(imported, name)), module)


def run_within(context: Callable[[], AbstractContextManager[Any]], owner: Any, *names: str) -> None:
    """Make each of the functions `names` of `owner` run inside a new `context()`."""

    def wrapper(original: Function, *args: Any, **options: Any) -> Any:
        with context():
            return original(*args, **options)

    for name in names:
        wrap(owner, name)(wrapper)
