"""The errors that a user can act on. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A setting, name or file that can't be used. The message names the cause."""


class FieldError(InputError):
    """An argument of a request that can't be used. An HTTP answer points to `field`."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field

    def __str__(self) -> str:
        return ": ".join(self.args)


class DivergedError(ValueError):
    """A model gave a loss or a score that is not a number."""


class UnknownItemsWarning(UserWarning):
    """A request named items that the model doesn't know, and they were skipped."""


def explained(error: Exception) -> str:
    """Our own errors speak for themselves. Others need their type."""
    is_ours = isinstance(error, InputError | DivergedError)
    return str(error) if is_ours else f"{type(error).__name__}: {error}"


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name most like `name`, letter case aside, if any is alike enough."""
    spellings = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.casefold(), spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing."""
    match = nearest(name, known)
    return f" Did you mean {match!r}?" if match else ""


def check_format(what: object, found: object, supported: int) -> None:
    """Refuse a stored file whose format version this release does not read."""
    if found != supported:
        raise InputError(
            f"{what} has format version {found!r}, and this release reads version {supported}. "
            "If a newer recbole_ext wrote it, upgrade."
        )
