"""A CSV or TSV file as a table, which knows the line of each row."""

import csv
import gzip
import uuid
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from recbole_ext.conversion.database import Database, literal, path_literal
from recbole_ext.conversion.layout import find_layout, split_lines
from recbole_ext.conversion.options import Column, Options
from recbole_ext.conversion.table import Table
from recbole_ext.errors import InputError

_LINES_SAMPLED = 200
_BLANK = " \t,;|"


class TextTable(Table):
    def __init__(
        self,
        database: Database,
        path: Path,
        is_gzip: bool,
        wanted: Sequence[Column],
        options: Options,
    ) -> None:
        self.name, self._database, self._quotes = str(path), database, options.quotes
        self._id = uuid.uuid4().hex
        self._copy = database.scratch / f"{self._id}.csv"
        # Python knows every encoding and kind of line end. DuckDB gets UTF-8 with one kind.
        try:
            with (gzip.open if is_gzip else open)(
                path, "rt", encoding=options.encoding, newline=""
            ) as text:
                head = [
                    line.lstrip("\ufeff").rstrip("\r\n") for line in islice(text, _LINES_SAMPLED)
                ]
                if not any(line.strip(_BLANK) for line in head):
                    raise InputError(f"{path} is empty.")
                if "\0" in head[0]:
                    raise UnicodeError
                self._layout = find_layout(head, wanted, options)
                with self._copy.open("w", encoding="utf-8", newline="\n") as copy:
                    copy.writelines(f"{line}\n" for line in head[self._layout.skipped :])
                    while block := text.read(1 << 20) + text.readline():
                        copy.write(
                            block.replace("\r\n", "\n").replace("\r", "\n")
                            if "\r" in block
                            else block
                        )
        except UnicodeError:
            raise InputError(
                f"{path} is not {options.encoding} text. Name its encoding with --encoding, "
                "such as gbk, cp1252 or utf-16."
            ) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged gzip file: {error}") from None

        self.names, self.width = self._layout.names, self._layout.width
        self.above = [line for line in head[: self._layout.skipped] if line.strip(_BLANK)]
        if self.names and not all(str(column).isdecimal() for column in wanted):
            del self.above[-1]  # A header that was asked for by name is no guess.
        quote = literal('"' if options.quotes else "")
        columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(self.width))
        self.relation = (
            f"read_csv({path_literal(self._copy)}, auto_detect = false, header = false, "
            f"delim = {literal(self._layout.separator)}, quote = {quote}, escape = {quote}, "
            f"columns = {{{columns}}}, hive_partitioning = false, "
            f"rejects_table = 'rejects_{self._id}', rejects_scan = 'scans_{self._id}')"
        )

    def unreadable(self) -> dict[str, str]:
        faults = {}
        for line, kind, text in self._rejects():
            if "\n" in text:
                raise unclosed_quote(self._at(line))
            if text.strip(f" \t{self._layout.separator}"):  # Otherwise it is only an empty row.
                cause = {"MISSING COLUMNS": "too few cells", "TOO MANY COLUMNS": "too many cells"}
                faults[self._at(line)] = cause.get(kind, kind.lower())
        return faults

    def locate(self, rows: Collection[int]) -> dict[int, str]:
        rejected = {line for line, *_ in self._rejects()}
        places, row, line, last = super().locate(rows), 0, 1, max(rows)
        with self._copy.open(encoding="utf-8") as file, suppress(csv.Error):
            records = split_lines(file, self._layout.separator, self._quotes)
            for record in records:
                if record and line not in rejected:
                    if row in rows:
                        places[row] = self._at(line)
                    if row == last:
                        break
                    row += 1
                line = records.line_num + 1
        return places

    def _rejects(self) -> list[tuple[int, str, str]]:
        """Each row that DuckDB left out, with its line. DuckDB's own "line" counts rows."""
        query = f"""SELECT line_byte_position, min(error_type)::VARCHAR, min(csv_line)
            FROM rejects_{self._id} GROUP BY ALL ORDER BY ALL"""
        rejects, line = [], 1
        with self._copy.open("rb") as file:
            for position, kind, text in self._database.rows(query):
                while chunk := file.read(min(max(position - 1, 0) - file.tell(), 1 << 24)):
                    line += chunk.count(b"\n")
                rejects.append((line + len(text) - len(text.lstrip("\n")), kind, text.strip("\n")))
        return rejects

    def _at(self, line: int) -> str:
        return f"{self.name}, line {line + self._layout.skipped}"


def unclosed_quote(place: str) -> InputError:
    return InputError(
        f"{place}: a quote opens a cell and runs on over the lines below. "
        "If quotes are plain text in this file, pass --quotes=false."
    )
