"""Full ranking of the test users, against RecBole's loader and trainer at its own batch size."""

import copy
from statistics import median

import recbole.trainer
from recbole.data.dataloader import FullSortEvalDataLoader
from recbole.sampler import Sampler

from benchmarks.common import each_dataset, report, seconds
from recbole_ext.models.tsl_mbr import TSL_MBR
from recbole_ext.settings import stock
from recbole_ext.training.trainer import Trainer

ROUNDS = 5


def main() -> None:
    for config, train, valid, test in each_dataset(__doc__):
        model = TSL_MBR(config, train.dataset)
        for epoch in range(3):
            Trainer(config, model)._train_epoch(train, epoch)

        stock_config = copy.deepcopy(config)
        stock_config["eval_batch_size"] = stock.defaults()["eval_batch_size"]
        sampler = Sampler(["train", "valid", "test"], [train.dataset, valid.dataset, test.dataset])
        stock_test = FullSortEvalDataLoader(stock_config, test.dataset, sampler.set_phase("test"))

        for topk in stock.defaults()["topk"], config["topk"]:
            config["topk"] = stock_config["topk"] = topk
            contenders = [
                (Trainer(config, model), test),
                (recbole.trainer.Trainer(stock_config, model), stock_test),
            ]
            results: list[dict[str, float]] = []
            rounds = [
                [seconds(evaluate, *pair, results) for pair in contenders] for _ in range(ROUNDS)
            ]
            ours, theirs = map(median, zip(*rounds, strict=True))
            report(f"{config['dataset']}, topk={topk}", ours, {"RecBole": theirs})
            if any(result != results[0] for result in results):
                raise SystemExit(f"The metrics differ: {results[:2]}")
            print(f"Equal metrics: {results[0]}")


def evaluate(
    trainer: recbole.trainer.Trainer,
    loader: FullSortEvalDataLoader,
    results: list[dict[str, float]],
) -> None:
    trainer.model.train()  # As after an epoch: the vectors have to be computed again.
    results.append(trainer.evaluate(loader, load_best_model=False))


if __name__ == "__main__":
    main()
