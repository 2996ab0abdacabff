"""The plugin's models. A new model needs a row here, a module and properties/model/<name>.yaml."""

from dataclasses import dataclass

from recbole_ext.settings import schema


@dataclass(frozen=True)
class Entry:
    module: str
    """Where the class is. Checkpoints pickle this path, so it must stay importable."""
    schema: type
    summary: str


MODELS = {
    name: Entry(f"recbole_ext.models.{module}", settings, summary)
    for name, module, settings, summary in [
        ("TSL_MBR", "tsl_mbr", schema.TSLMBRSettings, "two-stage learning on behavior graphs"),
        ("ABD_MBR", "abd_mbr", schema.ABDMBRSettings, "denoised behavior graphs"),
        ("MB_HGCN", "mb_hgcn", schema.MBHGCNSettings, "a global graph, then each behavior's"),
        ("CRGCN", "crgcn", schema.CascadeSettings, "residual convolutions along the funnel"),
        ("MB_CGCN", "mb_cgcn", schema.MBCGCNSettings, "LightGCNs along the funnel"),
        (
            "CascadingRank",
            "cascading_rank",
            schema.CascadingRankSettings,
            "personalized ranking along the funnel",
        ),
        (
            "OwnHistory",
            "own_history",
            schema.ModelSettings,
            "the user's own carts and views, then popular items",
        ),
    ]
}
