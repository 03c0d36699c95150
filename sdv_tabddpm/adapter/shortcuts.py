"""Work of SDV's and RDT's that changes nothing for us, and would take most of a wide table's time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

VALID_KINDS = {"numerical": "iuf", "datetime": "M", "boolean": "b"}  # of dtypes that can hold no invalid value


@contextmanager
def overriding(target: Any, **methods: Any) -> Iterator[None]:
    """On this one object, and gone before it can be pickled."""
    vars(target).update(methods)
    try:
        yield
    finally:
        for name in methods:
            vars(target).pop(name, None)


@contextmanager
def trusting_dtypes(metadata: Any) -> Iterator[None]:
    """SDV validates cell by cell, which takes over a second for each column of timestamps."""
    [table] = metadata.tables.values()
    check_cells = table._get_invalid_column_values

    def invalid_values(column: pd.Series, is_valid: Any) -> Any:
        is_trusted = column.dtype.kind in VALID_KINDS.get(table.columns[column.name]["sdtype"], "")
        return set() if is_trusted else check_cells(column, is_valid)

    with overriding(table, _get_invalid_column_values=invalid_values):
        yield
