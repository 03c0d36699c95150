"""Columns that follow from one key, from two, from the band in which a number lies, or from a comparison."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tabddpm_onnx.core.columns.layout import Floats
from tabddpm_onnx.core.rules.expressions import Expression, evaluate, names_in, paired
from tabddpm_onnx.core.rules.kinds import Formula

from ..curves import is_grid
from ..ranges import roundest
from .search import EVIDENCE, EXCEPTIONS, Candidate, Search
from .terms import TERM_BITS, date_parts

MAX_PAIRED_KEYS = 40
MAX_COMPARED = 20
MAX_BANDS = 20
UNLISTED = 0.01  # if keys too rare to list hold fewer of the rows than this, no other key may be drawn

Codes = NDArray[np.int16]  # (sampled rows, targets)


def _changes(key: Floats, targets: Codes) -> tuple[Floats, int]:
    """How often each target differs between two rows with the same key, and how many such pairs there are."""
    order = np.argsort(key, kind="stable")
    is_pair = key[order[1:]] == key[order[:-1]]
    return (targets[order[1:][is_pair]] != targets[order[:-1][is_pair]]).sum(0) / max(1, is_pair.sum()), is_pair.sum()


def _candidate(search: Search, target: str, keys: list[Expression]) -> Candidate | None:
    key, own = paired(*(evaluate(each, search.values) for each in keys)), search.values[target]
    applies = ~np.isnan(key) & ~np.isnan(own)
    listed, places, counts = np.unique(key[applies], return_inverse=True, return_counts=True)
    own = own[applies]
    if not 0 < len(listed) <= len(own) / 2.5:
        return None  # it would be a list of real rows
    commonest = pd.DataFrame({"key": places, "value": own}).value_counts().reset_index().drop_duplicates("key")
    entries = commonest.sort_values("key")["value"].to_numpy()
    # A category is in the file anyway. Any other key of a single row would be a fact about that row.
    is_category = len(keys) == 1 and keys[0] in search.of_kind("category")
    is_kept = entries[places] == own
    is_shared = search.crowd[applies][is_kept].is_shared(places[is_kept], len(listed))
    is_listed = is_shared & (counts >= (1 if is_category else 2))
    for name, cells in [(target, entries), *zip(keys, (listed.real, listed.imag), strict=False)]:
        if name in search.of_kind("number", "date"):
            is_listed &= search.crowd.is_common(cells, search.values[name])
    # A category whose number is too rare to list is still drawn.
    spared = 0 if is_category and target not in search.of_kind("category") else UNLISTED * len(own)
    is_varied = own != pd.Series(own).mode()[0]
    shown = (is_varied & is_kept & (counts[places] > 1)).sum()
    if shown < max(EVIDENCE, is_varied.sum() / 2) or (~is_kept).sum() > min(EXCEPTIONS * len(own), shown / 10):
        return None
    table = {
        "keys": [part[is_listed].tolist() for part in (listed.real, listed.imag)[: len(keys)]],
        "values": entries[is_listed].tolist(),
        "is_complete": bool(counts[~is_listed].sum() <= spared),
    }
    if (is_varied & is_listed[places]).sum() < EVIDENCE:
        return None
    rule = Formula(target=target, step=search.steps[target], expression=["lookup", table, *keys], levels=(0.0,))
    saved = (is_kept.sum() - len(listed)) / search.rows
    return Candidate(rule, saved * search.bits[target].mean() - TERM_BITS * (len(keys) - 1), True, not is_kept.all())


def _simplest_between(low: float, high: float, is_listed: bool) -> float:
    """Above `low`, and at most `high` if that may be listed."""
    if not is_listed:
        return roundest(low, high)
    options = (float(np.floor(high * 10.0**digits) / 10.0**digits) for digits in range(-12, 12))
    return next((round(option, 12) for option in options if low < option <= high), high)


def _bands(search: Search, name: str, targets: list[str], codes: Codes) -> Iterator[tuple[str, Expression]]:
    order = np.argsort(search.sample[name])[: np.isfinite(search.sample[name]).sum()]
    steps = (codes[order[1:]] != codes[order[:-1]]).sum(0)
    for target in itertools.compress(targets, (steps > 0) & (steps < min(MAX_BANDS, len(order) / 20))):
        rows = pd.DataFrame({"key": search.values[name], "own": search.values[target]}).dropna().sort_values("key")
        key, ends = rows["key"].to_numpy(), np.flatnonzero(np.diff(rows["own"]))
        if 0 < len(ends) < MAX_BANDS and (key[ends] < key[ends + 1]).all():
            is_listed = search.crowd[rows.index.to_numpy()].is_common(key[ends + 1], key)
            yield target, ["band", {"edges": list(map(_simplest_between, key[ends], key[ends + 1], is_listed))}, name]


def lookups(search: Search) -> Iterator[Candidate]:
    discrete = [name for name in search.columns if name in search.of_kind("category") or is_grid(search.values[name])]
    targets = [name for name in search.own if pd.Series(search.sample[name]).nunique() < len(search.sample[name]) / 2]
    if not targets:
        return
    codes = np.column_stack([pd.factorize(search.sample[name])[0] for name in targets]).astype(np.int16)
    keys = [*discrete, *date_parts(search)]
    key_values = [evaluate(key, search.sample) for key in keys]
    by_chance = _changes(np.zeros(len(codes)), codes)[0]
    alone = [_changes(values, codes) for values in key_values]

    def followers(changes: Floats, pairs: int, otherwise: Floats) -> Iterator[str]:
        is_rare = changes <= np.minimum(2 * EXCEPTIONS, otherwise / 5)
        return itertools.compress(targets, is_rare & (pairs * otherwise >= EVIDENCE))

    found = [(target, [key]) for key, each in zip(keys, alone, strict=True) for target in followers(*each, by_chance)]
    ranks = [pd.Series(values).rank(method="dense").to_numpy() for values in key_values[:MAX_PAIRED_KEYS]]
    for first, second in itertools.combinations(range(len(ranks)), 2):
        both = _changes(ranks[first] * len(codes) + ranks[second], codes)
        pair = [keys[first], keys[second]]
        found += [(target, pair) for target in followers(*both, np.minimum(alone[first][0], alone[second][0]))]
    for kind in ("number", "date"):
        for names in itertools.combinations(search.of_kind(kind)[:MAX_COMPARED], 2):
            signs = evaluate(["compare", *names], search.sample)
            found += [(target, [["compare", *names]]) for target in followers(*_changes(signs, codes), by_chance)]
    for name in search.of_kind("number", "date"):
        found += [(target, [band]) for target, band in _bands(search, name, targets, codes)]
    for target, its_keys in found:
        if target not in names_in(["+", *its_keys]) and (candidate := _candidate(search, target, its_keys)):
            yield candidate
