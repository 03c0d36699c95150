"""The privacy audit: attacks on a fitted model and its rows, each against held-out rows as the control."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import auc, roc_curve
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from tabddpm_onnx.core.columns.layout import Flags, Floats, Positions

from ..adapter.auditing import field_origins, field_values, fitted_table, flat_contents
from ..measures.neighbours import nearest
from ..model.fitted_table import FittedTable
from ..table.crowd import COMMON
from . import model_attacks
from .closeness import QUERY_ROWS, TIE, Ranked
from .coding import MIN_ROWS, Coding, at_most
from .people import FEWEST_PEOPLE, Population, Side, ranked

SUSPECTS = 1_500  # the most on each side
ROWS_OF_A_SUSPECT = 20  # the most that are looked at
MEMBER_SHARE = 0.25  # the most of the real people who are suspects; the attacker knows all others
FALSE_POSITIVES = {"at_1": 0.01, "at_10": 0.1}
RESAMPLES = 500
NEAR_RANK = 0.025  # a guess at a number is right if it is this near, as a share of all rows


def _share(share: float, rows: int) -> dict[str, float]:
    low, high = binomtest(round(share * rows), rows).proportion_ci(method="wilson")
    return {"value": float(share), "low": float(low), "high": float(high)}


def _rates(scores: Floats, is_member: Flags) -> list[float]:
    """Where scores tie, the attacker picks among those rows at random."""
    false, true, _ = roc_curve(is_member, scores)
    return [*np.interp(list(FALSE_POSITIVES.values()), false, true), auc(false, true)]


def membership(scores: Floats, is_member: Flags) -> dict[str, dict[str, float]]:
    """The true positives at each share of false positives, and the AUC, with 95% intervals. High scores accuse."""
    random, sides = np.random.default_rng(0), (np.flatnonzero(is_member), np.flatnonzero(~is_member))
    picks = (np.concatenate([random.choice(side, len(side)) for side in sides]) for _ in range(RESAMPLES))
    resampled = np.array([_rates(scores[each], is_member[each]) for each in picks])
    found = {}
    for name, value, others in zip([*FALSE_POSITIVES, "auc"], _rates(scores, is_member), resampled.T, strict=True):
        # Resampling alone would be sure of a rate of 0 or 1, however few the rows.
        counted = _share(value, len(sides[0])).values() if name in FALSE_POSITIVES else [value]
        ends = [*np.quantile(others, [0.025, 0.975]), *counted]
        found[name] = {"value": float(value), "low": float(min(ends)), "high": float(max(ends))}
    return found


def _weighed(clues: Floats, is_member: Flags) -> Floats:
    """One score for each suspect, with weights that were learned from others."""
    clues = (clues - clues.mean(0)) / (clues.std(0) + 1e-12)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    attacker = LogisticRegression(fit_intercept=False, class_weight="balanced")
    return np.asarray(cross_val_predict(attacker, clues, is_member, cv=folds, method="decision_function"))


def _rows_of(people: Positions, groups: Positions, most: int) -> Positions:
    """Person by person, in that order."""
    rows = np.random.default_rng(0).permutation(len(groups))
    turns = pd.Series(pd.Index(people).get_indexer(pd.Index(groups[rows])), rows)
    return turns[turns >= 0].groupby(turns).head(most).sort_values(kind="stable").index.to_numpy()


@dataclass(frozen=True)
class Lineup:
    """Positions of the suspects' rows among the real and the held-out ones, and of those that the attacker knows."""

    members: Positions
    others: Positions
    known: Positions
    suspects: Positions  # a number for each of the first two: a person is one suspect

    @classmethod
    def of(cls, real: Side, test: Side) -> Lineup:
        random, count = np.random.default_rng(0), min(SUSPECTS, int(MEMBER_SHARE * real.count))
        who = "people" if real.has_twins else "rows"
        if count < MIN_ROWS:
            raise ValueError(f"An audit needs at least {MIN_ROWS / MEMBER_SHARE:.0f} real {who}, not {real.count}.")
        if test.count < FEWEST_PEOPLE:
            raise ValueError(f"An audit needs at least {FEWEST_PEOPLE} held-out {who}, not {test.count}.")
        accused, known = np.split(random.permutation(real.count), [count])
        members = _rows_of(accused, real.groups, ROWS_OF_A_SUSPECT)
        others = _rows_of(random.permutation(test.count)[:SUSPECTS], test.groups, ROWS_OF_A_SUSPECT)
        suspects = pd.factorize(np.concatenate([real.groups[members], real.count + test.groups[others]]))[0]
        return cls(members, others, _rows_of(known, real.groups, len(real.groups)), suspects)

    @property
    def is_member(self) -> Flags:
        return np.asarray(np.arange(self.suspects.max() + 1) < self.suspects[len(self.members)])

    def pooled(self, clues: Floats) -> Floats:
        """The mean over each suspect's rows."""
        return pd.DataFrame(clues).groupby(self.suspects).mean().to_numpy().reshape(-1, *clues.shape[1:])

    def weighed(self, clues: Floats) -> Floats:
        return _weighed(self.pooled(clues), self.is_member)

    def split(self, real: pd.DataFrame, held_out: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The suspects, and the known rows."""
        suspects = pd.concat([real.iloc[self.members], held_out.iloc[self.others]], ignore_index=True)
        return suspects, real.iloc[self.known]


def _from_rows(ranked: Ranked, lineup: Lineup) -> Floats:
    """A synthetic row tells of a suspect if it is nearer than real rows are in that region."""
    suspects, known = lineup.split(ranked.sides["real"], ranked.sides["test"])
    distances = [nearest(suspects, side, ranked.categorical, 0.5, 2)[0] for side in (ranked.sides["fake"], known)]
    return lineup.weighed(np.log(np.hstack(distances) + 1e3 * TIE))


def _unedited(synthesizer: Any, table: FittedTable, coding: Coding, origins: dict[str, str]) -> list[str]:
    """The fields of labels that were learned as they are. Hiding a rare label changes the shares of the others."""
    least = table.options.min_count or COMMON
    if table.options.epsilon or (least > 1 and synthesizer.get_constraints()):  # whose rare rows are dropped
        return []
    return [field for field, name in origins.items() if name in coding.holders and coding.holders[name].min() >= least]


def _from_model(synthesizer: Any, table: FittedTable, real: Side, test: Side, lineup: Lineup) -> dict[str, Floats]:
    seen, unseen = (field_values(synthesizer, side.given) for side in (real, test))
    (suspects, known), origins = lineup.split(seen, unseen), field_origins(synthesizer)
    categories = [field for field, name in origins.items() if table.column_set.columns[name].kind == "category"]
    numbers = {field: name for field, name in origins.items() if field not in categories}
    if model_attacks.has_other_shares(table, seen, _unedited(synthesizer, table, real.coding, origins)):
        warnings.warn(
            "The real rows are not exactly those that the model was fitted on: their categories have other shares. "
            "The attacks may then miss a leak.",
            stacklevel=2,
        )
    listed = model_attacks.listed_numbers(table.network.layout, numbers, suspects)
    contents = [
        listed,
        model_attacks.curve_evidence(table, list(numbers), suspects, known),
        model_attacks.identifying_categories(categories, suspects, known),
    ]
    losses = model_attacks.loss_clues(table, suspects, known, len(known) / len(seen))
    return {
        "loss": lineup.weighed(losses),
        "lookup": lineup.pooled(listed),
        "contents": lineup.weighed(np.column_stack(contents)),
    }


def _from_contents(tables: list[FittedTable], catalogues: Any, people: Population, lineup: Lineup) -> dict[str, Floats]:
    """Of a flat table's export. Its networks are told a row's family, which a suspect's rows do not give."""
    real, test, clock = people.real, people.needed_control(), people.entities.clock
    left_out = [*real.coding.categorical, clock and clock.column]  # moments show only where blocks were cut out
    coding, units = real.coding, dict.fromkeys(real.coding.dates, 1e9)  # a field counts a date in nanoseconds
    suspects, known = (
        rows.mul(pd.Series(units).reindex(rows.columns, fill_value=1)) for rows in lineup.split(real.coded, test.coded)
    )
    listed, curves = np.zeros(len(suspects)), np.zeros(len(suspects))
    for table in tables:
        layout = table.network.layout
        names = [each.column for each in layout.fields_in(coding.entries) if each.column not in left_out]
        listed += model_attacks.listed_numbers(layout, {name: name for name in names}, suspects)
        curves += model_attacks.curve_evidence(table, names, suspects, known[names].drop_duplicates())
    described = [catalogues, *(table.describe() for table in tables)]
    labels = model_attacks.listed_labels(described, *lineup.split(real.values, test.values))
    return {"lookup": lineup.pooled(listed), "contents": lineup.weighed(np.column_stack([listed, curves, labels]))}


def inference(ranked: Ranked, name: str) -> dict[str, Any]:
    """The attacker knows a row's other columns, and takes this one from the nearest synthetic row."""
    others, fake = [each for each in ranked.categorical if each != name], ranked.sides["fake"]

    def hits(side: str) -> Floats:
        rows = at_most(ranked.sides[side], QUERY_ROWS)
        found = nearest(rows.drop(columns=name), fake.drop(columns=name), others, 0.5)[1][:, 0]
        errors = fake[name].fillna(-1).to_numpy()[found] - rows[name].fillna(-1).to_numpy()
        return ranked.by_person(side, np.abs(errors) <= NEAR_RANK)  # codes differ by 1 or more

    members, control = (_share(each.mean(), len(each)) for each in map(hits, ("real", "test")))
    excess = members["value"] - control["value"]
    # Newcombe's interval for a difference of two shares.
    below = np.hypot(members["value"] - members["low"], control["high"] - control["value"])
    above = np.hypot(members["high"] - members["value"], control["value"] - control["low"])
    interval = {"value": excess, "low": float(excess - below), "high": float(excess + above)}
    return {"members": members, "control": control, "excess": interval}


def sensitive_columns(coding: Coding, sensitive: Any) -> list[str]:
    names = [] if sensitive is None else list(map(str, sensitive if isinstance(sensitive, list) else [sensitive]))
    for name in names:
        if name not in coding.entries:
            raise ValueError(f"The sensitive column {name!r} is not among the table's numbers, dates and categories.")
        coding.column(name)
    return names


def run_attacks(people: Population, fake: pd.DataFrame, sensitive: list[str], synthesizer: Any) -> dict[str, Any]:
    """`fake` is coded."""
    real, test, entities = people.real, people.needed_control(), people.entities
    lineup, ranks, scores = Lineup.of(real, test), ranked(real, test, fake, entities), {}
    if (table := fitted_table(synthesizer)) and table.reports:
        scores = _from_model(synthesizer, table, real, test, lineup)
    if contents := flat_contents(synthesizer):
        scores = _from_contents(*contents, people, lineup)
    scores["rows"] = _from_rows(ranks, lineup)
    unit = "blocks of time" if entities.clock else "people" if entities.person else "rows"
    return {
        "suspects": {"members": int(lineup.is_member.sum()), "others": int((~lineup.is_member).sum()), "unit": unit},
        "weights_left_out": bool(contents),
        "membership": {name: membership(each, lineup.is_member) for name, each in scores.items()},
        "inference": {name: inference(ranks, name) for name in sensitive},
    }
