"""Formulas that are neither sums nor products, and regressions that are no formulas."""

import numpy as np
import pandas as pd
import pytest
from test_rules import found

from helpers import rng

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ROWS = 400


def instalment(loans):
    rate = loans["rate"] / 1200
    return loans["amount"] * rate / (1 - (1 + rate) ** -loans["term"].astype(float))


def loans(seed=0, terms=(36, 60), rows=ROWS):
    random = rng(seed)
    frame = pd.DataFrame({"amount": random.integers(1_000, 40_000, rows), "term": random.choice(terms, rows)})
    frame["rate"] = random.uniform(5, 30, rows).round(2)
    return frame.assign(due=instalment(frame).round(2))


def savings(seed):
    frame = loans(seed, range(1, 31)).eval("rate = rate / 4").round(2)
    return frame.eval("due = amount * (1 + rate / 100) ** term").round(2)


def curve_of(frame):
    [rule] = [rule for rule in found(frame) if getattr(rule, "is_curve", False)]
    return rule


@pytest.mark.parametrize(
    "make",
    [
        loans,
        lambda seed: loans(seed, range(12, 85, 12)),
        savings,
        lambda seed: loans(seed).eval("due = 7.184 * amount ** 0.425 * rate ** 0.725").round(2),
        lambda seed: loans(seed).eval("due = log(amount) - 9"),
    ],
    ids=["two terms", "seven terms", "compound interest", "broken powers", "logarithm"],
)
def test_a_curve_gives_the_values_of_rows_that_it_never_saw(make):
    rule, unseen = curve_of(make(0)), make(1)
    values = {name: column.to_numpy(float) for name, column in unseen.items()}
    assert rule.target == "due"
    assert rule.rebuilt(values, np.full(ROWS, float(rule.by == "*"))) == pytest.approx(values["due"], rel=1e-3)


def test_each_label_has_its_curve_unless_few_people_have_it():
    frame = loans()
    frame["plan"] = np.select([frame.index < 8, frame.index % 2 == 0], ["rare", "flat"], "steep")
    frame["due"] = (frame["amount"] * frame["rate"] ** np.where(frame["plan"] == "flat", 0.3, 0.8)).round(2)
    rule = curve_of(frame)
    assert rule.text.startswith("due = a curve of amount and rate for each plan")
    assert len(rule.expression[1]["keys"]) == 2


def test_rows_far_off_the_curve_do_not_bend_it():
    frame = loans()
    frame.loc[:19, "due"] = (frame["due"][:20] * rng().uniform(1.05, 1.3, 20)).round(2)
    residual = curve_of(frame).allowed_residual({name: column.to_numpy(float) for name, column in frame.items()})
    assert residual == pytest.approx((frame["due"] / instalment(frame)).to_numpy(), abs=1e-3)


def test_a_noisy_law_is_no_curve():
    frame = loans()[["amount"]].assign(price=lambda each: each["amount"] ** 1.7 * rng(1).lognormal(0, 0.05, ROWS))
    assert not [rule.text for rule in found(frame.round(2)) if " = " in rule.text]


def test_a_regression_that_rounding_often_makes_right_is_no_rule():
    random = rng()
    frame = pd.DataFrame({"lines": random.integers(10, 40, ROWS), "limit": random.integers(0, 900_000, ROWS)})
    exact = 0.9 * frame["lines"] + 3e-6 * frame["limit"]
    assert not [
        each for each in found(frame.assign(loans=(exact + random.normal(0, 0.3, ROWS)).round())) if " = " in each.text
    ]


def test_a_total_with_a_few_longer_values_is_still_made_from_its_parts():
    frame = pd.DataFrame({"principal": rng().lognormal(7, 1, ROWS), "interest": rng(1).lognormal(4, 1, ROWS)}).round(2)
    longer = np.where(frame.index % 20, 0, rng(2).uniform(-0.004, 0.004, ROWS))
    frame["paid"] = (frame["principal"] + frame["interest"] + longer).round(6)
    assert [rule.text for rule in found(frame) if " = " in rule.text] == ["paid = principal + interest"]
