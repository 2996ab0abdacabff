"""BDSN's training samples a second against RecBole's DIEN, at the same widths."""

import time
from itertools import islice

from benchmarks.common import load, parse, report, trainer_of

SHAPE = {
    "eval_args": {"mode": "labeled"},
    "embedding_size": 32,
    "mlp_hidden_size": [128, 64],
    "train_batch_size": 2048,
    "MAX_ITEM_LIST_LENGTH": 50,
}
DIEN_BATCHES = 8


def main() -> None:
    arguments = parse(__doc__, "beauty")
    for name in arguments.datasets:
        costs = {}
        for model, limit in ("BDSN", None), ("DIEN", DIEN_BATCHES):
            config, train, *_ = load(model, name, arguments.data_path, **SHAPE)
            config["hidden_size"] = config["embedding_size"] * len(
                train.dataset.get_item_feature().columns
            )
            trainer = trainer_of(config, train)  # DIEN's state is always as wide as an item.
            trainer._train_epoch(list(islice(train, 1)), 0)
            # A whole epoch of BDSN includes its sampling; DIEN's few batches are made beforehand.
            batches = train if limit is None else list(islice(train, limit))
            count = train.sample_size if limit is None else sum(map(len, batches))
            started = time.perf_counter()
            trainer._train_epoch(batches, 0)
            costs[model] = (time.perf_counter() - started) / count * 100_000
        report(f"{name}, 100,000 samples", costs.pop("BDSN"), costs)


if __name__ == "__main__":
    main()
