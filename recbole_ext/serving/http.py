"""The HTTP service. docs/serving.md states its limits."""

import asyncio
import json
import socket
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any

import pandas as pd
import uvicorn
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt, StrictStr
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recbole_ext.allocator import reusing_memory
from recbole_ext.errors import FieldError, InputError, UnknownItemsWarning
from recbole_ext.serving.recommender import Recommender
from recbole_ext.serving.request import Unknown
from recbole_ext.serving.store import Exclude

LOOPBACK = "127.0.0.1"
MAX_BODY_BYTES = 1 << 20
MAX_K = 1000
MAX_HISTORY = 5000
MAX_QUERIES = 100
"""Users, or items to find similar ones for, in one request."""

Text = Annotated[StrictStr, Field(max_length=1000)]
Id = Text | StrictInt
Count = Annotated[int, Field(ge=1, le=MAX_K)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Event(_Strict):
    item: Id
    behavior: Id | None = None
    time: StrictFloat | Text | None = Field(None, description="A number, or an ISO 8601 date")


History = Annotated[list[Id | Event], Field(max_length=MAX_HISTORY, description="Oldest first")]


class RecommendRequest(_Strict):
    users: Annotated[list[Id], Field(max_length=MAX_QUERIES)] | None = None
    history: History | None = None
    k: Annotated[Count, Field(strict=True)] = 10
    allow: list[Id] | None = None
    deny: list[Id] | None = None
    exclude: Exclude | None = None
    unknown: Unknown = "popular"


class ScoreRequest(_Strict):
    user: Id | None = None
    history: History | None = None
    items: list[Id]
    unknown: Unknown = "popular"


class ExplainRequest(_Strict):
    user: Id | None = None
    history: History | None = None
    items: Annotated[list[Id], Field(max_length=MAX_QUERIES)]
    k: Annotated[Count, Field(strict=True)] = 3


class SimilarRequest(_Strict):
    items: Annotated[list[Id], Field(max_length=MAX_QUERIES)]
    k: Annotated[Count, Field(strict=True)] = 10
    allow: list[Id] | None = None
    deny: list[Id] | None = None


class UserQuery(_Strict):
    user: str
    k: Count = 10


class ItemQuery(_Strict):
    item: str
    k: Count = 10


class Row(BaseModel):
    """A row of the data frame that `Recommender` returns, with the columns that it has."""

    user: str | None = None
    query: str | None = None
    item: str
    rank: int | None = None
    score: float | None = None
    popular: bool | None = None
    feature: str | None = None
    value: float | None = None
    effect: float | None = None


class Answer(BaseModel):
    results: list[Row]
    unknown_items: list[str]


def make_app(recommender: Recommender) -> FastAPI:
    """One thread scores, so that requests queue up and /health still answers."""
    app = FastAPI(title=f"recbole_ext: {recommender.model}", redoc_url=None)
    app.add_middleware(_LimitedBody)
    app.add_exception_handler(RequestValidationError, _refuse)
    app.add_exception_handler(InputError, _refuse)
    worker = ThreadPoolExecutor(1)
    status: dict[str, Any] = {
        "status": "ok",
        "model": recommender.model,
        "behaviors": recommender.behaviors,
    }
    status |= {"users": len(recommender.users), "items": len(recommender.items)}

    async def answer(method: Callable[..., pd.DataFrame], **arguments: Any) -> Response:
        work = partial(_as_json, method, arguments)
        content = await asyncio.get_running_loop().run_in_executor(worker, work)
        return Response(content, media_type="application/json")

    @app.post("/recommend", response_model=Answer)
    async def recommend(request: RecommendRequest) -> Response:
        """The best items for stored users, or for one history."""
        return await answer(recommender.recommend, **request.model_dump())

    @app.get("/recommend", response_model=Answer)
    async def recommend_for_one(query: Annotated[UserQuery, Query()]) -> Response:
        return await answer(recommender.recommend, users=query.user, k=query.k)

    @app.post("/score", response_model=Answer)
    async def score(request: ScoreRequest) -> Response:
        """One user's or one history's scores for the given items, in their order."""
        return await answer(recommender.score, **request.model_dump())

    @app.post("/explain", response_model=Answer)
    async def explain(request: ExplainRequest) -> Response:
        """The features that count most in FunnelRank's scores for the given items."""
        return await answer(recommender.explain, **request.model_dump())

    @app.post("/similar", response_model=Answer)
    async def similar(request: SimilarRequest) -> Response:
        """Each item's nearest others, by the cosine of their vectors."""
        return await answer(recommender.similar_items, **request.model_dump())

    @app.get("/similar", response_model=Answer)
    async def similar_to_one(query: Annotated[ItemQuery, Query()]) -> Response:
        return await answer(recommender.similar_items, items=query.item, k=query.k)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return status

    return app


def serve(recommender: Recommender, port: int) -> None:
    """Answer on loopback until interrupted. Port 0 takes a free one."""
    try:
        listener = socket.create_server((LOOPBACK, port), backlog=2048)
    except OSError as error:
        raise InputError(f"Can't listen on port {port}: {error.strerror}.") from None
    warnings.simplefilter("ignore", UnknownItemsWarning)  # Each answer lists its own.
    recommender.warm_up()
    # A web page could otherwise reach the server through a name that it points at loopback.
    app = TrustedHostMiddleware(make_app(recommender), [LOOPBACK, "localhost"])
    with listener, reusing_memory():
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(
            f"Serving {recommender.model} at http://{LOOPBACK}:{listener.getsockname()[1]}",
            flush=True,
        )
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _as_json(method: Callable[..., pd.DataFrame], arguments: dict[str, Any]) -> str:
    table = method(**arguments)
    results = table.to_json(orient="records", double_precision=15)
    return f'{{"results":{results},"unknown_items":{json.dumps(table.attrs["unknown_items"])}}}'


def _refuse(_request: Request, error: Exception) -> Response:
    """FastAPI's own answer repeats the input, and fails on one that is not valid JSON, like NaN."""
    if isinstance(error, RequestValidationError):
        problems = [{"loc": e["loc"], "msg": e["msg"]} for e in error.errors()[:10]]
    else:
        place = ["body", error.field] if isinstance(error, FieldError) else ["path"]
        problems = [{"loc": place, "msg": str(error)}]
    return Response(json.dumps({"detail": problems}), 422, media_type="application/json")


class _LimitedBody:
    """Counts the bytes as they come, whatever the headers promise."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MAX_BODY_BYTES:
                problem = f"The body may have {MAX_BODY_BYTES:,} bytes at most."
                raise HTTPException(413, [{"loc": ["body"], "msg": problem}])
            return message

        await self.app(scope, counted, send)
