"""What a row is told of the siblings before it. All first children take their turn together, then all second ones."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..columns.layout import Floats, Positions
from ..drawing.pipeline import as_context
from ..rules.expressions import Expression, Values, evaluate
from .plan import TablePlan

RUN = 1_000  # a larger family is drawn as several runs side by side, unless that could make two siblings tie
POSITION, LEFT = as_context("siblings before"), as_context("siblings after")


def previous(name: str) -> str:
    return as_context(f"previous {name}")


def deviation(name: str) -> str:
    """Of the last sibling from the mean. Beside the differences between families, it would be too fine to be seen."""
    return as_context(f"deviation of {name}")


def remaining(total: str) -> str:
    return as_context(f"remaining {total}")


def remaining_others(total: str) -> str:
    return as_context(f"remaining rows outside {total}")


def summand(floats: Values, term: Expression, category: float | None) -> Floats:
    values: Floats = evaluate(term, floats)
    return np.nan_to_num(values) if category is None else (values == category) * 1.0


def sums_of(floats: Values, term: Expression, category: float | None, heads: Positions, parents: int) -> Floats:
    """For each of so many `parents`, which `heads` name for each row."""
    return np.bincount(heads + 1, summand(floats, term, category), parents + 1)[1:].astype(float).round(9)


class Siblings:
    """For families with `counts` children each. A run is a family, or a stretch of a very large one."""

    def __init__(self, table: TablePlan, counts: Positions) -> None:
        longest = max(1, counts.max(initial=0)) if table.is_strict or table.totals else RUN
        runs = -(-counts // longest)
        self.table, self.families = table, np.repeat(np.arange(len(counts)), runs)
        self.counts = counts[self.families]
        self.starts = (np.arange(runs.sum()) - np.repeat(runs.cumsum() - runs, runs)) * longest
        self.sizes = np.minimum(self.counts - self.starts, longest)
        self.last = {name: np.full(runs.sum(), np.nan) for name in table.remembered}
        self.last_step = np.full(runs.sum(), np.nan)
        self.means = {name: np.zeros((2, runs.sum())) for name in table.averaged}  # a sum and a count
        self.spent = {total: np.zeros(runs.sum()) for total, _, _ in table.totals}

    def turns(self) -> Iterator[tuple[Positions, Positions]]:
        """The runs that have another row, and that row's position in its family."""
        runs = np.arange(len(self.sizes))
        for turn in range(self.sizes.max(initial=0)):
            runs = runs[self.sizes[runs] > turn]
            yield runs, self.starts[runs] + turn

    def context(self, runs: Positions, positions: Positions, inherited: Values) -> Values:
        if not self.table.main:
            return {}
        table, left = self.table, self.counts[runs] - positions - 1.0
        context = {POSITION: positions * 1.0, LEFT: left, as_context("progress"): positions / self.counts[runs]}
        context |= {previous(name): values[runs] for name, values in self.last.items()}
        with np.errstate(invalid="ignore"):
            means = {name: np.divide(*pair[:, runs]) for name, pair in self.means.items()}
        context |= {as_context(f"mean {name}"): values for name, values in means.items()}
        context |= {deviation(name): self.last[name][runs] - values for name, values in means.items()}
        if table.order:
            context[as_context("last step")] = self.last_step[runs]
            end = np.fmin(table.end, inherited[table.deadline]) if table.deadline else table.end
            context[as_context("room for a step")] = (end - self.last[table.order][runs]) / (left + 1)
        for total, _, category in table.totals:
            context[remaining(total)] = (inherited[total] - self.spent[total][runs]).round(9)
            if category is not None:
                context[remaining_others(total)] = left + 1 - context[remaining(total)]
        return context

    def add(self, runs: Positions, floats: Values) -> None:
        """`floats` are the new rows' own columns, and their context."""
        if order := self.table.order:
            self.last_step[runs] = floats[order] - self.last[order][runs]
        for name, values in self.last.items():
            values[runs] = floats[name]
        for name, pair in self.means.items():
            pair[:, runs] += np.nan_to_num(floats[name]), ~np.isnan(floats[name])
        for total, column, category in self.table.totals:
            self.spent[total][runs] += summand(floats, column, category)
