"""The plugin's models. A new model needs a row here, a module and properties/model/<name>.yaml."""

from dataclasses import dataclass

from recbole_ext.settings.schema import CascadingRankSettings, ModelSettings, TSLMBRSettings


@dataclass(frozen=True)
class Entry:
    module: str
    """Where the class is. Checkpoints pickle this path, so it must stay importable."""
    schema: type
    summary: str


MODELS = {
    "TSL_MBR": Entry(
        "recbole_ext.models.tsl_mbr", TSLMBRSettings, "two-stage learning on behavior graphs"
    ),
    "CascadingRank": Entry(
        "recbole_ext.models.cascading_rank",
        CascadingRankSettings,
        "personalized ranking along the funnel",
    ),
    "OwnHistory": Entry(
        "recbole_ext.models.own_history",
        ModelSettings,
        "the user's own carts and views, then popular items",
    ),
}
