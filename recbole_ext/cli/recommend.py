"""`recbole-ext recommend`."""

import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from recbole_ext.cli.arguments import Parser
from recbole_ext.errors import InputError
from recbole_ext.files import replacing

_PARSER = Parser("recommend", "Writes the top items of stored users, as CSV or Parquet.")
_PARSER.add_saved_model()
_WHO = _PARSER.add_mutually_exclusive_group(required=True)
_WHO.add_argument("--users", metavar="A,B", help="ids, separated by commas")
_WHO.add_argument("--users-file", type=Path, metavar="FILE", help="one id a line")
_WHO.add_argument("--all", action="store_true", help="every user with a known event")
_PARSER.add_argument("-k", type=int, default=10, help="items for each user (default: 10)")
_PARSER.add_argument(
    "--out", type=Path, metavar="FILE", help=".csv or .parquet (default: print CSV)"
)
_PARSER.add_argument(
    "--exclude",
    choices=["purchased", "visited", "nothing"],
    help="which of a user's own items to leave out (default: those that evaluation did)",
)
_PARSER.add_argument("--allow-file", type=Path, metavar="FILE", help="recommend only these items")
_PARSER.add_argument("--deny-file", type=Path, metavar="FILE", help="never recommend these")
_PARSER.add_argument(
    "--unknown",
    choices=["popular", "error"],
    default="popular",
    help="what a user without a known event gets (default: popular)",
)
_PARSER.add_argument("--encoding", default="utf-8", help="of the files of ids (default: utf-8)")
HELP = _PARSER.format_help().strip()


def main(arguments: Sequence[str]) -> None:
    given = _PARSER.parse_args(arguments)
    suffix = given.out.suffix.lower() if given.out else ".csv"
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"--out can't be {given.out}: it takes a .csv or a .parquet file.")
    if given.k < 1:
        raise InputError(f"-k can't be {given.k}: it takes a whole number from 1.")
    from tqdm import tqdm

    from recbole_ext.cli.id_files import read_ids
    from recbole_ext.serving.bulk import write_recommendations
    from recbole_ext.serving.recommender import Recommender

    recommender = Recommender.load(given.run, given.device)
    users = recommender.users
    if given.users_file:
        users = list(read_ids(given.users_file, set(users), given.encoding))
    elif not given.all:
        users = [user.strip() for user in given.users.split(",") if user.strip()]
    options = {"exclude": given.exclude, "unknown": given.unknown}
    for name, path in ("allow", given.allow_file), ("deny", given.deny_file):
        options[name] = path and list(read_ids(path, set(recommender.items), given.encoding))

    recommender.expect(len(users))
    if given.out:
        given.out.parent.mkdir(parents=True, exist_ok=True)
    is_quiet = not given.out and (sys.stdout.isatty() or None)
    try:
        with (
            replacing(given.out) if given.out else nullcontext(sys.stdout.buffer) as file,
            tqdm(users, "Recommending", unit="user", disable=is_quiet) as bar,
            warnings.catch_warnings(record=True) as caught,
        ):
            count = write_recommendations(
                recommender, bar, given.k, file, suffix == ".parquet", **options
            )
            file.flush()
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return
    notes = {str(warning.message) for warning in caught}
    for note in sorted(
        notes | {f"Unknown users, given popular items: {count:,}."} if count else notes
    ):
        print(note, file=sys.stderr)
