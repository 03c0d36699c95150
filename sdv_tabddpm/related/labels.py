"""The labels of a table's parents, which its text may lean to as it does to its own."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from tabddpm_onnx.core.families.database import at
from tabddpm_onnx.core.families.keys import ForeignKey, Tables
from tabddpm_onnx.core.values.leans import of_parent

from ..table.crowd import COMMON
from .links import parent_positions


def labels_of_parents(
    keys: Iterable[ForeignKey], tables: Tables, entries: Mapping[str, Mapping[str, Any]], kept: Collection[str]
) -> dict[str, pd.Series]:
    """For each row of the keys' child. A label that few parents have is left out, unless their table is `kept`."""
    labels = {}
    for key in keys:
        positions, least = parent_positions(key, tables), 1 if key.parent in kept else COMMON
        for name in (name for name, entry in entries[key.parent].items() if entry["sdtype"] == "categorical"):
            values = tables[key.parent][name].astype(object)
            if pd.api.types.infer_dtype(values) == "string":
                common = values.where(values.map(values.value_counts()) >= least)
                labels[of_parent(key.columns[0], name)] = pd.Series(at(common.to_numpy(), positions), dtype=object)
    return labels
