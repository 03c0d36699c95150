"""A rule that nearly all rows keep is not forced on a class whose real rows break it."""

import numpy as np
import pandas as pd
import pytest
from test_rules import found

from helpers import Fitted, fit, rng

ROWS = 2_000
IS_ODD = np.arange(ROWS) < 9


def accounts(is_over=IS_ODD, **columns):
    limit = rng().integers(500, 5000, ROWS)
    balance = np.where(is_over, limit + rng(1).integers(1, 300, ROWS), limit * rng(2).random(ROWS)).astype(int)
    return pd.DataFrame({"limit": limit, "balance": balance, **columns})


@pytest.mark.parametrize(
    ("mark", "unless"),
    [
        (np.where(IS_ODD, "over", "ok"), ", unless mark is 'over'"),
        (np.where(np.arange(ROWS) < 30, "over", "ok"), ", unless mark is 'over'"),
        (IS_ODD * rng(3).random(ROWS), ", unless mark is positive"),
        (np.where(IS_ODD, np.nan, rng(3).random(ROWS)), ", unless mark is null"),
        (np.where(np.arange(ROWS) < 900, "most", "others"), ""),
        (rng(3).choice(list("abcdefgh"), ROWS), ""),
        (rng(3).integers(0, 900, ROWS).astype(str), ""),
    ],
)
def test_a_class_is_exempt_only_if_it_explains_the_slips(mark, unless):
    texts = [rule.text for rule in found(accounts(mark=mark))]
    assert [text for text in texts if "at least" in text or "above" in text] == [f"limit is above balance{unless}"]


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    """An ordering and a formula, each with a rare class that breaks it."""
    real = accounts(status=np.where(IS_ODD, "overdrawn", "ok"))
    real["plan"] = np.where(np.roll(IS_ODD, 20), "staff", "usual")
    real["fee"] = rng(3).integers(100, 999, ROWS)
    real["due"] = np.where(real["plan"] == "staff", rng(4).integers(200, 999, ROWS), 2 * real["fee"] + 7)
    return Fitted(real, fit(real, train_steps=30, layers=[32], timesteps=4), tmp_path_factory.mktemp("bank"))


@pytest.mark.xdist_group("bank")
class TestDrawnRows:
    def test_a_class_breaks_what_its_real_rows_break(self, bank, side):
        assert bank.given(side, {"status": "overdrawn"}, 100).eval("balance > limit").mean() > 0.95
        assert bank.given(side, {"plan": "staff"}, 100).eval("due != 2 * fee + 7").mean() > 0.95

    def test_all_other_rows_keep_the_rules(self, bank, side):
        rows = bank.given(side, {"status": "ok", "plan": "usual"}, 300)
        assert rows.eval("balance < limit").all()
        assert rows.eval("due == 2 * fee + 7").mean() > 0.9

    def test_a_condition_that_only_rule_breakers_meet_is_met(self, bank, side):
        balance = int(bank.real["balance"].max())
        assert len(bank.given(side, {"balance": balance, "limit": pd.Interval(4000, 4500)}, 20)) == 20


def test_an_exclusion_is_not_forced_on_a_class(tmp_path):
    card, is_trial = rng().choice(["no", "debit", "credit"], 3 * ROWS), np.arange(3 * ROWS) < 3
    real = pd.DataFrame({"card": np.where(is_trial, "no", card), "plan": np.where(is_trial, "trial", "usual")})
    real["pin"] = np.where((real["card"] != "no") | is_trial, rng(1).random(3 * ROWS), np.nan)
    fitted = Fitted(real, fit(real, train_steps=30, layers=[32], min_count=1), tmp_path)
    assert "pin is null exactly where card is 'no', unless plan is 'trial'" in set(
        fitted.synthesizer.get_rules()["rule"]
    )
    assert fitted.given("synthesizer", {"card": "no", "plan": "trial"}, 100)["pin"].notna().any()
    assert fitted.given("synthesizer", {"card": "no", "plan": "usual"}, 100)["pin"].isna().all()
