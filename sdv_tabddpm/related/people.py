"""The people behind each row of related tables, through the keys."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabddpm_onnx.core.families.database import NO_PARENT
from tabddpm_onnx.core.families.keys import ForeignKey, Tables

from ..table.crowd import FEW_PEOPLE, Pairs
from .links import main_first, parents_first


class Behind(NamedTuple):
    origin: str  # the table whose rows are the people
    pairs: Pairs
    is_shared: bool = False  # they are its children's, as a product's are its buyers


def _through(links: Pairs, behind: Pairs) -> Pairs:
    """`links` pair rows with those of another table, and `behind` pairs those with people."""
    ends = pd.DataFrame({"row": links[0], "other": links[1]})
    ends = ends[(ends != NO_PARENT).all(axis=1)]
    pairs = ends.merge(pd.DataFrame({"other": behind[0], "person": behind[1]}))[["row", "person"]].drop_duplicates()
    return pairs["row"].to_numpy(), pairs["person"].to_numpy()


def people_of(
    tables: Tables,
    keys: Sequence[ForeignKey],
    people: Collection[str],
    detailed: Collection[str],
    things: Collection[str],
) -> dict[str, Behind]:
    """A table that is left out has a person in each row.

    Tables of `people` have their own. Other rows have their parents' people, also where they repeat personal details,
    as an invoice does an address. Without such parents, a `detailed` table has its own; so has a root that is no
    catalogue, unless there are many other people. A catalogue has its children's, as a product has its buyers.
    """
    order, parents = (
        parents_first(tables, keys),
        {key: key.parent_rows(tables[key.child], tables[key.parent]) for key in keys},
    )
    personal = {*people, *detailed}
    has_many = any(len(tables[name]) >= FEW_PEOPLE for name in personal)
    found: dict[str, Behind] = {}

    def rank(origin: str) -> tuple[bool, bool]:
        """Few are rather the staff who serve the people."""
        return len(tables[origin]) >= FEW_PEOPLE and origin in personal, len(tables[origin]) >= FEW_PEOPLE

    own_keys = {name: main_first([key for key in keys if key.child == name], tables, things) for name in order}
    mains = {each[0].parent for each in own_keys.values() if each}
    for name in order:
        rows, above = np.arange(len(tables[name])), [key for key in own_keys[name] if key.parent in found]
        if name in things and name not in personal and any(key.parent == name for key in keys):
            continue
        above = [key for key in above if name not in personal or found[key.parent].origin in personal]
        is_root = len(rows) >= FEW_PEOPLE and name in mains and not has_many
        if above and name not in people:
            key = max(above, key=lambda key: rank(found[key.parent].origin))
            found[name] = Behind(found[key.parent].origin, _through((rows, parents[key]), found[key.parent].pairs))
        elif name in personal or is_root or all(key.parent != name for key in keys):
            found[name] = Behind(name, (rows, rows))
    for name in (name for name in reversed(order) if name not in found):
        if below := [key for key in keys if key.parent == name and key.child in found]:
            origin = max((found[key.child].origin for key in below), key=lambda each: (rank(each), len(tables[each])))
            parts = [
                _through((parents[key], np.arange(len(parents[key]))), found[key.child].pairs)
                for key in below
                if found[key.child].origin == origin
            ]
            rows, behind = (np.concatenate(side) for side in zip(*parts, strict=True))
            found[name] = Behind(origin, (rows, behind), is_shared=True)
    return found
