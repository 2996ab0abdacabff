"""Refuses settings that are each in range, but don't go together."""

from recbole.config import Config
from recbole.evaluator.register import metrics_dict

from recbole_ext.errors import InputError
from recbole_ext.settings import properties
from recbole_ext.settings.table import MODELS

_NOT_FOR_MULTI_BEHAVIOR_DATA = (
    "rm_dup_inter",
    "val_interval",
    "threshold",
    "preload_weight",
    "alias_of_user_id",
    "alias_of_item_id",
    "save_dataset",
    "dataset_save_path",
    "save_dataloaders",
    "dataloaders_save_path",
)


def check_protocol(config: Config) -> None:
    """Refuse what multi-behavior data would otherwise ignore."""
    protocol = properties.load("multi_behavior")["eval_args"]
    for key in "split", "order", "group_by":
        if config["eval_args"][key] != protocol[key]:
            raise InputError(
                f"eval_args can't have {key}: {config['eval_args'][key]} on multi-behavior data, "
                f"only {protocol[key]}. For another split, give train, valid and test files."
            )
    if "labeled" in config["eval_args"]["mode"].values():
        raise InputError("eval_args can't have mode: labeled. Multi-behavior data has no labels.")
    if config["benchmark_filename"] is not None and len(config["benchmark_filename"]) != 3:
        raise InputError("benchmark_filename must name three files: train, valid and test.")
    for key in _NOT_FOR_MULTI_BEHAVIOR_DATA:
        if config[key]:
            raise InputError(f"{key} does not apply to multi-behavior data. Leave it unset.")
    if config["model"] in MODELS and "local_rank" in config:
        raise InputError(f"{config['model']} trains in one process. Leave nproc at 1.")


def check_valid_metric(config: Config) -> None:
    """RecBole would find out by a `KeyError`, after the first epoch."""
    reported = []
    for metric in map(str.lower, config["metrics"]):
        is_at_k = {"rec.topk", "rec.items"} & set(metrics_dict[metric].metric_need)
        reported += [f"{metric}@{k}" for k in config["topk"]] if is_at_k else [metric]
    if config["valid_metric"].lower() not in reported:
        raise InputError(
            f"valid_metric can't be {config['valid_metric']!r}: "
            f"with these metrics and topk it takes one of {', '.join(reported)}."
        )
