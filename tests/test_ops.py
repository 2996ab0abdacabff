import math
from unittest.mock import patch

import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from recbole_ext.errors import DivergedError
from recbole_ext.ops import dense, graph, ranking, softmax
from recbole_ext.ops.convolution import convolve
from recbole_ext.ops.graph import Graphs
from recbole_ext.ops.ranking import top_k, top_of_rows
from recbole_ext.ops.rows import add_normalized, distinct, inner_products, normalized
from recbole_ext.ops.sorting import stable_order
from tests.plain_graphs import dense_propagation

seeds = st.integers(0, 2**31)


def assert_same_with_gradients(fast, plain, inputs):
    torch.testing.assert_close(fast, plain)
    upstream = torch.randn_like(plain)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, upstream) for y in (fast, plain)))


@pytest.mark.parametrize("in_blocks", [False, True])
@given(seeds, st.integers(1, 3), st.booleans(), st.booleans(), st.sampled_from([0, 0.1, 0.6]))
def test_propagation_matches_dense_matrices(in_blocks, seed, n_graphs, shared, sliced, density):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    matrices = [sp.csr_array(rng.random((7, 9)) < density) for _ in range(n_graphs)]
    x = torch.randn(16 * (1 if shared else n_graphs), 5, requires_grad=True)
    rows = torch.randperm(16 * n_graphs)[:6] if sliced else None

    inputs = [x if shared else x[k::n_graphs] for k in range(n_graphs)]
    products = [dense_propagation(m)(own) for m, own in zip(matrices, inputs, strict=True)]
    plain = (torch.stack(products, dim=1) + torch.stack(inputs, dim=1)).flatten(0, 1)
    with patch.multiple(
        graph, _CACHED_ROWS=2, _SHORTEST_BAG=1, _FEWEST_BLOCKS=2 if in_blocks else 99
    ):
        graphs = Graphs(matrices)
    fast = graphs(x, rows) + graphs.take(x, rows)
    assert_same_with_gradients(fast, plain[rows] if sliced else plain, [x])


@given(seeds, st.integers(1, 3), st.booleans())
def test_the_convolutions_gradient_holds_under_node_dropout(seed, n_layers, sliced):
    rng = np.random.default_rng(seed)
    graphs = Graphs([sp.csr_array(rng.random((4, 5)) < 0.6) for _ in range(2)]).double()
    x = [torch.from_numpy(rng.normal(size=(count, 1, 3))).requires_grad_() for count in (4, 5)]

    def convolved(*x):
        torch.manual_seed(seed)
        return convolve(graphs, x, n_layers, torch.tensor([3, 0, 3]) if sliced else None, 0.3)

    assert torch.autograd.gradcheck(convolved, x, fast_mode=True)


@given(seeds)
def test_row_operations_match_autograd(seed):
    torch.manual_seed(seed)
    x, y = (torch.randn(9, 4, requires_grad=True) for _ in range(2))
    rows = torch.randint(9, (9, 3))
    assert_same_with_gradients(add_normalized(x, y), x + F.normalize(y), [x, y])
    assert_same_with_gradients(normalized(y, 3), 3 * F.normalize(y), [y])
    assert_same_with_gradients(inner_products(x, y, rows), (x[:, None] * y[rows]).sum(2), [x, y])
    torch.testing.assert_close(distinct(rows, 9), rows.unique(return_inverse=True))


@given(seeds, st.sampled_from([1, 40, 10**6]), st.sampled_from([1, 30, 10**6]), st.booleans())
def test_cross_entropy_matches_torchs_in_any_blocks(seed, held, cached, is_steep):
    torch.manual_seed(seed)
    queries, table = (torch.randn(n, 4, dtype=torch.double, requires_grad=True) for n in (7, 13))
    targets, bias = torch.randint(13, (7,)), torch.randn(13, dtype=torch.double)
    scaled = (queries * (1000 if is_steep else 1)).detach().requires_grad_()
    with patch.multiple(softmax, _HELD=held, _CACHED=cached):
        fast = softmax.cross_entropy(scaled, table, targets, bias)
    plain = F.cross_entropy(scaled @ table.T + bias, targets)
    assert_same_with_gradients(fast, plain, [scaled, table])


@given(seeds, st.tuples(*3 * [st.integers(1, 40)]), st.sampled_from(["rows", "columns", "gaps"]))
def test_all_products_match_torchs_for_any_layout(seed, shape, layout):
    torch.manual_seed(seed)
    n_rows, n_items, width = shape
    rows = torch.randn(width, n_rows).T
    table = {
        "rows": torch.randn(n_items, width),
        "columns": torch.randn(width, n_items).T,
        "gaps": torch.randn(n_items, 2 * width + 1)[:, 1::2],
    }[layout]
    with patch.object(dense, "_FEWEST_PRODUCTS", 0):
        assert dense._suits_onednn(rows, table) == (dense._HAS_AVX512_KERNEL and layout != "gaps")
        torch.testing.assert_close(dense.all_products(rows, table), rows @ table.T)
        rows.requires_grad_()
        assert_same_with_gradients(dense.all_products(rows, table), rows @ table.T, [rows])


@given(seeds, st.integers(2, 900), st.integers(1, 30), st.sampled_from([1, 3, 200, 10**6]))
def test_top_k_is_a_stable_sort_of_the_eligible_items(seed, n_items, k, n_distinct_scores):
    torch.manual_seed(seed)
    scores = torch.randint(n_distinct_scores, (5, n_items)).float()
    excluded = torch.rand(5, n_items) < torch.tensor([[0], [0.1], [0.5], [0.98], [1]])

    expected = []
    for row, hidden in zip(scores.tolist(), excluded.tolist(), strict=True):
        eligible = [item for item in range(1, n_items) if not hidden[item]]
        expected.append((sorted(eligible, key=lambda item, row=row: -row[item]) + [0] * k)[:k])
    with patch.object(ranking, "_FEW_SCORES", 2000):
        assert top_k(scores, k, excluded.nonzero(as_tuple=True)).tolist() == expected


@pytest.mark.parametrize("item", [1, 500, 1008])
def test_one_nan_score_is_an_error(item):
    scores = torch.rand(50, 1009)
    scores[1, item] = math.nan
    with pytest.raises(DivergedError):
        top_k(scores, 10)


@given(
    st.lists(st.integers(0, 5)),
    st.sampled_from([0, -3, 1.8e9, 1.8e18]),
    st.sampled_from([1, 1e-20, 0.5, 1000, 2.0**51, 2.0**61]),
)
def test_stable_order_is_a_stable_argsort(steps, start, unit):
    for keys in start + unit * np.array(steps, float), np.array(steps, np.int32):
        assert stable_order(keys).tolist() == keys.argsort(kind="stable").tolist()


@given(seeds, st.integers(0, 12))
def test_top_of_rows_is_a_stable_sort_of_each_rows_entries(seed, k):
    rng = np.random.default_rng(seed)
    matrix = sp.csr_array(rng.integers(4, size=(5, 10)).astype(float))
    for row, best in enumerate(top_of_rows(matrix, matrix.data, k)):
        entries = range(*matrix.indptr[row : row + 2])
        assert best.tolist() == (sorted(entries, key=lambda e: -matrix.data[e]) + [-1] * k)[:k]
