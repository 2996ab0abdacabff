"""`python -m recbole_ext SCRIPT.py ARGUMENTS` runs a RecBole script with the plugin loaded."""

import runpy
import sys
from contextlib import nullcontext
from pathlib import Path

from recbole_ext import cli
from recbole_ext.integration.stand_ins import ray_stand_in, ray_works


def main() -> int:
    if len(sys.argv) < 2 or not sys.argv[1].endswith(".py"):
        return cli.main()
    script = Path(sys.argv[1])
    if not script.is_file():
        print(f"error: There is no script {script}.", file=sys.stderr)
        return 2
    # As `python SCRIPT.py` would have it.
    del sys.argv[0]
    sys.path[0] = str(script.resolve().parent)
    # RecBole's run_hyper.py imports Ray even when it tunes with hyperopt.
    with nullcontext() if ray_works() else ray_stand_in():
        runpy.run_path(str(script), run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main())
