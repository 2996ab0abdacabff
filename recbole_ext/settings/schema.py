"""The type and range of each setting. Defaults are not here, but in properties/."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

MAX_BEHAVIORS = 64


def _as_list(value: Any) -> Any:
    """Let `10` stand for `[10]`, and `view,cart` for `[view, cart]`."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    """Let a name be written as a number."""
    return str(value) if type(value) in (int, float) else value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Listed = BeforeValidator(_as_list)
AnyCase = BeforeValidator(_lower)
NoneAsWord = BeforeValidator(lambda value: "none" if value is None else value)
Name = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]
Depth = Annotated[int, Field(ge=1, le=4)]
Rate = Annotated[float, Field(gt=0, le=1e30)]
DenseLearner = Annotated[Literal["adam", "adamw", "sgd", "adagrad", "rmsprop"], AnyCase]
Width = Annotated[int, Field(ge=1, le=4096)]
Scale = Annotated[float, Field(ge=1e-3, le=1e30)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class RunSettings(TypedDict):
    """What any model takes: RecBole's common keys, and the plugin's."""

    seed: Annotated[int, Field(ge=0, le=2**32 - 1)]
    use_gpu: bool
    reproducibility: bool
    show_progress: bool
    shuffle: bool
    data_path: Name
    checkpoint_dir: Name
    output_dir: Name | None
    memory_limit: Annotated[float, Field(gt=0)] | None
    encoding: str | None
    field_separator: Name

    epochs: Natural
    train_batch_size: Positive
    learner: Annotated[
        Literal["adam", "adamw", "sgd", "adagrad", "rmsprop", "sparse_adam"], AnyCase
    ]
    learning_rate: Rate
    weight_decay: Weight
    clip_grad_norm: (
        dict[Literal["max_norm", "norm_type", "error_if_nonfinite", "foreach"], Any] | None
    )
    embedding_size: Positive
    refit: Literal[False, True, "all"]

    eval_step: Natural
    stopping_step: Natural
    eval_batch_size: Positive
    eval_args: dict[Literal["split", "group_by", "order", "mode"], Any]
    metrics: Annotated[list[str], Field(min_length=1), Listed]
    topk: Annotated[list[Annotated[int, Field(ge=1, le=10_000)]], Field(min_length=1), Listed]
    valid_metric: str
    metric_decimal_place: Natural
    tail_ratio: Weight | None

    protocol: bool | None
    exclude: Literal["purchased", "visited"]
    BEHAVIOR_FIELD: Name | None
    behaviors: Annotated[list[Name], Field(min_length=1, max_length=MAX_BEHAVIORS), Listed] | None
    target_behavior: Name | None
    behavior_values: dict[Name, Annotated[list[Name], Listed]] | None
    TAG_FIELD: Name | None
    cold_items: bool
    click_negatives: Literal["logged", "uniform", "popularity"] | None
    n_negatives: Annotated[int, Field(ge=1, le=100)]
    base_auc: Annotated[float, Field(gt=0.51, le=1)] | None


@with_config(ConfigDict(extra="forbid"))
class _UniformNegatives(TypedDict, total=False):
    """RecBole's `train_neg_sample_args`, as far as the plugin's sampler honours them."""

    sample_num: Annotated[int, Field(ge=1, le=1024)]
    distribution: Literal["uniform"]
    alpha: float
    dynamic: Literal[False]
    candidate_num: Literal[0]


class ModelSettings(TypedDict):
    """What all of the plugin's models are held to."""

    enable_amp: Literal[False]
    enable_scaler: Literal[False]
    transform: None


class GeneralSettings(ModelSettings):
    protocol: Literal[True] | None
    repeatable: Literal[False]


class _Growing(TypedDict):
    max_batches: Positive | None


class GraphModelSettings(GeneralSettings, _Growing):
    """What the multi-behavior graph networks take."""

    embedding_size: Width
    reg_weight: Weight
    train_neg_sample_args: _UniformNegatives
    negatives_avoid: Literal["behavior", "all"]
    learner: DenseLearner


class TSLMBRSettings(GraphModelSettings):
    n_layers: Depth
    schedule: Literal["frozen", "unfrozen", "joint", "target_only"]
    local_input: Literal["global", "shared", "separate"]
    fusion: Literal["wide", "narrow", "target"]


class MBHGCNSettings(GraphModelSettings):
    n_layers: Depth
    local_input: Literal["global", "shared"]
    node_dropout: Dropout
    message_dropout: Dropout


class _Pretraining(TypedDict):
    pretrain_epochs: Natural | None
    pretrain_learning_rate: Rate | None


class ABDMBRSettings(MBHGCNSettings, _Pretraining):
    aggregation: Annotated[Literal["projection", "sum", "adaptive", "none"], NoneAsWord]
    pretraining: Annotated[Literal["reuse", "discard", "none"], NoneAsWord]
    editing: Annotated[Literal["both", "top", "none"], NoneAsWord]
    edit_count: Annotated[int, Field(ge=1, le=1000)]
    active_threshold: Natural


class CascadeSettings(GraphModelSettings):
    n_layers: Annotated[
        list[Annotated[int, Field(ge=1, le=8)]],
        Field(min_length=1, max_length=MAX_BEHAVIORS),
        Listed,
    ]


class MBCGCNSettings(CascadeSettings, _Pretraining):
    pass


class CascadingRankSettings(GeneralSettings):
    alpha: Annotated[float, Field(ge=0, le=1)]
    beta: Annotated[float, Field(ge=0, le=1)]
    tolerance: Annotated[float, Field(ge=1e-9, le=0.1)]


class _Decaying(TypedDict):
    lr_decay: Annotated[float, Field(gt=0, le=1)]
    lr_decay_epochs: Positive


class FunnelRankSettings(GeneralSettings, _Decaying):
    n_candidates: Annotated[int, Field(ge=2, le=2000)]
    n_neighbours: Annotated[int, Field(ge=1, le=2000)]
    embedding_size: Width
    hidden_size: Width
    n_queries: Annotated[int, Field(ge=1, le=10_000_000)]
    max_rounds: Annotated[int, Field(ge=1, le=100)]
    forget_share: Annotated[float, Field(ge=0, le=1)]
    train_neg_sample_args: _UniformNegatives
    learner: DenseLearner


class SessionSettings(ModelSettings):
    repeatable: Literal[True]
    train_neg_sample_args: None
    MAX_ITEM_LIST_LENGTH: Annotated[int, Field(ge=1, le=1000)]


class RAGGNNSettings(SessionSettings, _Decaying):
    embedding_size: Width
    hidden_size: Width | None
    rnn_layers: Depth
    gnn_layers: Depth
    rnn_attention_layers: Annotated[int, Field(ge=0, le=4)]
    gnn_attention_layers: Annotated[int, Field(ge=0, le=4)]
    n_heads: Positive
    fusion: Literal["gate", "mean", "ffn"]
    dropout_prob: Dropout
    reg_weight: Weight
    loss_type: Literal["CE"]
    learner: DenseLearner
    similarity: Literal["dot", "cosine"]
    temperature: Scale
    embedding_dropout: Dropout
    click_residual: bool
    paper_form: bool
    sampled_negatives: Annotated[int, Field(ge=1, le=1_000_000)] | None


class STANSettings(SessionSettings):
    protocol: Literal[True] | None
    n_neighbours: Annotated[int, Field(ge=1, le=10_000)]
    sessions_per_item: Positive | None
    position_scale: Scale
    age_scale: Annotated[float, Field(ge=0.02, le=1e30)]
    distance_scale: Scale


class BDSNSettings(SessionSettings):
    protocol: Literal[True] | None
    embedding_size: Width
    hidden_size: Width
    shared_size: Width
    mlp_hidden_size: Annotated[list[Width], Field(min_length=1, max_length=8), Listed]
    head: Literal["mlp", "dot"]
    use_gaps: bool
    share_layer: bool
    time_scale: Annotated[float, Field(ge=1e-9, le=1e30)] | None
    dropout_prob: Dropout
    learner: DenseLearner


class COIRSettings(GeneralSettings, _Growing):
    embedding_size: Width
    alpha: Weight
    max_order: Depth
    n_walks: Annotated[int, Field(ge=1, le=1000)]
    train_neg_sample_args: _UniformNegatives
    reg_weight: Weight
    learner: DenseLearner
    tag_walks: Literal["uniform", "rarity"]
    tag_pooling: bool
    paper_form: bool
    sampled_negatives: Annotated[int, Field(ge=1, le=1_000_000)] | None
    temperature: Scale


class TagKNNSettings(GeneralSettings):
    tag_weight: Weight
    shrinkage: Weight
