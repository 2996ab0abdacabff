"""A run's saved model in Python: bulk top-10, one request, and how close folding in comes.

The run is of an embedding model, without `refit=all`, and its dataset is still there.
"""

import argparse
import sys
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from implicit.cpu.als import AlternatingLeastSquares
from recbole.quick_start import load_data_and_model
from recbole.utils.case_study import full_sort_topk

from benchmarks.common import report, seconds
from recbole_ext import Recommender
from recbole_ext.experiment.folder import RunFolder

ROUNDS = 5
REQUESTS = 2000


def bulk(recommender: Recommender, folder: Path) -> None:
    config, model, dataset, *_, test = load_data_and_model(RunFolder(folder).last_checkpoint())
    users, indices = recommender.users, dataset.token2id(dataset.uid_field, recommender.users)
    peer = AlternatingLeastSquares()
    peer.user_factors, peer.item_factors = (v.numpy() for v in model.eval().current_vectors())
    bought = sp.csr_matrix(dataset.excluded(2)[indices], dtype=np.float32)

    def recbole() -> None:
        """The steps of RecBole's case study page."""
        series = dataset.token2id(dataset.uid_field, users)
        _, items = full_sort_topk(series, model, test, k=10, device=config["device"])
        dataset.id2token(dataset.iid_field, items.cpu())

    def implicit() -> np.ndarray:
        return peer.recommend(indices, bought, 10, filter_items=[0])[0]

    same = (
        dataset.id2token(dataset.iid_field, implicit()).ravel() == recommender.recommend(users).item
    )
    works = (lambda: recommender.recommend(users)), recbole, implicit
    ours, *theirs = map(median, zip(*([*map(seconds, works)] for _ in range(ROUNDS)), strict=True))
    peers = dict(zip(["RecBole's full_sort_topk", "implicit"], theirs, strict=True))
    report(f"top 10 of {len(users):,} users", ours, peers)
    print(f"{same.mean():.4%} of the items are implicit's")


def one_request(recommender: Recommender) -> None:
    users, items = (
        torch.tensor(v.to_numpy()).contiguous()
        for v in (recommender.user_vectors(), recommender.item_vectors())
    )
    names = recommender.users
    rounds = [
        (
            seconds(recommender.recommend, [names[n]]),
            seconds(lambda n=n: (items @ users[n]).topk(10)),
        )
        for n in np.random.default_rng(0).integers(len(names), size=REQUESTS)
    ]
    ours, bare = map(median, zip(*rounds, strict=True))
    report("one request", ours, {"the bare product and top-k": bare})


def fold_in(recommender: Recommender) -> None:
    """Stored users, served once as such and once as strangers with the same training events."""
    split, through = recommender._data.split, recommender._data.config["trained_through"] or 0
    chosen = np.random.default_rng(0).choice(np.unique(split.user), REQUESTS)
    rows = np.isin(split.user, chosen) & (split.period <= through)
    events = pd.DataFrame(
        {
            "user": recommender._data.users.array[split.user[rows]],
            "item": recommender._items.array[split.item[rows]],
            "behavior": np.array(recommender.behaviors)[split.behavior[rows]],
        }
    )
    stored, folded = (
        recommender.recommend(events.user.unique()),
        recommender.recommend(history=events),
    )
    shared = len(stored.merge(folded, on=["user", "item"])) / len(stored)
    print(f"\nA folded-in user's top 10 has {shared:.1%} of the trained user's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    folder = parser.parse_args().run
    del sys.argv[1:]
    recommender = Recommender.load(folder)
    one_request(recommender)
    bulk(recommender, folder)
    fold_in(recommender)


if __name__ == "__main__":
    main()
