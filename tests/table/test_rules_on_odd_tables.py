"""Rules in tables that are odd, dirty or made by the calendar, and under ranges."""

import numpy as np
import pandas as pd
import pytest
from test_rules import found

from businesses import days, near, whole_years
from helpers import Fitted, fit, rng
from sdv_tabddpm.table.columns import Declared
from sdv_tabddpm.table.preparation import prepare
from sdv_tabddpm.table.rules import find_rules
from tabddpm_onnx.core.rules.expressions import evaluate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ROWS = 250


def dates(seed=0, span=1500, first="2018-01-01"):
    return pd.Series(pd.Timestamp(first) + days(rng(seed).integers(0, span, ROWS)))


def money(seed, low=10, high=60):
    return pd.Series(rng(seed).uniform(low, high, ROWS).round(2))


def texts(**columns):
    return [rule.text for rule in found(pd.DataFrame(columns))]


def test_months_later_are_those_of_pandas():
    start = pd.Series(pd.date_range("1967-12-25 09:30", periods=800))
    values = {"start": (start - pd.Timestamp(0)).dt.total_seconds().to_numpy()}
    for months in (1, 12, 26):
        expected = (start + pd.DateOffset(months=months) - pd.Timestamp(0)).dt.total_seconds()
        assert evaluate(["months later", "start", months], values).tolist() == expected.tolist()


def test_terms_go_by_the_calendar():
    start, term = dates(), rng(1).choice([6, 12, 36], ROWS)
    end = [each + pd.DateOffset(months=months) for each, months in zip(start, term, strict=True)]
    assert texts(start=start, term=term, end=end) == ["end = start + term months"]
    assert texts(start=start, end=start + pd.DateOffset(years=1)) == ["end = start + 12 months"]


def test_ages_on_a_day_that_is_in_no_column():
    born, today = dates(span=15_000, first="1950-01-01"), pd.Series(pd.Timestamp("2024-06-30"), range(ROWS))
    [text] = texts(born=born, age=whole_years(born, today))
    assert text.startswith("age = the whole years from born to 2024-06-")
    assert texts(born=born, age=(today - born).dt.days) == ["age = the whole days from born to 2024-06-30"]


def test_an_age_by_years_alone():
    born, seen = dates(span=15_000, first="1950-01-01"), dates(1)
    assert texts(born=born, seen=seen, age=seen.dt.year - born.dt.year) == ["age = the year of seen - the year of born"]


def test_numbers_that_are_categories_are_terms_too():
    price, fee, count, off = money(0), money(1), rng(2).integers(1, 9, ROWS), rng(3).choice([0, 5, 20], ROWS)
    columns = {"price": price, "count": count.astype(object), "off": off.astype(object), "fee": fee}
    assert texts(**columns, total=(price * count + fee).round(2)) == ["total = fee + price * count"]
    net = (price * count * (1 - off / 100)).round(2)
    assert texts(**columns, net=net) == ["net = price * count * (1 - 0.01 * off)"]


def test_a_residual_never_takes_a_columns_name():
    rules = found(pd.DataFrame({"a": money(0), "b": money(0), "a#rule0": money(1), "b#rule0": money(2)}))
    assert [rule.field[1:] for rule in rules] == ["#rule1"]


def test_every_other_friday():
    paid = rng().choice(pd.date_range("2022-01-07", periods=52, freq="14D"), ROWS)
    assert "paid goes in steps of 14 days" in texts(paid=paid)


def test_a_return_is_a_quotient_less_one():
    cost, income = money(0), money(1)
    assert texts(cost=cost, income=income, roi=(income / cost - 1).round(3)) == ["roi = income / cost - 1"]


def test_a_tax_does_not_hide_how_its_base_is_made():
    rate, hours, extra = money(0), rng(1).integers(80, 161, ROWS) / 4, rng(2).integers(-60, 40, ROWS).clip(0) / 4
    gross = (rate * (hours + 1.5 * extra)).round(2)
    rules = texts(rate=rate, hours=hours, extra=extra, gross=gross, tax=(0.062 * gross).round(2))
    assert {"gross = rate * hours + 1.5 * rate * extra", "tax = 0.062 * gross"} <= set(rules)


def test_mistyped_dates_do_not_hide_a_sum():
    start, shift, pause = dates(), rng(1).integers(240, 600, ROWS), rng(2).choice([0, 30, 45, 60], ROWS)
    start += pd.to_timedelta(rng(3).integers(0, 1440, ROWS), "min")
    end = start + pd.to_timedelta(shift, "min")
    end[:3] -= days(365)
    rules = texts(start=start, end=end, pause=pause, worked=shift - pause)
    assert "worked = 1440 * the days from start to end - pause" in rules


def test_a_delivery_follows_its_order_though_the_latest_have_none():
    ordered = dates(span=300)
    delivered = (ordered + days(rng(1).integers(1, 8, ROWS))).mask(ordered > "2018-09-01")
    assert "delivered = ordered + (1 day to 7 days)" in texts(ordered=ordered, delivered=delivered)


def test_a_column_that_is_null_wherever_its_key_is_given():
    key = pd.Series(rng().integers(0, 3, ROWS)).mask(np.arange(ROWS) < 100)
    rules = found(pd.DataFrame({"key": key, "other": pd.Series(rng(1).integers(0, 3, ROWS)).where(key.isna())}))
    assert [rule.columns for rule in rules] == [("key", "other")]


def test_a_small_column_is_not_lost_beside_a_huge_one():
    assert not texts(small=rng().random(ROWS) * 1e-12, huge=rng(1).choice([3e8, 5e8], ROWS))


def test_a_looked_up_moment_is_not_rounded():
    moments = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng().integers(0, 10**13, 20), "us")
    batch = rng(1).integers(0, 20, ROWS)
    table = prepare(
        pd.DataFrame(
            {"batch": np.char.add("b", (2 * batch + rng(2).integers(0, 2, ROWS)).astype(str)), "at": moments[batch]}
        ),
        {"batch": Declared("category"), "at": Declared("date")},
    )
    [rule] = [rule for rule in find_rules(table.plain, table.columns) if getattr(rule, "is_lookup", False)]
    [keys], listed = rule.expression[1]["keys"], rule.expression[1]["values"]
    assert rule.rebuilt({"batch": np.array(keys)}, np.zeros(len(keys))).tolist() == listed


@pytest.mark.xdist_group("ranges")
def test_rules_hold_where_all_their_columns_are_ranges(tmp_path):
    real = pd.DataFrame({"a": money(0, 0, 10), "b": money(1, 0, 10)}).eval("total = a + b").round(2)
    real["day"] = rng(2).choice(pd.bdate_range("2022-01-01", "2023-12-31"), ROWS)
    fitted = Fitted(real, fit(real, train_steps=30, layers=[32]), tmp_path)
    weekend = pd.date_range("2022-03-05", periods=2)
    asked = {"a": pd.Interval(1, 2), "b": pd.Interval(1, 2), "total": pd.Interval(2.5, 3.5)}
    rows = fitted.given("synthesizer", asked | {"day": pd.Interval(weekend[0], weekend[0] + days(9))}, 100)
    assert near(rows["a"] + rows["b"], rows["total"], 1e-9).all()
    assert (rows["day"].dt.weekday < 5).all()
    assert fitted.given("synthesizer", {"day": set(weekend)}, 5)["day"].isin(weekend).all()
