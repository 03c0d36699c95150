"""Real cells with the people behind each, and the simplest makers that are learned from them."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tabddpm_onnx.core.columns.column import object_array
from tabddpm_onnx.core.columns.layout import Flags, Positions
from tabddpm_onnx.core.rules.expressions import decimals_of
from tabddpm_onnx.core.values.makers import Recipe

from ..table.crowd import Crowd
from ..table.curves import tied_curve
from ..table.min_count import roughened

QUANTILES = 41
MOST_VALUES, LONGEST_VALUE = 500, 300  # that are listed; and one's characters


@dataclass(frozen=True)
class Cells:
    """Of one column, or of one part of its cells. None is null."""

    header: str
    values: list[Any]
    rows: Positions  # of each
    crowd: Crowd  # of the whole table
    places: dict[str, Any]  # see `locale_in`
    names: frozenset[str] = field(default_factory=frozenset)  # the words of the table's people, which are never kept

    def __len__(self) -> int:
        return len(self.values)

    def where(self, is_chosen: Iterable[Any]) -> Cells:
        chosen = np.flatnonzero(np.fromiter(is_chosen, bool, len(self)))
        return replace(self, values=[self.values[place] for place in chosen], rows=self.rows[chosen])

    def map(self, function: Callable[[Any], Any]) -> Cells:
        return replace(self, values=list(map(function, self.values)))

    def spread(self, parts: Sequence[Sequence[Any]]) -> Cells:
        """With each cell's `parts` in its place."""
        return replace(
            self, values=[part for each in parts for part in each], rows=self.rows.repeat([*map(len, parts)])
        )

    def share(self, pattern: str) -> float:
        expression = re.compile(pattern, re.DOTALL)
        return float(np.mean([expression.fullmatch(value) is not None for value in self.values[:1000]]))

    def is_shared(self, codes: Positions) -> Flags:
        """For each code: whether enough rows have it, and enough people behind those. A code of -1 is none."""
        count, span = int(codes.max(initial=-1)) + 1, len(self.crowd)
        codes, rows = np.divmod(pd.unique((codes.astype(np.int64) * span + self.rows)[codes >= 0]), span)
        people = np.minimum(self.crowd[rows].behind(codes, count), np.bincount(codes, minlength=count))
        return np.asarray(people >= self.crowd.to_list)

    def common(self) -> dict[Any, int]:
        """The values that may be listed, each with its count. The commonest come first."""
        codes, distinct = pd.factorize(object_array(self.values))
        counts = np.bincount(codes, minlength=len(distinct)) * self.is_shared(codes)
        listed = (place for place in np.argsort(-counts, kind="stable")[:MOST_VALUES] if counts[place])
        return {distinct[place]: int(counts[place]) for place in listed if len(str(distinct[place])) <= LONGEST_VALUE}

    def random(self) -> np.random.Generator:
        """It follows from all the cells, so whoever lacks one cannot repeat it."""
        return np.random.default_rng(zlib.crc32(ascii(self.values).encode()))


def choice(values: dict[Any, float], parts: Sequence[tuple[Recipe, float]] = ()) -> Recipe:
    if not values and len(parts) == 1:
        return parts[0][0]
    weights = [*values.values(), *(weight for _, weight in parts)]
    return {"kind": "choice", "parts": [part for part, _ in parts], "values": list(values), "weights": weights}


def with_common(
    cells: Cells, rest: Callable[[Cells], Recipe], may_list: Callable[[Any], bool] = lambda _: True
) -> Recipe:
    """Common values at their shares, and for all others what `rest` learns of them."""
    common: dict[Any, float] = {value: count for value, count in cells.common().items() if may_list(value)}
    rare = cells.where(value not in common for value in cells.values)
    return choice(common, [(rest(rare), len(rare))] if len(rare) else [])


def quantiles_of(cells: Cells) -> list[float]:
    """Of numbers, by a curve that lists none that few people have."""
    values, crowd = np.array(cells.values, dtype=float), cells.crowd[cells.rows]
    crowd = replace(crowd, is_one_each=False)  # a row may have several
    if crowd.count() < crowd.to_list or not np.ptp(values):
        is_common = crowd.count() >= crowd.to_list
        return sorted(np.quantile(values if is_common else roughened(pd.Series(values)), [0, 1]).tolist())
    scores, knots = tied_curve(values, (), crowd)
    return list(np.interp(ndtri(np.linspace(0, 1, QUANTILES)), scores, knots).round(9).tolist())


def number(cells: Cells, **form: Any) -> Recipe:
    digits = decimals_of(np.array(cells.values, dtype=float))
    return {"kind": "number", "quantiles": quantiles_of(cells), "digits": 6 if digits is None else digits, **form}
