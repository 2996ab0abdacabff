"""The share of a COIR epoch that goes to drawing its samples."""

from benchmarks.common import load, parse, seconds, trainer_of
from recbole_ext.memory import peak_rss_mb
from recbole_ext.settings import properties


def main() -> None:
    arguments = parse(__doc__, "citeulike-t")
    for name in arguments.datasets:
        config, train, *_ = load("COIR", name, arguments.data_path, **properties.load("model/COIR"))
        drawing = seconds(lambda train=train: sum(1 for _ in train))
        epoch = seconds(trainer_of(config, train)._train_epoch, train, 0)
        print(
            f"{name}: {drawing:.2f} s of {epoch:.2f} s ({drawing / epoch:.0%}), {peak_rss_mb()} MB"
        )


if __name__ == "__main__":
    main()
