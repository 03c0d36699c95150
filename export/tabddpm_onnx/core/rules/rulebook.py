"""All of a table's rules, applied to plain rows."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..columns.column import Column, as_series
from ..columns.layout import Flags, Floats
from .expressions import Values
from .floats import bounds_of, from_floats, to_floats
from .kinds import Cycle, Exclusion, Formula, Rewrite, Rule, kept_exclusions
from .naming import in_users_words, is_hidden
from .periods import move_date, set_apart
from .repair import Fixed, change_signs, reflect, repair, solve, solve_by_entries, solve_lookups

HINT_POINTS = 4_096
REFLECTIONS = 4  # one move can break another limit, also through a column that is derived from it


class Rulebook:
    def __init__(self, rules: Sequence[Rule], columns: Mapping[str, Column]) -> None:
        self.columns = {name: columns[name] for rule in rules for name in rule.columns}
        self.rules = rules = list(map(self._in_users_words, rules))
        self.rewrites = {rule.field: rule for rule in rules if isinstance(rule, Rewrite) and rule.field}
        self.exclusions = [rule for rule in rules if isinstance(rule, Exclusion)]
        self.limits = [rule for rule in rules if isinstance(rule, Formula) and not rule.field]
        lookups = [rule for rule in rules if isinstance(rule, Formula) and rule.is_lookup]
        self.periods = [rule for rule in lookups if "exceptions" in rule.expression[1]]
        read = [rule.inputs for rule in rules if isinstance(rule, Rewrite)] + [rule.names for rule in self.exclusions]
        self._read_residuals = self.rewrites.keys() & {name for names in read for name in names}
        self.ends = {rule.target: bounds_of(columns[rule.target], is_drawn=True) for rule in self.rewrites.values()}
        self.bounds = {name: bounds_of(column, is_drawn=False) for name, column in self.columns.items()}
        self.bounds |= {field: (rule.low, rule.high) for field, rule in self.rewrites.items()}

    def _in_users_words(self, rule: Rule) -> Rule:
        """A rule between a column and its own hidden one says nothing to a user."""
        columns = [self.columns[name] for name in rule.columns]
        if not any(map(is_hidden, columns)):
            return rule
        return replace(rule, text=in_users_words(rule.text, columns) if len(self.headers(rule.columns)) > 1 else "")

    def headers(self, names: Iterable[str]) -> list[Hashable]:
        return list(dict.fromkeys(self.columns[name].header for name in names))

    def describe(self) -> list[dict[str, object]]:
        """For people: patterns that forbid nothing are left out."""
        return [
            {"rule": rule.text, "columns": self.headers(rule.columns), "share": rule.share}
            for rule in self.rules
            if rule.text
        ]

    def floats(self, plain: Mapping[str, pd.Series] | pd.DataFrame) -> Values:
        return {name: to_floats(column, plain[name]) for name, column in self.columns.items()}

    def with_residuals(self, values: Values, only: Container[str] | None = None) -> Values:
        """NaN where a rule does not apply, or is broken."""
        values = dict(values)
        for field, rule in reversed(self.rewrites.items()):  # a part's rule may use the residual of its total
            if only is None or field in only:
                values[field] = rule.allowed_residual(values)
        return values

    def _spread(self, cells: Mapping[str, pd.Series], rows: int) -> tuple[Values, Fixed]:
        """Known cells as floats, and where they are known. No residual is."""
        values = {name: np.full(rows, np.nan) for name in [*self.columns, *self.rewrites]}
        fixed = {name: np.zeros(rows, dtype=bool) for name in values}
        for name in self.columns.keys() & cells.keys():
            known = cells[name].index.to_numpy()
            values[name][known], fixed[name][known] = to_floats(self.columns[name], cells[name]), True
        return values, fixed

    def of_cells(self, cells: Mapping[str, pd.Series], rows: int) -> tuple[Values, Fixed]:
        """Known cells, with the residuals that follow from them, and where each of those is known."""
        values, fixed = self._spread(cells, rows)
        if self.columns.keys().isdisjoint(cells):
            return values, fixed
        values = self.with_residuals(values)
        for field, rule in self.rewrites.items():
            fixed[field] = decided(rule, fixed) & ~np.isnan(rule.residual(values))
        return values, fixed

    def implied(self, cells: Mapping[str, pd.Series], rows: int) -> dict[str, pd.Series]:
        """Further cells, which follow from those by formulas that have no exception."""
        (values, fixed), implied = self._spread(cells, rows), {}
        for rule in self.rewrites.values():
            column = self.columns[rule.target]
            has_states = column.kind != "category" and (
                column.nullable or bool(column.dates and column.dates.get("markers"))
            )
            if (
                rule.inputs
                and len(rule.levels) == rule.share == 1
                and not has_states
                and set(rule.inputs) <= set(self.columns)
            ):
                rebuilt = rule.rebuilt(values, np.full(rows, rule.levels[0]))
                is_new = (
                    np.all([fixed[name] for name in rule.inputs], axis=0) & ~fixed[rule.target] & np.isfinite(rebuilt)
                )
                if is_new.any():
                    values[rule.target][is_new], fixed[rule.target][is_new] = rebuilt[is_new], True
                    implied[rule.target] = as_series(from_floats(column, rebuilt[is_new])).set_axis(
                        np.flatnonzero(is_new)
                    )
        return implied

    def hints(self, cells: Mapping[str, pd.Series], rows: int) -> dict[str, pd.Series]:
        """About where a column must lie if one of those cells is made from it alone. They only steer the network."""
        (values, fixed), hints = self._spread(cells, rows), {}
        for rule in reversed(self.rewrites.values()):
            if not isinstance(rule, Formula) or not len(rule.levels) == len(set(rule.inputs)) == rule.share == 1:
                continue
            for name, _, low, high in (
                free for free in rule.adjustable if free[0] in set(rule.inputs) & set(self.columns)
            ):
                if not (is_new := np.isfinite(values[rule.target]) & ~fixed[name]).any():
                    continue
                inputs = np.linspace(low, high, HINT_POINTS)
                targets = rule.rebuilt({name: inputs}, np.full(HINT_POINTS, rule.levels[0]))
                if (np.diff(targets) >= 0).all() or (np.diff(targets) <= 0).all():
                    order = np.argsort(targets)
                    values[name][is_new] = np.interp(values[rule.target][is_new], targets[order], inputs[order])
                    plain = as_series(from_floats(self.columns[name], values[name][is_new]))
                    hints[name] = plain.set_axis(np.flatnonzero(is_new))
        return hints

    def _forward(self, drawn: Values, fixed: Fixed) -> Values:
        """Rebuild each column that is not fixed. A null, or an exception, stays as it was drawn."""
        values = dict(drawn)
        for field, rule in self.rewrites.items():
            rebuilt, (low, high) = rule.rebuilt(values, values[field]), self.ends[rule.target]
            if isinstance(rule, Cycle):  # at either end, the nearest place may lie outside
                inward = (rebuilt < low) * 1.0 - (rebuilt > high)
                moved = {rule.target: values[rule.target] + inward * rule.tick * rule.places}
                rebuilt = rule.rebuilt(moved, values[field]) if inward.any() else rebuilt
            applies = np.isfinite(rebuilt + values[rule.target]) & ~fixed[rule.target]
            values[rule.target] = np.where(applies, rebuilt, values[rule.target])
        return values

    def enforce(
        self,
        frame: pd.DataFrame,
        residuals: Values,
        fixed: Fixed,
        proposed: Fixed,
        needed: Fixed,
        chances: Floats,
        *,
        is_last: bool,
    ) -> dict[Rule, Flags]:
        """Change the cells of `frame` that are not fixed so that they keep the rules, and say which rows now keep each.

        A proposed cell steers the rest of its row, and is then rebuilt like any other. A needed one must not be null,
        whatever a rule says. On the last attempt, a row that comes near to a fixed value will do.
        """
        original = self.floats(frame)
        drawn, held = original | residuals, {name: fixed[name] | proposed[name] for name in fixed}
        drawn |= {
            field: np.where(rule.exempt(original), np.nan, drawn[field])
            for field, rule in self.rewrites.items()
            if rule.unless
        }
        if is_last:
            solve_by_entries(self.rewrites, drawn, held, self._forward(drawn, held))
            solve_lookups(self.rewrites, drawn, held, chances)
        is_extreme = {name: (np.clip(drawn[name], *ends) != drawn[name]) | is_last for name, ends in self.ends.items()}
        is_near = solve(self.rewrites, drawn, held, self._forward, self.bounds, is_extreme)
        held = {name: held[name] & ~proposed[name] for name in held}
        values = self._forward(drawn, held)
        for period in self.periods:
            asked = {name: held[name] | proposed[name] for name in period.columns}
            drawn |= move_date(period, drawn, asked, bounds_of(self.columns[period.inputs[0]], is_drawn=True))
            drawn |= set_apart(period, self._forward(drawn, held), asked, chances)
            values = self._forward(drawn, held)
        derived = {rule.target: ~np.isnan(drawn[field]) for field, rule in self.rewrites.items() if rule.inputs}
        settled = {name: held[name] | proposed[name] | derived.get(name, False) for name in held}
        for turn in range(REFLECTIONS):
            if not (moved := reflect(self.limits, values, settled, (chances + turn / 3) % 1, is_last=is_last)):
                break
            values = self._forward(drawn := drawn | moved, held)
        repaired = repair(self.exclusions, values, settled, needed, chances)
        if is_last:
            numbers = [name for name, column in self.columns.items() if column.kind == "number"]
            drawn_ends = {name: bounds_of(self.columns[name], is_drawn=True) for name in numbers}
            repaired |= change_signs(self.exclusions, values | repaired, settled, drawn_ends)
        if repaired:
            values = self._forward(drawn := drawn | repaired, held)

        measured, verdicts = self.with_residuals(values, self._read_residuals), {}
        kept = kept_exclusions(self.exclusions, measured)
        for rule in self.rules:
            keeps = kept[rule] if isinstance(rule, Exclusion) else rule.suits(measured)
            keeps |= decided(rule, fixed if rule.share == 1 else held)  # a real exception, then
            if isinstance(rule, Rewrite) and rule.field:
                own = values[rule.target]
                is_asked = np.any([held[name] for name in rule.columns], axis=0)
                ranges = zip(self.bounds[rule.target], self.ends[rule.target], strict=True)
                low, high = (np.where(is_asked, *each) for each in ranges)
                keeps |= np.isnan(drawn[rule.field]) | (is_last & is_near.get(rule.field, False))
                keeps &= ~((own < low) | (own > high)) | fixed[rule.target] | is_last
            if isinstance(rule, Exclusion):
                for side, name in enumerate(rule.names):
                    if needed[name].any():
                        keeps |= needed[name] & fixed[rule.names[1 - side]] & rule.leaves_only_null(measured, side)
            verdicts[rule] = keeps
        is_free = ~np.any([fixed[name] for name in self.columns], axis=0)
        for name, ends in self.ends.items():
            values[name] = np.where(is_free, np.clip(values[name], *ends), values[name])
        self._write_changes(frame, original, values)
        return verdicts

    def _write_changes(self, frame: pd.DataFrame, original: Values, values: Values) -> None:
        for name, column in self.columns.items():
            if values[name] is original[name]:
                continue
            is_same = (values[name] == original[name]) | (np.isnan(values[name]) & np.isnan(original[name]))
            if len(rows := np.flatnonzero(~is_same)):
                plain, changed = frame[name].to_numpy(), from_floats(column, values[name][rows])
                plain = plain.astype(np.result_type(plain, changed))
                plain[rows] = changed
                frame[name] = pd.Series(plain, frame.index, plain.dtype)


def decided(rule: Rule, fixed: Fixed) -> Flags:
    """Rows in which all of the rule's columns are given."""
    return np.all([fixed[name] for name in rule.columns], axis=0)
