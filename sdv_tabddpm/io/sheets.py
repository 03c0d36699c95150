"""Read a sheet of any workbook, with calamine."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any
from xml.etree.ElementTree import ParseError

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter.utility import xl_rowcol_to_cell

from tabddpm_onnx.core.arguments import option

from ..detect.cells import as_text
from .lines import UNCOMPUTED, Lines, check_width, filled, normalized
from .places import choose
from .regions import Region
from .sheet_markup import Position, read_markup


@dataclass
class Sheet:
    name: str
    cells: dict[int, list[Any]]  # as the workbook types them, in the rows that hold anything
    merged: list[tuple[Position, Position]]
    formats: dict[int, str | int]

    @property
    def banners(self) -> dict[int, slice]:
        return {top: slice(left, right + 1) for (top, left), (_, right) in self.merged if filled(self.cells[top]) == 1}

    def _spread(self, *, across: bool) -> None:
        """A merged cell's value is that of every cell that it covers."""
        end = max(self.cells, default=0)
        for (top, left), (bottom, right) in self.merged:
            columns = range(left, min(right + 1, len(self.cells[top])) if across else left + 1)
            for row, column in product(filter(self.cells.__contains__, range(top, min(bottom, end) + 1)), columns):
                self.cells[row][column] = self.cells[top][left]

    def lines(self, *, is_strict: bool) -> Lines:
        """Merged cells are spread down, but not yet across: a title would look like a header."""
        for first in (first for first, last in self.merged if is_strict and last[0] > first[0]):
            raise ValueError(
                f"the cell {xl_rowcol_to_cell(*first)} is merged over several rows. With {option('epsilon')}, each row "
                "must hold its own values."
            )
        self._spread(across=False)
        lines = {number: [cell if cell == "" else as_text(cell) for cell in row] for number, row in self.cells.items()}
        return {number: line for number, line in lines.items() if any(line)}

    def table(self, region: Region) -> pd.DataFrame:
        self._spread(across=True)
        rows = [[self.cells[number][column] for column in region.names] for number in region.rows]
        for number, row in ((number, row) for number, row in zip(region.rows, rows, strict=True) if UNCOMPUTED in row):
            column = list(region.names)[row.index(UNCOMPUTED)]
            raise ValueError(
                f"column {region.names[column]!r} has formulas that were never computed, as in "
                f"{xl_rowcol_to_cell(number, column)}. Open the workbook in a spreadsheet, recalculate, and save it."
            )
        rows = [[None if isinstance(cell, str) and not cell.strip() else cell for cell in row] for row in rows]
        return pd.DataFrame(rows, columns=list(region.names.values()), dtype=object)


@contextmanager
def _opened(path: str) -> Iterator[CalamineWorkbook]:
    try:
        with open(path, "rb") as file:
            yield CalamineWorkbook.from_filelike(file)
    except (CalamineError, ParseError, zipfile.BadZipFile, zlib.error, KeyError) as error:
        raise ValueError(f"it is a damaged or encrypted workbook, or another kind of archive ({error}).") from error


def sheet_names(path: str) -> list[str]:
    with _opened(path) as workbook:
        return workbook.sheet_names


def read_sheet(path: str, wanted: str | None, *, only_one_will_do: bool = False) -> Sheet:
    """Empty and hidden sheets need not be told apart."""
    with _opened(path) as workbook:
        load = cache(lambda name: (read_markup(path, name), workbook.get_sheet_by_name(name)))
        sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        names = [each.name for each in sheets if wanted or each.visible == SheetVisibleEnum.Visible]
        if wanted is None and len(names) > 1:
            names = [name for name in names if load(name)[1].height]
        markup, sheet = load(name := choose(names, None if only_one_will_do and len(names) == 1 else wanted, "sheet"))
    (top, left), (_, right) = sheet.start or (0, 0), sheet.end or (0, 0)
    width, cells = max([right, *(column for _, column in markup.uncomputed)]) + 1, dict[int, list[Any]]()
    for number, row in enumerate(sheet.to_python(), top):
        if count := len(row) - row.count(""):
            check_width(count)
            row = [normalized(cell) if isinstance(cell, str) else cell for cell in row]
            cells[number] = [*[""] * left, *row, *[""] * (width - right - 1)]
    for number, column in markup.uncomputed:
        cells.setdefault(number, [""] * width)[column] = UNCOMPUTED
    merged = (sheet.merged_cell_ranges or []) if markup.merged is None else markup.merged
    merged = [each for each in merged if each[0][0] in cells and each[0][1] < width]
    return Sheet(name, dict(sorted(cells.items())), merged, markup.formats)
