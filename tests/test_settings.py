import sys
from pathlib import Path

import pytest
import torch
from recbole.config import Config

from recbole_ext import cli
from recbole_ext.errors import InputError
from recbole_ext.settings import properties
from recbole_ext.settings.checks import check_settings
from recbole_ext.settings.parsing import parse_arguments, read_yaml
from recbole_ext.settings.table import MODELS
from tests.helpers import ROOT, python, run


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("a", "1e-3", 0.001),
        ("a", "-1", -1),
        ("a", "2024-11", "2024-11"),
        ("a", "true", True),
        ("a", "~", None),
        ("a", "x=y", "x=y"),
        ("a", "[view, buy]", ["view", "buy"]),
        ("a", "{'RS':[0.8,0.1,0.1]}", {"RS": [0.8, 0.1, 0.1]}),
        ("a", "{mode: uni100, alpha: 1e-2}", {"mode": "uni100", "alpha": 0.01}),
        ("dataset", "2024", "2024"),
        ("user_inter_num_interval", "[5,inf]", "[5,inf]"),
    ],
)
def test_both_spellings_of_an_argument(key, text, value):
    assert (
        parse_arguments([f"--{key}={text}"]) == parse_arguments([f"--{key}", text]) == {key: value}
    )


@pytest.mark.parametrize("model", ["TSL_MBR", "BPR"])
def test_nothing_is_evaluated(model, monkeypatch):
    code = "open('evaluated', 'w').name"
    monkeypatch.setattr(sys, "argv", ["script", f"--wandb_project={code}"])
    config = Config(model, "ml-100k", config_dict={"state": code})
    assert config["wandb_project"] == config["state"] == code
    Path("code.yaml").write_text("state: !!python/object/apply:builtins.open [evaluated, w]")
    assert cli.main(["train", f"--model={model}", "--config_files=code.yaml"]) == 2
    assert not Path("evaluated").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model=TSL-MBR", "Did you mean 'TSL_MBR'?"),
        ("--model=lightgcn", "Did you mean 'LightGCN'?"),
        ("--dataset=toabao", "Did you mean 'taobao'?"),
        ("--dataset=shpo", "Did you mean 'shop'?"),
        ("--dataset=dataset/shop", "--dataset=shop --data_path=dataset"),
        ("--dataset=ml-1m", "RecBole's authors offer it at https://"),
        ("--learnin_rate=0.1", "Did you mean 'learning_rate'?"),
        ("--model=BPR --embeding_size 8", "Did you mean 'embedding_size'?"),
        ("--model=SASRec --n_heads=two", "n_heads can't be 'two': it takes a number"),
        ("--n_layers=5", "it takes a whole number at least 1 and at most 4"),
        ("--learning_rate -1", "it takes a number above 0"),
        ("--epochs", "epochs can't be True"),
        ("--epochs=2.5", "a whole number at least 0"),
        ("--schedule=froze", "one of frozen, unfrozen, joint, target_only"),
        ("--refit=yes", "one of False, True, all"),
        ("--topk=0,10", "each a whole number at least 1"),
        ("--metrics=Hit,NDGC", "Did you mean 'NDCG'?"),
        ("--metrics=Hit,AUC", "can not be used at the same time"),
        ("--topk=5", "valid_metric can't be 'NDCG@10'"),
        ("--eval_args={'mode':'fast'}", "mode [fast]"),
        ("--eval_args={'mod':'full'}", "one of split, group_by, order, mode"),
        ("--train_neg_sample_args={'sample_num':0}", "sample_num (a whole number at least 1"),
        ("--seed=1 --seed=2", "given twice"),
        ("--seed=1 extra", "'extra' belongs to no setting"),
        ("--config_files=missing.yaml", "Can't read missing.yaml"),
        ("--resume=dataset", "not a run that can be resumed"),
        ("--resume", "takes the folder of a run"),
    ],
)
def test_mistakes_are_refused_before_training(shop, capsys, arguments, message):
    model = [] if "--model" in arguments else ["--model=TSL_MBR"]
    assert cli.main(["train", *model, *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().glob("saved/*"))


def test_help_list_and_mistakes_need_no_heavy_import():
    script = """
import sys
from recbole_ext.cli import main
statuses = [main(line.split()) for line in sys.argv[1:]]
print(statuses, sorted({"torch", "recbole", "pandas", "numpy"} & set(sys.modules)))
"""
    commands = (
        "--help",
        "train -h",
        "list",
        "list TSL_MBR",
        "train -m TSL_MBR --epoch=1",
        "train -m BPR -d none",
    )
    output = python("-c", script, *commands)
    assert output.endswith("[0, 0, 0, 0, 2, 2] []\n")
    assert all(word in output for word in ("--refit", "SASRec", "tmall-sample", "schedule: frozen"))
    assert python(ROOT / "run.py", "--help").startswith("usage: recbole-ext train")


def test_arguments_beat_files_and_later_files_beat_earlier_ones(shop):
    Path("a.yaml").write_text(
        "model: TSL_MBR\nseed: 1\nlearning_rate: 1e-2\nepochs: 9\nbehaviors: view,buy"
    )
    Path("b.yaml").write_text("seed: 2")
    arguments = [
        "--dataset",
        "shop",
        "--config_files",
        "a.yaml b.yaml",
        "--epochs",
        "1",
        "--output_dir",
        "out",
    ]
    assert cli.main(["train", *arguments]) == 0
    config = torch.load("out/best.pth", weights_only=False)["config"]
    assert (config["seed"], config["learning_rate"], config["epochs"]) == (2, 0.01, 1)


def test_the_processs_arguments_do_not_reach_a_python_run(shop, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["script", "--seed=5"])
    assert run()["seed"] == 2020


def test_recboles_config_checks_our_models(monkeypatch):
    with pytest.raises(InputError, match="Did you mean 'n_layers'"):
        Config("TSL_MBR", "ml-100k", config_dict={"n_layer": 2})
    with pytest.raises(InputError, match="Did you mean 'TSL_MBR'"):
        Config("TSLMBR", "ml-100k")

    Path("script.py").write_text("parser.add_argument('--seeds')")
    arguments = ["script.py", "--tool=Hyperopt", "--seeds=3", "--learning_rate", "0.5"]
    monkeypatch.setattr(sys, "argv", arguments)
    assert Config("TSL_MBR", "ml-100k")["learning_rate"] == 0.5
    monkeypatch.setattr(sys, "argv", [*arguments, "--epoch=3"])
    with pytest.raises(InputError, match="Did you mean 'epochs'"):
        Config("TSL_MBR", "ml-100k")


def test_a_partial_mapping_keeps_the_other_defaults():
    partial = {"eval_args": {"mode": "uni10"}, "train_neg_sample_args": {"distribution": "uniform"}}
    config = Config("TSL_MBR", "ml-100k", config_dict=partial)
    assert config["eval_args"]["order"] == "TO"
    assert config["train_neg_sample_args"]["sample_num"] == 4


def test_use_gpu_false_selects_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    devices = [
        Config("BPR", "ml-100k", config_dict={"use_gpu": use})["device"].type
        for use in (True, False)
    ]
    assert devices == ["cuda", "cpu"]


@pytest.mark.parametrize("model", MODELS)
def test_shipped_settings_are_complete_and_in_range(model):
    config = Config(model, "ml-100k")
    assert all(key in config for key in MODELS[model].schema.__annotations__)
    folders = "dataset", f"tuned/{model}"
    names = [f"{folder}/{name}" for folder in folders for name in properties.names(folder)]
    for name in ["overall", "protocol", f"model/{model}", *names]:
        assert check_settings(model, properties.load(name)).keys() == properties.load(name).keys()


@pytest.mark.parametrize(
    "path",
    sorted(properties.ROOT.glob("tuned/*/*.yaml")),
    ids=lambda p: f"{p.parent.name}-{p.stem}",
)
def test_tuned_settings_are_valid_and_apply(path):
    model, dataset = path.parent.name, path.stem.removesuffix("-paper")
    config = Config(
        model, dataset, config_dict={"paper_form": True} if dataset != path.stem else {}
    )
    tuned = check_settings(model, read_yaml(path))
    assert {key: config[key] for key in tuned} == tuned
    if config["paper_form"]:
        assert not (
            config["click_residual"] or config["tag_pooling"] or config["sampled_negatives"]
        )
