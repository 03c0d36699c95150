"""From the user's frame to the plain one that SDV's constraints and transformers get."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sdv.errors import InvalidDataError

from tabddpm_onnx._columns import Column

from .columns import find_forms, to_plain, with_contents
from .constraints import columns_of
from .guards import check_contents, with_text_names
from .pipeline import as_constraint
from .rare import hide_rare


@dataclass(frozen=True)
class Prepared:
    plain: pd.DataFrame
    columns: dict[str, Column]


def prepare(
    frame: pd.DataFrame, table: Any, chosen: Mapping[Any, Any], constraints: list[Any], min_count: int | None
) -> Prepared:
    """`table` is the metadata, which the frame has been validated against."""
    named = with_text_names(frame)
    try:
        columns = find_forms(named, list(frame.columns), table, chosen)
        plain = to_plain(named, columns)
        if min_count:
            # A programmed constraint may read any column, but ties no categories together that we know of.
            groups = [columns_of(constraint) for constraint in constraints]
            constrained = [group for group in groups if group] + [[name] for name in columns if None in groups]
            plain = hide_rare(plain, columns, min_count, constrained)
    except ValueError as error:
        raise InvalidDataError([str(error)]) from error
    columns = {
        name: with_contents(column, plain[name], table.columns[name]["sdtype"], hide_unused=bool(min_count))
        for name, column in columns.items()
    }
    check_contents(plain, columns)
    return Prepared(plain, columns)


def find_rewritten(prepared: Prepared, constrained: pd.DataFrame, chained: list[Any]) -> tuple[list[str], list[str]]:
    """The columns that constraints drop or change, and those of them that the model needs a copy of."""
    rewritten = [
        name
        for name, column in prepared.columns.items()
        if chained
        and column.kind != "generated"
        and not (name in constrained and constrained[name].equals(prepared.plain[name]))
    ]
    carried = {name for constraint in chained for name in as_constraint(constraint).carried()}
    return rewritten, [name for name in rewritten if name not in carried or prepared.columns[name].nullable]
