"""The people behind each row of related tables, through the keys."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from tabddpm_onnx.core.families.database import NO_PARENT
from tabddpm_onnx.core.families.keys import ForeignKey, Tables

from ..table.crowd import FEW_PEOPLE, Pairs
from .links import main_first, parent_positions, parents_first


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
) -> dict[str, Pairs]:
    """A table that is left out has a person in each row.

    Tables of `people` have their own. Other rows have their parents' people, also where they repeat personal details,
    as an invoice does an address. Without such parents, a `detailed` table has its own; so has a root that is no
    catalogue, unless there are many other people. A catalogue has its children's, as a product has its buyers.
    """
    order, parents = parents_first(tables, keys), {key: parent_positions(key, tables) for key in keys}
    personal = {*people, *detailed}
    has_many = any(len(tables[name]) >= FEW_PEOPLE for name in personal)
    found: dict[str, tuple[str, Pairs]] = {}  # whose people, and which

    def rank(origin: str) -> tuple[bool, bool]:
        """Few are rather the staff who serve the people."""
        return len(tables[origin]) >= FEW_PEOPLE and origin in personal, len(tables[origin]) >= FEW_PEOPLE

    own_keys = {name: main_first([key for key in keys if key.child == name], tables, things) for name in order}
    mains = {each[0].parent for each in own_keys.values() if each}
    for name in order:
        rows, above = np.arange(len(tables[name])), [key for key in own_keys[name] if key.parent in found]
        if name in things and name not in personal:
            continue
        above = [key for key in above if name not in personal or found[key.parent][0] in personal]
        is_root = len(rows) >= FEW_PEOPLE and name in mains and not has_many
        if above and name not in people:
            key = max(above, key=lambda key: rank(found[key.parent][0]))
            found[name] = found[key.parent][0], _through((rows, parents[key]), found[key.parent][1])
        elif name in personal or is_root or all(key.parent != name for key in keys):
            found[name] = name, (rows, rows)
    for name in (name for name in reversed(order) if name not in found):
        if below := [key for key in keys if key.parent == name and key.child in found]:
            origin = max((found[key.child][0] for key in below), key=lambda each: (rank(each), len(tables[each])))
            parts = [
                _through((parents[key], np.arange(len(parents[key]))), found[key.child][1])
                for key in below
                if found[key.child][0] == origin
            ]
            found[name] = (
                origin,
                (np.concatenate([each[0] for each in parts]), np.concatenate([each[1] for each in parts])),
            )
    return {name: pairs for name, (_, pairs) in found.items()}
