"""By default no file lists a number or date that under five rows have."""

import pickle
import re
import struct

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from hypothesis import given as for_any
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy import stats
from sdv import cag
from sklearn.metrics import roc_auc_score

from helpers import Fitted, build, fit, given, rng, sample
from sdv_tabddpm.table.columns import Declared
from sdv_tabddpm.table.crowd import Crowd
from sdv_tabddpm.table.curves import tied_curve
from sdv_tabddpm.table.preparation import prepare
from sdv_tabddpm.table.ranges import NANOSECONDS, inner_ends, outer_bounds
from sdv_tabddpm.table.rules import find_rules
from sdv_tabddpm.table.rules.formulas import with_range
from tabddpm_onnx.core.formats.envelope import from_json
from tabddpm_onnx.core.rules.kinds import Formula

ROWS = 240

pytestmark = pytest.mark.xdist_group("rare values")


def drawn(values, count=20_000):
    return np.interp(stats.norm.ppf((np.arange(count) + 0.5) / count), *tied_curve(values))


def rare(values):
    counts = pd.Series(values).value_counts()
    return set(counts.index[counts < 5])


def numbers_in(data):
    if isinstance(data, dict | list | tuple):
        return {number for each in (data.values() if isinstance(data, dict) else data) for number in numbers_in(each)}
    return {float(data)} if isinstance(data, int | float) else set()


@for_any(st.integers(2, 600), st.sampled_from([-1, 0, 1, 3, 15]), st.floats(0, 0.9), st.integers(0, 1000))
def test_a_curve_lists_no_rare_value_and_stays_within_the_range(rows, digits, zeros, seed):
    values = (rng(seed).lognormal(3, 1, rows) * (rng(seed + 1).random(rows) > zeros)).round(digits)
    scores, quantiles = tied_curve(values)
    assert len(set(values)) == 1 or not rare(values) & set(quantiles)
    assert values.min() <= quantiles[0] <= quantiles[-1] <= values.max()
    assert (np.diff(scores) >= 0).all()


def test_a_curve_keeps_the_shape_with_few_knots():
    values = rng().lognormal(size=5000)
    assert stats.ks_2samp(values, drawn(values)).statistic < 0.005
    assert len(tied_curve(values)[0]) < 100


def test_looking_numbers_up_is_a_guess_where_values_are_common_by_chance():
    rows, is_member = rng().normal(0, 50, (2000, 8)).round(), np.arange(2000) < 1000
    listed = sum(np.isin(values, tied_curve(values[is_member])[1]) for values in rows.T)
    common = sum(Crowd.of(is_member.sum()).is_common(values, values[is_member]) for values in rows.T)
    assert roc_auc_score(is_member, listed) < 0.53 < 0.6 < roc_auc_score(is_member, common)


def test_the_gap_between_two_clusters_stays_empty():
    values = np.concatenate([rng().normal(0, 1, 43), rng(1).normal(100, 1, 57)])
    assert not ((drawn(values) > 10) & (drawn(values) < 90)).any()


def test_rare_values_between_ties_take_nothing_from_them():
    values = np.repeat(np.arange(40.0), np.tile([60, 3], 20))
    assert (drawn(values).round() % 2).mean() == pytest.approx(3 / 63, abs=0.004)


def test_a_lone_outlier_leaves_no_trace_in_the_curve():
    values = rng().normal(size=500)
    assert np.array_equal(*(tied_curve(np.append(values, outlier)) for outlier in (1e4, 1e9)))


@pytest.mark.parametrize(
    ("values", "units", "expected"),
    [
        ([146.2, 150.0, 186.1], (), [140, 190]),
        ([0, 17, 60], (), [0, 70]),
        ([-3, 5, 987_654_321], (), [-(10**8), 10**9]),
        ([17] * 5 + [18, 90] + [91] * 5, (), [17, 91]),
        ([0.3, 0.7], (), [0.2, 0.8]),
        ([2**63 - 9, 2**63 - 2], (), [2**63 - 10, 2**63 - 1]),
        ([3600 * 10**9 * hours for hours in (30, 100)], NANOSECONDS, [86_400 * 10**9 * days for days in (1, 5)]),
    ],
)
def test_bounds_are_rounded_outward_unless_they_are_common(values, units, expected):
    assert outer_bounds(np.array(values), units) == expected


def test_bounds_stay_within_what_the_column_can_hold():
    frame = pd.DataFrame({"byte": np.array([3, 90, 254], "uint8"), "day": ["1690-01-02", "2000-01-02", "2240-01-02"]})
    columns = prepare(frame, {"byte": Declared("number"), "day": Declared("date", date_format="%Y-%m-%d")}).columns
    assert columns["byte"].bounds == [0, 255]
    assert list(pd.to_datetime(columns["day"].bounds).year) == [1685, 2243]


def test_ends_are_common_values_or_lie_between_real_ones():
    assert inner_ends(np.array([1.0] * 5 + [2] * 30 + [50])) == (1, 2)
    assert inner_ends(np.arange(100.0)) == (4.5, 94.5)
    assert inner_ends(np.arange(100.0), Crowd.of(100, min_count=1)) == (0.5, 98.5)
    assert inner_ends(np.arange(100.0), Crowd.of(100, (np.arange(100), np.arange(100) // 4))) == (16.5, 82.5)


def shop():
    """Each number is too long to be in a file by chance."""
    random = rng()

    def amounts(count=ROWS):
        return random.uniform(1000, 9000, count).round(3)

    product = np.append(random.integers(8, size=ROWS - 6), [8, 8, 8, 9, 9, 10])
    start = pd.Timestamp("2021-03-04") + pd.to_timedelta(random.integers(10**8, size=ROWS), "s")
    fees = np.append(random.choice([0, 250.125], ROWS - 3), [777.777, 1234.567, 1234.567])
    rows = pd.DataFrame(
        {
            "product": [f"P{each}" for each in product],
            "price": amounts(11)[product],
            "part": amounts(),
            "other part": amounts(),
            "low": amounts(),
            "start": start,
            "end": start + pd.to_timedelta(random.integers(10**4, 10**6, ROWS), "s"),
            "until": pd.Series(start.date)
            .astype(str)
            .mask(np.arange(ROWS) < 2, "2987-06-05")
            .sample(frac=1, random_state=0)
            .array,
            "level": np.append(random.choice([1111.5, 2222.5], ROWS - 2), [1666.5, 3333.5]),
        }
    )
    rows["total"], rows["high"] = (rows["part"] + rows["other part"] + fees).round(3), rows["low"] + amounts()
    return rows, fees


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    (real, _), folder = shop(), tmp_path_factory.mktemp("shop")
    synthesizer = build(
        real,
        {"until": {"sdtype": "datetime", "datetime_format": "%Y-%m-%d"}},
        constraints=[cag.Inequality("low", "high")],
        checkpoint_path=folder / "fit.ckpt",
    )
    synthesizer.fit_processed_data(synthesizer.preprocess(given(synthesizer, real)), keep_checkpoint=True)
    return Fitted(real, synthesizer, folder)


def test_no_file_lists_a_rare_number_or_date(fitted):
    (real, fees), state = shop(), fitted.synthesizer.__getstate__()
    assert {"price follows from product", "total = part + other part + (0 or 250.125)"} <= {
        rule.split(", in ")[0] for rule in fitted.synthesizer.get_rules()["rule"]
    }
    dates = [real["start"], real["end"], pd.to_datetime(real["until"], errors="coerce").dropna()]
    gaps = [(real["end"] - real["start"]).dt.total_seconds(), np.log(real["high"] - real["low"] + 1), fees]
    columns = [*real.select_dtypes(float).T.to_numpy(), *gaps]
    columns += [each.astype("datetime64[ns]").astype("int64") / unit for each in dates for unit in (1, 1e9)]
    secrets = set().union(*map(rare, columns))
    properties = {each.key: each.value for each in onnx.load(fitted.path).metadata_props}
    files = {
        "export": from_json(properties["tabddpm.description"]),
        "checkpoint": torch.load(fitted.folder / "fit.ckpt", weights_only=True),
        "saved": [state["_schema"], state["_model"]],
    }
    for name, content in files.items():
        assert 250.125 in numbers_in(content)
        assert not numbers_in(content) & secrets, name
        assert b"2987-06" not in pickle.dumps(content), name


def test_sdvs_clippers_keep_no_extreme(fitted):
    content = pickle.dumps(fitted.synthesizer)
    for name in ("part", "total", "low", "high"):
        for extreme in fitted.real[name].agg(["min", "max"]):
            assert not any(struct.pack(form, extreme) in content for form in ("<d", ">d")), name


@pytest.mark.filterwarnings("ignore:With their given values")
def test_every_real_number_and_date_is_a_valid_condition(fitted, side):
    known = fitted.real.drop(columns="product")
    assert_frame_equal(fitted.complete(side, known).drop(columns="product"), known)


def test_rows_stay_within_the_range_and_repeat_no_rare_value(fitted, side):
    rows = fitted.sample(side, 1000)
    for name, real in fitted.real.drop(columns="product").items():
        assert rows[name].between(real.min(), real.max()).all(), name
        if name != "until":  # whose days are so few that chance repeats them
            assert rows[name].isin(rare(real)).sum() <= 2, name
    assert set(rows["product"]) == {f"P{each}" for each in range(8)}


def test_a_rare_fee_is_learned_as_the_nearest_common_one():
    fees = np.repeat([0, 2.5, 2.75, 9], [100, 100, 2, 1])
    values = {"net": np.arange(203.0), "total": np.arange(203.0) + fees}
    rule = with_range(Formula(target="total", step=0.01, expression="net"), values)
    assert (rule.levels, rule.low, rule.high) == ((0, 2.5), 0, 10)
    assert np.array_equal(rule.allowed_residual(values), fees.clip(max=2.5))
    assert rule.keeps(values).sum() == 200


def test_the_edge_of_a_band_is_no_rare_value():
    pay = np.append(rng().uniform(10_000, 90_000, 300).round(), 50_000)
    frame = pd.DataFrame({"pay": pay, "band": np.where(pay < 50_000, "low", "high")})
    prepared = prepare(frame, {"pay": Declared("number"), "band": Declared("category")})
    [rule] = find_rules(prepared.plain, prepared.columns)
    [edge] = rule.expression[2][1]["edges"]
    assert pay[pay < 50_000].max() < edge < 50_000


@pytest.mark.parametrize(
    ("value", "rest"), [(987_654.32, np.nan), (pd.Timestamp("1987-06-05"), pd.NaT), ("$987,654.32", None)], ids=repr
)
def test_the_one_value_of_a_column_of_nulls_is_hidden(value, rest, tmp_path):
    real = pd.DataFrame({"size": rng().normal(size=40), "lone": [value] * 4 + [rest] * 36})
    sdtypes = {"lone": "datetime" if rest is pd.NaT else "numerical"}
    with pytest.warns(UserWarning, match="'lone' is left null"):
        hidden = Fitted(real, fit(real, sdtypes), tmp_path)
    for side in ("synthesizer", "export"):
        assert hidden.sample(side, 200)["lone"].isna().all()
    assert not re.search(rb"987,?654|1987", hidden.path.read_bytes())
    assert set(sample(fit(real, sdtypes, min_count=1), 200)["lone"].dropna()) == {value}
