"""A list from one of the JSON documents, as a table."""

from __future__ import annotations

import html
import importlib
from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, overload

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]

_MOST_ROWS_SHOWN = 20
_WIDEST_CELL = 60


def import_pandas(needed_by: str) -> ModuleType:
    try:
        return importlib.import_module("pandas")
    except ImportError as error:
        raise ImportError(f"{needed_by} needs pandas: pip install pandas") from error


class Table(Sequence[Row]):
    """Rows with the fields of the JSON. `table[0]` is a row and `table["name"]` a column.

    Printed or in Jupyter, it shows its first rows and its main columns.
    """

    def __init__(self, rows: Sequence[Row], main_columns: Sequence[str]) -> None:
        self.rows = list(rows)
        self._main_columns = list(main_columns)

    @property
    def columns(self) -> list[str]:
        return list(self.rows[0] if self.rows else self._main_columns)

    def to_pandas(self) -> pandas.DataFrame:
        """Every row and column. What was not measured is NA, and whole numbers stay whole."""
        frame: pandas.DataFrame = import_pandas("to_pandas()").DataFrame(self.rows, columns=self.columns)
        return frame.convert_dtypes()

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, key: int) -> Row: ...
    @overload
    def __getitem__(self, key: slice) -> Table: ...
    @overload
    def __getitem__(self, key: str) -> list[Any]: ...
    def __getitem__(self, key: int | slice | str) -> Row | Table | list[Any]:
        if isinstance(key, str):
            return [row[key] for row in self.rows]
        return Table(self.rows[key], self._main_columns) if isinstance(key, slice) else self.rows[key]

    def __repr__(self) -> str:
        lines = [self._main_columns, *self._cells()]
        widths = [max(map(len, column)) for column in zip(*lines)]
        return "\n".join([*("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines), self._size()])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(row("td", cells) for cells in self._cells())
        head = row("th", self._main_columns)
        # The classes keep Jupyter from reading dollar signs in names as mathematics.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><thead>{head}</thead><tbody>{body}</tbody></table>'
            f"<p>{self._size()}</p>"
        )

    def _cells(self) -> list[list[str]]:
        return [[_cell(row[name]) for name in self._main_columns] for row in self.rows[:_MOST_ROWS_SHOWN]]

    def _size(self) -> str:
        shown = f"{_MOST_ROWS_SHOWN} of " if len(self) > _MOST_ROWS_SHOWN else ""
        return f"[{shown}{len(self)} row{'' if len(self) == 1 else 's'}]"


def _cell(value: object) -> str:
    text = "-" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."
