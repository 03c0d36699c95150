"""A table of sequences is two related tables: one row of context for each sequence, and its other columns."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import pandas as pd


def context_table(name: str) -> str:
    return f"context of {name}"


def joined(tables: Mapping[str, pd.DataFrame], name: str, key: str, headers: Sequence[Hashable]) -> pd.DataFrame:
    """With the real table's `headers`, in their order."""
    rows, context = tables[name], tables[context_table(name)]
    beside = context.take(pd.Index(context[key]).get_indexer(pd.Index(rows[key]))).set_axis(rows.index)
    return pd.DataFrame({header: (beside if str(header) in beside else rows)[str(header)] for header in headers})
