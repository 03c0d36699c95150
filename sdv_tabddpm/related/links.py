"""From relationships and real keys to each table's main parent, and the rules that its other keys keep."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.layout import Positions
from tabddpm_onnx.core.drawing.pipeline import of_family
from tabddpm_onnx.core.families.database import NO_PARENT, Database, Parents
from tabddpm_onnx.core.families.plan import KeyPath, Link, TablePlan

from ..table.guards import TableError

MAX_PATHS = 64  # from one table, the shortest first
SHOWN = 5  # keys in a message


@dataclass(frozen=True)
class Relationship:
    child: str
    foreign_key: str
    parent: str
    parent_key: str

    def __str__(self) -> str:
        return f"{self.child}.{self.foreign_key} -> {self.parent}.{self.parent_key}"


def parent_positions(relationship: Relationship, tables: Mapping[str, pd.DataFrame]) -> Positions:
    """Refuses orphans, and a parent's key that does not name one row."""
    child, foreign_key, parent, parent_key = vars(relationship).values()
    keys, wanted = pd.Index(tables[parent][parent_key].to_numpy(object)), tables[child][foreign_key]
    if keys.hasnans or not keys.is_unique:
        cause = "a null" if keys.hasnans else f"{keys[keys.duplicated()][0]!r} twice"
        raise TableError(f"Column {parent_key!r} is the key of table {parent!r}, but it holds {cause}.")
    positions = keys.get_indexer(pd.Index(wanted.to_numpy(object), dtype=object)).astype(np.int64)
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


def linked(
    name: str, relationships: Sequence[Relationship], parents: Parents, sizes: Mapping[str, int], kept: Collection[str]
) -> TablePlan:
    """The main parent is the largest that is drawn, so that families are small. A one-to-one parent comes first."""
    own, links = [each for each in relationships if each.child == name], []
    for each in own:
        if name in kept and each.parent not in kept:
            raise TableError(f"Reference table {name!r} refers to {each.parent!r}, which must then be one too.")
        has_twin = sum(other.parent == each.parent for other in own) > 1
        count = of_family(f"number of {name}" + f" by {each.foreign_key}" * has_twin)
        is_unique = _never_repeats(parents[each.foreign_key])
        links.append(Link(each.foreign_key, each.parent, each.parent_key, count, is_unique))

    def rank(link: Link) -> tuple[bool, bool, int, float]:
        nulls = float((parents[link.foreign_key] == NO_PARENT).mean())
        return link.parent in kept, not (link.is_unique and not nulls), -sizes[link.parent], nulls

    links.sort(key=rank)
    if not links or links[0].parent in kept:
        return TablePlan(name, sizes[name], name in kept, others=links)
    return TablePlan(name, sizes[name], main=links[0], others=links[1:], null_share=rank(links[0])[-1])


def paths_from(database: Database, name: str) -> Iterator[tuple[KeyPath, str, Positions]]:
    """Each path with the table that it leads to, and the rows there."""
    pending = deque([link.foreign_key] for link in database.plan[name].links)
    for _ in range(MAX_PATHS):
        if not pending:
            return
        ancestor, positions = database.follow(name, database.tables[name].parents, path := pending.popleft())
        pending.extend([*path, link.foreign_key] for link in database.plan[ancestor].links)
        yield path, ancestor, positions


def always_meet(first: Positions, second: Positions) -> bool:
    applies = (first != NO_PARENT) & (second != NO_PARENT)
    return bool(applies.any() and (first == second)[applies].all())


def with_link_rules(database: Database, table: TablePlan) -> TablePlan:
    """A rule is kept wherever no real row breaks it: one that chance alone would keep costs nothing."""
    parents, paths, others = database.tables[table.name].parents, list(paths_from(database, table.name)), []
    for link in table.others:
        earlier, own = table.links[: table.links.index(link)], parents[link.foreign_key]
        keys = [each.foreign_key for each in earlier]
        meets = [
            [theirs, path[1:]]
            for path, ancestor, positions in paths
            for theirs, end, there in paths
            if path[0] == link.foreign_key and theirs[0] in keys and end == ancestor and always_meet(positions, there)
        ]
        twins = [each.foreign_key for each in earlier if each.parent == link.parent]
        others.append(
            replace(
                link,
                differs_from=[key for key in twins if not ((parents[key] == own) & (own != NO_PARENT)).any()],
                pairs_once_with=[key for key in keys if not link.is_unique and _never_repeats(parents[key], own)],
                meets=meets,
            )
        )
    return replace(table, others=others)
