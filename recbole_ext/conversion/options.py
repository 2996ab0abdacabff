"""What a conversion can be told. The command line's options and help are made from this."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from recbole_ext.data.behaviors import canonical
from recbole_ext.errors import InputError, did_you_mean
from recbole_ext.settings import properties
from recbole_ext.settings.schema import MAX_BEHAVIORS

Column = str | int
"""A column's name, or its number from 1."""


def _as_mapping(behaviors: Any) -> Any:
    """Each value in the log, with its behavior's name. `pv=view` renames, and `view` doesn't."""
    if isinstance(behaviors, str):
        behaviors = behaviors.split(",")
    if isinstance(behaviors, list | tuple):
        behaviors = {
            str(entry).partition("=")[0]: str(entry).rpartition("=")[2] for entry in behaviors
        }
    if isinstance(behaviors, dict):
        return {canonical(str(value)): canonical(str(name)) for value, name in behaviors.items()}
    return behaviors


def _about(text: str, **constraints: Any) -> Any:
    return Field(description=text, **constraints)


class Options(BaseModel):
    """properties/convert.yaml has the defaults, and a preset is a file of these."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    user: Column | None = _about("the column of user ids; without it, each session is a user")
    item: Column | None = _about("the column of item ids")
    behavior: Column | None = _about("the column of behaviors")
    behaviors: Annotated[dict[str, str] | None, BeforeValidator(_as_mapping)] = _about(
        "those to keep, in funnel order with the target last: view,cart,buy or 1=view,4=buy",
        max_length=MAX_BEHAVIORS,
    )
    time: Column | None = _about("the column of times")
    time_format: str | None = _about("s, ms, us, ns, or a pattern such as '%d/%m/%Y %H:%M'")
    time_offset: Column | None = _about("a column of milliseconds to add to the time")
    session: Column | None = _about("the column of session ids")
    label: Column | None = _about("a column of 0 and 1, for click prediction")

    items: Any = _about("a table of item features")
    users: Any = _about("a table of user features")
    tags: Column | None = _about("the column of item tags, in --items or else in the log")
    tag_separator: str | None = _about(
        "what parts a cell's tags; by default | or ; or , if there is one", min_length=1
    )

    separator: str | None = _about(
        "the log's separator, where it can't be told; tab for a tab", min_length=1
    )
    header: bool | None = _about("whether the log has a header, where it can't be told")
    quotes: bool = _about("whether a quote that opens a cell is CSV quoting, and not text")
    encoding: str = _about("of all text files, such as gbk, cp1252 or utf-16")
    max_broken: float = _about("the share of rows that may be broken", ge=0, le=1)

    since: str | None = _about("keep events from this time on, such as 2024-01-01")
    before: str | None = _about("keep events earlier than this time")
    min_user_events: int = _about("drop users with fewer events", ge=1)
    min_item_events: int = _about("drop items with fewer events", ge=1)
    session_gap: float | None = _about(
        "start a new session after a pause of more minutes than this", gt=0
    )
    split: Literal["leave-one-out", "time", "sessions"] = _about(
        "leave-one-out for each user, one cut in time, or whole sessions by time"
    )
    cuts: Annotated[
        tuple[str, str] | None,
        BeforeValidator(lambda cuts: cuts.split(",") if isinstance(cuts, str) else cuts),
    ] = _about("split by time, at these starts of validation and test: 2024-03-01,2024-03-08")
    overwrite: bool = _about("replace the dataset if it exists")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def make_options(preset: str | None, given: dict[str, Any]) -> Options:
    """The defaults, under the preset, under what was given."""
    presets = properties.names("presets")
    if preset is not None and preset not in presets:
        hint = did_you_mean(preset, presets)
        raise InputError(f"There is no preset {preset!r}.{hint} There are {', '.join(presets)}.")
    for name in given.keys() - Options.model_fields.keys():
        raise InputError(f"There is no option {name!r}.{did_you_mean(name, Options.model_fields)}")
    times = {name: str(given[name]) for name in ("since", "before") if given.get(name)}
    defaults = dict.fromkeys(Options.model_fields) | properties.load("convert")
    try:
        options = Options.model_validate(
            defaults | properties.load(f"presets/{preset}") | given | times
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{flag(str(first['loc'][0]))} can't be {first['input']!r}: {first['msg']}."
        ) from None
    try:
        codecs.lookup(options.encoding)
    except LookupError:
        raise InputError(f"There is no such encoding as {options.encoding!r}.") from None
    _check_needs(options)
    return options


def _check_needs(options: Options) -> None:
    if options.item is None or (options.user is None and options.session is None):
        raise InputError(
            "Name the columns with --item and --user (or --session), or give a --preset."
        )
    needs = dict.fromkeys(
        ("time_format", "time_offset", "since", "before", "session_gap", "cuts"), "time"
    )
    for name, needed in (needs | {"behaviors": "behavior", "tag_separator": "tags"}).items():
        if getattr(options, name) is not None and getattr(options, needed) is None:
            raise InputError(f"{flag(name)} needs {flag(needed)}.")
    if options.split == "sessions" and options.session is None and options.session_gap is None:
        raise InputError("--split=sessions needs --session or --session-gap.")
    if options.split == "time" and options.time is None:
        raise InputError("--split=time needs --time.")
