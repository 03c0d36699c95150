"""SDV's five constraints, alone, overlapping and under conditions."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sdv import cag

from helpers import Fitted, fit, rng

pytestmark = [pytest.mark.contract, pytest.mark.xdist_group("constraints")]


@pytest.fixture(scope="module")
def bound(tmp_path_factory):
    random, count = rng(), 1000
    start = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 300, count), "D"))
    city = random.choice(["Lyon", "Nice", "Bonn"], count)
    low = random.integers(0, 50, count)
    near = random.normal(size=count).round(2)
    frame = pd.DataFrame(
        {
            "id": [f"K{index:04}" for index in range(count)],
            "start": start.dt.strftime("%d.%m.%Y"),
            "end": (start + pd.to_timedelta(random.integers(0, 10, count), "D")).dt.strftime("%d.%m.%Y").mask(low < 5),
            "low": low,
            "middle": low + random.integers(1, 5, count),
            "high": low + random.integers(5, 20, count),
            "near": near.astype("float32"),
            "far": (near + random.uniform(0.1, 0.3, count)).round(2).astype("float32"),
            "city": pd.Categorical(city),
            "country": np.where(city == "Bonn", "DE", "FR"),
            "pay": random.integers(1, 300, count) * 500,
        }
    )
    frame[["red", "blue"]] = np.eye(2, dtype=int)[random.integers(2, size=count)]
    frame[["cat", "dog"]] = np.eye(2, dtype=int)[random.integers(2, size=count)]
    constraints = [
        cag.Inequality("start", "end"),
        cag.Range("low", "middle", "high"),
        cag.Inequality("near", "far"),
        cag.FixedCombinations(["city", "country"]),
        cag.FixedIncrements("pay", 500),
        cag.OneHotEncoding(["red", "blue"]),
        cag.OneHotEncoding(["cat", "dog"], learning_strategy="categorical"),
        cag.Inequality("high", "pay"),  # overlaps, so it is only checked
    ]
    day = {"sdtype": "datetime", "datetime_format": "%d.%m.%Y"}
    sdtypes = {"start": day, "end": day, "id": {"sdtype": "id", "regex_format": "K[0-9]{4}"}}
    synthesizer = fit(frame, sdtypes, key="id", constraints=constraints, train_steps=400)
    return Fitted(frame, synthesizer, tmp_path_factory.mktemp("bound"))


def days(rows):
    return (pd.to_datetime(rows["end"], dayfirst=True) - pd.to_datetime(rows["start"], dayfirst=True)).dt.days.dropna()


def assert_obeys(rows):
    assert (days(rows) >= 0).all()
    assert rows.eval("low < middle < high <= pay and near <= far and pay % 500 == 0").all()
    assert rows.eval("red + blue == 1 and cat + dog == 1").all()
    assert ((rows["city"] == "Bonn") == (rows["country"] == "DE")).all()


def test_every_row_obeys_and_the_gaps_keep_their_size(bound, side):
    rows = bound.sample(side, 2000)
    assert_obeys(rows)
    assert rows.dtypes.equals(bound.real.dtypes)
    assert rows["id"].str.fullmatch(r"K\d{4}").all()
    assert rows["id"].is_unique
    assert (days(rows) == 0).mean() == pytest.approx(0.1, abs=0.04)
    assert rows["end"].isna().mean() == pytest.approx(0.1, abs=0.04)
    assert (rows["far"] - rows["near"]).mean() == pytest.approx(0.2, abs=0.02)
    bound.synthesizer.validate_constraints(rows)


@pytest.mark.parametrize(
    "names",
    [["end"], ["start", "end"], ["middle"], ["low", "high"], ["far"], ["country"], ["city", "pay"], ["red", "dog"]],
)
def test_conditions_on_constrained_columns(bound, side, names):
    known = bound.real[names].head(100)
    rows = bound.complete(side, known)
    assert_frame_equal(rows[names], known)
    assert_obeys(rows)
    assert days(rows).max() < 15


def test_imputation_under_constraints(bound, side):
    holed = bound.real.head(200).mask(rng().random((200, bound.real.shape[1])) < 0.2)
    filled = bound.impute(side, holed)
    assert filled.notna().all(axis=None)
    assert_obeys(filled)
    assert filled["id"].is_unique


def test_a_condition_that_breaks_a_constraint_names_it(bound, side):
    with pytest.raises(ValueError, match=r"FixedCombinations\(city, country\)"):
        bound.complete(side, pd.DataFrame({"city": ["Bonn"], "country": ["FR"]}))


def test_rejected_rows_use_up_no_keys_and_a_hopeless_constraint_is_named(tmp_path):
    frame = pd.DataFrame({"id": np.arange(100, dtype="int8"), "a": np.arange(100) * 2, "b": np.arange(100) * 2 + 1})
    constraints = [cag.FixedIncrements("a", 2), cag.Inequality("a", "b", strict_boundaries=True)]
    fitted = Fitted(frame, fit(frame, {"id": "id"}, key="id", constraints=constraints, find_rules=False), tmp_path)
    for rows in fitted.both(100):
        assert rows["id"].dtype == "int8"
        assert rows["id"].is_unique
        assert (rows["a"] < rows["b"]).all()
    with pytest.raises(ValueError, match="'id' has only 128 unique values"):
        fitted.sampler.sample(129, seed=0)
    # Redrawn in place: a row is the same however many others are drawn with it.
    assert_frame_equal(fitted.sampler.sample(10, seed=0, start=30), rows[30:40].reset_index(drop=True))
    fitted.sampler._table.enforce_bounds = False
    with pytest.raises(ValueError, match=r"still failed the constraint Inequality\(a, b\)"):
        fitted.sampler.sample_remaining_columns(pd.DataFrame({"b": [-5]}))
