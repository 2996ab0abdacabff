"""Writes a seeded shop log with skewed users and items, of any size.

python -m benchmarks.synthetic FOLDER --users 100000 --items 200000 --views 3000000
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import recbole_ext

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


def write_log(folder: Path, n_users: int, n_items: int, n_views: int, seed: int = 0) -> None:
    """events.parquet, and items.parquet, which tags each item with its shelf and a brand."""
    folder.mkdir(parents=True, exist_ok=True)
    log = shop_log(n_users, n_items, n_views, seed)
    log.to_parquet(folder / "events.parquet", index=False)
    items = np.unique(log.item)
    brands = _draw(np.arange(1, n_items // 20) ** -0.5, len(items), np.random.default_rng(seed))
    tags = [f"shelf{i // _SHELF}|brand{b}" for i, b in zip(items, brands, strict=True)]
    pd.DataFrame({"item": items, "tags": tags}).to_parquet(folder / "items.parquet", index=False)


def convert_log(folder: Path, out: Path) -> None:
    """Make the dataset `out` of what `write_log` wrote."""
    recbole_ext.convert(
        folder / "events.parquet",
        out,
        items=folder / "items.parquet",
        behaviors="view,cart,buy",
        overwrite=True,
        **{role: role for role in ("user", "item", "behavior", "time", "tags")},
    )


def _draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(weights), count, p=weights / weights.sum()).astype(np.int32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name in "users", "items", "views":
        parser.add_argument(f"--{name}", type=int, required=True)
    given = parser.parse_args()
    write_log(given.folder, given.users, given.items, given.views)


if __name__ == "__main__":
    main()
