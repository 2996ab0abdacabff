"""The settings that follow from the columns of a dataset's files."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from recbole_ext.data.header import read_header
from recbole_ext.data.source import PARTS, Source
from recbole_ext.errors import InputError
from recbole_ext.settings import properties, stock
from recbole_ext.settings.parsing import Settings


@dataclass(frozen=True)
class Columns:
    """A dataset's headers, read as the user's settings say."""

    source: Source
    given: Mapping[str, Any]

    def setting(self, key: str) -> Any:
        return (stock.defaults() | properties.load("overall") | dict(self.given)).get(key)

    def of(self, suffix: str) -> dict[str, str]:
        """A file's columns with their types. Loading reports a bad file; a Config needs none."""
        path = self.source.folder / f"{self.source.name}.{suffix}"
        if suffix == "inter":
            path = self.source.inter_files(self.setting("benchmark_filename"))[0]
        with suppress(InputError):
            return read_header(
                path, self.setting("field_separator"), self.setting("encoding")
            ).types
        return {}

    def __contains__(self, field: str) -> bool:
        """Whether the events have that column, in any letter case."""
        return field.lower() in map(str.lower, self.of("inter"))

    @property
    def are_behaviors_named(self) -> bool:
        return bool(self.given.get("behaviors") or self.given.get("target_behavior"))

    @property
    def prefix_field(self) -> str:
        """The column of RecBole's ready-made prefixes."""
        return self.setting("ITEM_ID_FIELD") + self.setting("LIST_SUFFIX")


def own_file_defaults(columns: Columns, has_protocol: bool, predicts_clicks: bool) -> Settings:
    """What a model of one behavior needs on a user's own atomic files."""
    found: Settings = {}
    if "session_id" in columns and "user_id" not in columns:
        found["USER_ID_FIELD"] = "session_id"
    if columns.prefix_field in columns and not has_protocol:
        # Without the alias, RecBole would number the prefixes' items apart from the targets.
        ready = {"benchmark_filename": list(PARTS), "alias_of_item_id": [columns.prefix_field]}
        return found | ready | {"load_col": None}
    if columns.prefix_field in columns:
        raise InputError(
            f"{columns.source.name} holds ready-made prefixes, and the protocol needs a row for "
            "each event. RAGGNN and RecBole's sequential models read them with protocol=False."
        )

    label = columns.setting("LABEL_FIELD")
    if "behavior" not in columns and not columns.are_behaviors_named:
        found["BEHAVIOR_FIELD"] = None
        if predicts_clicks and label in columns and "BEHAVIOR_FIELD" not in columns.given:
            found |= {"BEHAVIOR_FIELD": label, "target_behavior": "1"}
    user = columns.given.get("USER_ID_FIELD") or found.get("USER_ID_FIELD", "user_id")
    loaded = {"inter": [user, columns.setting("ITEM_ID_FIELD"), columns.setting("TIME_FIELD")]}
    for side in ("user", "item") if predicts_clicks else ():
        if tokens := [name for name, kind in columns.of(side).items() if kind.startswith("token")]:
            loaded[side] = tokens
    return found | {"load_col": loaded}


def converted_defaults(
    columns: Columns, family: str, has_protocol: bool, predicts_clicks: bool
) -> Settings:
    """What a dataset that `convert` made needs, for a model of that family."""
    facts, inter = columns.source.provenance["converted"], columns.of("inter")
    by_session = family == "sequential" and "session_id" in inter and not predicts_clicks
    settings: Settings = {"USER_ID_FIELD": "session_id" if by_session else "user_id"}

    sides = {"general": [], "sequential": ["item"] if by_session else ["user", "item"]}
    features = {side: columns.of(side) for side in sides.get(family, ["user", "item"])}
    floats = [name for types in features.values() for name in types if types[name] == "float"]
    loaded = [settings["USER_ID_FIELD"], "item_id", *sorted({"timestamp", "label"} & set(inter))]
    settings |= {
        "load_col": {"inter": loaded} | {side: list(types) for side, types in features.items()},
        "numerical_features": floats,
        "normalize_field": floats,
        "seq_separator": facts["tag_separator"] or " ",
    }
    if has_protocol:
        # With labels and no behaviors, a 1 is the target and a 0 is a visit.
        by_label = "label" in inter and (predicts_clicks or "behavior" not in inter)
        scoring = properties.load("clicks" if predicts_clicks else "protocol")
        return settings | {
            "BEHAVIOR_FIELD": "label" if by_label else "behavior" if "behavior" in inter else None,
            "behaviors": None if by_label else facts["behaviors"] or None,
            "target_behavior": "1" if by_label else None,
            "eval_args": scoring["eval_args"] | {"split": facts["split"]},
        }
    if family == "context" and "timestamp" in inter:
        settings |= properties.load("labelled")
    return settings
