"""Teaches RecBole's `Config` our defaults and checks, and to read values without `eval`."""

import os
import sys
from contextlib import nullcontext
from copy import deepcopy
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from recbole.config import Config
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.utils import ModelType, dataset_arguments

from recbole_ext import ranks
from recbole_ext.defaults import locate, plugin_defaults, uses_protocol
from recbole_ext.errors import InputError, nearest
from recbole_ext.integration.conflicts import check_exclude, check_protocol, check_valid_metric
from recbole_ext.integration.patching import Function, wrap
from recbole_ext.settings import properties, stock
from recbole_ext.settings.checks import check_model, check_settings, known_keys
from recbole_ext.settings.parsing import Settings, parse_values, split_arguments
from recbole_ext.settings.table import MODELS


class _RunConfig(Config):
    """The Config of our own entry points, whose settings come parsed, checked and complete."""

    def _load_cmd_line(self) -> Settings:
        return {}

    def _load_variable_config_dict(self, config_dict: Settings) -> Settings:
        return deepcopy(config_dict)  # RecBole completes mappings in place.


def make_config(settings: Settings) -> Config:
    """The Config for checked `settings`. The process's arguments play no part."""
    config = _RunConfig(config_dict=settings)
    config.__class__ = Config  # Checkpoints pickle the class.
    check_valid_metric(config)
    return config


def resolved_settings(config: Config) -> Settings:
    """The defaults and the user's values, without what RecBole derives from them."""
    settings = config.internal_config_dict | config.external_config_dict
    del settings["MODEL_TYPE"]
    return {"model": config["model"], "dataset": config["dataset"]} | settings


def data_settings(config: Config) -> str:
    """Text that is equal for two configs of one model family if they give the same data."""
    keys = *dataset_arguments, *properties.load("overall"), "eval_args"
    return repr([config[key] for key in keys])


def install() -> None:
    Config._convert_config_dict = lambda self, settings: parse_values(settings)
    wrap(Config, "_get_model_and_dataset")(_name_the_nearest_model)
    wrap(Config, "_load_internal_config_dict")(_load_defaults)
    wrap(Config, "_set_default_parameters")(_derive_settings)
    wrap(Config, "_init_device")(_honour_use_gpu)
    # RecBole reuses a cached dataset unless one of these differs.
    dataset_arguments.extend(["data_path", "protocol", "trained_through"])


def _name_the_nearest_model(original: Function, config: Config, model: Any, dataset: Any) -> Any:
    try:
        return original(config, model, dataset)
    except (ImportError, AttributeError, ValueError):
        check_model(model or config.external_config_dict["model"])
        raise


def _load_defaults(
    original: Function, config: Config, model: str, model_class: Any, dataset: str
) -> None:
    original(config, model, model_class, dataset)
    if not isinstance(config, _RunConfig):
        _check_given(config, model)
    defaults, given = config.internal_config_dict, config.external_config_dict

    # RecBole refuses its own default negatives for its models that train on cross-entropy.
    is_sequential = model_class.type is ModelType.SEQUENTIAL
    by_loss = is_sequential and not hasattr(model_class, "input_type")
    if by_loss and (defaults | given).get("loss_type") == "CE":
        defaults["train_neg_sample_args"] = None

    source, family = locate(dataset, given), model_class.type.name.lower()
    has_protocol = uses_protocol(model, family, source, given)
    ours = plugin_defaults(model, family, source, given, has_protocol)
    if has_protocol:
        config.protocol_source = source
        _suit_to_ranking(ours, model_class)
    defaults.update(ours)
    if has_protocol or model in MODELS:
        plugin_keys = given.keys() & properties.load("overall")
        given.update(check_settings(model, {key: given[key] for key in plugin_keys}))
        for key in "eval_args", "train_neg_sample_args":  # Giving one entry keeps the others.
            if isinstance(given.get(key), dict) and isinstance(defaults[key], dict):
                given[key] = defaults[key] | given[key]


def _check_given(config: Config, model: str) -> None:
    """Check what came through one of RecBole's entry points. Its own models are left be."""
    if model in MODELS:
        given = config.file_config_dict | config.variable_config_dict | _arguments_meant_for(model)
        config.external_config_dict = check_settings(model, given)
    if config.external_config_dict.get("refit") and model in (*MODELS, *stock.models()):
        raise InputError("RecBole's entry points can't refit. Use run.py or recbole_ext.run.")


def _arguments_meant_for(model: str) -> Settings:
    """The settings among the process's arguments, which also hold the script's own options."""
    known, script = known_keys(model), Path(sys.argv[0])

    def is_typo(key: str) -> bool:
        if nearest(key, known, cutoff=0.85) is None:
            return False
        return not (script.is_file() and f"--{key}".encode() in script.read_bytes())

    pairs, _ = split_arguments([] if "ipykernel_launcher" in sys.argv[0] else sys.argv[1:])
    return parse_values({key: text for key, text in pairs if key in known or is_typo(key)})


def _suit_to_ranking(defaults: Settings, model_class: Any) -> None:
    if defaults["eval_args"]["mode"] == "labeled":
        return
    if model_class.full_sort_predict is AbstractRecommender.full_sort_predict:
        del defaults["eval_batch_size"]  # That many pairs would go through the network at once.
    if model_class.type is ModelType.CONTEXT:  # There are no labels, so negatives are sampled.
        defaults["train_neg_sample_args"] = stock.defaults()["train_neg_sample_args"]


def _derive_settings(original: Function, config: Config) -> None:
    original(config)
    if source := vars(config).pop("protocol_source", None):
        config["protocol"], config["data_path"] = True, str(source.folder)
        check_protocol(config)
        check_valid_metric(config)
    check_exclude(config)


def _honour_use_gpu(original: Function, config: Config) -> None:
    # RecBole shows a process only `gpu_id`. In a job, each has taken the GPU of its local rank.
    with patch.dict(os.environ) if ranks.count > 1 else nullcontext():
        original(config)
    if config["single_spec"] and not config["use_gpu"]:
        config["device"] = torch.device("cpu")
