"""An input of any kind, as rows of text in DuckDB."""

from collections.abc import Collection, Sequence

from recbole_ext.conversion.layout import find_column, missing_column
from recbole_ext.conversion.options import Column

LIST_SEPARATOR = "|"
"""Joins the values of a list column."""


class Table:
    """Its columns are c0, c1, … in `relation`, all of them text."""

    name: str
    names: list[str] | None
    width: int
    relation: str
    above: Sequence[str] = ()
    """The lines of text that were guessed to be a title or a header."""

    def find(self, column: Column) -> int | None:
        return find_column(column, self.names, self.width)

    def place(self, role: str, column: Column) -> int:
        """The place of the column that the option `role` names."""
        place = self.find(column)
        if place is None:
            raise missing_column(self.name, role, column, self.names, self.width)
        return place

    def unreadable(self) -> dict[str, str]:
        """Once `relation` has been read: where the rows that it left out are, and why."""
        return {}

    def locate(self, rows: Collection[int]) -> dict[int, str]:
        """Where these rows of `relation`, counted from 0, are for someone who opens the file."""
        return {row: f"{self.name}, row {row + 1}" for row in rows}
