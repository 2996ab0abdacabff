"""A training epoch of RecBole's LightGCN, with the plugin's sparse product and with its own."""

from statistics import median
from unittest.mock import patch

from recbole.model.general_recommender import LightGCN

from benchmarks.common import load, parse, report, seconds, trainer_of

ROUNDS = 3


def main() -> None:
    arguments = parse(__doc__, "taobao")
    for name in arguments.datasets:
        config, train, *_ = load("LightGCN", name, arguments.data_path)
        ours, theirs, batches = trainer_of(config, train), trainer_of(config, train), list(train)
        theirs.model.load_state_dict(ours.model.state_dict())
        rounds = []
        for epoch in range(ROUNDS):
            with patch.object(LightGCN, "forward", LightGCN.forward.__wrapped__):
                stock = seconds(theirs._train_epoch, batches, epoch)
            rounds.append((seconds(ours._train_epoch, batches, epoch), stock))
        fast, stock = map(median, zip(*rounds, strict=True))
        report(f"{name}, one epoch", fast, {"RecBole alone": stock})
        pairs = zip(ours.model.parameters(), theirs.model.parameters(), strict=True)
        print("The weights differ by at most", max((a - b).abs().max().item() for a, b in pairs))


if __name__ == "__main__":
    main()
