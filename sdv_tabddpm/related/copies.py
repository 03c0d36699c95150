"""Find the labels and made-up columns that repeat an ancestor's. Rules find such numbers and dates."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from tabddpm_onnx.core.families.copies import SAME, Copy, spelled
from tabddpm_onnx.core.families.keys import ForeignKey

from ..schema.dataset import LEARNED, Dataset
from .links import MAX_PATHS

LONGEST_PATH, JUDGED_ROWS, FEWEST_ROWS = 3, 5_000, 3
OF_MADE_UP, OF_LABELS = 0.2, 0.5  # of the values are the ancestor's. A made-up one would else follow nothing
BEYOND_CHANCE = 0.5  # of the way from chance to all rows
STRANGE = 0.05  # of the rows may have a label that no ancestor has: a copy's exceptions cannot


def _paths(dataset: Dataset, name: str) -> Iterator[list[ForeignKey]]:
    links = dataset.links
    pending = deque([key] for key in links if key.child == name)
    for _ in range(MAX_PATHS):
        if pending:
            yield (path := pending.popleft())
            pending.extend([*path, key] for key in links if key.child == path[-1].parent and len(path) < LONGEST_PATH)


def _texts(dataset: Dataset, name: str) -> list[str]:
    entries = dataset.schema.entries(name)
    return [
        each for each in entries if entries[each]["sdtype"] == "categorical" or entries[each]["sdtype"] not in LEARNED
    ]


def _share(own: pd.Series, source: pd.Series, theirs: np.ndarray, *, is_made_up: bool) -> float:
    """Of the values that are the ancestor's; 0 if that is no evidence. `theirs` are the ancestors' rows."""
    is_given = own.notna().to_numpy() & (theirs >= 0)
    cells, copied = own[is_given].to_numpy(), source.to_numpy()[theirs[is_given]]
    if len(cells) < FEWEST_ROWS or (share := float((cells == copied).mean())) < (
        OF_MADE_UP if is_made_up else OF_LABELS
    ):
        return 0.0
    shares = [pd.Series(each).value_counts(normalize=True) for each in (cells, copied)]
    chance = float((shares[0] * shares[1]).sum())
    if is_made_up:
        return share * (share > 2 * chance or share == 1)
    return share * (
        share > chance + BEYOND_CHANCE * (1 - chance) and pd.Series(cells).isin(source).mean() >= 1 - STRANGE
    )


def find_copies(dataset: Dataset) -> list[Copy]:
    schema, tables, found = dataset.schema, dataset.tables, list[Copy]()

    @cache
    def texts(name: str, column: str) -> pd.Series:
        return spelled(values := tables[name][column]).where(values.notna())

    for name, rows in tables.items():
        keys = {each for key in schema.tables[name].unique_keys[:1] for each in key}
        keys |= {each for key in schema.foreign_keys if key.parent == name for each in key.parent_columns}
        keys |= {key.when[0] for key in schema.keys_of(name) if key.when}
        own = [each for each in _texts(dataset, name) if each not in keys and not schema.column(name, each).is_chosen]
        judged, best = slice(None, None, 1 + len(rows) // JUDGED_ROWS), dict[str, Copy]()
        for path in _paths(dataset, name) if own else ():
            ancestor, theirs = path[-1].parent, Copy("", path, "", 0).ancestors(rows[judged], tables)
            for source in _texts(dataset, ancestor):
                is_made_up = schema.column(ancestor, source).entry["sdtype"] not in LEARNED
                if source in schema.tables[ancestor].primary_key and pd.api.types.is_numeric_dtype(
                    tables[ancestor][source]
                ):
                    continue  # small numbers meet by chance
                for column in own:
                    share = _share(texts(name, column)[judged], texts(ancestor, source), theirs, is_made_up=is_made_up)
                    if share > (best[column].share if column in best else 0):
                        best[column] = Copy(column, path, source, share)
        found += [replace(each, share=float((each.states(rows, tables) == SAME).mean())) for each in best.values()]
    return found
