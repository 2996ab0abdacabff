"""Train and test a model: `python run.py --model=TSL_MBR --dataset=tmall`."""

import sys

from recbole_ext.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
