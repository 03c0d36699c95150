"""Inequality and Range between timestamps and dates, and to markers such as 9999-12-31."""

import copy

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sdv import cag
from sdv.cag._errors import ConstraintNotMetError

from helpers import Fitted, build, fit, given, metadata_for, rng
from sdv_tabddpm.adapter.pipeline import as_constraint

FORMATS = {"day": "%Y-%m-%d", "moment": "%Y-%m-%d %H:%M:%S", "month": "%Y-%m", "zoned": "%Y-%m-%d %H:%M+0200"}
NEVER, ALWAYS = "9999-12-31", "0001-01-01"
pytestmark = pytest.mark.xdist_group("ordered_dates")


def sdtype(form):
    return {"sdtype": "datetime", "datetime_format": FORMATS[form].replace("+0200", "%z")}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("forms", "as_text"),
    [
        *((forms, True) for forms in ("moment day", "day moment", "day month", "zoned day", "day zoned")),
        *((forms, True) for forms in ("day moment day", "moment day moment")),
        *((forms, False) for forms in ("moment day", "day moment day")),
    ],
)
def test_the_same_rows_are_valid_as_in_sdv(forms, strict, as_text):
    forms = dict(zip("abc", forms.split(), strict=False))
    hours = {name: rng(seed).choice([0, 1, 23, 24, 25, 48, 60, 72], 60) for seed, name in enumerate(forms)}
    moments = {name: pd.Timestamp("2021-01-30") + pd.to_timedelta(each, "h") for name, each in hours.items()}
    frame = pd.DataFrame({name: moments[name].strftime(FORMATS[form]) for name, form in forms.items()})
    frame = frame if as_text else frame.apply(pd.to_datetime)
    sdtypes = {name: sdtype(form) for name, form in forms.items()}
    constraint = (cag.Inequality if len(forms) == 2 else cag.Range)(*forms, strict_boundaries=strict)
    synthesizer = build(frame, sdtypes, constraints=[copy.deepcopy(constraint)])
    in_order = pd.DataFrame({name: frame[name].agg(["min"] if name == "a" else ["max"]).to_numpy() for name in forms})
    if "c" in forms:
        in_order["b"] = frame["b"][hours["b"] == 25].iloc[0]
    constraint.fit(in_order, metadata_for(frame, sdtypes))  # unfitted, a Range compares text as text
    expected = np.asarray(constraint.is_valid(frame))

    with pytest.raises(ConstraintNotMetError):
        synthesizer.validate(given(synthesizer, frame))
    synthesizer._constrain(given(synthesizer, frame[expected]))
    plain = synthesizer._as_it_is(frame).plain
    assert as_constraint(synthesizer._chained_constraints[0]).is_valid(plain).tolist() == expected.tolist()


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    step = np.arange(120)
    days = pd.Series(pd.date_range("2021-01-13", periods=120))
    moments = days + pd.to_timedelta(step % 3 * 7 + 7, "h")
    later = days + pd.to_timedelta(step % 2 * 7, "D")
    frame = pd.DataFrame(
        {
            "sent": moments.astype(str),
            "due": later.astype(str),
            "ordered": days.astype(str),
            "packed": moments.astype(str),
            "opens": days,
            "seen": moments,
            "closes": later + pd.Timedelta(days=2),
            "since": days.astype(str).mask(step % 4 == 1, ALWAYS),
            "until": later.astype(str).mask(step % 3 == 1, NEVER).mask(step == 50),
            "begun": days.astype(str),
            "ended": later.astype(str).mask(step == 7, NEVER),
            "rare": pd.Series(rng().permutation(days)).astype(str).mask(step == 7, NEVER).mask(step == 9, ALWAYS),
        }
    )
    sdtypes = {name: sdtype("moment" if name in ("sent", "packed") else "day") for name in frame.select_dtypes(object)}
    pairs = [("sent", "due"), ("ordered", "packed"), ("since", "until"), ("begun", "ended")]
    constraints = [*(cag.Inequality(*pair) for pair in pairs), cag.Range("opens", "seen", "closes")]
    return Fitted(
        frame,
        fit(frame, sdtypes, constraints=constraints, layers=[16], find_rules=False),  # which would tie all twelve
        tmp_path_factory.mktemp("dated"),
    )


def days_between(rows, low, high):
    return set((pd.to_datetime(rows[high]).dt.normalize() - pd.to_datetime(rows[low]).dt.normalize()).dt.days)


def assert_gaps_are_real(rows):
    assert days_between(rows, "sent", "due") == {0, 7}
    assert days_between(rows, "ordered", "packed") == {0}
    assert days_between(rows, "opens", "seen") == {0}
    assert days_between(rows, "seen", "closes") == {2, 9}
    assert set(rows["packed"].str[11:]) == {"07:00:00", "14:00:00", "21:00:00"}


def test_gaps_and_times_of_day_are_kept(dated, side):
    rows = dated.sample(side, 500)
    assert_gaps_are_real(rows)
    dated.synthesizer.validate_constraints(rows)
    with pytest.raises(ConstraintNotMetError, match="inequality"):
        dated.synthesizer.validate_constraints(rows.assign(due="2021-01-13"))


def test_a_known_end_keeps_the_gap(dated, side):
    known = dated.real[["due", "packed", "closes"]][20:100].reset_index(drop=True)
    rows = dated.complete(side, known)
    assert_frame_equal(rows[list(known)], known)
    assert_gaps_are_real(rows)
    assert rows["sent"].str[11:].nunique() > 2


def test_only_common_markers_come_back_and_nothing_between(dated, side):
    rows = dated.sample(side, 2000)
    for name, markers in {"since": {ALWAYS}, "until": {NEVER}, "ended": set(), "rare": set()}.items():
        drawn = rows[name].dropna()
        assert set(drawn[~drawn.str.startswith("2021")]) == markers, name
    assert (rows["since"] <= rows["until"].fillna(NEVER)).all()


def test_markers_are_conditions_under_a_constraint(dated, side):
    known = pd.DataFrame({"since": ALWAYS, "ended": [NEVER] * 50})
    rows = dated.complete(side, known)
    assert_frame_equal(rows[list(known)], known)
    assert rows["begun"].str.startswith("2021").all()
    assert rows["begun"].nunique() > 10
