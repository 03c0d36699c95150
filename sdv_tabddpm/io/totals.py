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


def _aggregates(numbers: pd.Series, labels: pd.Series) -> pd.DataFrame:
    """Whether labelled rows sum up the others: surely, or likely. A label that repeats must in most of its rows."""
    is_plain, is_lone = labels.isna(), ~labels.duplicated(keep=False)
    plain, block = numbers.where(is_plain), (is_plain & ~is_plain.shift(fill_value=False)).cumsum()
    is_grand = _equals(numbers, plain.sum(), numbers.sum() - numbers) & (numbers.abs() > plain.abs().max())
    is_sure, is_likely = is_grand, _equals(numbers, plain.sum(), plain.mean(), within=1e-2) | (numbers > plain.max())
    blocks = plain.groupby(block).agg(["sum", "mean", "count", "std"])
    for near in (blocks.reindex(each).set_axis(numbers.index) for each in (block, block + 1)):
        is_sum, is_mean = _equals(numbers, near["sum"]), ((numbers - near["mean"]).abs() < 0.051) & (near["std"] > 0)
        # One row proves little: its year or its id equals its neighbour's.
        votes = (is_sum | (is_mean & ~is_lone)).astype(float).where((near["count"] > 1) & ~is_grand)
        is_sure, is_likely = (
            is_sure | (votes.groupby(labels).transform("mean") >= AGREEING),
            is_likely | is_sum | is_mean,
        )
    return pd.DataFrame({"surely": is_sure, "likely": is_sure | (is_likely & is_lone)})


def _label_column(row: Line, before: Line) -> int | None:
    """The first that is filled, or the next if the first only goes on with a group's name."""
    first = row.index(next(filter(None, row)))
    if TOTAL.fullmatch(row[first]):
        return first
    return first + 1 if row[first] == cell_at(before, first) and TOTAL.fullmatch(cell_at(row, first + 1)) else None


def labelled_totals(rows: list[Line]) -> list[int]:
    columns = list(map(_label_column, rows, [[], *rows]))
    labelled = {place: column for place, column in enumerate(columns) if column is not None}
    plain = [row for row, column in zip(rows, columns, strict=True) if column is None]
    if not (labelled and plain):
        return []
    labels = pd.Series({place: rows[place][at].lower() for place, at in labelled.items()}).reindex(range(len(rows)))
    found = pd.DataFrame({"surely": False, "likely": [UNCOMPUTED in row for row in rows]})
    figures = {at for place in labelled for at, cell in enumerate(rows[place]) if FIGURE.match(cell)}
    for numbers in (each for column in sorted(figures)[:JUDGED_COLUMNS] for each in _readings(rows, column)):
        found |= _aggregates(numbers, labels)

    labels, found = labels.dropna(), found[labels.notna()]
    needed = [column for column in range(len(plain[0])) if all(cell_at(row, column) for row in plain)]
    has_gaps = pd.Series({place: not all(cell_at(rows[place], at) for at in needed) for place in labelled})
    is_last = labels.index >= len(rows) - columns[::-1].index(None)
    cells = {at: filter(None, (cell_at(row, at) for row in plain)) for at in set(labelled.values())}
    wordless = [at for at in cells if all(map(FIGURE.match, cells[at]))]
    is_no_category = labels.str.fullmatch(NO_CATEGORY) | (pd.Series(labelled).isin(wordless) & has_gaps)
    # A table of statistics has `Total` beside `Male` and `Female` throughout, with nothing left out.
    is_level = ~has_gaps & ~is_no_category & (~has_gaps).groupby(labels).transform("sum").gt(1)
    is_total = found["surely"] | ((has_gaps | is_last) & (found["likely"] | is_no_category))
    return labels.index[(is_total & ~is_level) | (has_gaps & is_last & ~labels.duplicated(keep=False))].tolist()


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
