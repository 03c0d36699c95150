"""Labels that follow dates in only most rows: a season, a fiscal period, or whether a parcel counts as late."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from tabddpm_onnx.core.columns.layout import Floats, Positions
from tabddpm_onnx.core.rules.expressions import DAY, Expression, evaluate
from tabddpm_onnx.core.rules.kinds import Formula

from ..ranges import roundest
from .bits import bits_of_choices
from .search import EVIDENCE, EXCEPTIONS, Candidate, Search
from .terms import MAX_DATES, MAX_LABELS, date_pairs, date_parts, difference

MIN_SHARE = 0.8  # of the rows have their date's label
CLEAR_SHARE = 2 / 3  # of a period's rows: with fewer, labels overlap there, which the network learns better
MAX_MISSED = 0.6  # of the rows that the commonest label alone would miss
MAX_CUTS = 1_000  # places at which one band may end
CUT_BITS = 10  # to write down where it does


def _bits(counts: Floats) -> Floats:
    """To write down labels that come in these numbers, along the last axis."""
    return (xlogy(rows := counts.sum(-1), rows) - xlogy(counts, counts).sum(-1)) / np.log(2)


def _counts(places: Positions, labels: Positions) -> Floats:
    """(places, labels)"""
    shape = places.max() + 1, labels.max() + 1
    return np.bincount(places * shape[1] + labels, minlength=shape[0] * shape[1]).reshape(shape).astype(float)


def _cuts(counts: Floats) -> list[int]:
    """The rows of `counts` at which a band starts. It is halved for as long as that saves bits."""
    before = counts.cumsum(axis=0)[:-1]
    after = counts.sum(axis=0) - before
    is_wide = np.minimum(before.sum(axis=1), after.sum(axis=1)) >= EVIDENCE
    saved = (_bits(counts.sum(axis=0)) - _bits(before) - _bits(after)) * is_wide
    if saved.max(initial=0) < CUT_BITS:
        return []
    cut = int(saved.argmax()) + 1
    return [*_cuts(counts[:cut]), cut, *(cut + each for each in _cuts(counts[cut:]))]


def _banded(key: Expression, values: Floats, labels: Floats) -> Iterator[Expression]:
    """With an edge wherever the usual label changes."""
    applies = np.isfinite(values + labels)
    if len(distinct := np.unique(values[applies])) < 2:
        return
    firsts = np.arange(0, len(distinct), -(-len(distinct) // MAX_CUTS))
    counts = _counts(np.searchsorted(distinct[firsts], values[applies], "right") - 1, labels[applies].astype(int))
    cuts = np.array(_cuts(counts), dtype=int)
    usual = np.add.reduceat(counts, [0, *cuts]).argmax(axis=1)
    if len(starts := firsts[cuts[np.diff(usual) != 0]]):
        yield ["band", {"edges": list(map(roundest, distinct[starts - 1], distinct[starts]))}, key]


def _candidate(search: Search, target: str, key: Expression, values: Floats) -> Candidate | None:
    """`values` are the key's, in all rows or in the first ones."""
    labels = search.values[target][: len(values)]
    if not (applies := np.isfinite(values + labels)).any():
        return None
    (keys, places), own = np.unique(values[applies], return_inverse=True), labels[applies].astype(int)
    counts = _counts(places, own)
    is_kept = (entries := counts.argmax(axis=1))[places] == own
    varied = len(own) - counts.sum(axis=0).max()
    if not EXCEPTIONS * len(own) < (~is_kept).sum() <= min((1 - MIN_SHARE) * len(own), MAX_MISSED * varied):
        return None
    saved = bits_of_choices(own).sum() - bits_of_choices(np.where(is_kept, -1, own)).sum()
    saved -= len(keys) * (np.log2(counts.shape[1]) + CUT_BITS * (key[0] == "band"))
    crowd = search.crowd[: len(values)][applies]
    is_listed = crowd[is_kept].behind(places[is_kept], len(keys)) >= crowd.to_list
    is_clear = counts.max(axis=1) >= CLEAR_SHARE * counts.sum(axis=1)
    if saved < 2 * EVIDENCE or (is_listed & is_clear)[places].mean() < MIN_SHARE:
        return None
    is_shared = crowd[~is_kept].behind(own[~is_kept], counts.shape[1]) >= crowd.to_list
    exceptions = is_shared * np.bincount(own[~is_kept], minlength=len(is_shared)) / (~is_kept).sum()
    table = {
        "keys": [keys[is_listed].tolist()],
        "values": (entries[is_listed] * 1.0).tolist(),
        "is_complete": False,
        "exceptions": exceptions.round(2).tolist(),
    }
    rule = Formula(target=target, step=search.steps[target], expression=["lookup", table, key], levels=(0.0,))
    return Candidate(rule, saved / len(values), False, True)


def period_lookups(search: Search) -> Iterator[Candidate]:
    """The best for each label."""
    if not (dates := search.of_kind("date")[:MAX_DATES]):
        return
    pairs = list(date_pairs(search))
    discrete = [*date_parts(search), *(["compare", *pair] for pair in pairs)]
    ordered: list[Expression] = [*dates, *(["day of the year", name] for name in dates)]
    ordered += [["/", difference(end, start), DAY] for start, end in pairs]
    sampled = {repr(key): evaluate(key, search.sample) for key in discrete + ordered}
    for target in search.of_kind("category"):
        if target not in search.own or len(search.columns[target].categories or []) > 2 * MAX_LABELS:
            continue
        keys = [(key, sampled[repr(key)]) for key in discrete]
        bands = [band for key in ordered for band in _banded(key, sampled[repr(key)], search.sample[target])]
        keys += [(band, evaluate(band, search.sample)) for band in bands]
        found = [each for key, values in keys if (each := _candidate(search, target, key, values))]
        if found:
            best = max(found, key=lambda each: each.gain).rule.expression[2]
            yield from filter(None, [_candidate(search, target, best, evaluate(best, search.values))])
