"""Tables that break other synthesizers, through the synthesizer and its export."""

import datetime
import decimal
import random as global_random
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from sdv.errors import InvalidDataError

from helpers import Fitted, build, fit, people, rng, sample
from sdv_tabddpm.table import guards


def both(frame, folder, *arguments, rows=1000, **options):
    return Fitted(frame, fit(frame, *arguments, **options), folder).both(rows)


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.slow
def test_two_hundred_coins(recipe, tmp_path):
    frame = (
        pd.DataFrame(rng().random((2000, 200)) < 0.5)
        .add_prefix("coin")
        .join(pd.DataFrame(rng().normal(size=(2000, 5))))
    )
    options = {"timesteps": 10, "learning_rate": 1e-4} if recipe == "paper" else {}
    synthesizer = fit(frame, recipe=recipe, train_steps=20, **options)
    assert np.isfinite(synthesizer.get_loss_values()["Loss"]).all()
    for rows in Fitted(frame, synthesizer, tmp_path).both(600):
        assert rows.filter(like="coin").mean().between(0.38, 0.62).all()


@pytest.mark.slow
def test_a_thousand_normal_columns(tmp_path):
    frame = pd.DataFrame(rng().normal(size=(2000, 1000)))
    defaults = dict.fromkeys(["layers", "batch_size", "learning_rate", "train_steps"])
    for rows in both(frame, tmp_path, **defaults):
        assert rows.std().between(0.85, 1.15).all()


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_one_epoch_piles_no_rows_at_the_ends(recipe, tmp_path):
    frame = pd.DataFrame({"age": rng().integers(20, 81, 300)})
    real_share = frame["age"].isin([20, 80]).mean()
    for rows in both(frame, tmp_path, rows=5000, epochs=1, recipe=recipe, learning_rate=None):
        assert rows["age"].isin([20, 80]).mean() <= real_share + 0.008  # three standard errors


def test_too_many_levels_are_refused_with_a_remedy():
    frame = pd.DataFrame({"account": [f"A{index // 2}" for index in range(60_000)]})
    with pytest.raises(InvalidDataError, match=r"'account' has 30,000 categories.*sdtype"):
        fit(frame, min_count=1, person=False)


def test_too_many_levels_in_all_or_too_many_columns_are_refused(monkeypatch):
    frame = pd.DataFrame({"few": list("aabb"), "most": list("abcd"), "last": [1, 2, 3, 4]})
    monkeypatch.setattr(guards, "MAX_TOTAL_LEVELS", 5)
    with pytest.raises(InvalidDataError, match="'most' has the most"):
        fit(frame)
    monkeypatch.setattr(guards, "MAX_COLUMNS", 2)
    with pytest.raises(InvalidDataError, match=r"limit is 2.*'last'"):
        fit(frame)


@pytest.mark.slow
def test_ten_thousand_levels(tmp_path):
    frame = pd.DataFrame(
        {"product": [f"P{index % 10_000}" for index in range(60_000)], "size": rng().normal(size=60_000)}
    )
    for rows in both(frame, tmp_path, rows=5000):
        assert rows["product"].isin(frame["product"]).all()
        assert rows["product"].nunique() > 3500


@pytest.mark.parametrize(
    ("columns", "sdtypes"),
    [
        ({"a": list("xyxyx"), "b": list("ppqqq")}, {}),
        ({"a": [0.5, 1.25, 3.0, 9.75, 2.0], "b": [1, 20, 300, 4, 5]}, {}),
        ({"a": [0.5, 1.25, 3.0, 9.75, 2.0]}, {}),
        ({"a": [1.5], "b": ["x"], "c": pd.to_datetime(["2020-02-03"])}, {}),
        ({"a": [7] * 5, "b": ["x"] * 5, "c": [0.1, 0.2, 0.7, 0.4, 0.9]}, {}),
        ({"id": range(5), "name": list("vwxyz")}, {"id": "id", "name": "name"}),
    ],
    ids=["categories", "numbers", "one column", "one row", "constants", "ids and PII"],
)
def test_degenerate_tables(columns, sdtypes, tmp_path):
    frame = pd.DataFrame(columns)
    defaults = dict.fromkeys(["layers", "batch_size", "learning_rate", "train_steps"])
    for rows in both(frame, tmp_path, sdtypes, key="id" if sdtypes else None, rows=50, **defaults):
        assert rows.dtypes.equals(frame.dtypes)
        assert len(rows.dropna()) == 50
        for name in frame.columns.difference(list(sdtypes)):
            assert rows[name].between(frame[name].min(), frame[name].max()).all()


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"a": pd.Series(dtype=float)}), "no rows"),
        (pd.DataFrame({"a": [1.0, -np.inf]}), "'a' holds an infinite value"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a' appears twice"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "'1' appears twice"),
    ],
)
def test_unusable_tables_are_refused_by_cause(frame, message):
    with pytest.raises(InvalidDataError, match=message):
        fit(frame)


def test_nulls_follow_the_other_columns(trained, side):
    rows = trained.sample(side, 2000)
    assert (rows["salary"].isna() == ~rows["employed"]).mean() >= 0.98


@pytest.mark.slow
def test_nulls_follow_the_other_columns_at_default_settings():
    frame = people(600)[0][["employed", "salary"]]
    defaults = dict.fromkeys(["layers", "batch_size", "learning_rate", "train_steps"])
    rows = sample(fit(frame, **defaults), 1000)
    assert (rows["salary"].isna() == ~rows["employed"]).mean() >= 0.98


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    """One column of every awkward kind. None needs much learning, so one short fit serves all."""
    random, count = rng(), 600

    def some(values, dtype=None):
        return pd.Series([values[index] for index in random.integers(len(values), size=count)], dtype=dtype)

    days = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 700, count), "D"))
    moments = days + pd.to_timedelta(random.integers(0, 86_400_000, count), "ms")
    offsets = moments.dt.strftime("%Y-%m-%dT%H:%M:%S") + some(["+00:00", "+02:00"])
    frame = pd.DataFrame(
        {
            "all null": np.nan,
            "no date": pd.Series(pd.NaT, index=range(count), dtype="datetime64[ns]"),
            "no label": pd.Series([None] * count, dtype=object),
            "float": random.normal(50, 5, count),
            "unused": some(["x", "y", None], pd.CategoricalDtype(["y", "never", "x"], ordered=True)),
            "Int64": some([*range(500), *[pd.NA] * 100], "Int64"),
            "boolean": some([True, False, pd.NA], "boolean"),
            "object bool": some([True, False, None], object),
            "arrow": some(["p", "q", None], "string[pyarrow]"),
            "arrow int": some([*range(300), None], "int32[pyarrow]"),
            "uint8": some(range(256), "uint8"),
            "float32": random.normal(size=count).round(2).astype("float32"),
            "decimal": some([decimal.Decimal("1.50"), decimal.Decimal("2.25")]),
            "lookalikes": some([1, "1", "NA", "", None], object),
            "huge": random.integers(2**62, 2**63 - 1, count),
            "price": random.lognormal(3, 1, count).round(2),
            "zeros": np.where(random.random(count) < 0.9, 0, random.pareto(1, count)),
            "s": moments.dt.floor("s").astype("datetime64[s]"),
            "ms": moments.astype("datetime64[ms]"),
            "us": days.astype("datetime64[us]").mask(random.random(count) < 0.2),
            "zoned": days.dt.tz_localize("Europe/Paris"),
            "date": days.dt.date,
            "yyyymmdd": days.dt.strftime("%Y%m%d").astype(int),
            "day first": days.dt.strftime("%d/%m/%Y"),
            "unpadded": [f"{day.month}/{day.day}/{day.year}" for day in days],
            "offsets": offsets,
            7: random.integers(0, 1000, count),
        }
    ).set_axis(np.arange(count)[::-1] // 2)
    sdtypes = {"object bool": "boolean", "arrow": "categorical", "date": "datetime", "day first": "datetime"}
    formats = {"yyyymmdd": "%Y%m%d", "unpadded": "%m/%d/%Y", "offsets": "%Y-%m-%dT%H:%M:%S%z"}
    sdtypes |= {name: {"sdtype": "datetime", "datetime_format": format} for name, format in formats.items()}
    untouched = frame.copy()
    fitted = Fitted(frame, fit(frame, sdtypes, learning_rate=1e-3), tmp_path_factory.mktemp("zoo"))
    assert_frame_equal(frame, untouched)
    return fitted


@pytest.fixture(scope="module", params=["synthesizer", "export"])
def rows(zoo, request):
    return zoo.sample(request.param, 2000)


@pytest.mark.xdist_group("zoo")
class TestEveryKindOfColumn:
    def test_names_order_and_dtypes_come_back(self, zoo, rows):
        assert list(rows.dtypes.items()) == list(zoo.real.dtypes.items())

    def test_all_null_columns_stay_null_and_harm_nothing(self, rows):
        assert rows[["all null", "no date", "no label"]].isna().all(axis=None)
        assert rows["float"].mean() == pytest.approx(50, abs=1)

    def test_null_shares_are_kept(self, zoo, rows):
        assert np.allclose(rows.isna().mean(), zoo.real.isna().mean(), atol=0.05)

    def test_categories_are_the_real_ones(self, rows):
        assert set(rows["unused"].dropna()) == {"x", "y"}
        assert {repr(value) for value in rows["lookalikes"]} == {"1", "'1'", "'NA'", "''", "nan"}
        assert {repr(value) for value in rows["object bool"]} == {"True", "False", "nan"}
        assert {str(value) for value in rows["decimal"]} == {"1.50", "2.25"}

    def test_precision(self, zoo, rows):
        assert rows["huge"].between(zoo.real["huge"].min(), zoo.real["huge"].max()).all()
        assert rows["price"].equals(rows["price"].round(2))
        assert np.allclose(rows["float32"], rows["float32"].round(2), atol=1e-6)
        assert (rows["zeros"] == 0).mean() == pytest.approx(0.9, abs=0.04)

    @pytest.mark.parametrize("name", ["s", "ms", "us", "zoned", "date", "yyyymmdd"])
    def test_dates_are_in_range(self, zoo, rows, name):
        real = zoo.real[name].dropna()
        assert rows[name].dropna().between(real.min(), real.max()).all()
        assert rows[name].nunique() > 400

    def test_dates_keep_their_form(self, rows):
        assert {type(value) for value in rows["date"]} == {datetime.date}
        assert pd.to_datetime(rows["yyyymmdd"], format="%Y%m%d").notna().all()
        assert pd.to_datetime(rows["day first"], format="%d/%m/%Y").dt.day.max() == 31
        assert rows["unpadded"].str.fullmatch(r"[1-9]\d?/[1-9]\d?/202\d").all()
        assert (rows["zoned"].dt.hour == 0).all()
        assert (rows["us"].dropna().dt.hour == 0).all()

    def test_mixed_offsets_come_back_as_the_right_instants_in_utc(self, zoo, rows):
        real = pd.to_datetime(zoo.real["offsets"], utc=True)
        assert rows["offsets"].str.endswith("+00:00").all()
        assert pd.to_datetime(rows["offsets"]).between(real.min(), real.max()).all()

    def test_the_samplers_shortcut_gives_the_rows_of_its_general_path(self, zoo):
        general = zoo.sampler.sample(300, seed=0, conditions={"no label": None})  # which tells the model nothing
        assert_frame_equal(zoo.sampler.sample(300, seed=0), general)

    def test_every_kind_can_be_a_condition(self, zoo, side):
        known = zoo.real.head(40)
        rows = zoo.complete(side, known)
        assert pd.to_datetime(rows["offsets"]).equals(pd.to_datetime(known["offsets"], utc=True))
        for name in known.columns.drop("offsets"):
            assert rows[name].dropna().equals(known[name].dropna()), name

    def test_every_kind_can_be_imputed(self, zoo, side):
        holed = zoo.real.head(40).mask(rng().random((40, zoo.real.shape[1])) < 0.3)
        with pytest.warns(UserWarning, match="stays null"):
            filled = zoo.impute(side, holed)
        assert filled.drop(columns=["all null", "no date", "no label"]).notna().all(axis=None)
        assert filled.dtypes.equals(holed.dtypes)
        for name, is_given in holed.notna().items():
            assert filled[name][is_given].equals(holed[name][is_given])


def test_dates_that_read_both_ways_are_refused():
    frame = pd.DataFrame({"day": ["01/02/2020", "03/04/2020"]})
    with pytest.raises(InvalidDataError, match=r"'day'.*both.*datetime_format"):
        fit(frame, {"day": "datetime"})


def test_unique_names_as_categories_get_a_warning_with_a_remedy():
    frame = pd.DataFrame({"who": [f"Name {index}" for index in range(40)], "account": np.arange(40).repeat(1) // 2})
    with pytest.warns(UserWarning, match="real values will be copied.*sdtype") as caught:
        fit(frame, {"account": "id"}, min_count=1, person=False)
    assert [str(each.message).split()[1] for each in caught] == ["'who'", "'account'"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit(pd.concat([frame[["who"]]] * 10), min_count=1)


def test_a_seed_repeats_the_rows_and_the_export_and_leaves_global_state_alone(tmp_path):
    frame, sdtypes = people(100)

    def global_state():
        _, keys, position, *_ = np.random.get_state()  # noqa: NPY002
        return torch.get_rng_state().tolist(), keys.tolist(), position, global_random.getstate()

    before = global_state()
    first, again, other = (both(frame, tmp_path, sdtypes, key="id", rows=20, random_state=seed) for seed in (1, 1, 2))
    assert global_state() == before
    for rows, same, different in zip(first, again, other, strict=True):
        assert_frame_equal(rows, same)
        assert not rows["height"].equals(different["height"])


def test_unseeded_fits_differ():
    frame = people(100)[0]
    assert not sample(fit(frame, random_state=None), 20).equals(sample(fit(frame, random_state=None), 20))


def test_a_saved_synthesizer_holds_only_cpu_arrays():
    weights = fit(people(100)[0], enable_gpu=True).__getstate__()["_model"]["weights"]
    assert {type(array) for array in weights.values()} == {np.ndarray}
    assert build(people(100)[0]).__getstate__()["_model"] is None
