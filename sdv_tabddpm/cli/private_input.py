"""A command's table under --epsilon. Nothing is detected, because one row could change how all the others are read."""

from __future__ import annotations

import argparse
from typing import Any

import pandas as pd

from tabddpm_onnx.core.io.files import write_json
from tabddpm_onnx.core.io.progress import stage

from ..detect.columns import LEARNED, made_up
from ..detect.detection import as_metadata
from ..io.cells import SWAP_MARKS
from ..io.databases import read_database
from ..io.delimited import read_lines
from ..io.places import Place, place_to_read
from ..io.reading import Source
from ..io.workbooks import as_text, read_sheet
from .inputs import chosen_types
from .json_files import metadata_from, read_object

ID_PATTERN = "[1-9][0-9]{8}"


def _entry(chosen: str) -> dict[str, Any]:
    sdtype, _, format = chosen.partition(":")
    if sdtype == "id":
        return {"sdtype": sdtype, "regex_format": format or ID_PATTERN}
    if format:
        return {"sdtype": sdtype, "datetime_format": format}
    return {"sdtype": sdtype} if sdtype in LEARNED else made_up(sdtype)


def _below_header(lines: pd.DataFrame) -> pd.DataFrame:
    """The first line that holds anything is the header, and each other such line a row."""
    lines = lines.astype(object)
    lines = lines.where(lines.notna() & (lines != ""), None).dropna(how="all")  # type: ignore[call-overload]
    if lines.empty:
        raise ValueError("it is empty.")
    names = lines.iloc[0].dropna()
    return lines.iloc[1:][names.index].set_axis(names.map(as_text).tolist(), axis=1).reset_index(drop=True)


def _read_text(place: Place, arguments: argparse.Namespace) -> Source:
    lines, separator = read_lines(place.address, arguments.encoding)
    widths = lines.notna().sum(axis=1)[(lines.fillna("") != "").any(axis=1)]
    if widths.nunique() > 1:
        raise ValueError(
            f"line {widths.index[widths != widths.iloc[0]][0] + 1:,} has not as many cells as the first. With "
            "--epsilon, a file must hold a header and rows alone."
        )
    if separator == ";" and not arguments.decimal:
        raise ValueError("semicolons leave the decimal mark open. With --epsilon, pass --decimal . or --decimal ,")
    return Source(place, _below_header(lines))


def _read(place: Place, arguments: argparse.Namespace) -> Source:
    if place.is_database:
        return Source(place, *read_database(place, arguments.table, typed=False))
    if place.format == "parquet":
        return Source(place, pd.read_parquet(place.address).reset_index(drop=True))
    if place.format == "xlsx":
        sheet, name = read_sheet(place.address, arguments.sheet)
        return Source(place, _below_header(sheet), name)
    return _read_text(place, arguments)


def _with_decimal_points(cells: pd.Series) -> pd.Series:
    return pd.Series([cell.translate(SWAP_MARKS) if isinstance(cell, str) else cell for cell in cells], dtype=object)


class PrivateInput:
    def __init__(self, address: str, arguments: argparse.Namespace) -> None:
        place, is_shown = place_to_read(address), not arguments.quiet
        self.public = read_object(arguments.public) if arguments.public else None
        try:
            with stage("Reading", shown=is_shown):
                self.source = _read(place, arguments)
        except ValueError as error:
            raise ValueError(f"Cannot read {place}: {error}") from error
        self.rows = self.source.rows.rename(columns=str)
        if not self.rows.columns.is_unique:
            raise ValueError(f"{place} has the column {self.rows.columns[self.rows.columns.duplicated()][0]!r} twice.")
        with stage("Loading SDV", shown=is_shown):
            self.metadata = self._describe(arguments)
        if arguments.save_metadata:
            write_json(self.metadata.to_dict(), arguments.save_metadata)
        for name, entry in next(iter(self.metadata.tables.values())).columns.items():
            if entry["sdtype"] == "numerical" and arguments.decimal == ",":
                self.rows[name] = _with_decimal_points(self.rows[name])
            is_text = not place.is_database and place.format not in ("parquet", "xlsx")
            if is_text and entry["sdtype"] != "numerical" and self.public and isinstance(self.public.get(name), list):
                self.public[name] = [cell if cell is None else str(cell) for cell in self.public[name]]

    def _describe(self, arguments: argparse.Namespace) -> Any:
        name, table = "table", dict[str, Any](columns={})
        if arguments.metadata:
            described = metadata_from(read_object(arguments.metadata), arguments.metadata)
            [(name, table)] = described.to_dict()["tables"].items()
        table["columns"] |= {column: _entry(chosen) for column, chosen in chosen_types(arguments.types).items()}
        if unknown := [column for column in table["columns"] if column not in self.rows]:
            raise ValueError(f"The first line or the header of {self.source.place} has no column {unknown[0]!r}.")
        if untyped := [column for column in self.rows if column not in table["columns"]]:
            raise ValueError(
                "With --epsilon no type is detected from the rows. Give --metadata, or --type COLUMN=SDTYPE for "
                f"{', '.join(map(repr, untyped))}."
            )
        return as_metadata(table, name)
