"""Tell rows of totals from rows that only start with such a word, as a `Total` loss or an `Average` rating does."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from .lines import FIGURE, NUMBER, UNCOMPUTED, Line, cell_at, filled, filled_columns

WORD = r"(?:totals?|totale|totaal|sum|summe|gesamt|average|mean)"
TOTAL = re.compile(rf"(?:.* |sub-?)?{WORD}(?: général| general)?:?", re.IGNORECASE)
NO_CATEGORY = rf"(?:sub[- ]?|grand ){WORD}:?|.*:"
JUDGED_COLUMNS = 12
AGREEING = 0.8  # of the rows with one label


def _readings(rows: list[Line], column: int) -> Iterator[pd.Series]:
    """A column's numbers, by either decimal mark."""
    cells = pd.Series([cell_at(row, column) for row in rows], dtype=pd.StringDtype("pyarrow"))
    cells = cells.str.replace("^[(\u2212]", "-", regex=True)
    for mark in ".," if cells.str.contains(",", regex=False).any() else ".":
        digits = cells.str.replace(f"[^-0-9{mark}]", "", regex=True).str.replace(",", ".")
        yield digits.where(digits.str.fullmatch(r"-?\d*\.?\d+")).astype(float)


def _equals(numbers: pd.Series, *others: pd.Series | float, within: float = 1e-3) -> pd.Series:
    return (numbers != 0) & np.any([np.isclose(numbers, other, rtol=within, atol=0) for other in others], axis=0)


def _add_up(numbers: pd.Series, labels: pd.Series) -> pd.Series:
    """Whether labelled rows sum up the others. A label that repeats must do so in most of its rows."""
    plain, block = numbers.where(labels.isna()), labels.notna().cumsum()
    is_lone, sums, sizes = ~labels.duplicated(keep=False), plain.groupby(block).sum(), plain.groupby(block).count()
    # One row proves little: its year or its id equals its neighbour's.
    above, below = (each.map(sums).where(each.map(sizes).gt(1) | is_lone) for each in (block - 1, block))
    votes = [
        _equals(numbers, each).where(each.notna()).astype(float).groupby(labels).transform("mean") >= AGREEING
        for each in (above, below)
    ]
    is_grand = _equals(numbers, plain.sum(), numbers.sum() - numbers) & (numbers.abs() > plain.abs().max())
    is_alike = _equals(numbers, plain.sum(), plain.mean(), within=1e-2) | (numbers > plain.max())
    return votes[0] | votes[1] | is_grand | (is_alike & is_lone)


def labelled_totals(rows: list[Line]) -> list[int]:
    starts = (next(filter(None, row)) for row in rows)
    labels = pd.Series([start.lower() if TOTAL.fullmatch(start) else None for start in starts], dtype=object)
    labelled, plain = (labels.index[labels.notna() == each].tolist() for each in (True, False))
    if not (labelled and plain):
        return []
    needed = [column for column in range(len(rows[plain[0]])) if all(cell_at(rows[each], column) for each in plain)]
    has_gaps = labels.index.isin([each for each in labelled if not all(cell_at(rows[each], at) for at in needed)])
    is_last, is_lone = labels.index > plain[-1], ~labels.duplicated(keep=False)
    is_named = labels.str.fullmatch(NO_CATEGORY, na=False).astype(bool)
    adds_up = pd.Series([UNCOMPUTED in row for row in rows])
    figures = {at for each in labelled for at, cell in enumerate(rows[each]) if FIGURE.match(cell)}
    for column in sorted(figures)[:JUDGED_COLUMNS]:
        for numbers in _readings(rows, column):
            adds_up |= _add_up(numbers, labels)
    # A table of statistics has `Total` beside `Male` and `Female` throughout, and in its last row too.
    is_level = (labels.notna() & ~has_gaps).groupby(labels).transform("sum").gt(1) & ~has_gaps
    is_apart = has_gaps | (is_last & ~is_level)
    is_total = (is_apart & (adds_up | is_named)) | (is_named & adds_up) | (has_gaps & is_last & is_lone)
    return labels.index[is_total & labels.notna()].tolist()


def unlabelled_total(rows: list[Line]) -> list[int]:
    """A last row that holds nothing but its columns' sums."""
    if len(rows) < 5 or filled(rows[-1]) == max(map(filled, rows)):
        return []

    def is_sum(column: int) -> bool:
        if not NUMBER.fullmatch(cell := rows[-1][column]):
            return cell == UNCOMPUTED
        return any(
            abs(each.iloc[-1] - (rest := each[:-1].sum())) < 1e-4 * abs(rest) for each in _readings(rows, column)
        )

    return [len(rows) - 1] if all(map(is_sum, filled_columns(rows[-1:])[:JUDGED_COLUMNS])) else []
