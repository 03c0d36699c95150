"""Write rows to any place, whole or not at all."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd

from tabddpm_onnx.core.io.files import is_same_file
from tabddpm_onnx.core.io.output import opened, write_rows

from .databases import check_database, server_url, write_database
from .places import Place
from .reading import Source
from .workbooks import MAX_ROWS, write_workbook

DEFAULT_TABLE = "synthetic"


@dataclass(frozen=True)
class Destination:
    place: Place
    name: str | None = None  # of the table or sheet
    replace: bool = False  # a table of that name
    raw: bool = False  # CSV cells that look like formulas are left so

    @property
    def table(self) -> str:
        return self.name or DEFAULT_TABLE

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"Cannot write {self.place}: {error}") from error

    def _may_be(self, source: Source) -> bool:
        """One server has many addresses, so the names of the database and the table decide."""
        if not source.place.is_database or self.table.casefold() != str(source.name).casefold():
            return False
        if self.place.file and source.place.file:
            return is_same_file(self.place.file, source.place.file)
        if self.place.file or source.place.file:
            return False
        databases = {server_url(place).database for place in (self.place, source.place)}
        return self.replace and (len(databases) == 1 or not all(databases))

    def check(self, rows: int, sources: Iterable[Source] = ()) -> None:
        """Refuse what could not be written, before the rows are made."""
        with self._named_in_errors():
            if self.place.format == "xlsx" and rows > MAX_ROWS:
                raise ValueError(f"a sheet holds {MAX_ROWS:,} rows, not {rows:,}. Choose another format.")
            if self.place.is_database:
                if any(map(self._may_be, sources)):
                    raise ValueError(f"{self.table!r} is the table that is read. Name another with --output-table.")
                check_database(self.place, self.table, replace=self.replace)

    def write(self, frames: Iterable[pd.DataFrame]) -> None:
        """`frames` holds at least one frame, which may be empty."""
        if self.place.is_database:
            with self._named_in_errors():
                write_database(frames, self.place, self.table, replace=self.replace)
        elif self.place.format == "xlsx":
            with opened(self.place.address) as file:
                write_workbook(frames, file, re.sub(r"[][:*?/\\']", " ", self.table)[:31])
        else:
            write_rows(frames, self.place.address, self.place.format, raw=self.raw)
