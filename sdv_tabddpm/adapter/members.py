"""One of several related tables, as a synthesizer of its own, so that constraints and transformers work as ever."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.cells import Request
from tabddpm_onnx.core.drawing.completion import complete
from tabddpm_onnx.core.drawing.described import DescribedPipeline
from tabddpm_onnx.core.families.turns import Drawer

from ..model.fitted_table import FittedTable
from ..table.crowd import crowd_of
from ..table.preparation import Processed
from .description import describe_table
from .pipeline import SdvPipeline, plain_rows
from .rows import RowSynthesizer
from .transformers import sources_of
from .versions import as_sdv_takes


def without_links(table: dict[str, Any], foreign_keys: Collection[str]) -> dict[str, Any]:
    """A table's metadata, in which nothing is learned of its foreign keys but their dtypes."""
    unlinked = table | {"columns": table["columns"] | {key: {"sdtype": "unknown", "pii": True} for key in foreign_keys}}
    return {name: value for name, value in unlinked.items() if name != "primary_key" or value not in list(foreign_keys)}


def to_learn(member: RowSynthesizer, frame: pd.DataFrame) -> tuple[Processed, pd.DataFrame]:
    """From what its `preprocess` gave. Also the plain rows, without generated columns."""
    assert member._column_set is not None
    frame = frame.reset_index(drop=True)
    plain = plain_rows(member, frame).reindex(frame.index)
    sources = sources_of(member._data_processor)
    crowd = crowd_of(frame, member._crowd)
    return Processed(member._column_set, frame, sources, lambda: plain, member.enforce_rounding, crowd=crowd), plain


def adopt(member: RowSynthesizer, table: FittedTable, frame: pd.DataFrame) -> None:
    """In place of its own fit."""
    member._adopt(table, as_sdv_takes(frame, member.metadata))


def _described(member: RowSynthesizer) -> DescribedPipeline | None:
    """RDT takes milliseconds for each column of each call, and there is a call for each turn of siblings."""
    if member._chosen_transformers:
        return None
    try:
        return DescribedPipeline(describe_table(member))
    except ValueError:  # only SDV can run what cannot be exported
        return None


def drawer_of(
    member: RowSynthesizer, chooser: FittedTable | None, random: np.random.Generator, attempts: int
) -> Drawer:
    """Its networks draw from `random`, so that no two tables get the same noise."""
    table, of_sdv, described = member._table(), SdvPipeline(member), _described(member)
    chosen = chooser and DescribedPipeline(chooser.describe())
    member._random_state_set = True
    for each in filter(None, (table, chooser)):
        each.random, each.options = np.random.default_rng(random.integers(2**63)), table.options

    def rows(request: Request) -> pd.DataFrame:
        if described:
            return complete(described, request, table.draw, attempts).rows
        return member._complete(of_sdv, request, attempts).rows

    def parent_traits(request: Request) -> pd.DataFrame:
        return complete(chosen, request, chooser.draw).rows if chooser and chosen else pd.DataFrame()

    return Drawer(described or of_sdv, rows, parent_traits, lambda name, count: of_sdv.generate(count, [name])[name])
