"""The columns that a text's words lean to, and by how much."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import nbinom

from tabddpm_onnx.core.columns.column import object_array
from tabddpm_onnx.core.columns.layout import Floats, Positions
from tabddpm_onnx.core.values.leans import Lean

from ..table.ranges import roundest
from .cells import Cells, quantiles_of
from .tokens import length_of

MOST_LEANS, MOST_CANDIDATES = 4, 60  # columns
MOST_LABELS, BANDS = 30, 4  # of one
MOST_MIXES = 200  # of the chosen columns' states. A sampler works out and keeps the weights under each
ENOUGH = 30  # people, for lengths of their own
BELIEVED = 4  # standard errors, from which a column's gain counts
CLEAR = 0.3  # of the way from guessing a column to always telling it by the text
PRIOR, LEAST_LIFT = 1.0, 0.1  # in counts; and as a logarithm


@dataclass(frozen=True)
class _Candidate:
    column: str
    states: Positions  # -1 for a label that few people have
    labels: list[Any]
    edges: list[float]

    @property
    def count(self) -> int:
        return (len(self.edges) + 1 if self.edges else len(self.labels)) + 1

    @property
    def members(self) -> Any:
        rows = np.flatnonzero(self.states >= 0)
        return sparse.csr_array((np.ones(len(rows)), (self.states[rows], rows)), (self.count, len(self.states)))


def _candidate(name: str, values: pd.Series, cells: Cells, *, is_number: bool) -> _Candidate:
    values, labels, edges = values.iloc[cells.rows], list[Any](), list[float]()
    if is_number and len(distinct := np.unique(numbers := values.dropna().to_numpy(float))) > 1:
        cuts = np.searchsorted(distinct, np.quantile(numbers, np.arange(1, BANDS) / BANDS)).clip(1, len(distinct) - 1)
        edges = [roundest(distinct[cut - 1], distinct[cut]) for cut in np.unique(cuts)]
        states = np.searchsorted(edges, values.to_numpy(float, na_value=np.nan), "right")
    else:
        labels = list(replace(cells, values=values.tolist()).where(values.notna()).common())[
            : MOST_LABELS * (not is_number)
        ]
        states = pd.Index(labels, dtype=object).get_indexer(pd.Index(values, dtype=object))
    found = _Candidate(name, states, labels, edges)
    return replace(found, states=np.where(values.isna(), found.count - 1, states))


def _lifts(candidate: _Candidate, counts: Any, groups: Positions, rates: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """Among the chosen `rows`: how often each token came in each state, and how often it would have by `rates`."""
    members = candidate.members * rows
    grouped = sparse.csr_array((counts.sum(1), (np.arange(len(groups)), groups)), (len(groups), len(rates)))
    return (members @ counts).toarray(), (members @ grouped) @ rates


def _expected_if_rare(usual: Floats, least: int) -> Floats:
    """The count to expect of a token, knowing only that it is under `least`."""
    below = np.arange(least)[:, None, None]
    chances = nbinom.pmf(below, PRIOR, PRIOR / (PRIOR + usual.clip(1e-9)))
    return np.asarray((below * chances).sum(0) / chances.sum(0))


def _worth(
    candidate: _Candidate, counts: Any, groups: Positions, rates: Floats, originals: Positions
) -> tuple[float, bool]:
    """Each half of the texts is read by the lifts of the other. Copies share one of `originals`, and count once.

    Gives how far they bear those out, for each token, or 0 if chance may explain it; and whether they mostly tell their
    state.
    """
    is_odd, states = originals % 2 == 1, candidate.states
    gains, is_told = np.zeros(len(groups)), np.zeros(len(groups))
    present = np.unique(states[states >= 0])
    for is_seen in (is_odd, ~is_odd):
        seen, usual = _lifts(candidate, counts, groups, rates, is_seen.astype(float))
        lifts, rows = np.log((seen + PRIOR) / (usual + PRIOR)), np.flatnonzero(~is_seen & (states >= 0))
        lifts -= (lifts * usual / usual.sum(0).clip(1e-9)).sum(0)
        evidence, expected = counts[rows] @ lifts.T, counts.sum(1)[rows, None] * (rates @ lifts.T)[groups[rows]]
        gains[rows] = (evidence - expected)[np.arange(len(rows)), states[rows]]
        is_told[rows] = present[evidence[:, present].argmax(1)] == states[rows]
    if len(present) < 2 or gains.sum() <= BELIEVED * np.linalg.norm(np.bincount(originals, gains)):
        return 0, False
    recall, chance = np.mean([is_told[states == each].mean() for each in present]), 1 / len(present)
    return float(gains.sum() / counts.sum()), bool(recall - chance >= CLEAR * (1 - chance))


def learn_leans(
    cells: Cells, texts: list[list[int]], size: int, labels: Mapping[str, pd.Series], numbers: Mapping[str, pd.Series]
) -> list[dict[str, Any]]:
    """One column after another, each for what those before it leave to tell."""
    columns = list({**labels, **numbers}.items())[:MOST_CANDIDATES]
    candidates = [_candidate(name, values, cells, is_number=name in numbers) for name, values in columns]
    candidates = [each for each in candidates if each.count > 2]
    every, leans, chosen = cells.spread(texts), list[dict[str, Any]](), list[_Candidate]()
    documents, tokens = np.arange(len(texts)).repeat([*map(len, texts)]), np.array(every.values, dtype=np.int64)
    counts = sparse.csr_array((np.ones(len(tokens)), (documents, tokens)), (len(texts), size))
    groups, rates = np.zeros(len(texts), np.int64), counts.sum(0)[None] / max(1, len(tokens))
    originals = pd.factorize(object_array(cells.values))[0]
    for _ in range(MOST_LEANS):
        fitting = (each for each in candidates if len(pd.unique(groups * each.count + each.states)) <= MOST_MIXES)
        worths = [(each, *_worth(each, counts, groups, rates, originals)) for each in fitting]
        if not (worths := [worth for worth in worths if worth[1]]):
            break
        # A coarse column goes first: more people share a word within each of its labels.
        best, _, is_clear = max(worths, key=lambda worth: worth[1] / worth[0].count ** 2)
        chosen, candidates = [*chosen, best], [each for each, _, _ in worths if each is not best]
        seen, usual = _lifts(best, counts, groups, rates, np.ones(len(texts)))
        pairs = np.where(best.states[documents] >= 0, best.states[documents] * size + tokens, -1)
        is_shared = np.zeros(seen.size, bool)
        is_shared[: pairs.max() + 1] = every.is_shared(pairs)
        seen = np.where(is_shared.reshape(seen.shape), seen, _expected_if_rare(usual, cells.crowd.to_list))
        lifts = (seen + PRIOR) / (usual + PRIOR)
        lifts = np.where(np.abs(np.log(lifts)) > LEAST_LIFT, lifts, 1)
        stored = [
            [np.flatnonzero(each != 1).tolist(), [float(f"{lift:.2g}") for lift in each[each != 1]]] for each in lifts
        ]
        leans.append(
            {"column": best.column, "labels": best.labels, "edges": best.edges, "lifts": stored, "is_clear": is_clear}
        )
        combinations, groups = np.unique(np.column_stack([groups, best.states]), axis=0, return_inverse=True)
        rates = rates[combinations[:, 0]] * np.vstack([lifts, np.ones(size)])[combinations[:, 1]]
        rates, groups = rates / rates.sum(1, keepdims=True), groups.ravel()
    if leans:
        lengths = cells.map(length_of)
        told = [pd.Series(lengths.values).rank().groupby(each.states).transform("mean").var() for each in chosen]
        best = chosen[place := int(np.argmax(told))]
        parts = (lengths.where(best.states == state) for state in range(best.count))
        leans[place]["lengths"] = [
            quantiles_of(each) if cells.crowd[each.rows].count() >= ENOUGH else None for each in parts
        ]
    return leans


def share_of_like_rows(leans: Iterable[dict[str, Any]], columns: Mapping[str, pd.Series], cells: Cells) -> float:
    """The chance that two cells' rows are in the same state of every lean."""
    states = [
        [lean.state({lean.column: each}) for each in columns[lean.column].iloc[cells.rows]]
        for lean in (Lean(**each) for each in leans)
    ]
    return sum((count / len(cells)) ** 2 for count in Counter(zip(*states, strict=True)).values()) or 1.0
