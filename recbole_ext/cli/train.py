"""`recbole-ext train`, which run.py also is."""

from collections.abc import Sequence

from tabulate import tabulate

from recbole_ext.cli.arguments import parse_settings
from recbole_ext.errors import InputError
from recbole_ext.experiment import resume, run
from recbole_ext.experiment.folder import Result
from recbole_ext.ranks import is_follower

HELP = """\
usage: recbole-ext train --model=NAME [--dataset=NAME] [--KEY=VALUE ...]
       recbole-ext train --resume=RUN_FOLDER

Trains and tests a model, and keeps the run in a new folder. `python run.py` is the same.

  --model NAME          one of ours, such as TSL_MBR, or one of RecBole's
  --dataset NAME        a folder under data_path, or a name in the catalogue (default: ml-100k)
  --config_files FILES  YAML files of settings, separated by spaces or commas
  --behaviors A,B,C     your data's behaviors in funnel order, the target last
  --refit True|all      train again on train + valid before the test; with all, then on everything
  --output_dir FOLDER   the run's folder (default: a new one under saved/)
  --resume RUN_FOLDER   finish an interrupted run
  --KEY VALUE           any other setting, such as --epochs=50 or --topk=[10,20]

`recbole-ext list` shows models and datasets, and `recbole-ext list MODEL` a model's settings."""


def main(arguments: Sequence[str]) -> None:
    settings = parse_settings(arguments)
    folder = settings.pop("resume", "")
    if folder in (None, True):
        raise InputError("--resume takes the folder of a run.")
    result = resume(folder, **settings) if folder else run(**settings)
    if not is_follower():
        print(summary(result))


def summary(result: Result) -> str:
    """The closing table."""
    rows = {"valid": result["valid"], "test": result["test"]}
    if any(result["slices"].values()):
        for name, scores in result["slices"].items():
            rows[f"- {name} ({scores['count'] if scores else 0:,})"] = scores
    metrics = list(result["test"] or result["valid"] or ())
    cells = [[name, *(scores and scores.get(m) for m in metrics)] for name, scores in rows.items()]
    epochs = " + ".join(str(result[key]) for key in result if key.endswith("epochs"))
    how = f"epochs: {epochs}" + (", refitted" if result["refit"] else "")
    tables = [tabulate(cells, ["", *metrics], floatfmt=".4f", missingval="-")]
    if edits := result.get("edits"):
        counts = [{"edges": behavior} | changes for behavior, changes in edits.items()]
        tables.append(tabulate(counts, "keys", intfmt=","))
    return (
        f"\n{result['model']} on {result['dataset']} ({how})\n\n"
        + "".join(f"{table}\n\n" for table in tables)
        + f"{result['timing']['total']:.0f} s, {result['peak_rss_mb']:,} MB. "
        f"The run is in {result['run_folder']}"
    )
