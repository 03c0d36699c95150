"""Bring the drawn numbers of children to a given total."""

from __future__ import annotations

import numpy as np

from ..columns.layout import Flags, Positions
from ..drawing.pipeline import Pipeline
from .database import LinkedRows, drawn_range

ROUNDS = 40
MANY_FAMILIES, FAR = 30, 2
GIANT = 0.1  # of all rows
LAST_RESORT = 1e-9  # the weight of a change that starts or ends a family


def with_total(
    parents: LinkedRows, pipeline: Pipeline, name: str, total: int, random: np.random.Generator, most: float = np.inf
) -> Positions:
    """The column `name`, changed in as few rows as will do, and in none where that breaks a rule of the parents.

    Chance misses the total mostly through the largest families, so those take up most of the difference.
    """
    rulebook, (low, high) = pipeline.rulebook, np.minimum(drawn_range(pipeline.columns[name]), most)
    rules = [rule for rule in rulebook.rules if name in rule.columns]

    def kept(counts: Positions) -> Flags:
        values = rulebook.with_residuals(parents.floats | {name: counts.astype(float)}) if rules else {}
        return np.array([rule.keeps(values) for rule in rules], dtype=bool).reshape(len(rules), len(counts))

    counts = parents.floats[name].clip(max=most).astype(np.int64)
    if len(counts) >= MANY_FAMILIES and not rules and high > GIANT * total:  # giants come and go whole
        missing = round((total - counts.sum()) / high)
        counts[np.argsort(np.where(counts < high, -counts, 1), kind="stable")[: max(0, missing)]] = high
        counts[np.flatnonzero(counts >= high)[: max(0, -missing)]] = np.sort(counts)[len(counts) // 2]
    if len(counts) >= MANY_FAMILIES and not total / FAR <= counts.sum() <= total * FAR:
        return counts  # no change of a few families would do
    before = kept(counts)
    for _ in range(ROUNDS):
        sign = int(np.sign(gap := total - int(counts.sum())))
        is_free = (low <= counts + sign) & (counts + sign <= high) & (kept(counts + sign) >= before).all(axis=0)
        if not gap or not is_free.any():
            break
        weights = is_free * (np.minimum(counts, counts + sign) ** 2.0 + LAST_RESORT)
        changes = random.multinomial(-(-abs(gap) // 2), weights / weights.sum())
        moved = (counts + sign * changes).clip(np.where(counts > 1, max(1, low), low), high).astype(np.int64)
        counts = np.where(is_free & (kept(moved) >= before).all(axis=0), moved, counts)
    return counts


def in_proportion(counts: Positions, total: int, most: float, random: np.random.Generator) -> Positions:
    """Whatever the real sizes and rules. Families start only where the others have no room."""
    if (surplus := counts.sum() - total) >= 0:
        return np.asarray(counts - random.multivariate_hypergeometric(counts, surplus))
    weights = counts + LAST_RESORT
    while (gap := total - counts.sum()) and (is_free := counts < most).any():
        more = random.multinomial(gap, weights * is_free / weights[is_free].sum())
        counts = np.minimum(counts + more, most).astype(np.int64)
    return counts
