"""Split delimited text into lines of cells."""

from __future__ import annotations

import csv
import gzip
import io
import re
import unicodedata
from collections import Counter
from itertools import islice

import pandas as pd

from tabddpm_onnx.core.arguments import option

SEPARATORS = "\t;|,"  # a comma is the likeliest inside a cell, so it loses a tie
SNIFFED_LINES = 500


def _split(text: str, separator: str, *, strict: bool) -> csv.Reader:  # type: ignore[name-defined]
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(text: str) -> str:
    """The one that gives the most lines the same number of cells. `csv.Sniffer` fails on titles and decimal commas."""
    start = text[:1_000_000]

    def agreeing_lines(separator: str) -> int:
        widths = Counter(map(len, islice(_split(start, separator, strict=False), SNIFFED_LINES)))
        return max((count for width, count in widths.items() if width > 1), default=0)

    header, *rows = start.strip().splitlines()[:SNIFFED_LINES]
    is_one_column = "," not in header and all(re.fullmatch(r"\s*([-+]?[\d.]+(,\d+)?)?\s*", row) for row in rows)
    return "\t" if is_one_column else max(SEPARATORS, key=agreeing_lines)


def read_lines(path: str, encoding: str) -> tuple[pd.DataFrame, str]:
    """Every line as stripped text, null past its end; and the separator."""
    try:
        with (gzip.open if path.lower().endswith(".gz") else open)(path, "rt", encoding=encoding, newline="") as file:
            text = unicodedata.normalize("NFC", file.read().removeprefix("\ufeff"))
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
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader = _split(text, separator := _separator(text), strict=True)
    try:
        lines = [[cell.strip() for cell in line] for line in reader]
    except csv.Error as error:
        raise ValueError(f"look for a stray quote, or one never closed, by line {reader.line_num:,}.") from error
    return pd.DataFrame(lines, dtype=pd.StringDtype("pyarrow")), separator
