"""Reads a file of user or item ids."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from recbole_ext.data.header import open_text
from recbole_ext.errors import InputError

_HEADING = re.compile(r"(users?|customers?|sessions?|items?|sku)?[ _-]?(ids?)?(:token)?", re.I)


def read_ids(path: Path, known: Collection[str], encoding: str) -> Iterator[str]:
    """One id a line, as typed or as a spreadsheet saves one column. A heading is skipped."""
    with open_text(path, encoding) as file:
        lines = enumerate((line.lstrip("\ufeff").strip() for line in file), start=1)
        cells = (text if text in known else _only_cell(text, path, n) for n, text in lines)
        for place, text in enumerate(filter(None, cells)):
            if place or text in known or not _HEADING.fullmatch(text):
                yield text


def _only_cell(line: str, path: Path, number: int) -> str:
    cell = line.strip(",;\t ")
    if re.fullmatch('"([^"]|"")*"', cell):
        return cell[1:-1].replace('""', '"').strip()
    if re.search("[,;\t]", cell):
        raise InputError(f"{path}, line {number} has several columns. Give one id a line.")
    return cell
