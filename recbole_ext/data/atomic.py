"""Reads the rows of an atomic file. One line is always one row, so errors can name it."""

import re
from collections.abc import Callable, Collection, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_ext.data.header import MISSING_VALUES, Header, open_text
from recbole_ext.errors import InputError

_BLOCK_CHARACTERS = 4 << 20
_QUOTED = '"(?:[^"]|"")*"'
_SHIELD = "\x1f"  # Stands for a separator between quotes while a line is split.


def read_columns(
    header: Header,
    columns: Collection[str],
    ids: Collection[str],
    required: Collection[str] = (),
    finish: Callable[[pa.Table], pa.Table] = lambda table: table,
) -> pa.Table:
    """The named columns: float64 for the type `float`, text for the others.

    Args:
        ids: columns in which `NA` and its like are values, and padding with spaces is dropped.
            Elsewhere they mark a missing value.
        required: columns that every row must fill.
        finish: applied to each block of rows, on the thread that read it.
    """
    blocks, read = _blocks(header), partial(_read_block, header, columns, ids, required)
    tables: list[pa.Table] = []
    with ThreadPoolExecutor(n_threads := min(pa.cpu_count(), 8)) as pool, closing(blocks):
        while some := list(islice(blocks, 2 * n_threads)):
            tables += pool.map(lambda block: finish(read(block)), some)
    return pa.concat_tables(tables)


@dataclass(frozen=True)
class _Block:
    """Whole lines."""

    text: str
    first_line: int
    header_text: str


def _blocks(header: Header) -> Generator[_Block, None, None]:
    """The last is empty, so that a file without rows still gives columns."""
    with open_text(header.path, header.encoding) as file:
        *_, header_text = (line.lstrip("\ufeff").rstrip("\n") for line in islice(file, header.line))
        first = header.line + 1
        while text := file.read(_BLOCK_CHARACTERS) + file.readline():
            yield _Block(text, first, header_text)
            first += text.count("\n")
        yield _Block("", first, header_text)


def _read_block(
    header: Header,
    columns: Collection[str],
    ids: Collection[str],
    required: Collection[str],
    block: _Block,
) -> pa.Table:
    (numbers, rows), table = _split(header, block), {}
    for column in columns:
        is_float = header.types[column] == "float"
        cells = pc.list_element(rows, list(header.types).index(column))
        if is_float or column in ids:
            cells = pc.utf8_trim_whitespace(cells)
        if '"' in block.text:
            cells = _unquote(cells, header.separator)
        missing = pc.is_in(cells, pa.array([""] if column in ids else MISSING_VALUES))
        if pc.any(missing).as_py():
            if column in required:
                raise _fault(header, numbers, missing, f"{column} has no value.")
            cells = pc.if_else(missing, None, cells)
        table[column] = _to_floats(cells, header, numbers, column) if is_float else cells
        if is_float and column in required and not np.isfinite(table[column]).all():
            raise _fault(header, numbers, ~np.isfinite(table[column]), f"{column} is not finite.")
    return pa.table(table)


def _split(header: Header, block: _Block) -> tuple[np.ndarray, pa.ListArray]:
    """The numbers of the lines that are rows, and their cells."""
    separator, width = header.separator, len(header.types)
    lines = pc.split_pattern(pa.array([block.text.removesuffix("\n")]), "\n").values
    # Empty rows say nothing, nor does the header where files were joined.
    content = pc.utf8_rtrim(lines, separator + " \t")
    kept = pc.and_(pc.not_equal(content, ""), pc.not_equal(lines, block.header_text))
    lines, numbers = lines.filter(kept), block.first_line + np.flatnonzero(kept)
    if '"' in block.text:
        lines = _shield_quoted_separators(lines, separator, width)
    rows = pc.split_pattern(lines, separator)
    if np.any(np.asarray(rows.value_lengths()) != width):
        rows = _even_out(lines, rows, header, numbers)
    return numbers, rows


def _even_out(
    lines: pa.Array, rows: pa.ListArray, header: Header, numbers: np.ndarray
) -> pa.ListArray:
    """Rows that all reach the header's width. Only empty cells may be missing or extra."""
    separator, width = header.separator, len(header.types)
    separators = pc.count_substring(pc.utf8_rtrim(lines, separator + " \t"), separator)
    too_long = pc.greater_equal(separators, width)
    if pc.any(too_long).as_py():
        raise _fault(header, numbers, too_long, f"more fields than the header's {width}.")
    too_short = pc.less(rows.value_lengths(), width)
    open_quote = pc.equal(pc.bit_wise_and(pc.count_substring(lines, '"'), 1), 1)
    broken = pc.and_(too_short, open_quote)
    if pc.any(broken).as_py():
        raise _fault(header, numbers, broken, "a quoted value can't span lines.")
    return pc.split_pattern(pc.binary_join_element_wise(lines, separator * width, ""), separator)


def _shield_quoted_separators(lines: pa.Array, separator: str, width: int) -> pa.Array:
    """Hide separators between quotes, unless the row needs them: then its quotes are stray."""
    escaped = re.escape(separator)
    quoted_cell = re.compile(f"(?:^|(?<={escaped})){_QUOTED}(?={escaped}|$)")

    def shield(line: str) -> str:
        shielded = quoted_cell.sub(lambda cell: cell[0].replace(separator, _SHIELD), line)
        return shielded if shielded.count(separator) >= width - 1 else line

    crowded = pc.greater_equal(pc.count_substring(lines, separator), width)
    shielded = pa.array(map(shield, lines.filter(crowded).to_pylist()), pa.string())
    return pc.replace_with_mask(lines, crowded, shielded)


def _unquote(cells: pa.Array, separator: str) -> pa.Array:
    """Unwrap the cells that are quoted as a whole. Any other quote is part of the text."""
    inner = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    inner = pc.replace_substring(inner, _SHIELD, separator)
    return pc.if_else(pc.match_substring_regex(cells, f"^{_QUOTED}$"), inner, cells)


def _to_floats(cells: pa.Array, header: Header, numbers: np.ndarray, column: str) -> pa.Array:
    try:
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        texts = cells.to_pandas()
        bad = texts.notna() & pd.to_numeric(texts, errors="coerce").isna()
        problem = f"{column} is a float column, but {texts[bad.argmax()]!r} is not a number."
        raise _fault(header, numbers, bad, problem) from None


def _fault(header: Header, numbers: np.ndarray, faulty: pa.Array, problem: str) -> InputError:
    return InputError(f"{header.path}, line {numbers[np.asarray(faulty).argmax()]}: {problem}")
