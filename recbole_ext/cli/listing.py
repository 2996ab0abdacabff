"""`recbole-ext list`."""

import textwrap
from collections.abc import Sequence

from tabulate import tabulate

from recbole_ext.data.source import BUNDLED, local_names
from recbole_ext.defaults import data_path
from recbole_ext.errors import InputError
from recbole_ext.settings import properties, stock
from recbole_ext.settings.checks import check_model
from recbole_ext.settings.table import MODELS, task_of

HELP = """\
usage: recbole-ext list [MODEL]

Shows the models and the datasets, or the default settings of MODEL."""


def main(arguments: Sequence[str]) -> None:
    if len(arguments) > 1:
        raise InputError(f"`list` takes one model at most.\n\n{HELP}")
    print(_settings(arguments[0]) if arguments else _overview())


def _overview() -> str:
    catalogue = {
        name: properties.load(f"catalogue/{name}")["summary"]
        for name in properties.names("catalogue")
    }
    datasets = {BUNDLED: "ships with RecBole; dislike, neutral, like", **catalogue}
    folder = data_path({})
    sections = {
        "Models": tabulate(
            [(name, entry.summary) for name, entry in MODELS.items()], tablefmt="plain"
        ),
        "RecBole's models": textwrap.fill(", ".join(stock.models()), 90),
        "Datasets": tabulate(datasets.items(), tablefmt="plain"),
        f"Datasets in {folder}": textwrap.fill(", ".join(local_names(folder)), 90),
    }
    return "\n\n".join(
        f"{title}\n{textwrap.indent(text, '  ')}" for title, text in sections.items() if text
    )


def _settings(model: str) -> str:
    check_model(model)
    root = properties.ROOT if model in MODELS else stock.root() / "properties"
    files = [
        properties.ROOT / "overall.yaml",
        properties.ROOT / "protocol.yaml",
        properties.ROOT / f"{task_of(model)}.yaml",
        root / f"model/{model}.yaml",
    ]
    texts = [f"# {file}\n{file.read_text('utf-8').strip()}" for file in files if file.is_file()]
    return "\n\n".join([f"# The other defaults are in {stock.root() / 'properties'}.", *texts])
