"""Refuse a file or a sheet with two tables, whose rows would be learned as one table's."""

from __future__ import annotations

from itertools import groupby, pairwise
from typing import NoReturn

from .lines import FIGURE, Body, Line, Lines, filled, shown

JUDGED_HEADERS, NEAR_ROWS = 20, 200


def _refuse(where: str, line: Line) -> NoReturn:
    raise ValueError(f"it holds a second table {where}: {shown(line)}. Give each table a sheet or a file of its own.")


def _are_table(titles: list[Line]) -> bool:
    """An export's details are pairs, and seldom all figures."""
    wide = [line for line in titles if filled(line) > 1]
    if len(wide) < (3 if wide and filled(wide[0]) > 2 else 6):
        return False
    body = Body(wide[1:], wide[0])
    return bool(body.strange_labels) or (body.is_headed and body.size in body.figures)


def _change_kind(above: Body, below: Body) -> bool:
    """A column of figures goes on in words, or the other way round."""
    sides = zip(above.figures, below.figures, above.above, above.columns, below.columns, strict=True)
    return min(above.size, below.size) > 2 and any(
        {upper / above.size, lower / below.size} == {0, 1} and all(cells) for upper, lower, *cells in sides
    )


def check_stacked(lines: Lines, titles: list[int], header: int, rows: list[int]) -> None:
    """Another header is set apart from the rows above, stands over other kinds of columns, or shares names."""
    if _are_table([lines[number] for number in titles]):
        _refuse(f"from line {header + 1:,}", lines[header])
    wide, kept, names = [number for number in rows if filled(lines[number]) > 1], set(rows), set(lines[header]) - {""}
    gaps = {number for before, number in pairwise(wide) if not kept.issuperset(range(before + 1, number))}
    gaps = gaps if 2 * len(gaps) < len(wide) else set()  # or every row is followed by an empty line
    likeliest_first = sorted(
        (has_figures, number not in gaps, names.isdisjoint(lines[number]), place, number)
        for place, number in enumerate(wide[1:-1], 1)
        if not (has_figures := any(map(FIGURE.match, lines[number]))) or number in gaps
    )
    for *_, place, number in likeliest_first[:JUDGED_HEADERS]:
        line, near = lines[number], (wide[max(place - NEAR_ROWS, 0) : place], wide[place + 1 : place + NEAR_ROWS])
        above, below = (Body([lines[each] for each in side], line) for side in near)
        if above.recurs or below.recurs or below.is_under_figures:
            continue
        is_apart = number in gaps and (below.is_headed or below.strange_labels)
        if is_apart or _change_kind(above, below) or 2 * len(names.intersection(line)) >= filled(line):
            _refuse(f"from line {number + 1:,}", line)


def check_beside(lines: Lines, header: int, rows: list[int], columns: list[int]) -> None:
    """An empty column parts two tables if one of them has rows where the other has ended."""
    runs = [[column for _, column in run] for _, run in groupby(enumerate(columns), lambda each: each[1] - each[0])]
    for place, run in enumerate(runs if len(runs) > 1 else ()):
        own = [at for at, number in enumerate(rows) if any(lines[number][run[0] : run[-1] + 1])]
        if (1 if len(run) > 1 else 2) < len(own) < len(rows) and own[-1] - own[0] == len(own) - 1:
            start = runs[max(place, 1)][0]
            _refuse("beside the first", next(filter(any, (lines[number][start:] for number in (header, *rows)))))
