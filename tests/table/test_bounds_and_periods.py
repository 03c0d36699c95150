"""Labels that bound a number, and labels that follow a date in most rows."""

import numpy as np
import pandas as pd
import pytest
from test_rules import found

from businesses import days
from helpers import rng

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ROWS = 600
LABELS = np.array(list("abcdef"), object)


def islands(seed=0):
    place = rng(seed).integers(0, 4, ROWS)
    return pd.DataFrame({"ward": LABELS[place], "east": (3 * place + rng(seed + 1).uniform(0, 2, ROWS)).round(4)})


def bounds_of(frame):
    return [rule for rule in found(frame) if "bound" in rule.text]


def test_bands_without_gaps_need_no_bounds():
    pay = rng().uniform(0, 4, ROWS).round(4)
    assert [rule.text for rule in found(pd.DataFrame({"pay": pay, "band": LABELS[pay.astype(int)]}))] == [
        "band follows from pay"
    ]


def test_bounds_lie_around_each_island_and_are_nobodys_value():
    lows, highs = bounds_of(real := islands())
    assert lows.text == "east is at least a bound that ward sets"
    assert highs.text == "east is at most a bound that ward sets"
    for rule, edge in (lows, 0), (highs, 2):
        assert sorted(bounds := rule.expression[1]["values"]) == pytest.approx(3 * np.arange(4) + edge, abs=0.15)
        assert not real["east"].isin(bounds).any()


def test_how_far_out_one_person_lives_moves_no_bound():
    near, far = islands(), islands()
    near.loc[0, ["ward", "east"]], far.loc[0, ["ward", "east"]] = ("a", 2.3), ("a", 2.9)
    assert [rule.expression for rule in bounds_of(near)] == [rule.expression for rule in bounds_of(far)] != []


@pytest.mark.parametrize("spread", [0.3, 1, 3])
def test_a_correlation_is_no_bound(spread):
    place = rng().integers(0, 6, ROWS)
    frame = pd.DataFrame({"grade": LABELS[place], "pay": (20 + place + rng(1).normal(0, spread, ROWS)).round(3)})
    assert not found(frame)


DAYS = pd.Series(pd.Timestamp("2021-01-01") + days(rng().integers(0, 1_095, ROWS)))
WAITS = rng(1).integers(0, 14, ROWS)


def mostly(codes, share=0.88):
    count, is_other = max(codes) + 1, np.arange(ROWS) >= share * ROWS
    return LABELS[(codes + is_other * rng(2).integers(1, count, ROWS)) % count]


@pytest.mark.parametrize(
    ("codes", "key"),
    [
        (DAYS.dt.quarter - 1, "the month of day"),
        ((DAYS.dt.dayofyear + 10) // 92 % 4, "the day of the year of day"),
        ((DAYS - DAYS.min()).dt.days // 200, "day"),
        ((WAITS > 9) * 1, "the days from day to end"),
    ],
    ids=["quarter", "season", "tier", "late"],
)
def test_a_label_follows_a_date_in_most_rows(codes, key):
    frame = pd.DataFrame({"day": DAYS, "label": mostly(codes)})
    [rule] = [
        rule
        for rule in found(frame.assign(end=DAYS + days(WAITS)) if "end" in key else frame)
        if "label" in rule.columns
    ]
    assert rule.text.startswith(f"label follows from {key}, in 8")
    assert rule.share == pytest.approx(0.88, abs=0.02)


def test_a_label_that_only_leans_on_a_date_is_no_rule():
    assert not found(pd.DataFrame({"day": DAYS, "label": mostly(DAYS.dt.quarter - 1, 0.6)}))
