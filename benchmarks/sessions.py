"""RAGGNN's training step against RecBole's SRGNN, and loading sessions against RecBole alone."""

import tempfile
from itertools import islice
from pathlib import Path
from statistics import median

import pandas as pd
from recbole.data.dataset import Dataset

from benchmarks.common import load, parse, report, seconds, trainer_of

STEPS = 30
SHAPE = {"train_batch_size": 512, "embedding_size": 100}


def steps(name: str, data_path: str) -> None:
    config, train, *_ = load("RAGGNN", name, data_path, **SHAPE, paper_form=True)
    trainers = [
        trainer_of(config, train),
        trainer_of(load("SRGNN", name, data_path, **SHAPE)[0], train),
    ]
    rounds = [
        [seconds(t._train_epoch, [batch], 0) for t in trainers] for batch in islice(train, STEPS)
    ]
    ours, theirs = map(median, zip(*rounds, strict=True))
    report(f"{name}, one step of the paper's form", ours, {"SRGNN": theirs})


def loading(name: str, data_path: str) -> None:
    """RecBole cuts prefixes only from one file with times, so it gets the same clicks as such."""
    ours = median(seconds(load, "RAGGNN", name, data_path) for _ in range(3))
    files = (Path(data_path, name, f"{name}.{part}.inter") for part in ("train", "valid", "test"))
    clicks = pd.concat((pd.read_csv(file, sep="\t") for file in files), ignore_index=True)
    settings = {
        "USER_ID_FIELD": "session_id",
        "load_col": None,
        "MAX_ITEM_LIST_LENGTH": 20,
        "eval_args": {"split": {"RS": [0.8, 0.1, 0.1]}, "group_by": "none", "order": "TO"},
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "clicks").mkdir()
        clicks.to_csv(Path(folder, "clicks/clicks.inter"), sep="\t", index_label="timestamp:float")
        Dataset._load_feat, patched = Dataset._load_feat.__wrapped__, Dataset._load_feat
        theirs = seconds(lambda: load("SRGNN", "clicks", folder, **settings))
        Dataset._load_feat = patched
    report(f"{name}, from the files to three loaders", ours, {"RecBole alone": theirs})


def main() -> None:
    arguments = parse(__doc__, "diginetica")
    for name in arguments.datasets:
        steps(name, arguments.data_path)
        loading(name, arguments.data_path)


if __name__ == "__main__":
    main()
