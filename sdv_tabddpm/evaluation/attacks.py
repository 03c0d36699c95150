"""The privacy audit: attacks on a fitted model and its rows, each against held-out rows as the control."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.metrics import auc, roc_curve

from tabddpm_onnx.core.columns.layout import Flags, Floats

from ..adapter.auditing import Target, catalogues_of, refitted, spare_rows, targets_of
from ..measures.neighbours import nearest
from ..related.sides import Ownership
from ..table.crowd import COMMON
from . import model_attacks
from .closeness import QUERY_ROWS, Ranked
from .coding import Coding, at_most
from .crowding import crowding, log_distances, many
from .lineup import Lineup, Picked
from .people import Population, ranked, timeless
from .speed_attack import speed_clues

FALSE_POSITIVES = {"at_1": 0.01, "at_10": 0.1}
RESAMPLES = 500
NEAR_RANK = 0.025  # a guess at a number is right if it is this near, as a share of all rows

Clues = dict[str, list[pd.DataFrame]]  # for each attack, those of each table's rows, indexed by suspect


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


def figures_of(clues: Clues, lineup: Lineup) -> dict[str, Any]:
    """Whoever only looks numbers up knows no other person, and so has nobody to learn weights from."""
    scores = {
        name: (lineup.counted if name == "lookup" else lineup.weighed)(each) for name, each in clues.items() if each
    }
    found = {name: membership(each, lineup.is_member) for name, each in scores.items()}
    return {"suspects": lineup.figures, "membership": found}


def clues_in_rows(suspects: pd.DataFrame, fake: pd.DataFrame, known: pd.DataFrame, labels: Collection[str]) -> Floats:
    """A synthetic row tells of a suspect if it is nearer than real rows are in that region. Numbers are ranks."""
    return np.hstack([log_distances(suspects, side, labels, 2) for side in (fake, known)])


def _on_a_network(target: Target, picked: Picked) -> Iterator[tuple[str, Floats]]:
    table, (suspects, known), real_rows = target.table, picked.split(target.values), int(target.ownership.is_real.sum())
    categories = [field for field, name in target.origins.items() if table.column_set.columns[name].kind == "category"]
    numbers = {field: name for field, name in target.origins.items() if field not in categories}
    reference = model_attacks.reference_of(table, known, target.ownership.owners[picked.known], len(known) / real_rows)
    rows = model_attacks.as_rows(table, suspects)
    yield "loss", model_attacks.loss_clues(table, reference, rows)
    yield "many_rows", model_attacks.crowding_clues(table, reference, suspects, real_rows)
    if target.speed_model:
        yield "speed", speed_clues(target.speed_model, reference, rows)
    yield "lookup", (listed := model_attacks.listed_numbers(table.network.layout, numbers, suspects))
    yield "contents", listed
    yield "contents", model_attacks.curve_evidence(table, list(numbers), suspects, known)
    yield "contents", model_attacks.identifying_categories(categories, suspects, known)


def clues_in_files(targets: Iterable[Target], lineup: Lineup) -> Clues:
    """A network of keys alone has learned nothing, and one of things that everybody shares has no suspect."""
    clues: Clues = defaultdict(list)
    for target in targets:
        if target.table.reports and (picked := lineup.pick(target.ownership)).is_telling:
            for attack, found in _on_a_network(target, picked):
                clues[attack].append(picked.clues(found))
    return clues


def _warn_of_other_rows(synthesizer: Any, target: Target, coding: Coding) -> None:
    """By the labels that were learned as they are. Hiding a rare label changes the shares of the others."""
    table, least = target.table, target.table.options.min_count or COMMON
    if table.options.epsilon or (least > 1 and synthesizer.get_constraints()):  # whose rare rows are dropped
        return
    holders = coding.holders
    unedited = [field for field, name in target.origins.items() if name in holders and holders[name].min() >= least]
    if model_attacks.has_other_shares(table, target.values[target.ownership.is_real], unedited):
        warnings.warn(
            "The real rows are not exactly those that the model was fitted on: their categories have other shares. "
            "The attacks may then miss a leak.",
            stacklevel=2,
        )


def _on_a_refit(synthesizer: Any, people: Population, picked: Picked) -> Floats | None:
    """Many rows of a synthesizer whose networks, if it has any, are not ours."""
    real, coding = people.real, people.coding
    if (reference := refitted(synthesizer, real.given.iloc[picked.known].reset_index(drop=True))) is None:
        return None
    suspects = picked.split(pd.concat([real.coded, people.needed_control().coded]))[0]
    drawn = (coding(spare_rows(each, many(len(real.coded)))) for each in (synthesizer, reference))
    sides = [timeless(each, people.entities) for each in (suspects, *map(coding.with_new_labels_apart, drawn))]
    return crowding(sides[0], sides[1], sides[2], coding.categorical)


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
    lineup, owned = Lineup.among(people), Ownership.of(real.groups, test.groups)
    picked, targets = lineup.pick(owned), targets_of(synthesizer, [real.given, test.given], owned, entities.person)
    if len(targets) == 1:
        _warn_of_other_rows(synthesizer, targets[0], real.coding)
    clues = clues_in_files(targets, lineup)
    if targets:
        described = [catalogues_of(synthesizer), *(each.table.describe() for each in targets)]
        texts = picked.split(pd.concat([real.values, test.values]))
        clues["contents"].append(picked.clues(model_attacks.listed_labels(described, *texts)))
    elif (crowded := _on_a_refit(synthesizer, people, picked)) is not None:
        clues["many_rows"] = [picked.clues(crowded)]
    ranks = ranked(real, test, fake, entities)
    suspects, known = picked.split(pd.concat([ranks.sides["real"], ranks.sides["test"]]))
    clues["rows"] = [picked.clues(clues_in_rows(suspects, ranks.sides["fake"], known, ranks.categorical))]
    return figures_of(clues, lineup) | {"inference": {name: inference(ranks, name) for name in sensitive}}
