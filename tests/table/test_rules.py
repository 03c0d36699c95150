"""Rules that nobody declared are found from the values, and kept."""

import functools
import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sdv import cag

from businesses import BUSINESSES, near
from helpers import Fitted, fit, rng, sample
from sdv_tabddpm.table import rules as finder
from sdv_tabddpm.table.columns import Declared
from sdv_tabddpm.table.preparation import prepare
from tabddpm_onnx import Sampler
from tabddpm_onnx._cli import main
from tabddpm_onnx.core.rules.expressions import DATE_PARTS, evaluate

DEFAULTS = dict.fromkeys(["train_steps", "layers", "batch_size", "learning_rate"])


def found(frame, **options):
    kinds = {name: {"M": "date", "O": "category"}.get(dtype.kind, "number") for name, dtype in frame.dtypes.items()}
    prepared = prepare(frame, {name: Declared(kind) for name, kind in kinds.items()})
    return finder.find_rules(prepared.plain, prepared.columns, **options)


def test_date_parts_are_those_of_pandas():
    moments = pd.Series(pd.Timestamp("1960-01-01") + pd.to_timedelta(rng().integers(0, 3e9, 3000), "s"))
    expected = {part: getattr(moments.dt, part) for part in ("year", "month", "weekday", "hour", "minute")} | {
        "month number": (moments.dt.year - 1970) * 12 + moments.dt.month - 1,
        "week": moments.dt.isocalendar().week,
        "day of the year": moments.dt.dayofyear,
        "day of the month": moments.dt.day,
    }
    seconds = {"when": (moments - pd.Timestamp(0)).dt.total_seconds().to_numpy()}
    for part in DATE_PARTS:
        assert evaluate([part, "when"], seconds).tolist() == expected[part].tolist(), part


@functools.cache
def texts_of(name):
    return [rule.text for rule in found(BUSINESSES[name]()[0])]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("invoices", "the weekday of issued is Monday, Tuesday, Wednesday, Thursday or Friday"),
        ("invoices", "due = issued + 30 days"),
        ("invoices", "price follows from product"),
        ("invoices", "net = price * count * (1 - discount)"),
        ("invoices", "tax = (0.06, 0.0825 or 0.1) * net"),
        ("invoices", "paid is null exactly where status is 'open'"),
        ("staff", "age = the whole years from born to hired"),
        ("staff", "salary is a multiple of 100"),
        ("trips", "the time of day of leaves is 06:00 to 19:59"),
        ("trips", "miles follows from from and to"),
        ("stays", "arrives is not before booked"),
        ("stays", "net = gross - voucher"),
    ],
)
def test_rules_are_put_in_words(name, expected):
    assert expected in texts_of(name)


def independent_columns(seed):
    random = rng(seed)
    rows, start = random.choice([30, 60, 150, 400, 2000]), pd.Timestamp("2020-01-01")
    kinds = [
        lambda: random.normal(size=rows).round(random.integers(0, 4)),
        lambda: random.random(rows),
        lambda: random.lognormal(3, 1, rows).round(2),
        lambda: random.integers(0, random.choice([2, 5, 30, 1000]), rows),
        lambda: np.where(random.random(rows) < random.random(), 0, random.geometric(0.02, rows)),
        lambda: random.choice(list("abcdefgh"), rows, p=random.dirichlet(np.full(8, 0.5))),
        lambda: random.integers(0, rows // 3, rows).astype(str),
        lambda: start + pd.to_timedelta(random.integers(0, random.choice([40, 2000]), rows), "D"),
        lambda: start + pd.to_timedelta(random.integers(0, 10 ** random.integers(5, 9), rows), "s"),
    ]
    columns = (pd.Series(random.choice(kinds)()) for _ in range(random.integers(3, 14)))
    holed = (column.mask(random.random(rows) < random.choice([0, 0, 0.1, 0.7])) for column in columns)
    return pd.DataFrame(dict(enumerate(holed))).rename(columns=str)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 300), marks=pytest.mark.slow)])
def test_independent_columns_yield_no_rules(seeds):
    assert not {seed: texts for seed in seeds if (texts := [rule.text for rule in found(independent_columns(seed))])}


def test_a_flag_follows_from_a_comparison():
    frame = pd.DataFrame(rng().integers(0, 500, (300, 2)), columns=["stock", "least"])
    frame["state"] = np.where(frame["stock"] < frame["least"], "low", "fine")
    assert [rule.text for rule in found(frame)] == ["state follows from how stock compares with least"]


def test_a_key_that_hardly_repeats_is_no_lookup():
    orders = pd.DataFrame({"order": np.arange(200).astype(str), "town": rng().choice(list("abcdefgh"), 200)})
    assert not found(pd.concat([orders] * 2))
    assert [rule.text for rule in found(pd.concat([orders] * 5))] == ["town follows from order"]


def test_a_wide_table_is_searched_in_blocks_of_neighbours(monkeypatch):
    monkeypatch.setattr(finder, "MAX_COLUMNS", 3)
    frame = pd.DataFrame(rng().integers(0, 999, (200, 6)), columns=list("abcdef")).eval("c = a + b\nf = d * e")
    assert {"c = a + b", "f = d * e"} <= {rule.text for rule in found(frame)}
    assert "c = a + b" not in [rule.text for rule in found(frame[list("abdcef")])]


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in BUSINESSES])
def business(request, tmp_path_factory):
    real, expected = BUSINESSES[request.param]()
    fitted = Fitted(real, fit(real, **DEFAULTS), tmp_path_factory.mktemp(request.param))
    fitted.name, fitted.expected = request.param, expected
    return fitted


def assert_sound(rows, expected, least=0.97):
    shares = {name: rule(rows).mean() for name, rule in expected.items()}
    assert not {name: share for name, share in shares.items() if share < (least if name == "net" else least + 0.025)}


def test_rows_keep_the_rules_and_the_real_ranges(business, side):
    rows = business.sample(side, 1000)
    assert_sound(rows, business.expected)
    assert rows.dtypes.equals(business.real.dtypes)
    for name, real in business.real.select_dtypes(exclude=object).items():
        assert rows[name].dropna().between(real.min(), real.max()).all()
        assert (rows[name].dropna() <= real.median()).mean() == pytest.approx(
            (real.dropna() <= real.median()).mean(), abs=0.1
        )


@pytest.mark.slow
def test_the_speed_export_keeps_them_too(business, tmp_path):
    business.synthesizer.export_onnx(tmp_path / "fast.onnx", optimize="speed")
    assert_sound(Sampler(tmp_path / "fast.onnx").sample(1000, seed=0), business.expected)


def test_rows_with_rules_depend_on_the_seed_and_their_number_alone(business):
    whole = business.sampler.sample(1100, seed=1)
    assert_frame_equal(business.sampler.sample(300, seed=1, start=700), whole[700:1000].reset_index(drop=True))


DERIVED = {
    "invoices": [["total"], ["due", "price"], ["net", "count"]],
    "staff": [["age"], ["monthly", "hired"], ["band"]],
    "trips": [["arrives"], ["miles", "minutes"]],
    "stays": [["gross", "guests"], ["leaves"]],
}


@pytest.mark.filterwarnings("ignore:With their given values")
def test_rules_hold_under_conditions_on_derived_columns(business, side):
    for names in DERIVED[business.name]:
        known = business.real[names][10:110]
        rows = business.complete(side, known)
        assert_frame_equal(rows[names], known)
        assert_sound(rows, business.expected, least=0.92)


@pytest.mark.filterwarnings("ignore:With their given values")
def test_rules_hold_under_imputation(business, side):
    whole = business.real.dropna(axis=1)[10:160]
    filled = business.impute(side, holed := whole.mask(rng().random(whole.shape) < 0.2))
    assert filled.notna().all(axis=None)
    assert_frame_equal(filled.mask(holed.isna()), holed)
    of_nullable_columns = {"invoices": ["paid or open", "paid later"], "stays": ["net"]}.get(business.name, [])
    expected = {name: rule for name, rule in business.expected.items() if name not in of_nullable_columns}
    assert_sound(filled, expected, least=0.92)


def test_users_can_see_the_rules(business, capsys):
    rules = business.synthesizer.get_rules()
    assert list(rules) == ["rule", "columns", "share"]
    assert rules["share"].between(0.98, 1).all()
    assert all(name in text for text, names in zip(rules["rule"], rules["columns"], strict=True) for name in names)
    assert main(["info", str(business.path)]) == 0
    assert json.loads(capsys.readouterr().out)["rules"] == rules["rule"].tolist()


@pytest.mark.parametrize("options", [{"find_rules": False}, {"recipe": "paper", "timesteps": 5}])
def test_they_can_be_turned_off(options):
    synthesizer = fit(BUSINESSES["staff"]()[0], **options)
    assert synthesizer.get_rules().empty
    assert (sample(synthesizer, 200)["salary"] % 100 == 0).mean() < 0.7


def test_sums_and_copies_are_exact_in_the_share_of_rows_that_had_them(tmp_path):
    random, count = rng(), 1500
    net, tax = random.lognormal(3, 0.5, count).round(2), random.lognormal(1, 0.5, count).round(2)
    tip = np.where(random.random(count) < 0.5, 0, random.lognormal(1, 0.5, count)).round(2)
    billed = random.normal(500, 50, count).round()
    paid = np.where(random.random(count) < 0.4, billed, random.normal(400, 50, count).round())
    frame = pd.DataFrame({"total": (net + tax + tip).round(2), "net": net, "tax": tax, "tip": tip, "billed": billed})
    frame["paid"] = np.where(random.random(count) < 0.1, np.nan, paid)
    fitted = Fitted(frame, fit(frame, train_steps=500), tmp_path)
    fitted.synthesizer.export_onnx(tmp_path / "fast.onnx", optimize="speed")
    for rows in [*fitted.both(2000), Sampler(tmp_path / "fast.onnx").sample(2000, seed=0)]:
        assert np.isclose(rows["total"], rows["net"] + rows["tax"] + rows["tip"], atol=1e-6).mean() > 0.99
        assert (rows["paid"] == rows["billed"]).mean() == pytest.approx(0.36, abs=0.05)
        assert rows["paid"].isna().mean() == pytest.approx(0.1, abs=0.03)
    known = frame[["net", "tax", "tip"]].head(200)
    for side in ("synthesizer", "export"):
        assert np.isclose(fitted.complete(side, known)["total"], frame["total"].head(200)).mean() > 0.99


def test_chained_inequalities_keep_their_gaps(tmp_path):
    steps = np.c_[rng().normal(50, 10, 300), 0.1 + rng(1).exponential(0.3, (300, 2))].round(1)
    frame = pd.DataFrame(steps.cumsum(axis=1).round(1), columns=["low", "mid", "high"])
    constraints = [cag.Inequality("low", "mid", True), cag.Inequality("mid", "high", True)]
    for rows in Fitted(frame, fit(frame, constraints=constraints, train_steps=100), tmp_path).both(500):
        assert rows.eval("low < mid < high").all()
        assert rows.diff(axis=1).mean().tolist()[1:] == pytest.approx([0.4, 0.4], abs=0.07)


def test_open_ends_and_missing_emails_follow_the_row_even_untrained(tmp_path):
    start = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng().integers(0, 900, 300), "D"))
    is_open = rng(1).random(300) < 0.4
    end = (start + pd.to_timedelta(rng(2).integers(1, 20, 300), "D")).astype(str).mask(is_open, "9999-12-31")
    frame = pd.DataFrame({"start": start, "end": end, "open": is_open, "email": np.where(is_open, "a@b.org", None)})
    sdtypes = {"end": {"sdtype": "datetime", "datetime_format": "%Y-%m-%d"}, "email": "email"}
    for rows in Fitted(frame, fit(frame, sdtypes), tmp_path).both(300):
        assert rows["open"].equals(rows["end"] == "9999-12-31")
        assert rows["open"].equals(rows["email"].notna())
        closed = rows[~rows["open"]]
        assert (pd.to_datetime(closed["end"]) - closed["start"]).dt.days.between(1, 19).all()


@pytest.fixture(scope="module")
def sums(tmp_path_factory):
    frame = pd.DataFrame(rng().integers(1, 999, (300, 2)) / 100, columns=["a", "b"]).eval("total = a + b").round(2)
    return Fitted(frame, fit(frame, train_steps=50), tmp_path_factory.mktemp("sums"))


@pytest.mark.xdist_group("sums")
class TestWhatCannotBeMet:
    @pytest.mark.parametrize("asked", [{"a": 1.0, "b": 1.0, "total": 9.0}, {"a": 9.0, "total": 2.0}])
    def test_a_condition_is_refused_with_the_rule(self, sums, side, asked):
        with pytest.raises(ValueError, match=r"'total'.*total = a \+ b.*find_rules=False"):
            sums.given(side, asked, 200)

    def test_facts_about_rows_win_with_a_warning(self, sums, side):
        known = pd.DataFrame({"a": [1.0, 1.0], "b": 1.0, "total": [2.0, 9.0]})
        with pytest.warns(UserWarning, match=r"1 rows break a rule of the real data: total = a \+ b"):
            assert_frame_equal(sums.complete(side, known), known)

    def test_a_narrow_range_of_a_derived_column_is_met(self, sums, side):
        rows = sums.given(side, {"total": pd.Interval(17.0, 17.05, "both")}, 200)
        assert rows["total"].between(17, 17.05).all()
        assert near(rows["a"] + rows["b"], rows["total"], 1e-9).all()
        assert rows["a"].nunique() > 30
