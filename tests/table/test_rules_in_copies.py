"""Curves, bounds, periods and weak terms, in the rows of one barely trained model and of its export."""

import numpy as np
import pandas as pd
import pytest
from test_bounds_and_periods import DAYS, ROWS, islands, mostly
from test_curved_formulas import instalment, loans

from helpers import Fitted, fit, rng, sample

pytestmark = pytest.mark.xdist_group("rules in copies")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    real = pd.concat([loans(rows=ROWS), islands(seed=3)], axis=1).assign(
        day=DAYS, half=mostly((DAYS.dt.month > 6) * 1, 0.85)
    )
    real["base"], real["price"] = rng(5).integers(100, 300, ROWS), rng(6).integers(1_000, 20_000, ROWS)
    real["cost"] = (real["base"] + 0.0002 * real["price"]).round(4)
    return Fitted(real, fit(real, train_steps=60), tmp_path_factory.mktemp("copies"))


def test_free_rows_keep_them(fitted, side):
    rows = fitted.sample(side, 1_000)
    assert rows["due"].to_numpy() == pytest.approx(instalment(rows).to_numpy(), rel=1e-3)
    within = rows["east"] - 3 * (rows["ward"].map(ord) - ord("a"))
    assert within.between(-0.15, 2.15).all()
    assert within.mean() == pytest.approx(1, abs=0.15)
    assert ((rows["day"].dt.month > 6) == (rows["half"] == "b")).mean() == pytest.approx(0.85, abs=0.04)


def test_conditions_are_met_by_the_strong_terms(fitted, side):
    rows = fitted.given(side, {"due": 500.0, "cost": 202.1}, 40)
    assert instalment(rows).to_numpy() == pytest.approx(500, rel=1e-3)
    assert (rows["base"] + 0.0002 * rows["price"]).to_numpy() == pytest.approx(202.1)
    assert rows["price"].median() == pytest.approx(10_500, abs=5_000)


def test_a_given_label_has_its_dates_as_often(fitted, side):
    assert (fitted.given(side, {"half": "b"}, 400)["day"].dt.month > 6).mean() == pytest.approx(0.85, abs=0.1)


def test_a_chain_of_counts_in_order_is_not_pushed_upward():
    counts = [rng().poisson(9, 1500) + 1]
    for seed in range(1, 5):
        counts.append(rng(seed).binomial(counts[-1], 0.85))
    real = pd.DataFrame(dict(zip("abcde", counts, strict=True)))
    rows = sample(fit(real, train_steps=100), 4000)
    assert (np.diff(rows.to_numpy(), axis=1) <= 0).all(axis=1).mean() > 0.99
    assert rows.mean().to_numpy() == pytest.approx(real.mean().to_numpy(), abs=0.35)
