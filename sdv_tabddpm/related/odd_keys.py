"""What is kept of the keys that are no plain links: trees, late keys and orphans."""

from __future__ import annotations

import numpy as np
import pandas as pd

from tabddpm_onnx.core.families.keys import ForeignKey, is_repeat, key_text, replaced, values_at
from tabddpm_onnx.core.families.late_keys import LateKey
from tabddpm_onnx.core.families.restoring import Orphans
from tabddpm_onnx.core.values.trees import Tree

from ..schema.dataset import Dataset
from ..table.crowd import COMMON, Crowd
from ..table.stand_ins import stand_ins

DEEPEST = 100  # deeper rows count as this deep
NEARLY_ALL = 0.95
MOST_STRAYS = 1_000
SURE_CHAIN = 10  # rows with a parent of their own, from which that is taken for a rule


def _nearly_equal(own: pd.Series, theirs: pd.Series, parents: np.ndarray) -> bool:
    texts = key_text(own).to_numpy()[parents >= 0], key_text(theirs).to_numpy()[parents[parents >= 0]]
    return bool(len(texts[0]) and np.equal(*texts).mean() >= NEARLY_ALL)


def _depths(parents: np.ndarray) -> np.ndarray:
    """By doubling each row's reach. Rows that lead in a circle are paired off: every other one counts as a root."""
    above = np.where(parents == np.arange(len(parents)), -1, parents)
    depths = (above >= 0).astype(np.int64)
    for _ in range(len(parents).bit_length()):
        depths, above = depths + np.append(depths, 0)[above], np.append(above, -1)[above]
    return np.where(above < 0, depths.clip(max=DEEPEST), (above >= 0).cumsum() % 2 == 0)


def tree_of(dataset: Dataset, key: ForeignKey) -> Tree:
    rows, [column] = dataset.tables[key.child], dataset.schema.own_columns(key)
    parents = key.parent_rows(rows, rows)
    depths = _depths(parents)
    below, inner = np.where(depths > 0, parents, -1), np.unique(parents[depths > 0])
    shared = [each for each in dict.fromkeys([*key.columns, *dataset.schema.pointing(key.child)]) if each != column]
    is_unique = not pd.Series(below[below >= 0]).duplicated().any() and (below >= 0).sum() >= SURE_CHAIN
    return Tree(
        column,
        key.parent_columns[key.columns.index(column)],
        bool(rows[column].hasnans)
        or bool((parents < 0).any() and not dataset.schema.column(key.child, column).is_required),
        np.bincount(depths).tolist(),
        np.bincount(depths[inner], minlength=depths.max() + 1).tolist(),
        [each for each in shared if rows[each].nunique() > 1 and _nearly_equal(rows[each], rows[each], below)],
        bool(is_unique or (column,) in dataset.schema.tables[key.child].unique_keys),
    )


def late_keys_of(dataset: Dataset) -> list[LateKey]:
    schema, tables, found, links = dataset.schema, dataset.tables, list[LateKey](), dataset.links

    def keys(name: str) -> list[str]:
        return list(dict.fromkeys([*schema.tables[name].primary_key, *schema.pointing(name)]))

    for key in schema.late_keys:
        rows, parent, own = tables[key.child], tables[key.parent], schema.own_columns(key)
        parents, earlier = key.parent_rows(rows, parent), [*links, *(each.key for each in found)]
        rivals = [each.is_set(rows) for each in earlier if each.child == key.child and each.columns == key.columns]
        unknown = {(each.child, column) for each in schema.late_keys for column in schema.own_columns(each)}
        within = [
            [ours, theirs]
            for ours in keys(key.child)
            for theirs in keys(key.parent)
            if schema.origin(key.child, ours) == schema.origin(key.parent, theirs)
            and unknown.isdisjoint([(key.child, ours), (key.parent, theirs)])
            and _nearly_equal(rows[ours], parent[theirs], parents)
        ]
        share = key.is_set(rows).sum() / max(1, (~np.any([np.zeros(len(rows), bool), *rivals], axis=0)).sum())
        found += [LateKey(key, float(share), not is_repeat(rows, key.columns).any(), within)] * bool(own and share)
    return found


def _strays(values: pd.Series, parent: pd.Series) -> list[object]:
    """Keys that no parent has. A placeholder that many rows share, such as 0 or `unknown`, names nobody."""
    is_blank = key_text(values).str.fullmatch(r"-\d+|0+|\D*") & (values.map(values.value_counts()) >= COMMON)
    codes, labels = pd.factorize(values)
    if pd.api.types.is_numeric_dtype(parent):
        made: list[object] = list(9 * 10 ** len(str(int(parent.max()))) + np.arange(len(labels)))
    else:
        made = stand_ins(labels.tolist(), codes, Crowd.of(len(values)), [*parent, *labels])
    return replaced(values_at(pd.Series(made), codes), is_blank.to_numpy(), values).tolist()


def orphans_of(dataset: Dataset) -> list[Orphans]:
    found, links = [], dataset.links
    for key in (key for key in links if key.child not in dataset.schema.references):
        rows, parent = dataset.tables[key.child], dataset.tables[key.parent]
        if (is_orphan := key.is_orphan(rows, parent)).any():
            rivals = [each for each in links if each.child == key.child and each.columns == key.columns]
            is_linked = np.any([each.parent_rows(rows, dataset.tables[each.parent]) >= 0 for each in rivals], axis=0)
            # Each of several polymorphic keys takes its share of what the earlier ones leave.
            taken = sum(
                int(each.is_orphan(rows, dataset.tables[each.parent]).sum()) for each in rivals[: rivals.index(key)]
            )
            some = rows[is_orphan].sample(min(MOST_STRAYS, int(is_orphan.sum())), random_state=0)
            pairs = () if key.is_declared else zip(key.columns, key.parent_columns, strict=True)
            strays = [_strays(some[own], parent[theirs]) for own, theirs in pairs]
            found.append(Orphans(key, float(is_orphan.sum() / ((~is_linked).sum() - taken)), strays))
    return found
