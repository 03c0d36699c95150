"""Find the table among the lines of a text file or a sheet: below its titles, above its totals and notes."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

TITLE_LINES = 30
JUDGED_ROWS = 1_000
FIGURE = r"[^\pL\d]*(?:[A-Z]{3} )?\d.*"  # starts as a number, an amount or a date does
TOTAL = r"(?i)(?:.* |sub-?)?(?:totals?|totale|totaal|sum|summe|gesamt|average|mean)(?: général| general)?:?"


@dataclass(frozen=True)
class Region:
    names: pd.Series  # by the columns of the lines
    rows: pd.Index
    skipped: dict[str, list[int]]  # line numbers, by what they are taken for


def shown(lines: pd.DataFrame, number: int) -> str:
    return repr(", ".join(cell for cell in lines.iloc[number].dropna() if cell)[:60])


def _are_figures(cells: pd.Series) -> pd.Series:
    return cells.astype(pd.StringDtype("pyarrow")).str.fullmatch(FIGURE).astype(bool)


class _Lines:
    """The lines that are not empty, and the questions asked of them."""

    def __init__(self, lines: pd.DataFrame) -> None:
        is_filled = (lines.fillna("") != "").astype(bool)
        is_used = is_filled.any(axis=1)
        self.raw, self.is_filled = lines[is_used], is_filled[is_used]
        self.cells, self.lengths = self.raw.fillna(""), self.raw.notna().sum(axis=1)
        self.filled = self.is_filled.sum(axis=1)
        self.numbers: list[int] = self.raw.index.tolist()
        self.sample = self.cells.iloc[:JUDGED_ROWS]

    def line(self, number: int) -> pd.Series:
        return self.cells.iloc[self.cells.index.get_indexer(pd.Index([number]))[0]].astype(object)

    def said(self, number: int) -> pd.Series:
        line = self.line(number)
        return line[line != ""]

    def figure_columns(self, below: int) -> pd.Index:
        body = self.sample.loc[below + 1 :]
        return body.columns[[_are_figures(cells[cells != ""]).mean() > 0.5 for _, cells in body.items()]]

    def recurs(self, number: int) -> bool:
        """Whether any of the line's cells comes again in its column, in a line that is not a copy of it."""
        is_same = self.sample.loc[number + 1 :].eq(self.line(number)).astype(bool)
        return bool((is_same[~is_same.all(axis=1)].any() & self.is_filled.loc[number]).any())

    def is_labels(self, number: int) -> bool:
        """Words above the figures, and nothing that a row has: names or units."""
        above = self.line(number)[self.figure_columns(number)]
        return bool((above != "").any() and not _are_figures(above).any() and not self.recurs(number))

    def is_row(self, number: int) -> bool:
        """Figures above the figures. Whole numbers may be names, such as years, unless the line has more in common."""
        above = self.line(number)[self.figure_columns(number)]
        if above.empty or not _are_figures(above).all():
            return False
        is_mixed = len(above) < self.filled[number]
        return bool(above.str.fullmatch(r"\W*\d+[.,]\d+\W*").any() or (is_mixed and self.recurs(number)))


def _first_header_line(lines: _Lines, used: int) -> int:
    top = lines.numbers[:TITLE_LINES]
    # A title fills few cells, and starts in the first. A header may leave the first one empty, for an index.
    is_indexed = (lines.filled == used - 1) & ~lines.is_filled.iloc[:, 0]
    first = next((number for number in top if 2 * lines.filled[number] > used or is_indexed[number]), top[0])
    # Above a narrow table, an export's details are as wide as the header. An empty line follows them.
    after_gaps = [number for number in top if number > first and number - 1 not in top]
    is_later = after_gaps and lines.filled[after_gaps[0]] == used and lines.is_labels(after_gaps[0])
    return after_gaps[0] if is_later else first


def _heading(lines: _Lines, used: int) -> tuple[int, list[int]]:
    """The header's line, and any line of units below it."""
    first = _first_header_line(lines, used)
    below = [number for number in lines.numbers[: TITLE_LINES + 2] if number > first]
    if len(below) < 2 or not lines.is_labels(below[0]):
        return first, []
    upper, lower = (lines.said(number) for number in (first, below[0]))
    return (below[0], []) if lower.nunique() > upper.nunique() else (first, [below[0]])


def _names(lines: _Lines, header: int, columns: pd.Index) -> pd.Series:
    names = lines.line(header)[columns].astype(object)
    if names[names != ""].duplicated().any() and header - 1 in lines.numbers[:TITLE_LINES]:
        groups = lines.line(header - 1)[columns]
        names = (groups.mask(groups == "").ffill().fillna("") + " " + names).str.strip().astype(object)
    names = pd.Series([name or f"column {place}" for place, name in enumerate(names, 1)], columns, dtype=object)
    if names.duplicated().any():
        raise ValueError(f"column {names[names.duplicated()].iloc[0]!r} appears twice in its header.")
    return names


def _notes(lines: _Lines, header: int, rows: pd.Index) -> list[int]:
    """Last lines of one cell, if they are cut short or an empty line sets them apart."""
    is_single = (lines.filled[rows] == 1)[::-1].cummin()[::-1]
    last = rows[is_single.to_numpy()]
    if len(last) in (0, len(rows)):
        return []
    is_apart = last[0] - 1 not in rows and (lines.filled[rows[: -len(last)]] > 1).all()
    return last.tolist() if is_apart or (lines.lengths[last] == 1).all() else []


def _repeated_headers(lines: _Lines, header: int, rows: pd.Index) -> list[int]:
    return rows[lines.cells.loc[rows].eq(lines.line(header)).all(axis=1)].tolist()


def _totals(lines: _Lines, header: int, rows: pd.Index) -> list[int]:
    """Rows that start with a word for a total, and either leave out what all others have or are the one last row."""
    cells, is_filled = lines.cells.loc[rows], lines.is_filled.loc[rows]
    starts = is_filled.cumsum(axis=1).eq(1) & is_filled
    is_labelled = pd.Series(False, rows)
    for column in starts.columns[starts.any()]:
        is_labelled |= starts[column] & cells[column].str.fullmatch(TOTAL).astype(bool)
    if is_labelled.all():
        return []
    is_total = is_labelled & ~is_filled.loc[:, is_filled[~is_labelled].all()].all(axis=1)
    if is_labelled.iloc[-1] and (is_labelled & ~is_total).sum() <= 1 < len(cells.columns):
        is_total.iloc[-1] = True
    return rows[is_total.to_numpy()].tolist()


def _unlabelled_total(lines: _Lines, header: int, rows: pd.Index) -> list[int]:
    """A last row that holds nothing but its columns' sums."""
    if len(rows) < 5 or lines.is_filled.loc[rows[-1]].sum() == lines.filled[rows].max():
        return []
    numbers = lines.cells.loc[rows, lines.is_filled.loc[rows[-1]]].astype(object).apply(pd.to_numeric, errors="coerce")
    last, sums = numbers.iloc[-1], numbers.iloc[:-1].sum()
    return [rows[-1]] if ((last - sums).abs() < 1e-4 * sums.abs()).all() else []


NOT_ROWS = {
    "of notes below the table": _notes,
    "repeating the header": _repeated_headers,
    "of totals": _totals,
    "of sums": _unlabelled_total,
}


def find_region(text: pd.DataFrame) -> Region:
    """`text` has a row for each line, empty ones too, and is null past a line's end."""
    lines = _Lines(text)
    if len(lines.numbers) < 2:
        raise ValueError("it needs a header and at least one row.")
    width = int(lines.lengths.mode().max())
    header, units = _heading(lines, int(lines.is_filled.iloc[:, :width].any().sum()))
    titles = [number for number in lines.numbers[:TITLE_LINES] if number < header]
    if lines.is_row(header):
        raise ValueError(f"it has no header: its first line is {shown(text, header)}. Add a line of names.")

    skipped = {"above the header": titles, "of units or notes below the header": units}
    rows = lines.raw.index[lines.raw.index > max([header, *units])]
    for kind, find in NOT_ROWS.items():
        if width > 1 and len(rows):
            skipped[kind] = find(lines, header, rows)
            rows = rows.drop(skipped[kind])
    if rows.empty:
        raise ValueError("it needs a header and at least one row.")
    width = max(width, int(lines.said(header).index[-1]) + 1)
    for number in rows[(lines.lengths[rows] < width) | lines.is_filled.loc[rows].iloc[:, width:].any(axis=1)][:1]:
        raise ValueError(f"the row {shown(text, number)} has {lines.lengths[number]} cells, not {width}.")
    columns = lines.cells.columns[lines.is_filled.loc[[header, *rows]].any()]
    if lines.lengths[header] <= int(columns[-1]):
        raise ValueError(f"its header, {shown(text, header)}, has fewer cells than its rows. Name every column.")
    return Region(_names(lines, header, columns), rows, {kind: found for kind, found in skipped.items() if found})
