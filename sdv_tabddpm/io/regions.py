"""Find the table among the lines of a text file or a sheet: below its titles, above its totals and notes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, islice, pairwise, takewhile

from tabddpm_onnx.core.arguments import option

from .lines import NUMBER, Body, Lines, cell_at, filled, filled_columns, shown
from .second_tables import check_beside, check_stacked
from .totals import labelled_totals, unlabelled_total

TITLE_LINES = 30
JUDGED_ROWS = 1_000
HEADER_LINES = 3  # a survey's export has names, questions and ids
NO_ROWS = "it needs a header and at least one row."


@dataclass(frozen=True)
class Region:
    names: dict[int, str]  # by the columns of the lines
    rows: list[int]
    skipped: dict[str, list[int]] = field(default_factory=dict)  # line numbers, by what they are taken for


def _body(lines: Lines, number: int) -> Body:
    return Body(list(islice((line for each, line in lines.items() if each > number), JUDGED_ROWS)), lines[number])


def _first_header_line(lines: Lines, used: int) -> int:
    top = list(islice(lines, TITLE_LINES))

    def is_wide(number: int) -> bool:
        """A title fills few cells, and starts in the first. A header may leave the first one empty, for an index."""
        return 2 * filled(lines[number]) > used or (filled(lines[number]) == used - 1 and not lines[number][0])

    first = next(filter(is_wide, top), top[0])
    # Above a narrow table, an export's details are as wide as the header. An empty line follows them.
    later = next((number for number in top if number > first and number - 1 not in top), first)
    return later if filled(lines[later]) == used and _body(lines, later).is_headed else first


def _heading(lines: Lines, used: int) -> tuple[int, list[int]]:
    """The header's line, and any lines of units or questions below it."""
    first = _first_header_line(lines, used)
    below = [number for number in islice(lines, TITLE_LINES + HEADER_LINES) if number > first][:HEADER_LINES]
    wordy = takewhile(lambda number: not any(map(NUMBER.fullmatch, lines[number])), below[:-1])
    more = list(takewhile(lambda number: _body(lines, number).is_headed, wordy))
    if more and len({*lines[more[0]], ""}) > len({*lines[first], ""}):
        return more[0], more[1:]
    return first, more


def _names(lines: Lines, header: int, units: list[int], columns: list[int]) -> dict[int, str]:
    """Where the header alone leaves names out or repeats them, they are a group's and its member's."""
    near = lines[header], lines.get(header - 1, []), lines[units[0]] if units else []
    names, upper, lower = ([cell_at(line, column) for column in columns] for line in near)
    repeats = len(set(filter(None, names))) < filled(names)
    if any(unit and not name for name, unit in zip(names[1:], lower[1:], strict=True)):
        # A question with one answer keeps its name.
        spans = [not (name and following) for name, following in pairwise([*names, "end"])]
        upper, names = names, [unit * is_spanned for unit, is_spanned in zip(lower, spans, strict=True)]
    elif not (
        repeats or (filled(upper) > 1 and any(group and not name for group, name in zip(upper, names, strict=True)))
    ):
        upper = [""] * len(columns)
    groups: Iterable[str] = accumulate(upper, lambda before, group: group or before)
    names = [" ".join(dict.fromkeys(filter(None, pair))) for pair in zip(groups, names, strict=True)]
    names = [name or f"column {place}" for place, name in enumerate(names, 1)]
    for name in (name for name, count in Counter(names).items() if count > 1):
        raise ValueError(f"column {name!r} appears twice in its header.")
    return dict(zip(columns, names, strict=True))


def _notes(lines: Lines, rows: list[int]) -> list[int]:
    """Last lines of one cell, if they are cut short or an empty line sets them apart."""
    last = list(takewhile(lambda number: filled(lines[number]) == 1, reversed(rows)))[::-1]
    if len(last) in (0, len(rows)):
        return []
    is_apart = last[0] - 1 not in lines and all(filled(lines[number]) > 1 for number in rows[: -len(last)])
    return last if is_apart or all(len(lines[number]) == 1 for number in last) else []


def find_region(lines: Lines, banners: Mapping[int, slice]) -> Region:
    """`banners` are a sheet's lines of one cell that is merged across columns, with those columns."""
    if len(lines) < 2:
        raise ValueError(NO_ROWS)
    width = max((count, length) for length, count in Counter(map(len, lines.values())).items())[1]
    header, units = _heading(lines, sum(column < width for column in filled_columns(lines.values())))
    titles = list(takewhile(lambda number: number < header, lines))
    if _body(lines, header).is_continued:
        raise ValueError(f"it has no header: its first line is {shown(lines[header])}. Add a line of names.")

    skipped = {"above the header": titles, "of units or notes below the header": units}
    rows = list(islice(lines, len(titles) + 1 + len(units), None))

    def skip(kind: str, numbers: list[int]) -> None:
        skipped[kind], rows[:] = numbers, sorted(set(rows) - set(numbers)) if numbers else rows

    if width > 1:
        heading = [lines[number] for number in (header, *units)]
        skip("of notes below the table", _notes(lines, rows))
        skip("repeating the header", [number for number in rows if lines[number] in heading])
        skip(
            "of headings among the rows",
            [each for each in rows if each in banners and filled(heading[0][banners[each]]) > 1],
        )
        for kind, find in ("of totals", labelled_totals), ("of sums", unlabelled_total):
            skip(kind, [rows[place] for place in find([lines[number] for number in rows])])
    if not rows:
        raise ValueError(NO_ROWS)
    check_stacked(lines, titles, header, rows)
    named = set(filled_columns([lines[header]]))
    width = max(width, max(named) + 1)
    for line in (line for line in map(lines.__getitem__, rows) if len(line) < width or any(line[width:])):
        raise ValueError(f"the row {shown(line)} has {len(line)} cells, not {width}.")
    columns = [column for column in range(width) if column in named or any(lines[each][column] for each in rows)]
    check_beside(lines, header, rows, columns)
    names = _names(lines, header, units, columns)
    unnamed = sum(name == f"column {place}" for place, name in enumerate(names.values(), 1))
    if len(lines[header]) <= columns[-1] or unnamed > max(len(named), TITLE_LINES):
        raise ValueError(f"its header, {shown(lines[header])}, has fewer cells than its rows. Name every column.")
    return Region(names, rows, {kind: found for kind, found in skipped.items() if found})


def plain_region(lines: Lines) -> Region:
    """The first line is the header, and each other line a row."""
    if not lines:
        raise ValueError("it is empty.")
    header, *rows = lines
    for number in (number for number in rows if len(lines[number]) != len(lines[header])):
        raise ValueError(
            f"line {number + 1:,} has not as many cells as the first. With {option('epsilon')}, a file must hold a "
            "header and rows alone."
        )
    return Region({column: name for column, name in enumerate(lines[header]) if name}, rows)
