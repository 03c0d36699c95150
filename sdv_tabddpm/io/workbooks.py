"""Write .xlsx with XlsxWriter."""

from __future__ import annotations

import datetime
import decimal
import math
import tempfile
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO

import pandas as pd

from tabddpm_onnx.core.io.output import as_written

MAX_ROWS = 1_048_575  # below the header
MAX_CELL_LENGTH = 32_767
EXACT_DIGITS = 15  # a spreadsheet drops later ones
FIRST_YEAR = 1901  # spreadsheets disagree on earlier days
FORMATS = {"day": "yyyy-mm-dd", "moment": "yyyy-mm-dd hh:mm:ss", "time": "hh:mm:ss", "duration": "[h]:mm:ss"}


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: dict[str, Any]) -> None:
    """Each type has its own call, since the general one would make formulas and links of text."""
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int | float | decimal.Decimal) and _is_exact(value):
        sheet.write_number(row, column, value, formats.get("number"))
    elif isinstance(value, datetime.date) and not getattr(value, "tzinfo", None) and value.year >= FIRST_YEAR:
        has_time = isinstance(value, datetime.datetime) and value.time() != datetime.time()
        sheet.write_datetime(row, column, value, formats["moment" if has_time else "day"])
    elif isinstance(value, datetime.time) and not value.tzinfo:
        sheet.write_datetime(row, column, value, formats["time"])
    elif isinstance(value, datetime.timedelta) and value.days >= 0:  # a negative one would show as ####
        sheet.write_number(row, column, value / datetime.timedelta(days=1), formats["duration"])
    elif len(text := as_written(value)) <= MAX_CELL_LENGTH:
        # XlsxWriter takes a string between these tags for XML of its own, so it is written as two runs of text.
        is_markup = text.startswith("<r>") and text.endswith("</r>")
        sheet.write_rich_string(row, column, *text[:2], text[2:]) if is_markup else sheet.write_string(
            row, column, text
        )
    else:
        raise ValueError(f"A cell in column {column + 1} has more than the {MAX_CELL_LENGTH:,} characters that fit.")


def _is_exact(number: Any) -> bool:
    if isinstance(number, decimal.Decimal) and number.is_finite():
        return abs(number) < 10**EXACT_DIGITS and decimal.Context(EXACT_DIGITS).create_decimal(number) == number
    return abs(number) < 10**EXACT_DIGITS if isinstance(number, int) else math.isfinite(number)


def write_workbook(
    frames: Iterable[pd.DataFrame],
    file: BinaryIO,
    sheet_name: str | None,
    cell_formats: Mapping[str, str | int | None] = {},
) -> None:
    """A column's own format is for its numbers and dates."""
    import xlsxwriter

    with tempfile.TemporaryDirectory() as folder:
        workbook = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        formats = {kind: workbook.add_format({"num_format": format}) for kind, format in FORMATS.items()}
        own = {
            name: dict.fromkeys([*FORMATS, "number"], workbook.add_format({"num_format": format}))
            for name, format in cell_formats.items()
            if format
        }
        sheet, row = workbook.add_worksheet(sheet_name), 0
        sheet.freeze_panes(1, 0)
        for index, frame in enumerate(frames):
            if index == 0:
                for column, (header, values) in enumerate(frame.items()):
                    # A date in too narrow a column shows as ####.
                    widest = max(map(len, map(str, [header, *values[:100]])))
                    sheet.set_column(column, column, min(widest + 2, 50))
                    _write_cell(sheet, 0, column, str(header), formats)
            styles = [own.get(str(header), formats) for header in frame]
            for cells in frame.astype(object).to_numpy(object, na_value=None).tolist():  # type: ignore[arg-type]
                if (row := row + 1) > MAX_ROWS:
                    raise ValueError(f"A sheet holds {MAX_ROWS:,} rows. Choose another format.")
                for column, value in enumerate(cells):
                    if value is not None:
                        _write_cell(sheet, row, column, value, styles[column])
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps
