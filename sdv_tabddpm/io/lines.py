"""The lines of a text file or a sheet, and what their cells look like."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from tabddpm_onnx.core.columns.numbers import NULL_WORDS

from ..table.guards import MAX_COLUMNS

Line = list[str]  # stripped cells
Lines = dict[int, Line]  # those that hold anything, by number. None is padded, or one long line would cost a square
FIGURE = re.compile(r"[\W_]*(?:[A-Z]{3} )?\d")  # starts as a number, an amount or a date does
NUMBER = re.compile(r"\W*\d[\d.,' ]{0,40}\W{0,4}")
UNCOMPUTED = "0 (formula)"  # stands for a formula without a value
MANY_ROWS = 8


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"it has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def normalized(text: str) -> str:
    """One spelling for each accent. In pieces, since Python sorts a run of accents in quadratic time."""
    if unicodedata.is_normalized("NFC", text):
        return text
    return re.sub(r"[\0-\x7f]?[^\0-\x7f]{1,500}", lambda piece: unicodedata.normalize("NFC", piece[0]), text)


def shown(line: Line) -> str:
    return repr(", ".join(filter(None, line))[:60])


def filled(line: Line) -> int:
    return len(line) - line.count("")


def cell_at(line: Line, column: int) -> str:
    return line[column] if column < len(line) else ""


def filled_columns(lines: Iterable[Line]) -> list[int]:
    return sorted({column for line in lines for column, cell in enumerate(line) if cell})


class Body:
    """The columns of some rows, by which a line above them is judged."""

    def __init__(self, rows: Sequence[Line], above: Line) -> None:
        self.above = above
        rows = [row for row in rows if row != above]
        self.size, self.columns = len(rows), [Counter[str]() for _ in above]
        for column, cell in (pair for row in rows for pair in zip(self.columns, row, strict=False) if pair[1]):
            column[cell] += 1
        self.figures = [sum(count for cell, count in each.items() if FIGURE.match(cell)) for each in self.columns]
        self.figure_columns = [
            place for place, each in enumerate(self.columns) if 2 * self.figures[place] > each.total()
        ]

    @property
    def recurs(self) -> bool:
        return any(cell in column for cell, column in zip(self.above, self.columns, strict=True))

    @property
    def is_under_figures(self) -> bool:
        return any(FIGURE.match(self.above[column]) for column in self.figure_columns)

    @property
    def strange_labels(self) -> int:
        """How many of the line's cells are new to a column in which every label repeats."""
        labels = (
            pair for place, pair in enumerate(zip(self.above, self.columns, strict=True)) if not self.figures[place]
        )
        return sum(
            bool(cell) and cell not in column and column.total() >= MANY_ROWS and min(column.values()) > 1
            for cell, column in labels
        )

    @property
    def is_headed(self) -> bool:
        """The line holds names, units or questions: words above figures, or several cells that no row has."""
        pairs = list(zip(self.above, self.columns, strict=True))
        # A survey's tick box holds its own name or nothing, which does not count.
        recurs = any(cell in column and (len(column) > 1 or column.total() == self.size) for cell, column in pairs)
        has_words = any(self.above[column].lower() not in NULL_WORDS for column in self.figure_columns)
        has_gaps = any(not cell and column.total() == self.size for cell, column in pairs)
        return not (recurs or self.is_under_figures) and (has_words or self.strange_labels + has_gaps > 1)

    @property
    def is_continued(self) -> bool:
        """The line is a row. Whole numbers may be names, such as years, unless the line has more in common."""
        above = [self.above[column] for column in self.figure_columns]
        if not above or not all(map(FIGURE.match, above)):
            return False
        has_decimals = any(re.fullmatch(r"\W*\d+[.,]\d+\W*", cell) for cell in above)
        return has_decimals or (len(above) < filled(self.above) and self.recurs)
