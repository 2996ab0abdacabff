"""Refuses settings that are each in range, but don't go together."""

from recbole.config import Config
from recbole.evaluator.register import metrics_dict
from recbole.utils import ModelType

from recbole_ext.data.split import check_rule
from recbole_ext.defaults import OUTSIDE_THE_PROTOCOL
from recbole_ext.errors import InputError
from recbole_ext.settings import properties
from recbole_ext.settings.table import MODELS, task_of

_WAY_OUT = "RecBole's own models can use its splits and filters with protocol=False."


def check_protocol(config: Config) -> None:
    """Refuse what the protocol would otherwise ignore."""
    check_rule(config["eval_args"]["split"])
    protocol = properties.load("protocol")["eval_args"]
    for key in "order", "group_by":
        if config["eval_args"][key] != protocol[key]:
            raise InputError(
                f"eval_args can't have {key}: {config['eval_args'][key]} on this data, "
                f"only {protocol[key]}. {_WAY_OUT}"
            )
    _check_mode(config)
    if config["benchmark_filename"] is not None and len(config["benchmark_filename"]) != 3:
        raise InputError("benchmark_filename must name three files: train, valid and test.")
    for key in OUTSIDE_THE_PROTOCOL:
        if config[key]:
            raise InputError(f"{key} does not apply to this data. {_WAY_OUT}")
    if config["model"] in MODELS and "local_rank" in config:
        raise InputError(f"{config['model']} can't take nproc. Start run.py with torchrun instead.")


def _check_mode(config: Config) -> None:
    model, modes = config["model"], set(config["eval_args"]["mode"].values())
    if task_of(model) == "clicks" and modes != {"labeled"}:
        raise InputError(f"{model} predicts clicks, so eval_args must have mode: labeled.")
    if "labeled" not in modes:
        return
    can_predict = config["MODEL_TYPE"] is ModelType.CONTEXT or model in ("BDSN", "DIN", "DIEN")
    if len(modes) > 1 or not can_predict:
        raise InputError(
            "On this data, eval_args can have mode: labeled only for both validation and test, "
            f"and for BDSN, DIN, DIEN or a context-aware model. {_WAY_OUT}"
        )
    if (config["train_neg_sample_args"] or {}).get("distribution", "none") != "none":
        raise InputError("Click samples take click_negatives, not train_neg_sample_args.")


def check_exclude(config: Config) -> None:
    modes = set(config["eval_args"]["mode"].values())
    if config["exclude"] == "visited" and not (config["protocol"] and modes == {"full"}):
        raise InputError("exclude=visited applies only to full ranking under the protocol.")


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
