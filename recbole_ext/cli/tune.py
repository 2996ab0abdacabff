"""`recbole-ext tune`."""

import shlex
from collections.abc import Sequence

from tabulate import tabulate

from recbole_ext.cli.arguments import parse_settings

HELP = """\
usage: recbole-ext tune --model=NAME [--dataset=NAME] [--trials=N] [--KEY=VALUE ...]

Searches a model's settings on validation, and writes the best as YAML for --config_files.
The same command goes on with an interrupted study, and joins one that is running.

  --model NAME          one of ours, or one of RecBole's with --space
  --dataset NAME        a folder under data_path, or a name in the catalogue (default: ml-100k)
  --trials N            how many the study should have in all (default: 20)
  --space FILE          YAML, or one of RecBole's .hyper files (default: the model's own space)
  --prune False         train every trial to its end
  --output_dir FOLDER   the study's folder (default: saved/tune-MODEL-DATASET)
  --config_files FILES  YAML files of settings
  --KEY VALUE           a setting for every trial. It is then not searched"""


def main(arguments: Sequence[str]) -> None:
    from recbole_ext.tuning import tune

    result = tune(**parse_settings(arguments))
    rows = [
        {result["metric"] if key == "score" else key: row[key] for key in row if key != "error"}
        for row in result["trials"]
    ]
    print(f"\n{tabulate(rows, 'keys', missingval='-')}\n")
    for row in result["trials"]:
        if row["error"]:
            print(f"Trial {row['trial']} failed: {row['error']}")
    if "score" in result:
        print(f"The best validation {result['metric']} is {result['score']}. Train with:")
        print(f"recbole-ext train --config_files={shlex.quote(result['config_file'])}")
