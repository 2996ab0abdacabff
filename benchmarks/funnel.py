"""Fitting and testing FunnelRank, against one dense EASE solve on the same items."""

import tempfile
from collections.abc import Callable

import numpy as np
import torch

import recbole_ext
from benchmarks.common import load, parse, seconds
from recbole_ext.ops.sparse import union


def solve(gram: np.ndarray, invert: Callable[[np.ndarray], np.ndarray]) -> None:
    inverse = invert(gram + 250 * np.eye(len(gram), dtype=gram.dtype))
    inverse /= -inverse.diagonal().copy()


def main() -> None:
    arguments = parse(__doc__, "taobao")
    for name in arguments.datasets:
        with tempfile.TemporaryDirectory() as folder:
            settings = {"data_path": arguments.data_path, "show_progress": False, "refit": True}
            result = recbole_ext.run("FunnelRank", name, output_dir=folder, **settings)
        total = result["timing"]["total"]
        print(f"{name}: a run with its refit takes {total:.0f} s and {result['peak_rss_mb']:,} MB")

        train = load("OwnHistory", name, arguments.data_path)[1].dataset
        touched = union(train.training_matrices()).astype(np.float32)
        gram = (touched.T @ touched).toarray()
        for label, invert in {
            "NumPy's, as in RecBole": np.linalg.inv,
            "torch's": lambda matrix: torch.linalg.inv(torch.from_numpy(matrix)).numpy(),
        }.items():
            once = seconds(solve, gram, invert)
            print(f"EASE by {label}: {once:.1f} s. The run is {total / once:.1f} times that.")


if __name__ == "__main__":
    main()
