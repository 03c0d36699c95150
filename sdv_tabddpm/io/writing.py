"""Write tables to a file, a folder or a database, whole or not at all."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tabddpm_onnx.core.arguments import option
from tabddpm_onnx.core.families.keys import Tables
from tabddpm_onnx.core.io.files import (
    STANDARD_OUTPUT,
    check_writable,
    is_same_file,
    making_folder,
    replacing_all,
    write_json,
)
from tabddpm_onnx.core.io.output import CsvStyle, opened, write_rows

from ..schema.dataset import DATABASES, Dataset, Place, Schema, TableSchema, listed
from ..schema.metadata import to_metadata
from .copies import DatabaseCopy
from .folders import METADATA
from .places import format_by_content, place_to_write
from .sheets import sheet_names
from .workbooks import MAX_ROWS, write_workbook

NOT_IN_A_FILE_NAME = re.compile(r'[\\/:*?"<>|\x00-\x1f]|^[._~]')


@dataclass(frozen=True)
class FileCopy:
    place: Place
    name: str  # of the sheet
    table: TableSchema
    raw: bool

    @property
    def _sheet(self) -> str:
        return re.sub(r"[][:*?/\\']", " ", self.name)[:31]

    def check_other_sheets(self) -> None:
        """No library adds a sheet and keeps all the others' charts, pivot tables and macros."""
        if format_by_content(self.place.address) != "xlsx":
            return
        remedy = "Name another file, or move that one away"
        try:
            names = sheet_names(self.place.address)
        except ValueError as error:
            raise ValueError(f"Cannot write over {self.place}: {error} {remedy}.") from error
        if lost := [name for name in names if name.casefold() != self._sheet.casefold()]:
            raise ValueError(f"Cannot write {self.place}: its sheet(s) {listed(lost)} would be lost. {remedy}.")

    def check(self, rows: int, *sources: Dataset) -> None:
        self.check_other_sheets()
        if self.place.format == "xlsx" and rows > MAX_ROWS:
            raise ValueError(
                f"Cannot write {self.place}: a sheet holds {MAX_ROWS:,} rows, not {rows:,}. Choose another format."
            )

    def write(self, chunks: Iterable[Tables]) -> None:
        self.check_other_sheets()  # a fit may take hours
        frames, columns = (chunk[self.name] for chunk in chunks), self.table.columns
        if self.place.format != "xlsx":
            style = CsvStyle(
                (self.table.separator or ",").replace("\t", ","),
                {name: column.null_word for name, column in columns.items()},
                {name: column.spelling for name, column in columns.items() if column.spelling},
            )
            return write_rows(frames, self.place.address, self.place.format, raw=self.raw, style=style)
        with opened([self.place.address]) as [file]:
            write_workbook(frames, file, self._sheet, {name: each.cell_format for name, each in columns.items()})


@dataclass(frozen=True)
class FolderCopy:
    """SDV's metadata goes beside the tables, which cannot hold their keys."""

    folder: Path
    schema: Schema
    writing: Writing

    def _file(self, name: str) -> FileCopy:
        table = self.schema.tables[name]
        own = "tsv" if table.separator == "\t" else table.format if table.format in ("parquet", "xlsx") else "csv"
        format = self.writing.format or own
        return FileCopy(Place(str(self.folder / f"{name}.{format}"), format), name, table, self.writing.raw)

    @property
    def _paths(self) -> list[str]:
        return [*(self._file(name).place.address for name in self.schema.tables), str(self.folder / METADATA)]

    def check(self, rows: int, *sources: Dataset) -> None:
        if any(each.place.file and is_same_file(self.folder, each.place.file) for each in sources):
            raise ValueError(f"Cannot write {self.folder}: it is what is read. Name another folder.")
        if self.folder.exists() and not self.folder.is_dir():
            raise ValueError(f"Cannot write the folder {self.folder}: a file has that name.")
        for name in filter(NOT_IN_A_FILE_NAME.search, self.schema.tables):
            raise ValueError(f"Cannot write {self.folder}: no file can be named after the table {name!r}.")
        for name in self.schema.tables:
            self._file(name).check_other_sheets()
        files = self._paths
        if not self.writing.replace and (present := [Path(file).name for file in files if os.path.lexists(file)]):
            remedy = f"Pass {option('replace', True)} to replace them"
            raise ValueError(f"{self.folder} has {', '.join(present)} already. {remedy}.")
        for path in files if self.folder.exists() else [str(self.folder)]:
            check_writable(path)

    def write(self, chunks: Iterable[Tables]) -> None:
        """No file appears until all are whole."""
        self.check(0)
        chunks = list(chunks) if len(self.schema.tables) > 1 else chunks
        with making_folder(self.folder), replacing_all(self._paths) as [*scratches, metadata]:
            for file, scratch in zip(map(self._file, self.schema.tables), scratches, strict=True):
                replace(file, place=Place(str(scratch), file.place.format)).write(chunks)
            write_json(to_metadata(self.schema), metadata)


@dataclass(frozen=True)
class Writing:
    output: str
    format: str | None = None
    output_table: str | None = None
    replace: bool = False
    raw: bool = False  # CSV cells that look like formulas are left so

    def place(self, schema: Schema) -> Place:
        output, is_related = self.output, len(schema.tables) > 1
        is_of_files = is_related or not (schema.lone_name or schema.engine)
        is_folder = os.path.isdir(output) or output.endswith(("/", os.sep)) or (is_of_files and not Path(output).suffix)
        if is_folder and "://" not in output and self.format not in DATABASES and output != STANDARD_OUTPUT:
            return Place(output, "folder")
        place = place_to_write(output, self.format)
        if is_related and not place.is_database:
            raise ValueError(
                f"Related tables cannot go to {place}, which holds one. Name a database or a folder, such as copy.db "
                f"or copy/, or read one table with {option('table')}."
            )
        if self.replace and not place.is_database:
            raise ValueError(f"{option('replace', True)} is for a database or a folder. A file is replaced without it.")
        return place

    def _names(self, schema: Schema) -> dict[str, str]:
        return {name: self.output_table or schema.lone_name or name for name in schema.tables}

    def _copy(self, schema: Schema) -> FileCopy | FolderCopy | DatabaseCopy:
        place = self.place(schema)
        for name, new_name in self._names(schema).items():
            if new_name != name:
                schema = schema.alone(name, new_name)
                # An index's name is the whole database's, and the real table may be in it.
                indexes = [(f"{new_name} {index}"[-60:], *rest) for index, *rest in schema.tables[new_name].indexes]
                schema.tables[new_name] = replace(schema.tables[new_name], indexes=indexes)  # type: ignore[arg-type]
        if place.is_database:
            return DatabaseCopy(place, schema, self.replace)
        if place.format == "folder":
            return FolderCopy(Path(self.output), schema, self)
        return FileCopy(place, *next(iter(schema.tables.items())), self.raw)

    def check(self, schema: Schema, rows: int, *sources: Dataset) -> None:
        """Refuse what could not be written, before the rows are made. The `sources` are never written over."""
        self._copy(schema).check(rows, *sources)

    def write(self, schema: Schema, chunks: Iterable[Tables]) -> None:
        """There is at least one chunk, which may be empty."""
        names = self._names(schema)
        self._copy(schema).write(
            {names[name]: rows.rename(columns=str) for name, rows in each.items()} for each in chunks
        )
