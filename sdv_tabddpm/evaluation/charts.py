"""The numbers behind the report's charts. The template draws them, so that labels stay text."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..table.crowd import COMMON
from .coding import Coding
from .people import Side

EXAMPLES, LONGEST_CELL = 5, 300  # rows; and characters
BINS = 24
BARS = 10  # categories, before the rest are pooled
HEAT_MAP_COLUMNS = 30


@dataclass(frozen=True)
class BarChart:
    title: str
    labels: list[str]
    real: list[float]  # shares of the rows
    synthetic: list[float]
    ends: tuple[str, str] | None = None  # of the axis; categories have none
    note: str = ""


def _shares(bins: np.ndarray, count: int) -> list[float]:
    return (np.bincount(bins.astype(int), minlength=count) / max(1, len(bins))).tolist()


def number_histogram(title: str, real: pd.Series, fake: pd.Series, *, is_date: bool = False) -> BarChart:
    """The end bins take in the tails, which would otherwise flatten the rest."""

    def written(value: float) -> str:
        if is_date:
            return f"{pd.Timestamp(value, unit='s'):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"

    present = pd.concat([real, fake]).dropna()
    low, high = np.quantile(present, [0.005, 0.995], method="nearest") if len(present) else (0.0, 0.0)
    is_whole = not is_date and (present % 1 == 0).all()
    width = (np.ceil((high - low + 1) / BINS) if is_whole else (high - low) / BINS) or 1.0
    count = min(BINS, int((high - low) / width) + 1)
    shares = [_shares(((side.dropna().to_numpy() - low) // width).clip(0, count - 1), count) for side in (real, fake)]
    nulls = [side.isna().sum() / max(1, len(side)) for side in (real, fake)]
    note = "null in {:.1%} of real and {:.1%} of synthetic rows".format(*nulls) if any(nulls) else ""
    labels = [f"from {written(low + width * position)}" for position in range(count)]
    return BarChart(title, labels, shares[0], shares[1], (written(low), written(high)), note)


def column_histogram(name: str, coding: Coding, fake: pd.DataFrame) -> BarChart:
    if name not in coding.categorical:
        return number_histogram(name, coding.real[name], fake[name], is_date=name in coding.dates)
    shown = coding.common_labels(name)[:BARS]
    labels = [*shown, "(all others)" if shown else "(rare labels)", "(null)"]
    sides = [rows[name].clip(upper=len(shown)).fillna(len(shown) + 1).to_numpy() for rows in (coding.real, fake)]
    shares = pd.DataFrame([_shares(side, len(labels)) for side in sides], columns=labels)
    shares = shares.loc[:, (shares.sum() > 0).to_numpy()]
    return BarChart(name, list(shares.columns), shares.iloc[0].tolist(), shares.iloc[1].tolist())


def heat_maps(real: pd.DataFrame, fake: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Of a wide table, the columns whose associations differ most."""
    worst = set((fake - real).abs().max(axis=1).nlargest(HEAT_MAP_COLUMNS).index)
    names = [name for name in real.columns if name in worst]
    matrices = {"Real": real, "Synthetic": fake, "Difference": fake - real}
    return {title: matrix.loc[names, names] for title, matrix in matrices.items()}


def example_rows(real: Side, fake: Side) -> pd.DataFrame:
    """As text, and without what would give a real person away."""
    rows = fake.given.sample(min(EXAMPLES, len(fake.given)), random_state=0).sort_index()
    shown = rows.astype(object).map(lambda cell: "(bytes)" if isinstance(cell, bytes) else str(cell)[:LONGEST_CELL])
    for name in rows.columns.intersection([*real.coding.categorical, *real.coding.left_out]).intersection(
        real.values.columns
    ):
        people = pd.Series(real.groups).groupby(real.values[name]).nunique()
        shown[name] = shown[name].mask(fake.values[name][rows.index].map(people) < COMMON, "⋯")
    return shown.mask(rows.isna(), "")
