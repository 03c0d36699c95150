"""Find a parent's columns that add up its children: a number, price times count, or the rows of one category."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.columns.layout import Floats, Positions
from tabddpm_onnx.core.families.siblings import sums_of
from tabddpm_onnx.core.rules.expressions import Expression, Values, decimals_of, evaluate

FEW_CATEGORIES = 4  # so few have a mean that says something, and may each be counted by a parent's column
MOST_FACTORS = 12
KEPT = 0.98  # of the parents that have anything to add up

Total = tuple[str, Expression, float | None]


def _terms(
    columns: Mapping[str, Column], floats: Values, beside: Sequence[str]
) -> Iterator[tuple[Expression, float | None]]:
    """The simplest first. A factor may also be one of the numbers `beside`, such as a product's price."""
    numbers: list[Expression] = []
    for column in (columns[name] for name in floats if name in columns):
        labels = column.categories or []
        if column.kind == "number":
            numbers.append(column.name)
            yield column.name, None
        elif labels and column.bounds and None not in labels:  # small counts are categories, and floats their places
            table = {"keys": [list(range(len(labels)))], "values": labels, "is_complete": False}
            numbers.append(["label", table, column.name])
            yield numbers[-1], None
        yield from ((column.name, float(level)) for level in range(len(labels) * (len(labels) <= FEW_CATEGORIES)))
    own = numbers[:MOST_FACTORS]
    pairs = [*itertools.combinations(own, 2), *itertools.product(beside[:MOST_FACTORS], own)]
    yield from ((["*", *pair], None) for pair in pairs)
    for rate in (each for each in own if not (np.abs(evaluate(each, floats) - 0.5) > 0.5).any()):
        yield from ((["*", *pair, ["+", 1, ["*", -1, rate]]], None) for pair in pairs if rate not in pair)


def _adds_up(total: Floats, sums: Floats, slack: float) -> bool:
    total = np.nan_to_num(total)
    is_kept = np.isclose(total, sums, rtol=1e-9, atol=1e-9 + slack)[(total != 0) | (sums != 0)]
    return bool(len(is_kept) and is_kept.mean() >= KEPT)


def find_totals(
    parent: Values, columns: Mapping[str, Column], floats: Values, beside: Sequence[str], heads: Positions
) -> list[Total]:
    """`parent` are its numbers, `columns` and `floats` the child's, and `heads` each child's parent."""
    found: dict[str, Total] = {}
    digits = {name: decimals_of(values) for name, values in parent.items()}
    halves = {name: 0 if not each else 10.0**-each / 2 for name, each in digits.items()}  # a product may be rounded
    for term, level in _terms(columns, floats, beside) if parent else ():
        sums = sums_of(floats, term, level, heads, len(next(iter(parent.values()))))
        for name in parent.keys() - found.keys():
            if _adds_up(parent[name], sums, halves[name] * isinstance(term, list)):
                found[name] = name, term, level
    return [found[name] for name in parent if name in found]
