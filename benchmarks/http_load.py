"""Requests a second and latencies of `recbole-ext serve`, for each run on the command line.

The clients share one process and the machine with the server, and keep their connections open.
BDSN scores 100 items for a user, session models get a live session, and the rest a stored user.
"""

import argparse
import asyncio
import json
import random
import re
import time
from collections.abc import Iterator

import numpy as np
from tabulate import tabulate

from benchmarks.processes import serving
from recbole_ext import Recommender
from recbole_ext.settings.table import task_of

CLIENTS = 32


def requests(recommender: Recommender, count: int) -> Iterator[bytes]:
    users, items, rng = recommender.users, recommender.items, random.Random(0)
    for _ in range(count):
        path, body = "recommend", {"users": [rng.choice(users)]}
        if task_of(recommender.model) == "sessions":
            body = {"history": rng.sample(items, 5)}
        elif task_of(recommender.model) == "clicks":
            path, body = "score", {"user": rng.choice(users), "items": rng.sample(items, 100)}
        text = json.dumps(body)
        head = f"POST /{path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        yield f"{head}Content-Length: {len(text)}\r\n\r\n{text}".encode()


async def client(port: int, pending: Iterator[bytes], outcomes: list[tuple[float, bool]]) -> None:
    """A library's client would take more of the two cores than the server does."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for request in pending:
        started = time.perf_counter()
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        is_fine = head.startswith(b"HTTP/1.1 200") and body.count(b'"score"') >= 10
        outcomes.append((time.perf_counter() - started, is_fine))
    writer.close()


async def load(port: int, pending: Iterator[bytes]) -> list[float]:
    outcomes: list[tuple[float, bool]] = []
    started = time.perf_counter()
    await asyncio.gather(*(client(port, pending, outcomes) for _ in range(CLIENTS)))
    rate = len(outcomes) / (time.perf_counter() - started)
    latencies, fine = zip(*outcomes, strict=True)
    return [len(fine), fine.count(False), rate, *(1000 * np.percentile(latencies, [50, 99]))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--requests", type=int, default=10_000)
    arguments, rows = parser.parse_args(), []
    for folder in arguments.runs:
        recommender = Recommender.load(folder)
        pending = iter(list(requests(recommender, arguments.requests)))
        with serving(folder) as port:
            figures = asyncio.run(load(port, pending))
        rows.append([recommender.model, len(recommender.items), *figures])
    headers = ["model", "items", "requests", "errors", "a second", "p50 ms", "p99 ms"]
    print(tabulate(rows, headers, floatfmt=".0f"))


if __name__ == "__main__":
    main()
