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

from tabddpm_onnx.core.columns.layout import Flags, Floats

from ..adapter.auditing import field_origins, field_values, fitted_table
from ..adapter.versions import only_frame
from ..measures.neighbours import nearest
from ..model.fitted_table import FittedTable
from . import model_attacks
from .closeness import QUERY_ROWS, TIE, Ranked
from .coding import MIN_ROWS, Coding, at_most

SUSPECTS = 1_500  # the most on each side
MEMBER_SHARE = 0.25  # the most of the real rows that are suspects; the attacker knows all others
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
    """One score for each row, with weights that were learned from other rows."""
    clues = (clues - clues.mean(0)) / (clues.std(0) + 1e-12)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    attacker = LogisticRegression(fit_intercept=False, class_weight="balanced")
    return np.asarray(cross_val_predict(attacker, clues, is_member, cv=folds, method="decision_function"))


@dataclass(frozen=True)
class Lineup:
    """Positions of the suspects among the real and the held-out rows, and of the real rows that the attacker knows."""

    members: np.ndarray
    others: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, real_rows: int, held_out_rows: int) -> Lineup:
        random, count = np.random.default_rng(0), min(SUSPECTS, int(MEMBER_SHARE * real_rows))
        if count < MIN_ROWS:
            raise ValueError(f"An audit needs at least {MIN_ROWS / MEMBER_SHARE:.0f} real rows, not {real_rows}.")
        members, known = np.split(random.permutation(real_rows), [count])
        return cls(members, random.permutation(held_out_rows)[:SUSPECTS], known)

    @property
    def is_member(self) -> Flags:
        return np.arange(len(self.members) + len(self.others)) < len(self.members)

    def split(self, real: pd.DataFrame, held_out: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The suspects, and the known rows."""
        suspects = pd.concat([real.iloc[self.members], held_out.iloc[self.others]], ignore_index=True)
        return suspects, real.iloc[self.known]


def _from_rows(ranked: Ranked, lineup: Lineup) -> Floats:
    """A synthetic row tells of a suspect if it is nearer than real rows are in that region."""
    suspects, known = lineup.split(ranked.sides["real"], ranked.sides["test"])
    distances = [nearest(suspects, side, ranked.categorical, 0.5, 2)[0] for side in (ranked.sides["fake"], known)]
    return _weighed(np.log(np.hstack(distances) + 1e3 * TIE), lineup.is_member)


def _from_model(synthesizer: Any, table: FittedTable, real: Any, test: Any, lineup: Lineup) -> dict[str, Floats]:
    seen, unseen = (field_values(synthesizer, only_frame(rows)) for rows in (real, test))
    (suspects, known), origins = lineup.split(seen, unseen), field_origins(synthesizer)
    categories = [field for field, name in origins.items() if table.column_set.columns[name].kind == "category"]
    numbers = {field: name for field, name in origins.items() if field not in categories}
    is_edited = table.options.min_count or table.options.epsilon
    if not is_edited and model_attacks.has_other_shares(table, seen, categories):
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
        "loss": _weighed(losses, lineup.is_member),
        "lookup": listed,
        "contents": _weighed(np.column_stack(contents), lineup.is_member),
    }


def inference(ranked: Ranked, name: str) -> dict[str, Any]:
    """The attacker knows a row's other columns, and takes this one from the nearest synthetic row."""
    others, fake = [each for each in ranked.categorical if each != name], ranked.sides["fake"]

    def hits(side: str) -> Flags:
        rows = at_most(ranked.sides[side], QUERY_ROWS)
        found = nearest(rows.drop(columns=name), fake.drop(columns=name), others, 0.5)[1][:, 0]
        errors = fake[name].fillna(-1).to_numpy()[found] - rows[name].fillna(-1).to_numpy()
        return np.abs(errors) <= NEAR_RANK  # codes differ by 1 or more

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


def run_attacks(
    coding: Coding, unseen: pd.DataFrame, fake: pd.DataFrame, sensitive: Any, synthesizer: Any, real: Any, test: Any
) -> dict[str, Any]:
    """`unseen` and `fake` are coded. `real` and `test` are as the user gave them, for the synthesizer to read."""
    names, lineup = sensitive_columns(coding, sensitive), Lineup.of(len(coding.real), len(unseen))
    ranked, table = Ranked(coding.real, unseen, fake, coding.categorical), fitted_table(synthesizer)
    scores = _from_model(synthesizer, table, real, test, lineup) if table and table.reports else {}
    scores["rows"] = _from_rows(ranked, lineup)
    return {
        "suspects": {"members": len(lineup.members), "others": len(lineup.others)},
        "membership": {name: membership(each, lineup.is_member) for name, each in scores.items()},
        "inference": {name: inference(ranked, name) for name in names},
    }
