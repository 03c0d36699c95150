"""The rules that the real rows keep, and what they show of any other coded rows."""

from __future__ import annotations

import re
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import betabinom

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.columns.dates import instants_at
from tabddpm_onnx.core.columns.layout import Flags, Floats, Positions
from tabddpm_onnx.core.columns.markers import ORDINARY_YEARS
from tabddpm_onnx.core.rules.expressions import Values, evaluate
from tabddpm_onnx.core.rules.floats import to_floats
from tabddpm_onnx.core.rules.kinds import Formula, Rewrite, Rule
from tabddpm_onnx.core.rules.rulebook import Rulebook

from ..table.columns import Declared, with_contents
from ..table.crowd import Crowd
from ..table.rules import find_rules
from .coding import Coding

CALENDAR = ("month", "day of the month", "weekday", "hour", "minute")
RARE = "a rare label"
FALSE_ALARMS = 0.01  # the chance that fresh real rows fail any of a table's rules
FITTED_ROWS = 4  # a rule was drawn tight around the real rows, so as many new ones would break it this much more often
SHARED_KEYS = 0.5  # of the people have a key that another has too, unless a lookup is a mere list of them
MARGIN = 0.01  # of the rows: a shortfall that does not matter, however certain


class _RareLabel(str):
    def __repr__(self) -> str:  # which is how a rule's words spell a label
        return RARE


def least_share(share: float, real_rows: int, rows: int, rules: int) -> float:
    """The least share of `rows` that passes, for one of so many `rules`, which `share` of the real rows keep."""
    broken = (1 - share) * real_rows
    chances = betabinom.pmf(np.arange(rows + 1), rows, broken + FITTED_ROWS, real_rows - broken + 1)
    by_chance = np.searchsorted(chances.cumsum(), 1 - FALSE_ALARMS / rules) / rows
    # No single row is wrong for missing a rule that many real rows miss.
    return max(0.0, float(1 - by_chance - MARGIN - min(share, 1 - share) / 4))


class RealRules:
    """Coded rows have shed their spelling, so rules that are found among them apply to any tool's rows."""

    def __init__(self, coding: Coding) -> None:
        self._coding = coding
        plain = pd.DataFrame({name: self._plain(coding.real[name]) for name in coding.entries})
        self._columns = {name: self._column(plain[name]) for name in coding.entries}
        crowd = Crowd.of(len(plain), (np.arange(len(plain)), coding.people.to_numpy()))
        self._book = Rulebook(find_rules(plain, self._columns, crowd), self._columns)
        self._rules = [rule for rule in self._book.rules if not self._lists_people(rule)]

    def _lists_people(self, rule: Rule) -> bool:
        """A birth date follows from a salary only because one person's rows repeat both."""
        real, people = self._coding.real, self._coding.people
        if not (isinstance(rule, Formula) and rule.is_lookup) or people.is_unique:
            return False
        keys = [real[name] for name in rule.columns if name != rule.target]
        return bool(
            people.groupby(keys, dropna=False).transform("nunique").gt(1).groupby(people).mean().mean() < SHARED_KEYS
        )

    def _plain(self, coded: pd.Series) -> pd.Series:
        name, coding = str(coded.name), self._coding
        if name in coding.levels:  # no rule speaks of a label that the real rows lack
            labels = np.array([*coding.levels[name], object(), None], dtype=object)
            return pd.Series(labels[coded.fillna(-1).astype(int)], coded.index, object, name)
        if name in coding.dates:
            instants = pd.Series(instants_at(coded), coded.index, name=name)
            return instants.where(instants.dt.year.isin(ORDINARY_YEARS))  # 9999-12-31 stands for no date
        with np.errstate(over="ignore"):
            narrow = coded.astype("float32")
        # A column that was float32 gets its decimals back.
        return Column(name, name, "number", {}, True).to_plain(narrow if narrow.astype(float).equals(coded) else coded)

    def _column(self, plain: pd.Series) -> Column:
        name, coding = str(plain.name), self._coding
        column = Column(name, name, "number", {"name": "float64"}, bool(coding.real[name].hasnans))
        if name in coding.levels:
            common = coding.common_labels(name)
            rare = map(_RareLabel, coding.levels[name][len(common) :])
            return replace(column, kind="category", categories=[*common, *rare, *[None] * column.nullable])
        if name in coding.dates:
            dated = replace(column, kind="date", dates=asdict(replace(coding.forms[name], markers=[])))
            return replace(
                with_contents(dated, plain, Declared(column.kind), Crowd.of(len(plain))), nullable=column.nullable
            )
        return column

    def _values(self, coded: pd.DataFrame) -> Values:
        names = dict.fromkeys([*self._book.columns, *self._coding.dates])
        values = {name: to_floats(self._columns[name], self._plain(coded[name])) for name in names}
        for field, rule in reversed(self._book.rewrites.items()):
            values[field] = rule.residual(values)  # also where it is wrong, or rules that use it would pass unseen
        return values

    def clues(self, coded: pd.DataFrame) -> dict[tuple[str, ...], Floats]:
        """What trees cannot work out for themselves. A key is a clue's name, then its columns."""
        values = self._values(coded)
        clues: dict[tuple[str, ...], Floats] = {
            (part, name): evaluate([part, name], values) for name in self._coding.dates for part in CALENDAR
        }
        for number, rule in enumerate(self._rules):
            if isinstance(rule, Rewrite):
                residual = rule.residual(values)
                clues[(f"residual {number}", *rule.columns)] = np.where(np.isinf(residual), np.nan, residual)
        return clues

    def _is_widely_broken(self, real: Flags, fake: Flags, people: Positions, least: float) -> bool:
        """By more people than chance allows. Few people show few habits, and a new one's rows all share that one's."""
        sides = (real, self._coding.people), (fake, people)
        kept = [pd.Series(keeps).groupby(np.asarray(whose)).mean() >= least for keeps, whose in sides]
        return bool(kept[1].mean() < least_share(kept[0].mean(), len(kept[0]), len(kept[1]), len(self._rules)))

    def kept(
        self, fake: pd.DataFrame, unseen: pd.DataFrame | None, people: Positions | None = None
    ) -> list[dict[str, Any]]:
        """Each rule with the shares of rows that keep it, the most broken first. `people` are those of `fake`."""
        coding, rules, found = self._coding, [rule for rule in self._rules if rule.text], []
        seen = self._values(coding.real)
        made, fresh = self._values(fake), None if unseen is None else self._values(unseen)
        for rule in rules:
            synthetic = float((keeps := rule.keeps(made)).mean())
            held_out = None if fresh is None else float(rule.keeps(fresh).mean())
            natural = rule.share if held_out is None else min(rule.share, held_out)
            labels = [coding.is_rare(coding.real, name) for name in rule.columns if name in coding.levels]
            hidden = np.any(labels, axis=0).mean()  # a common label in place of a rare one need not fit its row
            least = least_share(max(0.0, natural - hidden), len(coding.real), len(fake), len(rules))
            is_broken = synthetic < least
            if is_broken and people is not None and not coding.people.is_unique:
                is_broken = self._is_widely_broken(rule.keeps(seen), keeps, people, least)
            found.append({
                "rule": re.sub(f"{RARE}((, | or ){RARE})+", RARE, rule.text),
                "columns": list(rule.columns), "real": rule.share, "held_out": held_out, "synthetic": synthetic,
                "least": least, "broken": is_broken,
            })  # fmt: skip
        return sorted(found, key=lambda each: (not each["broken"], each["synthetic"] - each["real"]))
