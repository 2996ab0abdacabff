"""The scratch DuckDB in which a conversion works."""

import glob
from pathlib import Path
from types import TracebackType
from typing import Any

import duckdb

from recbole_ext.errors import InputError

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "3GB",  # Past this, it spills to the scratch folder.
}


class Database:
    """Users' text reaches it as parameters, and columns go by numbered names of our own."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.connection = duckdb.connect(
            config=_SETTINGS | {"temp_directory": str(scratch / "spill")}
        )
        # By default these two come from the machine's time zone and locale.
        self.rows("SET TimeZone = 'UTC'")
        self.rows("SET Calendar = 'gregorian'")

    def __enter__(self) -> "Database":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.connection.close()

    def rows(self, query: str, **parameters: Any) -> list[tuple[Any, ...]]:
        try:
            return self.connection.execute(query, parameters).fetchall()
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # What DuckDB makes of Ctrl-C.
                raise KeyboardInterrupt from None
            raise
        except duckdb.IOException as error:
            raise OSError(str(error)) from error
        except (duckdb.InvalidInputException, duckdb.NotImplementedException) as error:
            raise InputError(str(error).partition("\n")[0]) from error

    def value(self, query: str, **parameters: Any) -> Any:
        """The first cell of the result. For a statement that changes rows, their number."""
        return self.rows(query, **parameters)[0][0]


def literal(text: str) -> str:
    """`text` as an SQL string, for the places in which DuckDB takes no parameter."""
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """DuckDB takes every path that it reads for a glob."""
    return literal(glob.escape(str(path.resolve())))
