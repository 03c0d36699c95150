"""Split delimited text into lines of cells."""

from __future__ import annotations

import csv
import gzip
import io
import re
from collections import Counter
from itertools import islice

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.io.output import is_formula

from .lines import Lines, check_width, filled, normalized

SEPARATORS = "\t;|,"  # a comma is the likeliest inside a cell, so it loses a tie
SNIFFED_LINES = 500
SHEET_COLUMNS = 16_384  # a spreadsheet may pad a line with so many empty cells


def _split(text: str, separator: str, *, strict: bool) -> csv.Reader:  # type: ignore[name-defined]
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(text: str) -> str:
    """The one that gives the most lines the same number of cells. `csv.Sniffer` fails on titles and decimal commas."""
    start = text[:1_000_000]

    def agreeing_lines(separator: str) -> int:
        widths = Counter(map(len, islice(_split(start, separator, strict=False), SNIFFED_LINES)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    header, *rows = start.strip().splitlines()[:SNIFFED_LINES]
    is_one_column = "," not in header and all(re.fullmatch(r"([-+]?[\d.]+(,\d+)?)?", row.strip()) for row in rows)
    return "\t" if is_one_column else max(SEPARATORS, key=agreeing_lines)


def _separator_of_header(text: str) -> str:
    """The one that gives the first line the most cells."""
    return max(SEPARATORS, key=lambda each: len(next(_split(text.lstrip(), each, strict=False))))


def _unescaped(cell: str) -> str:
    return cell[1:].strip() if cell.startswith("'") and is_formula(cell[1:]) else cell


def _check_quotes(cells: list[str], separator: str, number: int) -> None:
    """A stray quote that a later one closes makes one cell of all the rows between them."""
    for cell in (cell for cell in cells if "\n" in cell or "\r" in cell):
        if cell.count(separator) == len(re.findall(r"[\r\n]+", cell)) * (len(cells) - 1):
            raise ValueError(f"a quoted cell in line {number + 1:,} seems to hold other rows. Look for a stray quote.")


def _read_text(path: str, encoding: str) -> str:
    try:
        with (gzip.open if path.lower().endswith(".gz") else open)(path, "rt", encoding=encoding, newline="") as file:
            text = normalized(file.read().removeprefix("\ufeff"))
    except UnicodeError as error:
        raise ValueError(
            f"it is not {encoding} text. Name its encoding with {option('encoding')}, such as cp1252 or utf-16."
        ) from error
    except (gzip.BadGzipFile, EOFError) as error:
        raise ValueError(f"it is damaged: {error}") from error
    except LookupError as error:
        raise ValueError(f"{option('encoding', encoding)} is not known. Try utf-8, cp1252 or utf-16.") from error
    if "\0" in text:
        raise ValueError(f"it holds NUL bytes, so it is damaged, not text, or needs {option('encoding', 'utf-16')}.")
    if not text.strip():
        raise ValueError("it is empty.")
    return text


def read_lines(path: str, encoding: str, *, is_strict: bool) -> tuple[Lines, str]:
    """Also the separator. If `is_strict`, no row has a say in it."""
    text, lines = _read_text(path, encoding), Lines()
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader = _split(text, separator := _separator_of_header(text) if is_strict else _separator(text), strict=True)
    has_apostrophes = "'" in text
    try:
        for number, cells in enumerate(reader):
            if any(line := list(map(str.strip, cells))):
                check_width(len(line) if len(line) > SHEET_COLUMNS else filled(line))
                if is_strict:
                    _check_quotes(cells, separator, number)
                lines[number] = list(map(_unescaped, line)) if has_apostrophes else line
    except csv.Error as error:
        raise ValueError(f"look for a stray quote, or one never closed, by line {reader.line_num:,}.") from error
    return lines, separator
