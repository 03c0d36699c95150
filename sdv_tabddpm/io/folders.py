"""A folder in which each file is a table."""

from __future__ import annotations

import re
from pathlib import Path

METADATA = "metadata.json"
TABLE_FILE = re.compile(r"(.+?)\.(?:(?:csv|tsv)(?:\.gz)?|parquet|pq|xlsx|xls|ods)", re.IGNORECASE)


def _entries(folder: str | Path) -> list[Path]:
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


def table_files(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """Each table's file, and the names of the other files."""
    tables, twins, others = {}, dict[str, Path](), []
    for path in _entries(folder):
        if name := _table_name(path):
            if (twin := twins.setdefault(name.casefold(), path)) != path:
                raise ValueError(f"{twin} and {path.name} would both be the table {name!r}. Move one away.")
            tables[name] = path
        elif path.name != METADATA:
            others.append(path.name)
    return tables, others
