"""Reference tables, whose real rows are stored and given out as they are."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..columns.column import NO_WORD, Column, as_series, object_array
from ..columns.layout import Layout
from ..drawing.pipeline import Pipeline, word_flag
from ..formats.records import COLUMN, Data
from .database import ROW, LinkedRows, Parents, floats_of
from .plan import TablePlan


def write_kept(table: TablePlan, rows: LinkedRows, columns: Mapping[str, Column]) -> Data:
    """`columns` are the user's."""
    cells = rows.plain[list(columns)].astype(object)
    words = [
        [name, rows.plain[name].fillna(NO_WORD).tolist()] for name in map(word_flag, columns) if name in rows.plain
    ]
    return {
        "columns": [COLUMN.write(column) for column in columns.values()],
        "cells": [np.where(values.isna(), np.array(None), values).tolist() for _, values in cells.items()],
        "words": words,
        "counts": [[name, values.tolist()] for name, values in rows.floats.items() if name not in {*columns, ROW}],
        "parents": [rows.parents[link.column].tolist() for link in table.links],
    }


def read_kept(table: TablePlan, data: Data) -> tuple[LinkedRows, pd.DataFrame]:
    """Also as the user gets them."""
    pipeline = Pipeline(list(map(COLUMN.read, data["columns"])), Layout([]), [], [], [], None)
    cells = {name: as_series(object_array(each)) for name, each in zip(pipeline.columns, data["cells"], strict=True)}
    typed = {
        name: values.infer_objects() for name, values in cells.items() if pipeline.columns[name].kind != "generated"
    }
    plain = pipeline.snap(pd.DataFrame(cells | typed)).assign(**dict(data.get("words", ())))
    floats = floats_of(plain, pipeline.columns) | {name: np.array(values) for name, values in data["counts"]}
    parents: Parents = {link.column: np.array(each) for link, each in zip(table.links, data["parents"], strict=True)}
    return LinkedRows(plain, floats | {ROW: np.arange(len(plain), dtype=float)}, parents), pipeline.restore(plain)
