"""RecBole's own models, data handling and scripts, with the plugin loaded."""

import inspect
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import recbole.trainer
import torch
from hypothesis import given
from hypothesis import strategies as st
from recbole.config import Config
from recbole.data import create_dataset
from recbole.data.dataset import Dataset
from recbole.model.general_recommender import LightGCN
from recbole.quick_start import load_data_and_model, run_recbole
from recbole.trainer import HyperTuning
from recbole.utils import FeatureSource

import recbole_ext
from tests.helpers import QUICK, SHOP, assert_same_weights, build, load, python, run, write_events

FIVE = ["BPR", "LightGCN", "SASRec", "DIN", "DeepFM"]
TINY = {"epochs": 2, "show_progress": False, "use_gpu": False, "MAX_ITEM_LIST_LENGTH": 5}


@pytest.fixture
def ratings(shop):
    """dataset/ratings: ordinary RecBole data, with gaps and lists among its features."""
    rows = shop.drop_duplicates(["user_id", "item_id"]).drop(columns="behavior")
    write_events("ratings", rows.assign(rating=rows.index % 5 + 1))
    items = [
        f"i{n}\t{'' if n % 7 == 0 else n}\t{'a b c'[: n % 6]}\t{'xy'[n % 2]}\n" for n in range(120)
    ]
    items[1] = "i1\t1\tc\t\n"
    header = "item_id:token\tprice:float\ttags:token_seq\tbrand:token\n"
    Path("dataset/ratings/ratings.item").write_text(header + "".join(items))
    columns = {
        "inter": ["user_id", "item_id", "rating", "timestamp"],
        "item": ["item_id", "price", "tags", "brand"],
    }
    return TINY | {"load_col": columns, "threshold": {"rating": 4}}


@pytest.mark.parametrize("model", FIVE)
@pytest.mark.parametrize("dataset", ["ratings", "shop"])
def test_both_entry_points_give_the_same_scores(ratings, model, dataset):
    settings = ratings if dataset == "ratings" else TINY | SHOP
    ours = recbole_ext.run(model, dataset, **settings)
    theirs = run_recbole(model, dataset, config_dict=dict(settings))
    assert (ours["valid"], ours["test"]) == (theirs["best_valid_result"], theirs["test_result"])
    assert max(ours["test"].values()) > 0
    assert (ours["slices"]["visited"] is None) == (dataset == "ratings")
    assert type(load_data_and_model(f"{ours['run_folder']}/best.pth")[1]).__name__ == model


@pytest.mark.parametrize("model", FIVE)
def test_our_trainer_trains_them_exactly_as_recboles_does(ratings, model):
    outcomes = []
    for is_stock in False, True:
        data = build(model, "ratings", **ratings)
        trainer = recbole.trainer.Trainer(data.config, data.model) if is_stock else data.trainer
        outcomes.append(
            (
                trainer.fit(data.train, data.valid),
                trainer.evaluate(data.test),
                data.model.state_dict(),
            )
        )
    assert outcomes[0][:2] == outcomes[1][:2]
    assert_same_weights(outcomes[0][2], outcomes[1][2])


def test_lightgcn_learns_the_same_weights_without_torch_sparse(ratings, monkeypatch):
    def trained():
        data = build("LightGCN", "ratings", **ratings, n_layers=3)
        data.trainer.fit(data.train, data.valid)
        return data.model.state_dict()

    with monkeypatch.context() as patch:
        patch.setattr(torch.sparse, "mm", None)
        ours = trained()
    monkeypatch.setattr(LightGCN, "forward", LightGCN.forward.__wrapped__)
    torch.testing.assert_close(ours, trained(), atol=1e-7, rtol=0)


def empty_dataset(config):
    dataset = Dataset.__new__(Dataset)
    dataset.config, dataset.logger = config, recbole.trainer.trainer.getLogger()
    dataset._get_preset()
    dataset._get_field_from_config()
    return dataset


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", ["inter", "user", "item"])
def test_our_reader_reads_ml_100k_exactly_as_recboles_does(source):
    config = Config(
        "BPR", "ml-100k", config_dict={"load_col": None, "unload_col": {"item": ["movie_title"]}}
    )
    outcomes = []
    for read in Dataset._load_feat, Dataset._load_feat.__wrapped__:
        dataset = empty_dataset(config)
        table = read(dataset, f"{dataset.dataset_path}/ml-100k.{source}", FeatureSource(source))
        cells = {name: [np.asarray(cell).tolist() for cell in table[name]] for name in table}
        outcomes.append((cells, dataset.field2type, dataset.field2seqlen, dataset.field2bucketnum))
    assert outcomes[0] == outcomes[1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("limit", [None, 2])
def test_lists_are_split_and_padded_as_recbole_does(limit):
    lengths = limit and {"tags": limit, "sizes": limit}
    config = Config("BPR", "ml-100k", config_dict={"load_col": None, "seq_len": lengths})
    header = "tags:token_seq\titem_id:token\tsizes:float_seq\n"

    @given(st.lists(st.lists(st.sampled_from(["", "1", "20", "300"])), min_size=1, max_size=6))
    def check(rows):
        cells = [" " + " ".join(row) for row in [["7", "8"], *rows]]  # RecBole fails on "".
        Path("a.item").write_text(header + "".join(f"{c}\ti\t{c}\n" for c in cells))
        outcomes = []
        for version in lambda ours: ours, inspect.unwrap:
            dataset = empty_dataset(config)
            table = version(Dataset._load_feat)(dataset, "a.item", FeatureSource.ITEM)
            table["item_id"] = range(len(table))
            table["tags"] = [cell.astype(int) for cell in table["tags"]]
            tensors = version(Dataset._dataframe_to_interaction)(dataset, table).interaction
            outcomes.append([(name, t.dtype, t.tolist()) for name, t in tensors.items()])
        assert outcomes[0] == outcomes[1]

    check()


def test_ordinary_data_keeps_recboles_settings_and_any_key():
    config = Config("BPR", "ml-100k", config_dict={"my_own_key": 1})
    assert config["eval_args"]["split"] == {"RS": [0.8, 0.1, 0.1]}
    assert (config["my_own_key"], config["topk"], config["eval_batch_size"]) == (1, [10], 4096)
    assert type(create_dataset(config)) is Dataset


def test_a_behavior_column_can_be_left_to_recbole(shop):
    columns = {"inter": ["user_id", "item_id", "behavior"]}
    for settings in {"protocol": False}, {"load_col": columns}:
        assert len(load("BPR", **settings).dataset) == len(shop)


def test_gaps_and_lists_in_features(ratings):
    dataset = load("DeepFM", "ratings", **ratings).dataset
    features, index = dataset.item_feat, dataset.field2token_id["item_id"]
    assert features["price"][index["i7"]] == pytest.approx(
        np.mean([n for n in range(120) if n % 7])
    )
    assert features["brand"][0] == features["brand"][index["i1"]] == 0
    tags = [features["tags"][index[item]].numpy() for item in ("i5", "i3", "i6")]
    assert [[t for t in dataset.id2token("tags", row) if t != "[PAD]"] for row in tags] == [
        list("abc"),
        list("ab"),
        [],
    ]


def test_the_id_na_is_an_id():
    write_events("na", [("NA", "null"), ("None", "x"), ("a", "y")])
    dataset = create_dataset(Config("BPR", "na"))
    assert list(dataset.field2id_token["user_id"]) == ["[PAD]", "NA", "None", "a"]


def test_presplit_sequences_have_their_own_lengths():
    Path("dataset/lists").mkdir(parents=True)
    for part in "train", "valid", "test":
        content = "user_id:token\titem_id_list:token_seq\titem_id:token\nu\ta b c\td\nv\ta\tb\n"
        Path(f"dataset/lists/lists.{part}.inter").write_text(content)
    settings = {
        "benchmark_filename": ["train", "valid", "test"],
        "alias_of_item_id": ["item_id_list"],
    }
    train = load("SASRec", "lists", load_col=None, **settings).train
    assert train.dataset.inter_feat["item_length"].tolist() == [3, 1]


def test_a_cached_dataset_is_not_used_for_other_data():
    assert type(load("BPR", "ml-100k", save_dataset=True).dataset) is Dataset
    assert load("BPR", "ml-100k", target_behavior="like").dataset.behaviors[-1] == "like"


def test_the_repairs_stay_out_of_the_users_code(shop):
    path = f"{run()['run_folder']}/best.pth"
    load_data_and_model(path)
    with pytest.raises(pickle.UnpicklingError), pytest.warns(UserWarning):
        torch.load(path)
    assert not torch.is_anomaly_enabled()
    assert "ray" not in sys.modules


def test_exhaustive_search_covers_the_grid():
    def flat(params, files):
        return {
            "model": "",
            "best_valid_score": 1,
            "valid_score_bigger": True,
            "best_valid_result": {},
            "test_result": {},
        }

    tuner = HyperTuning(flat, params_dict={"choice": {"a": [1, 2, 3, 4], "b": [1, 2, 3, 4]}})
    tuner.run()
    assert len(tuner.params2result) == 16


def test_an_unmodified_script_runs_with_the_plugin(shop):
    Path("scripts").mkdir()
    Path("scripts/beside.py").write_text("MODEL = 'TSL_MBR'")
    Path("scripts/script.py").write_text("""
import json
from recbole.model.general_recommender import LightGCN
from recbole.quick_start import run_recbole
from ray.tune.schedulers import ASHAScheduler
from beside import MODEL
if __name__ == "__main__":
    print(json.dumps(run_recbole(MODEL, "shop")["test_result"]))
""")
    arguments = [f"--{key}={value}" for key, value in QUICK.items()]
    assert json.loads(python("-m", "recbole_ext", "scripts/script.py", *arguments)) == run()["test"]


@pytest.mark.parametrize(
    "first",
    [
        "from recbole.config import Config; import recbole_ext",
        "import recbole_ext.training.trainer",
    ],
)
def test_the_order_of_imports_does_not_matter(first):
    use = "from recbole.config import Config; print(Config('TSL_MBR', 'ml-100k')['schedule'])"
    assert python("-c", f"{first}; {use}") == "frozen\n"
