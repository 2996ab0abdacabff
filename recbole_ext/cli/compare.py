"""`recbole-ext compare`."""

import sys
from collections.abc import Sequence

from recbole_ext.cli.arguments import parse_settings
from recbole_ext.comparison import compare

HELP = """\
usage: recbole-ext compare --models=A,B,C [--dataset=NAME] [--seeds=N] [--KEY=VALUE ...]

Runs models on one test set, and writes tables and an HTML report. Finished runs are not repeated.

  --models A,B,C        ours or RecBole's. A:FILE adds a YAML file of that model's settings
  --dataset NAME        a folder under data_path, or a name in the catalogue (default: ml-100k)
  --seeds N             how many seeds, or a list of them such as 1,2,3 (default: 3)
  --ablations           also run the variants that each model's paper names
  --output_dir FOLDER   for the runs and the report (default: saved/compare-DATASET)
  --config_files FILES  YAML files of settings
  --KEY VALUE           a setting for each model that takes it, such as --refit=True

If a run fails, the others go on, and the exit status is 1."""


def main(arguments: Sequence[str]) -> int:
    comparison = compare(**parse_settings(arguments))
    print(f"\n{comparison.leaderboard}\nThe report is {comparison.folder / 'report.html'}")
    for label, errors in comparison.failures.items():
        for error in errors:
            print(f"error: {label}, {error}", file=sys.stderr)
    return 1 if comparison.failures else 0
