"""The names of behaviors: one spelling for each, and errors that list what the data has."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress

from recbole_ext.errors import InputError, did_you_mean


def canonical(name: str) -> str:
    """One spelling for `View` and ` view `, and for `4` and `4.0`."""
    with suppress(ValueError):
        return f"{float(name):.15g}"
    return unicodedata.normalize("NFKC", name).strip().casefold()


def behavior_aliases(values: Mapping[str, list[str]] | None) -> dict[str, str]:
    """The behavior that each code in `behavior_values` stands for."""
    return {
        canonical(code): canonical(name) for name, codes in (values or {}).items() for code in codes
    }


def listing(counts: Counter[str]) -> str:
    shown = ", ".join(f"{name!r} ({count:,} rows)" for name, count in counts.most_common(10))
    return shown + (f" and {len(counts) - 10:,} more" if len(counts) > 10 else "")


def ask_for_behaviors(counts: Counter[str]) -> InputError:
    example = ",".join(name for name, _ in counts.most_common(4))
    return InputError(
        f"The data has {listing(counts)}. Name the behaviors in funnel order, "
        f"the target last: --behaviors={example}"
    )


def check_present(names: Iterable[str], counts: Counter[str]) -> None:
    for name in names:
        if not counts[name]:
            raise InputError(
                f"No event has the behavior {name!r}.{did_you_mean(name, counts)} "
                f"The data has {listing(counts)}."
            )
