"""What the network is told about each row of a table that has parents."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from tabddpm_onnx.core.columns.column import Column
from tabddpm_onnx.core.columns.layout import Field, Floats, Positions
from tabddpm_onnx.core.rules.expressions import Values

LATTICE = np.linspace(-6, 6, 96)  # no knot is at its centre
TAIL, TAIL_ROWS = 0.005, 5  # a curve is blind to where values lie beyond these
SLOPE = 0.2  # the lattice's own share of a score, which keeps apart values that lie beyond the real ones


def lattice_curve(values: Floats) -> tuple[list[float], list[float]]:
    """Scores and their values. A parent's value recurs in all its children, so no knot may be a real one."""
    ordered = np.sort(values[~np.isnan(values)])
    low, centre, high = np.quantile(ordered, [0.25, 0.5, 0.75])
    scale = 2.0 ** np.round(np.log2((high - low) / 2 or ordered.std() / 2 or 1))
    knots = (np.round(centre / scale) + np.sinh(LATTICE)) * scale
    tail = min(0.5, max(TAIL, TAIL_ROWS / len(ordered)))
    shares = (np.searchsorted(ordered, knots) / len(ordered)).clip(tail, 1 - tail)
    scores = (1 - SLOPE) * ndtri(np.convolve(np.pad(shares, 1, "edge"), [0.25, 0.5, 0.25], "valid")) + SLOPE * LATTICE
    return scores.round(4).tolist(), knots.tolist()


@dataclass(frozen=True)
class Context:
    values: Values  # floats, as rules see them; only those that vary
    columns: dict[str, Column]  # what each of them is
    families: Positions  # the rows of one are held out together
    inherited: frozenset[str] = frozenset()  # the ancestors' columns
    identifying: frozenset[str] = frozenset()  # those of them that have a number of under five ancestors
    previous: dict[str, str] = field(default_factory=dict)  # for a column of the table, the last sibling's
    searched: list[str] = field(default_factory=list)  # what rules may read
    order: str | None = None
    moment: str | None = None  # a column that is always given. Rules read it as context

    def fields(self) -> list[Field]:
        """A number that is null has no state for it: the network sees that it is not given."""
        fields = []
        for name, values in self.values.items():
            if self.columns[name].kind == "category":
                levels = np.unique(values[~np.isnan(values)]).tolist()
                fields.append(Field(name, bool(np.isnan(values).any()), levels, [], []))
            else:
                fields.append(Field(name, False, [], *lattice_curve(values)))
        return fields
