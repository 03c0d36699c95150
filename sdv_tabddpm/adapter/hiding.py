"""What SDV's metadata and a database's schema say of how labels may be hidden."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ..schema.dataset import Schema
from ..schema.entities import codes_of
from ..table.columns import Declared
from ..table.crowd import FEW_PEOPLE, Crowd
from ..table.min_count import MOST_STAND_INS


def with_hiding(
    declared: Mapping[str, Declared], frame: pd.DataFrame, crowd: Crowd, schema: Schema | None, chosen: Collection[Any]
) -> dict[str, Declared]:
    """`schema` is None under SDV's classes, whose categories are a closed list, as a `chosen` transformer's are."""
    statements = " ".join(schema.statements) if schema else ""

    def hidden(name: str, column: Declared) -> Declared:
        codes = codes_of(frame[name])
        if column.sdtype == "id" and name not in chosen:
            is_repeated = codes.max() < min(frame[name].count() / 2, MOST_STAND_INS)
            return replace(column, rare_labels="all made up") if is_repeated else replace(column, kind="generated")
        if not schema:
            return replace(column, rare_labels="kept" if crowd.size < FEW_PEOPLE else "replaced")
        if statements and all(f"'{label}'" in statements for label in frame[name].dropna().unique()):
            # The copy's own schema lists them, and would refuse any other.
            return replace(column, rare_labels="replaced" if crowd.is_shared(codes).any() else "kept")
        return replace(column, rare_labels="replaced" if name in chosen else "made up")

    if schema and len(schema.tables) > 1 and crowd.size < crowd.min_count:  # as in a table of settings
        declared = {name: replace(column, is_rough=True) for name, column in declared.items()}
    names = [name for name, column in declared.items() if column.kind == "category" and name in frame]
    return {**declared, **{name: hidden(name, declared[name]) for name in names if crowd.min_count > 1}}
