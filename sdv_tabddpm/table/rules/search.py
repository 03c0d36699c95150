"""The columns under search, and what the rules found so far have left of them."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.columns.layout import Floats, Positions
from tabddpm_onnx.core.rules.expressions import DAY, Values, decimals_of
from tabddpm_onnx.core.rules.floats import to_floats
from tabddpm_onnx.core.rules.kinds import PRECISION, Formula, Rewrite

from ..context import Context
from ..crowd import Crowd
from ..fields import spikes_of
from ..ranges import inner_ends
from .bits import bits_of, bits_of_choices

SAMPLE_ROWS = 3_000  # candidates are judged on these; only those that pass see every row
SECONDS = {"h": 3600.0, "m": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-6}
EVIDENCE = 15  # the rows that must keep a rule where chance would have broken it
EXCEPTIONS = 0.02  # the share of rows that may break a rule that is called exact


@dataclass(frozen=True)
class Candidate:
    rule: Formula
    gain: float  # bits saved, for each row
    is_exact: bool  # it leaves next to nothing of its target
    is_partial: bool  # it has exceptions, on which another rule may do better


class Search:
    def __init__(
        self,
        plain: pd.DataFrame,
        columns: Mapping[str, Column],
        crowd: Crowd,
        is_rounded: bool,
        context: Context | None = None,
    ) -> None:
        self.own, self.context = list(columns), context  # only its own columns can be a rule's target
        values = crowd.own({name: to_floats(column, plain[name]) for name, column in columns.items()})
        if context:
            values |= {name: context.values[name] for name in context.searched}
            columns = {**columns, **{name: context.columns[name] for name in context.searched}}
        self.columns, self.rows = dict(columns), len(plain)
        # Shuffled, so that the first rows are a fair sample.
        order = np.random.default_rng(0).permutation(len(plain))
        self.values: Values = {name: each[order] for name, each in values.items()}
        self.crowd = crowd[order]
        self.steps = {name: self._step(column, is_rounded) for name, column in columns.items()}
        self.grids = {name: self._grid(name) for name in columns}
        self.sample = self.head(SAMPLE_ROWS)
        self.bits = {name: self._bits(name) for name in columns}  # for each sampled row, what is left to learn
        self.rewrites: list[Rewrite] = []
        self.settled: set[str] = set()  # columns that a formula rebuilds in nearly every row

    def without(self, names: Collection[str]) -> Search:
        """A view in which those columns are not looked at. What it learns is shared."""
        view = copy.copy(self)
        view.columns = {name: column for name, column in self.columns.items() if name not in names}
        return view

    def head(self, rows: int) -> Values:
        return {name: values[:rows] for name, values in self.values.items()}

    def of_kind(self, *kinds: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.kind in kinds]

    def _step(self, column: Column, is_rounded: bool) -> float:
        if column.date_form:
            return SECONDS.get(column.date_form.resolution, DAY)
        digits = decimals_of(self.values[column.name])
        return (
            0.0
            if digits is None or (not is_rounded and column.kind == "number" and column.real_dtype.kind == "f")
            else 10.0**-digits
        )

    def _grid(self, name: str) -> int:
        """How many steps all its values are apart."""
        values, step = self.values[name][np.isfinite(self.values[name])], self.steps[name]
        if not step or np.abs(values).max(initial=0) / step > 2**52:
            return 1
        return max(1, int(np.gcd.reduce(np.diff(np.round(values / step).astype(np.int64)))))

    def unit(self, name: str) -> float:
        """The least difference between its values."""
        return self.steps[name] * self.grids[name] or PRECISION * float(
            np.nanmax(np.abs(self.sample[name]), initial=1e-9)
        )

    def ends(self, name: str) -> tuple[float, float]:
        return inner_ends(self.values[name], self.crowd)

    def _bits(self, name: str) -> Floats:
        values = self.sample[name]
        if self.columns[name].kind == "category":
            return bits_of_choices(values)
        return np.nan_to_num(bits_of(values, self.unit(name)))

    def is_spike(self, name: str) -> np.ndarray:
        """Sampled rows for which the column's own state says all."""
        return np.isin(self.sample[name], spikes_of(self.sample[name]))

    def formulas(self, target: str) -> list[Formula]:
        return [rule for rule in self.rewrites if rule.target == target and isinstance(rule, Formula) and rule.field]

    def sources(self, names: list[str]) -> set[str]:
        """Those names, and all that they are rebuilt from."""
        found, pending = set(), list(names)
        while pending:
            found.add(name := pending.pop())
            pending += [each for rule in self.formulas(name) for each in rule.inputs if each not in found]
        return found

    def unbarred(self, target: str, terms: Sequence[Collection[str]]) -> Positions:
        """The places of the terms, each given by its names, from which `target` can be made without a circle."""
        barred = {name for name in self.columns if target in self.sources([name])}
        return np.flatnonzero([barred.isdisjoint(names) for names in terms])

    def learn(self, rule: Rewrite) -> Rewrite:
        """Give the rule a field, whose values later rules may use."""
        field = next(name for number in itertools.count() if (name := f"{rule.target}#rule{number}") not in self.values)
        self.rewrites.append(rule := replace(rule, field=field))
        self.values[field] = rule.allowed_residual(self.values)
        self.sample[field] = self.values[field][:SAMPLE_ROWS]
        return rule
