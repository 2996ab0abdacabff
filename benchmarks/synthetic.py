"""Writes a seeded shop log with skewed users and items, of any size.

python -m benchmarks.synthetic events.parquet --users 100000 --items 200000 --views 3000000
"""

import argparse

import numpy as np
import pandas as pd

_SHELF = 50
"""Items that are browsed together."""
_VISIT = 6
"""Views on one shelf in a row."""
_MONTH = 30 * 24 * 3600


def shop_log(n_users: int, n_items: int, n_views: int, seed: int = 0) -> pd.DataFrame:
    """Users' activity is log-normal, and shelves and the items on them are Zipf-like.

    A quarter of the views lead to a cart, and half of those to a purchase.
    """
    rng = np.random.default_rng(seed)
    n_visits, n_shelves = n_views // _VISIT, n_items // _SHELF
    users = _draw(rng.lognormal(0, 0.9, n_users), n_visits, rng).repeat(_VISIT)
    shelves = _draw(np.arange(1, n_shelves + 1) ** -0.6, n_visits, rng).repeat(_VISIT)
    items = shelves * _SHELF + _draw(np.arange(1, _SHELF + 1) ** -0.5, len(users), rng)
    times = 1_800_000_000 + rng.integers(_MONTH, size=n_visits).repeat(_VISIT)
    views = pd.DataFrame(
        {"user": users, "item": items, "time": times + rng.integers(900, size=len(users))}
    )
    carts = views[rng.random(len(views)) < 0.25].assign(time=lambda rows: rows.time + 60)
    buys = carts[rng.random(len(carts)) < 0.5].assign(time=lambda rows: rows.time + 600)
    kinds = {"view": views, "cart": carts, "buy": buys}
    return pd.concat(
        [rows.assign(behavior=name) for name, rows in kinds.items()], ignore_index=True
    )


def _draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(weights), count, p=weights / weights.sum()).astype(np.int32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", help="a .parquet file")
    for name in "users", "items", "views":
        parser.add_argument(f"--{name}", type=int, required=True)
    given = parser.parse_args()
    shop_log(given.users, given.items, given.views).to_parquet(given.out, index=False)


if __name__ == "__main__":
    main()
