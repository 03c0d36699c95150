"""Learn how the variables go together: choose a marginal that the model has wrong, measure it, and refit.

This is the loop of AIM (McKenna et al., arXiv 2201.12677). Here each marginal is on offer at several resolutions.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from tabddpm_onnx.core.columns.layout import Floats

from .graphical import Clique, GraphicalModel, Measurement
from .histogram import Histogram, pool, with_heavy_ends
from .ledger import scale_for
from .marginal import Axis, Marginal, count_marginals
from .real import RealRows

RESOLUTIONS = (3, 5, 8, 13, 64)  # pools along each axis
MODEL_CELLS = 600_000  # by the last round
ROOM_FOR_A_PAIR = 2_500  # cells, by which even a full model may grow
MOST_PAIRS, MOST_TRIPLES = 300, 100  # on offer in one round
SIGNAL_PER_ROUND, MOST_ROUNDS = 90, 150
SINGLES_SHARE, CHOICE_SHARE = 0.1, 0.12
ROUND_STEPS, LAST_STEPS = 12, 100
KEPT_NOISE = 0.45  # the part of a measurement's noise that is counted against it; the fit smooths the rest away
COMPARED_ROWS = 100_000


def _axis(variable: int, histogram: Histogram, most: int) -> Axis:
    weights = histogram.cell_weights
    alike = len(weights) - histogram.cells_apart
    starts = []
    if alike:
        pools = pool(with_heavy_ends(weights[:alike]) if histogram.is_number else weights[:alike], most)
        starts = np.flatnonzero(np.diff(pools, prepend=-1)).tolist()
    return Axis(variable, len(weights), (*starts, *range(alike, len(weights))))


def _spread(axis: Axis, histogram: Histogram) -> Floats:
    """From pools to cells. Along an ordered variable it runs straight from the middle of one pool to the next."""
    pools = np.searchsorted(axis.starts, np.arange(axis.cells), side="right") - 1
    spread = np.eye(len(axis.starts))[:, pools]
    if histogram.is_ordered:
        alike, kept = axis.cells - histogram.cells_apart, len(axis.starts) - histogram.cells_apart
        weighted = spread[:kept, :alike] * histogram.cell_weights[:alike]
        middles = weighted @ np.arange(alike) / weighted.sum(axis=1)
        for place, knots in enumerate(np.eye(kept)):
            spread[place, :alike] = np.interp(np.arange(alike), middles, knots)
    return spread


def _groups(model: GraphicalModel, most_cells: float, random: np.random.Generator) -> list[Clique]:
    """Pairs, and triples that extend what has been measured, as far as the model has room for them."""
    varying = [variable for variable, size in enumerate(model.sizes) if size > 1]
    measured = sorted({pair for group in model.potentials for pair in combinations(group, 2)})
    triples = {tuple(sorted((*pair, third))) for pair in measured for third in varying if third not in pair}
    groups: list[Clique] = []
    for offered, most in (list(combinations(varying, 2)), MOST_PAIRS), (sorted(triples), MOST_TRIPLES):
        groups += [offered[place] for place in random.permutation(len(offered))[:most]]
    return [group for group in groups if model.cells_with(group) <= most_cells]


def _resolutions(axes: Sequence[list[Axis]], most_counts: float) -> list[Marginal]:
    """One group's marginals: the coarsest, and the finer ones that the noise would not drown."""
    coarsest, *finer = dict.fromkeys(zip(*axes, strict=True))
    finer = [each for each in finer if math.prod(len(axis.starts) for axis in each) <= most_counts]
    return [Marginal(each) for each in [coarsest, *finer]]


def learn_joint(
    real: RealRows, histograms: Sequence[Histogram], rows: int, rho: float, random: np.random.Generator
) -> GraphicalModel:
    """It spends all of `rho`, unless there is nothing to join."""
    model = GraphicalModel([each.cell_weights for each in histograms], rows)
    axes = [[_axis(place, each, most) for most in RESOLUTIONS] for place, each in enumerate(histograms)]
    varying = [place for place, size in enumerate(model.sizes) if size > 1]
    if not varying:
        return model

    def measure(marginal: Marginal, rho: float) -> None:
        spreads = [_spread(axis, histograms[axis.variable]) for axis in marginal.axes]
        model.add(Measurement(marginal, real.marginal(marginal, rho), scale_for(rho), spreads))

    for variable in varying:
        measure(Marginal((axes[variable][-1],)), SINGLES_SHARE * rho / len(varying))
    rho *= 1 - SINGLES_SHARE
    affordable = max(rows * math.sqrt(rho) / SIGNAL_PER_ROUND, len(varying) / 2)
    rounds = math.ceil(min(affordable, 4 * len(varying), MOST_ROUNDS))
    choosing, measuring = CHOICE_SHARE * rho / rounds, (1 - CHOICE_SHARE) * rho / rounds
    scale, drawn = scale_for(measuring), min(rows, COMPARED_ROWS)
    for done in range(rounds):
        model.fit(ROUND_STEPS)
        groups = _groups(model, max(MODEL_CELLS * (done + 1) / rounds, model.cells + ROOM_FOR_A_PAIR), random)
        offered = [each for group in groups for each in _resolutions([axes[at] for at in group], 4 * rows / scale)]
        if not offered:
            break
        expected = [each * rows // drawn for each in count_marginals(model.sample(drawn, random), offered)]
        # The error that would remain, from the noise and from the luck of the draw.
        variances = [(KEPT_NOISE * scale) ** 2 + each * rows / drawn for each in expected]
        excused = np.array([np.sqrt(2 / math.pi * each).sum() for each in variances]).astype(np.int64)
        measure(offered[real.worst_fitted(offered, expected, excused, choosing)], measuring)
    model.fit(LAST_STEPS)
    return model
