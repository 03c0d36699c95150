"""A folder in which each file is a table."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tabddpm_onnx.core.io.files import check_writable, is_same_file, write_json

from ..table.foreign_keys import Tables
from .column_types import ColumnType, type_of_values
from .places import Place
from .reading import Reading, read_table
from .schemas import ColumnSchema, RelatedSource, Schema, TableSchema
from .writing import Destination

METADATA = "metadata.json"
TABLE_FILE = re.compile(r"(.+?)\.(?:(?:csv|tsv)(?:\.gz)?|parquet|pq|xlsx|xls|ods)", re.IGNORECASE)
NOT_IN_A_FILE_NAME = re.compile(r'[\\/:*?"<>|\x00-\x1f]|^[._~]')


def _entries(folder: str) -> list[Path]:
    """Without what systems and spreadsheets leave behind."""
    return sorted(path for path in Path(folder).iterdir() if not path.name.startswith((".", "~$", "_SUCCESS", "__")))


def _table_name(path: Path) -> str | None:
    if found := TABLE_FILE.fullmatch(path.name):
        return found[1]
    return path.name if path.is_dir() and "=" not in path.name and any(path.glob("*.parquet")) else None


def holds_tables(folder: str) -> bool:
    """A folder of Parquet files is one table in parts, if they have the same columns or are numbered."""
    from pyarrow import dataset

    files = [path for path in _entries(folder) if _table_name(path)]
    if any(path.is_file() and path.suffix.lower() not in (".parquet", ".pq") for path in files):
        return True
    if len({re.sub(r"\d.*", "", path.name) for path in files}) < 2:
        return False
    return len({tuple(dataset.dataset(path).schema.names) for path in files}) > 1


def read_folder(folder: str, reading_of: Callable[[str], Reading], only: Collection[str] | None) -> RelatedSource:
    source, files = RelatedSource(Place(folder, "folder"), Schema({}), {}), dict[str, Path]()
    for path in _entries(folder):
        if (name := _table_name(path)) and (only is None or name in only):
            if (twin := files.setdefault(name.casefold(), path)) != path:
                raise ValueError(f"{twin} and {path.name} would both be the table {name!r}. Move one away.")
            read = read_table(str(path), reading_of(name))
            rows = source.tables[name] = read.rows.rename(columns=str)
            source.formats[name] = "tsv" if ".tsv" in path.name.lower() else read.place.format
            columns = {str(each): ColumnSchema(type_of_values(rows[each], ColumnType())) for each in rows}
            source.schema.tables[name] = TableSchema(columns)
        elif path.name != METADATA:
            source.schema.others.append(path.name)
    return source


@dataclass(frozen=True)
class FolderCopy:
    folder: Path
    source: RelatedSource
    replace: bool
    metadata: Mapping[str, Any]  # goes beside the tables, which cannot hold their keys
    format: str | None = None  # by default each table's own, or CSV
    raw: bool = False

    def _destination(self, name: str, folder: Path) -> Destination:
        format = self.format or self.source.formats.get(name, "csv")
        return Destination(Place(str(folder / f"{name}.{format}"), format), name, raw=self.raw)

    def check(self, *others: RelatedSource) -> None:
        if any(each.place.file and is_same_file(self.folder, each.place.file) for each in (self.source, *others)):
            raise ValueError(f"Cannot write {self.folder}: it is what is read. Name another folder.")
        if self.folder.exists() and not self.folder.is_dir():
            raise ValueError(f"Cannot write the folder {self.folder}: a file has that name.")
        for name in filter(NOT_IN_A_FILE_NAME.search, self.source.tables):
            raise ValueError(f"Cannot write {self.folder}: no file can be named after the table {name!r}.")
        files = [self._destination(name, self.folder).place.address for name in self.source.tables]
        files.append(str(self.folder / METADATA))
        if not self.replace and (present := [os.path.basename(file) for file in files if os.path.lexists(file)]):
            raise ValueError(f"{self.folder} has {', '.join(present)} already. Pass --replace to replace them.")
        for path in files if self.folder.exists() else [str(self.folder)]:
            check_writable(path)

    def write(self, tables: Tables) -> dict[str, pd.DataFrame]:
        """No file appears until all are whole."""
        self.check()
        is_new = not self.folder.exists()
        with tempfile.TemporaryDirectory(".partial", ".", self.folder.parent if is_new else self.folder) as scratch:
            (made := Path(scratch, "tables")).mkdir()
            for name, rows in tables.items():
                self._destination(name, self.folder).check(len(rows))
                self._destination(name, made).write([rows])
            write_json(self.metadata, made / METADATA)
            for path in [made] if is_new else list(made.iterdir()):
                path.replace(self.folder if is_new else self.folder / path.name)
        return dict(tables)
