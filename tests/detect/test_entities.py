"""What repeats in one table is found with no flag, and nothing is found where nothing repeats."""

import numpy as np
import pandas as pd
import pytest

from flat_files import days, readings, sales, statements, visits
from helpers import rng
from sdv_tabddpm import detect_metadata
from sdv_tabddpm.detect.entities import find_entities
from tabddpm_onnx.core.flat.plan import RowOrder


def found_in(frame, **options):
    entries = detect_metadata(frame).tables["table"].columns
    return find_entities(frame, entries, detected=entries, **options)


def shapes(entities):
    return {each.name: (set(each.columns), each.parents) for each in entities.found}


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_people_with_nested_and_crossed_entities(is_shuffled):
    rows = sales(150).assign(product_id=lambda rows: "SKU-" + rows["product_id"].astype(str))
    rows = rows.sample(frac=1, random_state=0) if is_shuffled else rows
    entries = detect_metadata(rows, sdtypes={"product_id": "id"}).tables["table"].columns
    entities = find_entities(rows, entries, detected=entries)
    assert shapes(entities) == {
        "customer_id": ({"customer_id", "region", "born"}, []),
        "invoice_no": ({"invoice_no", "sold"}, ["customer_id"]),
        "product_id": ({"product_id", "product"}, []),
    }
    assert entities.person == "customer_id"
    assert (entities["product_id"].is_thing, entities["product_id"].usual) == (True, ["price"])
    assert entities["invoice_no"].prefixes == ["", "R"]
    assert entities.order == (RowOrder() if is_shuffled else RowOrder(by="sold"))


def test_a_few_exceptions_do_not_hide_whose_a_column_is():
    rows = sales(150)
    rows.loc[rows.sample(frac=0.02, random_state=0).index, "region"] = "abroad"
    assert "region" in found_in(rows)["customer_id"].columns


@pytest.mark.parametrize("gone", [["customer_id"], ["invoice_no"], ["customer_id", "invoice_no"]])
def test_ids_that_were_removed(gone):
    rows = sales(150).assign(income=lambda rows: rows["customer_id"].str[1:].astype(int) ** 3 % 70_001)
    entities = found_in(rows.drop(columns=gone))
    assert len(set(zip(entities.people(rows), rows["customer_id"], strict=True))) == 150
    assert entities.people(rows).max() + 1 >= 145
    assert any("sold" in each.columns and each.parents == [entities.person] for each in entities.found)


def test_people_that_only_several_columns_tell_apart():
    random = rng()
    people = pd.DataFrame({"age": random.integers(18, 80, 400), "pay": random.integers(20, 90, 400) * 1000})
    people["town"], people["height"] = random.choice(list("abcdefghijklmnopqrst"), 400), random.integers(150, 200, 400)
    who = random.integers(0, 400, 2400)
    rows = people.take(who).assign(spent=random.integers(1, 500, 2400))
    entities = found_in(rows)
    assert set(entities[entities.person].columns) == set(people)
    assert entities.people(rows).max() + 1 == pytest.approx(len(set(who)), rel=0.02)


def _survey(random):
    return {f"q{number}": random.integers(1, 4, 2000) for number in range(5)}


def _formulas(random):
    price, count = random.integers(1, 60, 2000) * 0.25, random.integers(1, 12, 2000)
    return {"price": price, "count": count, "tax": (price * 0.19).round(2), "total": price * count}


def _totals(random):
    product, count = random.integers(0, 4, 2000), 1 + random.poisson(np.where(random.random(2000) < 0.6, 8, 0.5))
    price = np.array([24.99, 39.5, 64, 189])[product]
    return {"kind": np.array(list("abcd"))[product], "price": price, "count": count, "total": (price * count).round(2)}


def _weather(random):
    day = random.integers(0, 200, 2000)
    rain, oil = random.gamma(1, 5, 200).round(1), random.uniform(40, 90, 200).round(2)
    return {
        "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(day, "D"),
        "rain": rain[day],
        "oil": oil[day],
        "x": day % 7,
    }


def _towns(random):
    town = random.integers(0, 80, 2000)
    area, size = random.integers(10, 9000, 80), random.integers(1000, 900_000, 80)
    return {
        "town": [f"Town {chr(65 + n % 26)}{chr(97 + n // 26)}" for n in town],
        "area": area[town],
        "size": size[town],
    }


def _products(random):
    product, is_reduced = random.integers(0, 40, 2000), random.random(2000) < 0.3
    price = random.integers(100, 9000, 40)[product] / np.where(is_reduced, 125, 100)
    return {"product": [f"Kind {chr(65 + n % 26)}{chr(97 + n // 26)}" for n in product], "price": price.round(2)}


def _signups(random):
    return {"id": np.arange(300), "day": pd.date_range("2023-01-01", periods=300), "score": random.normal(size=300)}


def _contracts(random):
    starts = pd.date_range("2023-01-01", periods=300)
    return {"start": starts, "end": starts + pd.to_timedelta(random.integers(30, 90, 300), "D")}


def _events(random):
    return {"at": days(500, random, 5000).sort_values(), "level": random.normal(size=500).cumsum()}


@pytest.mark.parametrize(
    "make", [_survey, _formulas, _totals, _weather, _towns, _products, _signups, _contracts, _events]
)
def test_repeats_that_are_nobodys(make):
    assert not found_in(pd.DataFrame(make(rng())))


def test_a_key_that_most_rows_lack_has_only_what_they_lack():
    entities = found_in(statements(60))
    payee = entities["payee_id"]
    assert (entities.person, payee.is_optional, payee.columns) == ("account_id", True, ["payee_id"])
    assert "amount" in payee.usual


def test_rows_without_a_customer_are_the_people_of_their_invoices():
    rows = sales()
    is_guest = rows["customer_id"].isin(rows["customer_id"].unique()[:10])
    rows["customer_id"] = rows["customer_id"].mask(is_guest)
    assert found_in(rows).people(rows).max() + 1 == 50 + rows["invoice_no"][is_guest].nunique()


def test_an_id_with_many_rows_each_is_no_label():
    rows = pd.DataFrame({"loan_id": np.repeat(np.arange(700, 760), 24), "paid": rng().integers(0, 900, 1440)})
    assert found_in(rows).person == "loan_id"
    assert not found_in(rows.rename(columns={"loan_id": "reason_code"}))


def test_person_overrides_what_is_found():
    rows = visits()
    assert not found_in(rows, person=False)
    assert found_in(rows, person="district").person == "district"
    with pytest.raises(ValueError, match="no column 'nobody' for `person`"):
        found_in(rows, person="nobody")


@pytest.mark.parametrize("step", ["h", "15min", "D", "B", "W-FRI", "MS", "ME", "QE", "YS", "bh"])
def test_a_series_goes_on_by_its_own_steps(step):
    moments = pd.date_range("1990-01-01", periods=200, freq=step)
    clock = found_in(readings(moments[:150])).clock
    assert list(pd.to_datetime(clock.moments(np.arange(200)), unit="s")) == list(moments)


def test_a_series_with_outages_and_the_newest_first():
    rows = readings(pd.date_range("2024-01-01", periods=900, freq="h")).sample(800, random_state=0)
    entities = found_in(rows.sort_values("at", ascending=False))
    assert entities.order == RowOrder(by="at", is_reversed=True)
    assert set(np.diff(entities.clock.moments(np.arange(100)))) <= {3600, 7200}
