"""`tune` against RecBole's HyperTuning, on the same grid of 20 settings of TSL_MBR."""

import contextlib
import io
import os
import tempfile
from pathlib import Path

import yaml
from recbole.quick_start import objective_function
from recbole.trainer import HyperTuning

import recbole_ext
from benchmarks.common import parse, report, seconds

GRID = {
    "learning_rate": [0.01, 0.005, 0.002, 0.001, 0.0005],
    "reg_weight": [0.1, 0.01, 0.001, 0.0001],
}


def main() -> None:
    arguments = parse(__doc__, "taobao", epochs="30")
    data_path = str(Path(arguments.data_path).resolve())
    for name in arguments.datasets:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)  # RecBole writes into the working folder.
            fixed = {"model": "TSL_MBR", "dataset": name, "data_path": data_path, "topk": [10]}
            race(fixed | {"epochs": int(arguments.epochs), "show_progress": False})


def race(fixed: dict[str, object]) -> None:
    Path("fixed.yaml").write_text(yaml.safe_dump(fixed))
    found = {}
    ours = seconds(lambda: found.update(recbole_ext.tune(space=GRID, config_files="fixed.yaml")))
    print(f"tune: {found['score']} with {found['settings']}", flush=True)
    tuner = HyperTuning(
        objective_function, params_dict={"choice": GRID}, fixed_config_file_list=["fixed.yaml"]
    )
    with contextlib.redirect_stdout(io.StringIO()):
        theirs = seconds(tuner.run)
    assert len(tuner.params2result) == len(found["trials"]) == 20
    print(f"HyperTuning: {tuner.best_score} with {tuner.best_params}")
    report(f"{fixed['dataset']}, 20 trials", ours, {"HyperTuning": theirs})


if __name__ == "__main__":
    main()
