"""One propagation of 64 columns over a dataset's densest behavior, on one thread."""

from statistics import median

import torch

from benchmarks.common import each_dataset, report, seconds
from benchmarks.peers import PEERS
from recbole_ext.ops.graph import Graphs

ROUNDS = 7


def main() -> None:
    torch.set_num_threads(1)
    for config, train, *_ in each_dataset(__doc__):
        matrix = max(train.dataset.training_matrices(), key=lambda matrix: matrix.nnz)
        x = torch.randn(sum(matrix.shape), 64)
        kernels = [Graphs([matrix]), *(make(matrix) for make in PEERS.values())]
        for kernel in kernels[1:]:
            torch.testing.assert_close(kernel(x), kernels[0](x), atol=1e-4, rtol=1e-4)
        rounds = [[seconds(kernel, x) for kernel in kernels] for _ in range(ROUNDS)]
        ours, *theirs = map(median, zip(*rounds, strict=True))
        title = f"{config['dataset']}, {2 * matrix.nnz:,} non-zeros"
        report(title, ours, dict(zip(PEERS, theirs, strict=True)))


if __name__ == "__main__":
    main()
