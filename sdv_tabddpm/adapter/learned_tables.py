"""The user's related tables, as a synthesizer that `fit` made learns them. Any other learns them as they are."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.families.keys import Tables, key_index

from ..detect.catalogues import people_in
from ..related.pointers import with_pointers
from ..schema.dataset import Dataset, Place
from ..table.crowd import COMMON
from ..values.catalogues import with_masked_catalogues


def _dataset(related: Any, tables: Tables) -> Dataset:
    schema = related._dataset_schema
    named = {
        name: tables[name].rename(columns=str).reset_index(drop=True)
        if name in tables
        else pd.DataFrame(columns=list(table.columns))
        for name, table in schema.tables.items()
    }
    return Dataset(named, schema, Place("the frames", "frame")).with_shared_ids()


def of_user(related: Any, tables: Tables) -> Dataset:
    """With the tables that ids imply, and without what too few people have of the catalogues."""
    dataset = _dataset(related, tables)
    people = {name: each.pairs for name, each in people_in(dataset).items()}
    return with_masked_catalogues(dataset, people, related._options.get("min_count") or COMMON)


def learned_metadata(related: Any) -> Any:
    return related._original_metadata if getattr(related, "_restoration", None) else related.get_metadata()


def as_learned(related: Any, tables: Tables, beside: Tables | None = None) -> Tables:
    """Held-out tables may point at rows of those that they were held out `beside`."""
    if not (restoration := getattr(related, "_restoration", None)):
        return tables
    own = _dataset(related, tables).tables
    if beside is None:
        return with_pointers(own, restoration)
    # Each side looks at its own rows first. Those that both have, such as products, get one number.
    others, numbers = _dataset(related, beside).tables, {}
    for name, rows in own.items():
        theirs = key_index(others[name], columns := tuple(map(str, rows)))
        firsts = np.flatnonzero(~theirs.duplicated())
        twins = np.append(firsts, -1)[theirs[firsts].get_indexer(key_index(rows, columns))]
        numbers[name] = np.append(
            np.where(twins < 0, len(theirs) + np.arange(len(rows)), twins), np.arange(len(theirs))
        )
    both = with_pointers(
        {name: pd.concat([own[name], others[name]], ignore_index=True) for name in own}, restoration, numbers
    )
    return {name: rows[: len(own[name])] for name, rows in both.items()}
