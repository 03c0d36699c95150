"""Credits add to a balance and debits take from it."""

import numpy as np
import pandas as pd
import pytest
from test_rules import found

import sdv_tabddpm
from helpers import Fitted, fit, rng
from shops import sample_tables
from tabddpm_onnx import Sampler

ROWS = 600
SIGNS = {"deposit": 1, "interest": 1, "fee": -1, "withdrawal": -1}


def bookings():
    rows = pd.DataFrame({"type": rng().choice(list(SIGNS), ROWS), "amount": rng(1).uniform(1, 900, ROWS).round(2)})
    rows["before"] = rng(2).uniform(0, 5_000, ROWS).round(2)
    return rows.assign(after=(rows["before"] + change(rows)).round(2))


def change(rows):
    return rows["amount"] * rows["type"].map(SIGNS)


def test_the_sign_needs_a_label_that_sets_it():
    rows = bookings()
    [text] = [rule.text for rule in found(rows) if "signed" in rule.text]
    assert text in ("after = before + amount signed by type", "before = after + amount signed by type")
    rows["type"] = rng(3).permutation(rows["type"])
    assert not [rule for rule in found(rows) if "signed" in rule.text]


@pytest.mark.parametrize("side", ["synthesizer", "export"])
def test_rows_keep_it_also_under_a_condition(side, tmp_path):
    fitted = Fitted(real := bookings(), fit(real, train_steps=20, layers=[32]), tmp_path)
    for rows in fitted.sample(side, 200), fitted.given(side, {"after": 2_000.0}, 20):
        assert np.allclose(rows["after"], rows["before"] + change(rows), atol=0.006, rtol=0)


def test_a_balance_runs_through_an_accounts_rows(tmp_path):
    lines = bookings()[["type", "amount"]].assign(account_id=np.arange(ROWS) // 12 + 1)
    lines["balance"] = change(lines).groupby(lines["account_id"]).cumsum().round(2)
    accounts = pd.DataFrame({"account_id": lines["account_id"].unique(), "plan": ["basic", "plus"] * 25})
    model = sdv_tabddpm.fit({"accounts": accounts, "lines": lines}, train_steps=20, layers=[32], seed=0, quiet=True)
    model.export_onnx(tmp_path / "model.onnx")
    for tables in sample_tables(model), Sampler(tmp_path / "model.onnx").sample(50, seed=0):
        rows = tables["lines"]
        expected = change(rows).groupby(rows["account_id"]).cumsum()
        assert np.isclose(rows["balance"], expected, atol=0.006, rtol=0).mean() > 0.99
