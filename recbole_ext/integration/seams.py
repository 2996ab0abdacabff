"""Registers our models, datasets, loaders and trainer where RecBole looks for them."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any
from unittest.mock import Mock, patch

import recbole.data.utils
import recbole.quick_start
import recbole.trainer
from recbole.config import Config
from recbole.data.dataset import Dataset, SequentialDataset
from recbole.data.interaction import Interaction, cat_interactions
from recbole.utils import FeatureType, ModelType, get_model

from recbole_ext.errors import InputError
from recbole_ext.integration.patching import Function, wrap
from recbole_ext.progress import transient_bar
from recbole_ext.settings import stock
from recbole_ext.settings.table import MODELS, task_of


def install() -> None:
    for name in MODELS:
        _register_model(name)
    recbole.trainer.__getattr__ = _find_trainer
    recbole.trainer.Trainer.__new__ = staticmethod(_new_trainer)
    Dataset.__new__ = staticmethod(_new_dataset)
    wrap(Dataset, "_load_feat")(_load_features)
    wrap(Dataset, "_dataframe_to_interaction")(_pad_lists_at_once)
    wrap(Dataset, "build")(_build_for_refit)
    wrap(recbole.data.utils, "create_samplers")(_create_samplers)
    wrap(recbole.data.utils, "get_dataloader")(_get_dataloader)
    wrap(recbole.quick_start.quick_start, "load_data_and_model")(_load_with_checked_ids)
    recbole.quick_start.load_data_and_model = recbole.quick_start.quick_start.load_data_and_model


@contextmanager
def tidy_trainers() -> Iterator[None]:
    """Keep RecBole's trainers from leaving bars on the screen and files in the working folder."""

    def bar(iterable: Any, desc: str, total: int, **_look: Any) -> Any:
        return transient_bar(iterable, desc, total=total)

    with patch.multiple(recbole.trainer.trainer, tqdm=bar, get_tensorboard=Mock()):
        yield


def _register_model(name: str) -> None:
    """RecBole looks in every family for a module named after the model, so any family serves."""

    def find(attribute: str) -> type:
        if attribute != name:
            raise AttributeError(attribute)
        return getattr(import_module(MODELS[name].module), name)

    module = module_from_spec(ModuleSpec(f"recbole.model.general_recommender.{name.lower()}", None))
    vars(module)["__getattr__"] = find
    sys.modules[module.__name__] = module


def _find_trainer(name: str) -> type:
    """`<Model>Trainer`, for each model that RecBole gives no trainer of its own."""
    model = name.removesuffix("Trainer")
    if model == name or (model not in MODELS and model not in stock.models()):
        raise AttributeError(f"module 'recbole.trainer' has no attribute {name!r}")
    from recbole_ext.training.trainer import extend

    special = {ModelType.KNOWLEDGE: "KGTrainer", ModelType.TRADITIONAL: "TraditionalTrainer"}
    return extend(getattr(recbole.trainer, special.get(get_model(model).type, "Trainer")))


def _new_trainer(
    kind: type, config: Any = None, model: Any = None, *_args: Any, **_options: Any
) -> Any:
    """RecBole's plain trainer would take a model's pre-training for all of its training."""
    if kind is recbole.trainer.Trainer and type(model).__name__ in MODELS:
        from recbole_ext.training.trainer import Trainer

        kind = Trainer if len(model.phases()) > 1 else kind
    return object.__new__(kind)


def _new_dataset(kind: type, config: Config | None = None, *_args: Any, **_options: Any) -> Dataset:
    """RecBole picks a dataset class by model alone. Here the data has a say, as with `Path()`."""
    if isinstance(config, Config) and config["protocol"]:
        from recbole_ext.data.clicks import ClickDataset
        from recbole_ext.data.dataset import BehaviorDataset
        from recbole_ext.data.sequences import BehaviorSequenceDataset

        if _predicts_clicks(config):
            dataset = object.__new__(ClickDataset)
            if not issubclass(ClickDataset, kind):  # Python initializes only what it asked for.
                dataset.__init__(config)  # type: ignore[misc]
            return dataset
        ours = {Dataset: BehaviorDataset, SequentialDataset: BehaviorSequenceDataset}
        kind = ours.get(kind, kind)
        if not issubclass(kind, BehaviorDataset):
            raise InputError(
                f"{config['model']} needs a {kind.__name__}, which can't follow our protocol. "
                "With protocol=False, RecBole splits the rows itself, whatever their behavior."
            )
    return object.__new__(kind)


def _predicts_clicks(config: Config) -> bool:
    return config["eval_args"]["mode"]["test"] == "labeled"


def _load_features(_original: Function, dataset: Dataset, filepath: str, source: Any) -> Any:
    """RecBole's reader shifts columns at a trailing tab, and loses rows between stray quotes."""
    from recbole_ext.data.features import load_features

    return load_features(dataset, filepath, source)


def _pad_lists_at_once(original: Function, dataset: Dataset, table: Any) -> Interaction:
    """RecBole makes a tensor of each row's tokens."""
    from recbole_ext.data.features import padded_tokens

    padded = {
        field: padded_tokens(table[field].to_list(), dataset.field2seqlen[field])
        for field in table
        if dataset.field2type[field] is FeatureType.TOKEN_SEQ
    }
    columns = original(dataset, table.drop(columns=list(padded))).interaction | padded
    return Interaction({field: columns[field] for field in table})


def _build_for_refit(original: Function, dataset: Dataset) -> list[Dataset]:
    """On ordinary data, a refit trains on RecBole's parts joined together."""
    parts = original(dataset)
    if through := dataset.config["trained_through"]:
        rows = cat_interactions([part.inter_feat for part in parts[: through + 1]])
        parts[0] = parts[0].copy(rows)
    return parts


def _create_samplers(
    original: Function, config: Config, dataset: Dataset, parts: list[Dataset]
) -> Any:
    if not config["protocol"]:
        return original(config, dataset, parts)
    if config["model"] in MODELS:  # Every way to train comes by here, before a model is built.
        from recbole_ext.data.sizes import Sizes
        from recbole_ext.training.footprint import check_fits

        check_fits(config, Sizes.of(dataset.split))
    # Our loaders need no sampler, and RecBole's are slow to build.
    train = valid = test = None
    if set(config["eval_args"]["mode"].values()) - {"full", "labeled"}:
        _, valid, test = original(config, dataset, parts)
    negatives = config["train_neg_sample_args"]
    if config["model"] not in MODELS and negatives["distribution"] != "none":
        from recbole_ext.data.sampler import NegativeSampler

        train = NegativeSampler(parts[0].training_matrices()[-1])
        if negatives["distribution"] != "uniform" or config["repeatable"]:
            # Not even the popularity of negatives may know the targets.
            nothing = parts[0].copy(parts[0].inter_feat[:0])
            train, _, _ = original(config, parts[0], [parts[0], nothing, nothing])
    return train, valid, test


def _get_dataloader(original: Function, config: Config, phase: str) -> type:
    loader = original(config, phase)
    if not config["protocol"]:
        return loader
    from recbole_ext.data.click_loaders import ClickLoader, WindowLoader
    from recbole_ext.data.loaders import TripleLoader
    from recbole_ext.data.target_loader import TargetLoader
    from recbole_ext.data.walks import WalkLoader

    if phase != "train":
        return TargetLoader if issubclass(TargetLoader, loader) else loader
    if config["model"] == "COIR":
        return WalkLoader
    by_task = {"behaviors": TripleLoader, "tags": TripleLoader, "clicks": WindowLoader}
    return by_task.get(
        task_of(config["model"]) or "", ClickLoader if _predicts_clicks(config) else loader
    )


def _load_with_checked_ids(original: Function, model_file: str) -> Any:
    from recbole_ext.training import checkpoint

    state = checkpoint.load(model_file)

    def create_dataset(config: Config) -> Dataset:
        config["memory_limit"] = math.inf  # The estimate is for training.
        dataset = recbole.data.create_dataset(config)
        checkpoint.check_ids(state, dataset)
        return dataset

    with patch.object(recbole.quick_start.quick_start, "create_dataset", create_dataset):
        return original(model_file)
