"""Every form of a column that `fit` accepts comes back, from the synthesizer and both exports."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal
from sdv.errors import InvalidDataError

from helpers import Fitted, build, fit, given, metadata_for, sample
from sdv_tabddpm.evaluation.coding import Coding
from sdv_tabddpm.table.columns import Declared
from sdv_tabddpm.table.numbers import settled
from sdv_tabddpm.table.preparation import prepare
from tabddpm_onnx import Sampler
from tabddpm_onnx.core.columns.layout import Layout
from tabddpm_onnx.core.drawing.pipeline import Pipeline

ROWS = 60
DAY = {"sdtype": "datetime", "datetime_format": "%Y-%m-%d"}
NOON, LAST = dt.datetime(2021, 3, 4, 12), dt.datetime(9999, 12, 31, 23, 59, 59)


def stamp(format):
    return {"sdtype": "datetime", "datetime_format": format}


def arrow(kind):
    return pd.ArrowDtype(kind)


# Each column repeats a few values, which the model then holds as levels: exactly these must come back.
COLUMNS = {
    "empty_day": (DAY, float, [np.nan]),
    "empty_text_day": ("datetime", object, [None]),
    "empty_moment": ("datetime", "datetime64[ns, UTC]", [None]),
    "long_integer": (stamp("%Y%m%d%H%M%S%f"), object, [20210304120000123456, 20210305130000654321, None]),
    "millisecond_integer": (stamp("%Y%m%d%H%M%S%f"), "Int64", [20210304120000123, 20210305130000654, None]),
    "unpadded_integer": (stamp("%m%d%Y"), "int64", [1142018, 11042018]),
    "marked_integer": (stamp("%Y%m%d"), "int64", [20210304, 99991231, 10101]),
    "marked_text": (DAY, object, ["2021-03-04", "9999-12-31", "0001-01-01", "2999-12-31", None]),
    "marked_guess": ("datetime", object, ["24.03.2021", "31.12.9999"]),
    "only_markers": (DAY, object, ["9999-12-31", None]),
    "marked_date": ("datetime", object, [NOON.date(), dt.date.max, dt.date.min]),
    "marked_objects": ("datetime", object, [NOON, dt.datetime.max, None]),
    "marked_nanoseconds": ("datetime", "datetime64[ns]", [NOON, pd.Timestamp.max, pd.Timestamp.min, None]),
    "marked_microseconds": ("datetime", "datetime64[us]", [NOON, LAST, dt.datetime.min, None]),
    "marked_zone": ("datetime", "datetime64[us, UTC]", [NOON, LAST]),
    "marked_arrow": ("datetime", arrow(pa.timestamp("us", "UTC")), [NOON, LAST, None]),
    "clock": ("datetime", object, ["8:05", "13:30", None]),
    "half_day": (stamp("%I:%M %p"), object, ["1:30 PM", "11:05 AM"]),
    "short_year": ("datetime", object, ["25.12.55", "03.01.84", "14.02.04"]),
    "decimal": ("numerical", object, [Decimal("0.10"), Decimal("-12.35"), None]),
    "ints": ("numerical", object, [1, 20, None]),
    "huge_ints": ("numerical", object, [2**70, 2**71]),
    "int_labels": ("categorical", object, [1, 20, None]),
    "mixed_labels": ("categorical", object, [1, "a"]),
    "flags": ("boolean", object, [True, False, None]),
    "flag_text": ("boolean", object, ["True", "False"]),
    "flag_words": ("boolean", "category", ["YES", "NO", None]),
    "bins": ("categorical", "category", [pd.Interval(0, 1), pd.Interval(1, 2)]),
    "duration": ("numerical", "timedelta64[ns]", [dt.timedelta(seconds=1.5), dt.timedelta(days=2), None]),
    "accounts": ("numerical", object, ["$1,234.50", "($5.00)", "$ -", None]),
    "euros": ("numerical", "string[pyarrow]", ["1.234,50 €", "-7,25 €"]),
    "percent": ("numerical", "category", ["12.5%", "3%"]),
    "arrow_zone": ("datetime", arrow(pa.timestamp("ms", "Europe/Paris")), [NOON, dt.datetime(2021, 7, 1), None]),
    "arrow_moment": ("datetime", arrow(pa.timestamp("ns")), [NOON, None]),
    "arrow_date": ("datetime", arrow(pa.date32()), [NOON.date(), dt.date.max, None]),
    "arrow_time": ("datetime", arrow(pa.time64("us")), [dt.time(8, 5), dt.time(13), None]),
    "arrow_text_day": (DAY, arrow(pa.string()), ["2021-03-04", "2021-03-09", None]),
    "arrow_decimal": ("numerical", arrow(pa.decimal128(9, 2)), [Decimal("0.10"), Decimal("12.35"), None]),
    "arrow_int": ("numerical", arrow(pa.uint8()), [1, 255, None]),
    "arrow_float": ("numerical", arrow(pa.float32()), [0.1, 2.5, None]),
    "arrow_half": ("numerical", arrow(pa.float16()), [np.float16(0.5), np.float16(2)]),
    "arrow_duration": ("numerical", arrow(pa.duration("ms")), [dt.timedelta(seconds=1.5), dt.timedelta(1), None]),
    "arrow_flag": ("boolean", arrow(pa.bool_()), [True, False, None]),
    "arrow_text": ("categorical", arrow(pa.large_string()), ["a", "b", None]),
    "arrow_labels": ("categorical", arrow(pa.dictionary(pa.int32(), pa.string())), ["a", "b", None]),
    "arrow_bytes": ("categorical", arrow(pa.binary(2)), [b"ab", b"cd", None]),
    "arrow_decimal_labels": ("categorical", arrow(pa.decimal128(3, 1)), [Decimal("0.1"), Decimal("2.0")]),
    "arrow_moment_labels": ("categorical", arrow(pa.timestamp("us", "UTC")), [NOON, None]),
    "arrow_null": ("categorical", arrow(pa.null()), [None]),
    "arrow_null_number": ("numerical", arrow(pa.null()), [None]),
}
SDTYPES = {name: sdtype for name, (sdtype, _, _) in COLUMNS.items()}
pytestmark = [pytest.mark.xdist_group("values"), pytest.mark.filterwarnings("ignore:No 'datetime_format'")]


def cells(values):
    return {(type(cell), str(cell)) for cell in values.astype(object).dropna()}


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    columns = {name: pd.Series(some * (ROWS // len(some)), dtype=dtype) for name, (_, dtype, some) in COLUMNS.items()}
    frame = pd.DataFrame(columns)
    with_fakes = frame.assign(email=pd.Categorical(["a@example.org"] * ROWS))
    return Fitted(frame, fit(with_fakes, SDTYPES | {"email": "email"}, layers=[16]), tmp_path_factory.mktemp("forms"))


def assert_same_forms(rows, real):
    expected = real.astype({"percent": object, "marked_objects": object})
    assert_series_equal(rows.dtypes.drop("email"), expected.dtypes)
    for name in real.columns.drop("marked_objects"):
        assert cells(rows[name]) == cells(real[name]), name
        assert rows[name].hasnans == real[name].hasnans, name
    assert set(rows["marked_objects"].dropna()) == {NOON, dt.datetime.max}


def test_every_form_comes_back(forms, side):
    assert_same_forms(forms.sample(side, 300), forms.real)


@pytest.mark.slow
def test_every_form_comes_back_from_a_speed_export(forms, tmp_path):
    forms.synthesizer.export_onnx(tmp_path / "fast.onnx", optimize="speed")
    assert_same_forms(Sampler(tmp_path / "fast.onnx").sample(300, seed=0), forms.real)


def test_every_form_can_be_a_condition(forms, side):
    known = forms.real.head(5).astype({"percent": object})
    rows = forms.complete(side, known)
    assert_frame_equal(rows[list(known)].isna(), known.isna())
    for name in known.columns.drop("marked_objects"):
        assert rows[name].dropna().tolist() == known[name].dropna().tolist(), name


def test_conditions_may_be_plain(forms, side):
    plain = {"accounts": -5, "flag_words": True, "clock": dt.time(8, 5), "short_year": pd.Timestamp("1955-12-25")}
    rows = forms.complete(side, pd.DataFrame([plain | {"marked_text": dt.date.max, "decimal": 0.1}]))
    spelled = ["($5.00)", "YES", "8:05", "25.12.55", "9999-12-31", Decimal("0.10")]
    assert rows[[*plain, "marked_text", "decimal"]].iloc[0].tolist() == spelled


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("marked_text", "9998-01-01"),
        ("marked_text", "2100-01-01"),
        ("accounts", "€5"),
        ("accounts", 0.001),
        ("ints", 1.5),
    ],
)
def test_conditions_that_no_row_could_meet_are_refused(forms, name, value):
    with pytest.raises(ValueError, match=name):
        forms.complete("export", pd.DataFrame({name: [value]}))


def test_finish_is_snap_and_restore(forms):
    prepared = forms.synthesizer._as_it_is(forms.real)
    numbers = pd.DataFrame({"f": np.float32([0.1, 2]), "i": np.int8([1, 127]), "b": [True, False], "o": ["a", None]})
    simple = prepare(numbers, {name: Declared("number" if name in "fi" else "category") for name in numbers})
    for table in (prepared, simple):
        for name, column in table.columns.items():
            plain = table.plain[name]
            decoded = plain.astype({"number": float, "category": object}.get(column.kind, plain.dtype))
            finished = pd.Series(column.finish(decoded.to_numpy()))
            assert_series_equal(finished, column.restore(column.snap(decoded)), check_names=False, obj=name)
    assert simple.columns["i"].finish(np.array([1.6, 300.0])).tolist() == [2, 127]


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
@pytest.mark.parametrize("width", [3, 120])
def test_restored_rows_are_the_users_own_to_change(width):
    real = pd.DataFrame(np.arange(2.0 * width).reshape(2, width)).add_prefix("c")
    table = prepare(real, dict.fromkeys(real, Declared("number")))
    rows = Pipeline(list(table.columns.values()), Layout([]), [], [], [], None).restore(table.plain)
    rows.iloc[0, 0], rows["more"] = -1.0, 1
    assert table.plain.iloc[0, 0] == 0


def test_dask_writes_every_dtype_to_parquet(forms, tmp_path):
    forms.sampler.to_dask(200, seed=0, partition_rows=199).to_parquet(tmp_path, compute_kwargs={"scheduler": "sync"})
    written, rows = pa.parquet.read_table(tmp_path), forms.sampler.sample(200, seed=0)
    for name, values in rows.items():
        expected = [str(cell) if name in ("mixed_labels", "bins") else cell for cell in values.astype(object).dropna()]
        assert written[name].drop_null().to_pylist() == expected, name


def test_evaluation_reads_every_form(forms):
    coding = Coding(forms.real, metadata_for(forms.real, SDTYPES))
    coded = coding(forms.sample("export", 300))
    for name, values in coded.items():
        assert set(values.dropna()) == set(coding.real[name].dropna()), name
    assert coding.real["accounts"][:3].tolist() == [1234.5, -5, 0]
    assert pd.to_datetime(coding.real["short_year"][:3], unit="s").dt.year.tolist() == [1955, 1984, 2004]


def preprocessed(frame, sdtype):
    synthesizer = build(frame, {"odd": sdtype})
    synthesizer.preprocess(given(synthesizer, frame))
    return synthesizer._column_set.columns["odd"]


@pytest.mark.parametrize(
    ("values", "sdtype", "cause"),
    [
        (pd.Series([[1], [2]]), "categorical", "lists"),
        (pd.Series([{"a": 1}, None]), "numerical", "lists"),
        (pd.Series([[1], [2]], dtype=arrow(pa.list_(pa.int8()))), "unknown", "lists"),
        (pd.Series(["yes", "maybe"]), "boolean", "maybe"),
        (pd.Series(["1,234", "5,678"]), "numerical", "thousands.*`decimal`"),
        (pd.Series(["$1", "€2"]), "numerical", "mixes"),
        (pd.Series([f"15{year}-01-01" for year in range(10, 30)]), DAY, "outside the years"),
        (pd.Series(["9999-12-31", "2021-02-30"]), DAY, "cannot be read as dates"),
    ],
)
def test_the_rest_is_refused_by_column(values, sdtype, cause):
    with pytest.raises(InvalidDataError, match=f"'odd'.*{cause}"):
        preprocessed(pd.DataFrame({"odd": values}), sdtype)


def test_keys_of_python_ints_and_of_uuids():
    uuids = pd.Series([bytes([each] * 16) for each in range(20)], dtype=arrow(pa.uuid()))
    frame = pd.DataFrame({"key": pd.Series(range(20), dtype=object), "token": uuids})
    rows = sample(fit(frame, {"key": "id", "token": "unknown"}, key="key"), 5)
    assert set(map(type, rows["key"])) == {int}
    assert rows["key"].dtype == object
    assert rows["token"].notna().all()


def test_a_stated_decimal_mark_settles_the_fit_and_the_evaluation():
    frame = pd.DataFrame({"odd": ["1.234", "5.678"] * 10})
    rows = sample(fit(frame, {"odd": "numerical"}, decimal=","), 20)
    assert set(rows["odd"]) <= {"1.234", "5.678"}
    assert settled(frame, {"odd": {"sdtype": "numerical"}}, ",")["odd"].max() == 5678


def test_error_cells_are_nulls_with_a_warning():
    with pytest.warns(UserWarning, match="'odd' has no number in 1 of its cells, such as '#DIV/0!'"):
        column = preprocessed(pd.DataFrame({"odd": ["#DIV/0!", "pending", "1.5", "2.5", "4"]}), "numerical")
    assert (set(column.words or ()), column.bounds) == (set(), [1, 5])


def test_a_common_marker_is_kept_and_extremes_are_still_hidden():
    days = [*pd.date_range("2021-01-01", periods=20).astype(str), "0001-01-01", *["9999-12-31"] * 5]
    column = prepare(pd.DataFrame({"day": days}), {"day": Declared("date")}).columns["day"]
    assert [text for _, text in column.date_form.markers] == ["9999-12-31"]
    low, high = pd.to_datetime(column.date_form.span)
    assert pd.Timestamp(days[4]) < low < pd.Timestamp(days[5]) < pd.Timestamp(days[14]) < high < pd.Timestamp(days[15])
