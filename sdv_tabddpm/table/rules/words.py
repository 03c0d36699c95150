"""Rules in plain words."""

from __future__ import annotations

import calendar
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from tabddpm_onnx.core.rules.expressions import DATE_PARTS, DAY, Expression, names_in
from tabddpm_onnx.core.rules.kinds import Cycle, Exclusion, Exemption, Formula, Rewrite, Rule, states_of
from tabddpm_onnx.core.rules.naming import is_null_flag

from .cycles import is_strict
from .search import EXCEPTIONS, Search

SHOWN = 4  # values in a list
UNITS = {"years": 365 * DAY, "months": 30 * DAY, "weeks": 7 * DAY, "days": DAY, "hours": 3600, "minutes": 60}


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.6g}"


def _duration(seconds: float) -> str:
    unit = next((unit for unit in ("days", "hours", "minutes") if abs(seconds) >= UNITS[unit]), "seconds")
    count = f"{seconds / UNITS.get(unit, 1):.4g}"
    return "0" if not seconds else f"{count} {unit.removesuffix('s') if count == '1' else unit}"


def _moment(date: str | float) -> str:
    return date if isinstance(date, str) else str(np.datetime64(int(date), "s").astype("datetime64[D]"))


def _any_of(words: Sequence[str]) -> str:
    if len(words) > SHOWN + 1:
        return f"{', '.join(words[:SHOWN])} or one of {len(words) - SHOWN} others"
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _allowed(rule: Rewrite, spell: Callable[[float], str]) -> str:
    levels = sorted(rule.levels)
    if levels and (len(levels) <= SHOWN or len(set(np.diff(levels).round(9))) > 1):
        return _any_of([spell(level) for level in (levels if len(levels) <= SHOWN + 1 else rule.levels)])
    return f"{spell(levels[0] if levels else rule.low)} to {spell(levels[-1] if levels else rule.high)}"


class Words:
    def __init__(self, search: Search) -> None:
        self.search = search
        self.residuals = {rule.field: rule for rule in search.rewrites}

    def columns(self, rule: Rule) -> tuple[str, ...]:
        names = [rule.target, *rule.inputs] if isinstance(rule, Rewrite) else getattr(rule, "names", ())
        groups = (self.columns(self.residuals[name]) if name in self.residuals else [name] for name in names)
        return tuple(dict.fromkeys(name for group in groups for name in group))

    def named(self, rule: Rule) -> Rule:
        """With its text, its columns and the share of rows that keep it."""
        if isinstance(rule, Exclusion):
            text = self._exclusion(rule)
        else:
            text = self._cycle(rule) if isinstance(rule, Cycle) else self._formula(rule)  # type: ignore[arg-type]
        share = float(rule.keeps(self.search.values).mean())
        text += f", in {share:.0%} of rows" * (share < 1 - EXCEPTIONS)
        if text and rule.unless:
            text += f", unless {' or '.join(map(self._class, rule.unless))}"
        columns = tuple(dict.fromkeys([*self.columns(rule), *(each.name for each in rule.unless)]))
        return replace(rule, text=text, columns=columns, share=share)

    def _class(self, exemption: Exemption) -> str:
        name, levels, states, _ = exemption
        counts = np.bincount(states_of(self.search.values[name], levels), minlength=len(levels) + 3)
        return self._states(name, levels, counts.tolist(), set(states))

    def _is_date(self, name: str) -> bool:
        return name in self.search.of_kind("date")

    def _spell(self, expression: Expression, *, is_inner: bool = False) -> str:
        if isinstance(expression, str):
            return self._residual(self.residuals[expression]) if expression in self.residuals else expression
        if not isinstance(expression, list):
            return _number(expression)
        operation, *parts = expression
        match expression:
            case ["*", 86_400.0, ["//", date, _]] | ["//", str(date), 86_400.0]:
                return f"the day of {date}"
            case ["/" | "//", ["+", end, ["*", -1, str(start)]], float(length)] if self._is_date(start):
                unit = next(unit for unit, least in UNITS.items() if length >= least)
                return f"the {'whole ' * (operation == '//')}{unit} from {start} to {_moment(end)}"
            case ["/", str(date), 86_400.0]:
                return f"the days from 1970 to {date}"
            case ["*", ["label", {"is_sign": True}, name], amount]:
                return f"{self._spell(amount)} signed by {name}"
            case ["compare", first, second]:
                return f"how {first} compares with {second}"
            case ["length", *sides]:
                return f"the root of the summed squares of {', '.join(map(self._spell, sides))}"
            case ["whole months", start, end]:
                return f"the whole months from {start} to {_moment(end)}"
            case ["months later", start, count]:
                return f"{start} + {self._spell(count)} month{'s' * (count != 1)}"
            case ["/", above, ["*", *_] as below]:
                return f"{self._spell(above, is_inner=True)} / ({self._spell(below)})"
            case ["//", ["whole months", start, end], 12]:
                return f"the whole years from {start} to {_moment(end)}"
            case ["band" | "or zero" | "label", *_, inner]:
                return self._spell(inner)
            case ["curve", _, label, *numbers]:
                listed = " and ".join(", ".join(map(self._spell, numbers)).rsplit(", ", 1))
                return f"a curve of {listed}" + f" for each {label}" * isinstance(label, str)
            case ["+", *terms, str(last)] if last in self.residuals:  # a sum's residual, with all parts but one
                total = self.residuals[last]
                part = next(name for name in total.inputs if name not in names_in(["+", *terms]))
                return f"({total.target} - {part})"
        if operation in DATE_PARTS:
            return f"the {operation} of {parts[0]}"
        text = f" {operation} ".join(self._spell(part, is_inner=operation != "+") for part in parts)
        text = text.replace("+ -1 * ", "- ").replace("+ -", "- ")
        return f"({text})" if is_inner and operation not in ("*", "/") else text

    def _residual(self, rule: Rewrite) -> str:
        if isinstance(rule, Formula):
            return f"{rule.target} {'-' if rule.by == '+' else '/'} {self._grouped(rule.expression)}"
        assert isinstance(rule, Cycle)
        if not self._is_date(rule.target):
            return f"the ending of {rule.target}"
        part = "time of day" if rule.tick < DAY else "weekday" if rule.period == 7 else "day of the month"
        return f"the {part} of {rule.target}"

    def _grouped(self, expression: Expression) -> str:
        text = self._spell(expression)
        return f"({text})" if any(sign in text for sign in (" + ", " - ", " * ", " / ")) and text[0] != "(" else text

    def _speller(self, name: str) -> Callable[[float], str]:
        """For values of a column or of a residual."""
        rule = self.residuals.get(name)
        if rule is not None:
            return self._residual_speller(rule)
        if (categories := self.search.columns[name].categories) is not None:
            return lambda place: "null" if categories[int(place)] is None else repr(categories[int(place)])
        return (lambda seconds: str(pd.Timestamp(seconds, unit="s"))) if self._is_date(name) else _number

    def _residual_speller(self, rule: Rewrite) -> Callable[[float], str]:
        if not isinstance(rule, Cycle):
            return _duration if self._is_date(rule.target) else _number
        if not self._is_date(rule.target):
            return lambda place: _number(place * rule.tick)
        if rule.period == 7 and rule.tick == DAY:
            return lambda place: calendar.day_name[int(place + 3) % 7]
        if isinstance(rule.period, str):
            return lambda day: "the last" if day == 31 and rule.period == "month end" else _number(day)
        return lambda place: f"{place * rule.tick // 3600:02.0f}:{place * rule.tick % 3600 // 60:02.0f}"

    def _flag(self, rule: Formula) -> str:
        """A lookup of where a made-up column is null, if one category's labels say it all."""
        (table, *keys), is_flag = rule.expression[1:], is_null_flag(self.search.columns[rule.target])
        if not (is_flag and table["is_complete"] and len(keys) == 1 and keys[0] in self.search.of_kind("category")):
            return ""
        [levels], states = table["keys"], set(np.flatnonzero(table["values"]).tolist())
        return (
            f"{rule.target} is True exactly where {self._states(keys[0], levels, [1] * len(levels) + [0] * 3, states)}"
        )

    def _formula(self, rule: Formula) -> str:
        target, spell = rule.target, self._residual_speller(rule)
        if rule.is_lookup and (text := self._flag(rule)):
            return text
        if rule.is_lookup:
            return f"{target} follows from {' and '.join(map(self._spell, rule.expression[2:]))}"
        base = self._spell(rule.expression, is_inner=rule.by == "*")
        if rule.field is None and rule.by == "*":
            return f"{target} is at most {_number(rule.high)} * {base}"
        if rule.field is None and isinstance(rule.expression, list):
            return f"{target} is at {'least' if np.isfinite(rule.low) else 'most'} a bound that {base} sets"
        if rule.field is None:
            words = ("is not before", "is after") if self._is_date(target) else ("is at least", "is above")
            return f"{target} {words[rule.low > 0]} {base}"
        if rule.is_curve and not rule.levels:
            error = max(abs(end - (rule.by == "*")) for end in (rule.low, rule.high))
            within = np.format_float_positional(100 * error if rule.by == "*" else error, 2, fractional=False, trim="-")
            return f"{target} = {base}" + f", to within {within}{'%' * (rule.by == '*')}" * (error > 0)
        if rule.levels == (float(rule.by == "*"),):
            return f"{target} = {base}"
        residual = _allowed(rule, spell) if len(rule.levels) == 1 else f"({_allowed(rule, spell)})"
        return f"{target} = {base} + {residual}" if rule.by == "+" else f"{target} = {residual} * {base}"

    def _cycle(self, rule: Cycle) -> str:
        if not is_strict(rule):
            return ""
        length, is_date = rule.tick * rule.places, self._is_date(rule.target)
        if is_date and length not in (DAY, 7 * DAY) and isinstance(rule.period, int):
            return f"{rule.target} goes in steps of {_duration(length)}"
        if not is_date and rule.levels == (0,):
            return f"{rule.target} is a multiple of {_number(length)}"
        allowed = _allowed(rule, self._residual_speller(rule))
        if rule.period == 7 and is_date:
            allowed = _any_of([calendar.day_name[day] for day in sorted(int(each + 3) % 7 for each in rule.levels)])
        if is_date:
            return f"{self._residual(rule)} is {allowed}"
        return f"{rule.target} is {allowed} past a multiple of {_number(length)}"

    def _states(self, name: str, levels: list[float], shares: Sequence[float], states: set[int]) -> str:
        """By the states given, or by all the others if those are fewer."""
        is_sign = levels in ([], [0])
        column = self.search.columns.get(name)
        absent = "open-ended" if column and column.date_form and not column.nullable else "null"
        if column and column.words:
            absent = " or ".join(repr(word) if word else "null" for word in column.words)
        rest = ["negative", "positive" if is_sign else "anything else", absent]
        rest[1] = "given" if not levels and not shares[0] else rest[1]
        words = [*map(self._speller(name), levels), *rest]
        others = set(np.flatnonzero(shares).tolist()) - states
        is_negated = len(others) < len(states) if is_sign or not shares[-2] else len(levels) + 1 in states
        listed = _any_of(list(dict.fromkeys(words[each] for each in sorted(others if is_negated else states))))
        return f"{self._spell(name)} is {'not ' * is_negated}{listed}"

    def _exclusion(self, rule: Exclusion) -> str:
        """Its weightiest cases."""
        one, other = (partial(self._states, *side) for side in zip(rule.names, rule.levels, rule.shares, strict=True))
        used = [set(np.flatnonzero(shares).tolist()) for shares in rule.shares]
        blocks = sorted(
            rule.forbidden,
            key=lambda block: (
                -np.take(rule.shares[0], block[0]).sum() * np.take(rule.shares[1], block[1]).sum() / len(block[0])
            ),
        )
        cases = [(set(first), used[1] - set(second)) for first, second in blocks]
        if len(cases) == 2 and cases[0][0] | cases[1][0] == used[0] and not cases[0][1] & cases[1][1]:
            first, second = min(cases, key=lambda case: np.take(rule.shares[0], list(case[0])).sum())
            return f"{one(first)} exactly where {other(second)}"
        words = [f"{one(first)}, {other(second)}" for first, second in cases[:2] if second]
        return f"Where {'; where '.join(words)}" + f"; and {len(cases) - 2} more such" * (len(cases) > 2)
