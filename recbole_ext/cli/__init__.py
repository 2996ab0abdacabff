"""The `recbole-ext` command. It parses arguments and prints; the work is done elsewhere."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from recbole_ext.errors import DivergedError, InputError, did_you_mean

COMMANDS = {
    "train": "recbole_ext.cli.train",
    "convert": "recbole_ext.cli.convert",
    "recommend": "recbole_ext.cli.recommend",
    "serve": "recbole_ext.cli.serve",
    "tune": "recbole_ext.cli.tune",
    "compare": "recbole_ext.cli.compare",
    "list": "recbole_ext.cli.listing",
}
"""Each module has a `HELP` text and a `main(arguments)`, and is imported only when it is called."""

HELP = """\
usage: recbole-ext COMMAND [ARGUMENTS]
       python -m recbole_ext SCRIPT.py [ARGUMENTS]

commands:
  train      train and test a model; `python run.py` is the same
  convert    turn an event log into a dataset
  recommend  write a trained model's top items for its users
  serve      answer requests for recommendations over HTTP
  tune       search a model's settings on validation
  compare    run models on one test set, and write tables and a report
  list       show the models and datasets, or one model's settings

The second form runs an unmodified RecBole script with the plugin loaded.
`recbole-ext COMMAND --help` says more."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status: 2 for wrong input, 1 for a run that failed."""
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    atexit.register(gc.freeze)  # Or Python takes a second to sort through torch's objects.
    if isinstance(sys.stdout, io.TextIOWrapper):  # Ids and paths may be in any script.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if name in ("-h", "--help"):
            print(HELP)
        elif name not in COMMANDS:
            raise InputError(
                f"There is no command {name!r}.{did_you_mean(name, COMMANDS)}\n\n{HELP}"
            )
        elif "-h" in rest or "--help" in rest:
            print(import_module(COMMANDS[name]).HELP)
        else:
            return import_module(COMMANDS[name]).main(rest) or 0
    except (InputError, DivergedError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    return 0
