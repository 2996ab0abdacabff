"""`recbole-ext serve`."""

from collections.abc import Sequence
from importlib.util import find_spec

from recbole_ext.cli.arguments import Parser
from recbole_ext.errors import InputError

_PARSER = Parser(
    "serve", "Answers /recommend, /score, /similar and /health on 127.0.0.1. /docs describes them."
)
_PARSER.add_saved_model()
_PARSER.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: 8000)")
HELP = _PARSER.format_help().strip()


def main(arguments: Sequence[str]) -> None:
    given = _PARSER.parse_args(arguments)
    if not 0 <= given.port < 1 << 16:
        raise InputError(f"--port can't be {given.port}: it takes 0 to 65535.")
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError("Serving needs FastAPI and uvicorn: pip install 'recbole-ext[serve]'")
    from recbole_ext.serving.http import serve
    from recbole_ext.serving.recommender import Recommender

    serve(Recommender.load(given.run, given.device), given.port)
