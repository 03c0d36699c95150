"""From relationships and real keys to each table's main parent, and the rules that its other keys keep."""

from __future__ import annotations

import graphlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Positions
from tabddpm_onnx.core.drawing.pipeline import of_family
from tabddpm_onnx.core.families.database import NO_PARENT, Database, Parents
from tabddpm_onnx.core.families.keys import ForeignKey, Tables
from tabddpm_onnx.core.families.plan import KeyPath, Link, TablePlan

from ..table.guards import TableError

MAX_PATHS = 64  # from one table, the shortest first
SHOWN = 5  # keys in a message
MEETING = 0.99  # of the rows, for two paths to be taken as one
FEWEST_KEEPERS = 6  # parents that would have children of several ancestors by chance
FOLLOWED, BEYOND_CHANCE, FEWEST_LEADERS = 0.5, 0.1, 10  # of so many parents have children that share another


def parents_first(names: Iterable[str], keys: Iterable[ForeignKey]) -> list[str]:
    """Refuses a cycle, and names its keys."""
    between = {(key.parent, key.child): key for key in keys}
    sorter = graphlib.TopologicalSorter({name: [above for above, below in between if below == name] for name in names})
    try:
        return list(sorter.static_order())
    except graphlib.CycleError as error:
        cycle = ", ".join(str(between[pair]) for pair in pairwise(error.args[1]))
        raise TableError(f"These keys form a cycle: {cycle}.") from None


def parent_positions(key: ForeignKey, tables: Tables) -> Positions:
    """Refuses orphans, and a parent's key that does not name one row."""
    child, [foreign_key], parent, [parent_key] = key.child, key.columns, key.parent, key.parent_columns
    keys, wanted = pd.Index(tables[parent][parent_key].to_numpy(object)), tables[child][foreign_key]
    if keys.hasnans or not keys.is_unique:
        cause = "a null" if keys.hasnans else f"{keys[keys.duplicated()][0]!r} twice"
        raise TableError(f"Column {parent_key!r} is the key of table {parent!r}, but it holds {cause}.")
    positions = key.parent_rows(tables[child], tables[parent]).astype(np.int64)
    if len(orphans := wanted[(positions == NO_PARENT) & wanted.notna().to_numpy()]):
        raise TableError(
            f"Table {child!r} has {len(orphans):,} orphan rows: their {foreign_key!r} is no {parent_key!r} of table "
            f"{parent!r}. The first are {orphans.drop_duplicates().tolist()[:SHOWN]}. "
            "`sdv.utils.drop_unknown_references` removes such rows."
        )
    return positions


def _never_repeats(*keys: Positions) -> bool:
    rows = pd.DataFrame(np.column_stack(keys))
    return not rows[(rows != NO_PARENT).all(axis=1)].duplicated().any()


def main_first(keys: Iterable[ForeignKey], tables: Tables, kept: Collection[str]) -> list[ForeignKey]:
    """The main parent is the largest that is drawn, so that families are small. A one-to-one parent comes first."""

    def rank(key: ForeignKey) -> tuple[bool, bool, int, int]:
        nulls = int((~key.is_set(rows := tables[key.child])).sum())
        return key.parent in kept, bool(nulls or rows.duplicated(key.columns).any()), -len(tables[key.parent]), nulls

    return sorted(keys, key=rank)


def linked(
    name: str,
    keys: Sequence[ForeignKey],
    parents: Parents,
    tables: Tables,
    kept: Collection[str],
    mains: Collection[str] | None = None,
) -> TablePlan:
    """`keys` are the table's own. Its main parent is one of `mains`, if those are named."""
    links, rows = [], len(tables[name])
    mains = tables.keys() - kept if mains is None else mains
    for key in sorted(main_first(keys, tables, kept), key=lambda key: key.parent not in mains):
        if name in kept and key.parent not in kept:
            raise TableError(f"Reference table {name!r} refers to {key.parent!r}, which must then be one too.")
        has_twin, [column] = sum(other.parent == key.parent for other in keys) > 1, key.columns
        count = of_family(f"number of {name}" + f" by {column}" * has_twin)
        links.append(Link(name, key.columns, key.parent, key.parent_columns, count, _never_repeats(parents[column])))
    if not links or links[0].parent not in mains:
        return TablePlan(name, rows, name in kept, others=links)
    null_share = float((parents[links[0].column] == NO_PARENT).mean())
    return TablePlan(name, rows, main=links[0], others=links[1:], null_share=null_share)


def paths_from(database: Database, name: str) -> Iterator[tuple[KeyPath, str, Positions]]:
    """Each path with the table that it leads to, and the rows there."""
    pending = deque([link.column] for link in database.plan[name].links)
    for _ in range(MAX_PATHS):
        if not pending:
            return
        ancestor, positions = database.follow(name, database.tables[name].parents, path := pending.popleft())
        pending.extend([*path, link.column] for link in database.plan[ancestor].links)
        yield path, ancestor, positions


def always_meet(first: Positions, second: Positions) -> bool:
    """Where nearly all rows have one ancestor anyway, only all of them show a rule."""
    applies = (first != NO_PARENT) & (second != NO_PARENT)
    misses, by_chance = (
        (first != each)[applies].sum() for each in (second, np.random.default_rng(0).permutation(second))
    )
    return bool(applies.any() and misses <= (1 - MEETING) * by_chance)


def _alike(leaders: Positions, own: Positions) -> pd.Series:
    """For each leader that has several children, whether they share one parent."""
    groups = pd.Series(own)[(leaders != NO_PARENT) & (own != NO_PARENT)].groupby(pd.Series(leaders))
    return groups.nunique()[groups.size() > 1] == 1


def _followed(parents: Parents, keys: Sequence[str], own: Positions) -> tuple[str | None, float]:
    shuffled, best = np.random.default_rng(0).permutation(own), (None, FOLLOWED)
    for key in keys:
        alike = _alike(parents[key], own)
        if len(alike) >= FEWEST_LEADERS and alike.mean() > max(
            best[1], _alike(parents[key], shuffled).mean() + BEYOND_CHANCE
        ):
            best = key, float(alike.mean())  # type: ignore[assignment]
    return best if best[0] else (None, 0.0)


def _kept_to(paths: Sequence[tuple[KeyPath, Positions]], own: Positions) -> KeyPath:
    """The first that leads all children of each parent to one ancestor, where chance would not."""
    shuffled = np.random.default_rng(0).permutation(own)
    for path, ends in paths:
        if _alike(own, ends).all() and (~_alike(shuffled, ends)).sum() >= FEWEST_KEEPERS:
            return path
    return []


def _nulls(parents: Parents, keys: Sequence[str], own: Positions) -> list[list[Any]]:
    """As where a row belongs to either a post or a video."""
    earlier = pd.DataFrame({key: parents[key] == NO_PARENT for key in keys if (parents[key] == NO_PARENT).any()})
    if earlier.empty or (own != NO_PARENT).all():
        return []
    groups = (is_null := pd.Series(own == NO_PARENT)).groupby(earlier.groupby(list(earlier)).ngroup())
    firsts = groups.head(1).index[(groups.transform("nunique") == 1)[groups.head(1).index]]
    return [[{key: bool(earlier.at[row, key]) for key in earlier}, bool(is_null[row])] for row in firsts]


def with_link_rules(database: Database, table: TablePlan) -> TablePlan:
    """A rule is kept wherever no real row breaks it: one that chance alone would keep costs nothing."""
    parents, paths, others = database.tables[table.name].parents, list(paths_from(database, table.name)), []
    for link in table.others:
        earlier, own = table.links[: table.links.index(link)], parents[link.column]
        keys = [each.column for each in earlier]
        meets = [
            [theirs, path[1:]]
            for path, ancestor, positions in paths
            for theirs, end, there in paths
            if path[0] == link.column and theirs[0] in keys and end == ancestor and always_meet(positions, there)
        ]
        twins = [each.column for each in earlier if each.parent == link.parent]
        follows, follow_share = _followed(parents, [] if meets else keys, own)
        others.append(
            replace(
                link,
                differs_from=[key for key in twins if not ((parents[key] == own) & (own != NO_PARENT)).any()],
                pairs_once_with=[key for key in keys if not link.is_unique and _never_repeats(parents[key], own)],
                meets=meets,
                nulls=_nulls(parents, keys, own),
                follows=follows,
                follow_share=follow_share,
                keeps_to=[]
                if meets or follows
                else _kept_to([(path, ends) for path, _, ends in paths if path[0] in keys], own),
            )
        )
    return replace(table, others=others)
