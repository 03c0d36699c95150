"""How an endless database is cut into blocks, each drawn alone, with keys that no other block has."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ..columns.layout import Positions
from .database import Database, at
from .keys import ForeignKey
from .orders import Order
from .plan import Link, Plan, TablePlan, root_of

BLOCK_ROWS = 16_384
FEWEST_ROOTS, SMALLEST_FAMILY = 128, 16  # the second bounds the roots from above
FEW_PARENTS = 512  # a block with fewer to choose from would show where it ends
SPARE_KEYS = 1.5


class Blocks:
    """Blocks are counted in rows of `root`, the root table with the most descendants. All else is in proportion.

    `largest` is the most children that one parent can have, for each table. A block has about so many `rows`.
    """

    def __init__(self, plan: Plan, largest: Mapping[str, int], late: Sequence[ForeignKey], rows: int) -> None:
        self.plan, self.largest = plan, largest
        drawn = [table for table in plan.values() if not table.is_kept]
        trees = Counter[str]()
        for table in drawn:
            trees[root_of(plan, table.name)] += table.rows
        [(self.root, _)] = trees.most_common(1)

        def roots_for(rows: int) -> int:
            return int(np.clip(rows * plan[self.root].rows // trees.total(), FEWEST_ROOTS, rows // SMALLEST_FAMILY))

        self.size, shared = roots_for(rows), self._shared_trees(drawn, roots_for(BLOCK_ROWS))
        self.shared = [table.name for table in drawn if root_of(plan, table.name) in shared]  # drawn once, for all
        self.own = [table.name for table in drawn if table.name not in self.shared]
        # If a row may choose a parent from another family, a part of a block is not a whole database.
        self.is_entangled = any(
            link.parent in self.own and not self._stays_in_family(plan[name], link)
            for name in self.own
            for link in plan[name].others
        )
        self.is_entangled |= any(key.parent in self.own for key in late)
        self.is_entangled |= any(plan[name].is_lumpy for name in self.own)

    def _shared_trees(self, drawn: list[TablePlan], roots: int) -> set[str]:
        """Small ones that others choose from, as order lines choose products."""
        plan = self.plan
        links = [(root_of(plan, table.name), link) for table in drawn for link in table.others]
        links = [(tree, link) for tree, link in links if not plan[link.parent].is_kept]
        trees = {
            root_of(plan, link.parent)
            for tree, link in links
            if tree != root_of(plan, link.parent) and self.share(link.parent, 0, roots) < FEW_PARENTS
        }
        trees -= {self.root, *(root_of(plan, link.parent) for _, link in links if link.is_unique)}
        while tied := {tree for tree, link in links if tree in trees and root_of(plan, link.parent) not in trees}:
            trees -= tied
        return trees

    def _stays_in_family(self, table: TablePlan, link: Link) -> bool:
        def ends_at_root(start: TablePlan, path: list[str]) -> bool:
            if not path:
                return not start.main
            is_main = start.main is not None and start.main.column == path[0] and not start.null_share
            return is_main and ends_at_root(self.plan[start.link(path[0]).parent], path[1:])

        return any(ends_at_root(table, own) and ends_at_root(self.plan[link.parent], its) for own, its in link.meets)

    def share(self, name: str, first: int, last: int) -> int:
        """The rows of a table that go with that range of roots."""
        rows, roots = self.plan[name].rows, self.plan[self.root].rows
        return -(-last * rows // roots) + (-first * rows // roots)

    def stride(self, name: str) -> int:
        """The keys that are set aside for each block."""
        rows = -(-self.size * self.plan[name].rows // self.plan[self.root].rows)
        return math.ceil(SPARE_KEYS * rows) + self.largest[name] if self.plan[name].main else rows

    def orders(self, first: int, roots: int) -> dict[str, Order]:
        return {name: self._order(name, self.share(name, first, first + roots), self.stride(name)) for name in self.own}

    def shared_orders(self) -> dict[str, Order]:
        return {name: self._order(name, self.plan[name].rows, None) for name in self.shared}

    def _order(self, name: str, rows: int, at_most: int | None) -> Order:
        """Families have the sizes that they draw, wherever those add up to about the right total."""
        return Order(rows, self.plan[name].is_lumpy, at_most, is_firm=self.plan[name].is_lumpy)

    def owners(self, database: Database, roots: int) -> dict[str, Positions]:
        """For each row of a block, the root that it is given out with: never before any of its parents."""
        owners: dict[str, Positions] = {}
        for name in self.own:
            rows, table = database.tables[name], self.plan[name]
            theirs = [
                at(owners[link.parent], rows.parents[link.column], -1) for link in table.links if link.parent in owners
            ]
            is_alone = rows.parents[table.main.column] < 0 if table.main else np.ones(len(rows), dtype=bool)
            evenly = np.where(is_alone, (is_alone.cumsum() - 1) * roots // max(1, is_alone.sum()), 0)
            owners[name] = evenly if name == self.root else np.max([evenly, *theirs], axis=0)
        return owners
