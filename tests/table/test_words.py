"""Words, units and durations are states and spellings of their column, whatever the table was read from."""

import contextlib
import datetime
import sqlite3

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from sdv.cag import Inequality

import sdv_tabddpm
from helpers import Fitted, build, fit, given, read_table, rng, sample
from sdv_tabddpm import TabDDPMSynthesizer, detect_metadata
from sdv_tabddpm.evaluation.coding import Coding

ROWS = 600
SIDES = ["synthesizer", "export"]
QUICK = {"train_steps": 5, "layers": [16], "seed": 0, "quiet": True, "find_rules": False}
DAYS = pd.date_range("2021-01-13", periods=ROWS)
SHARES = {"unlimited": 0.3, "on request": 0.15, None: 0.1}

pytestmark = pytest.mark.xdist_group("words")


def contracts():
    plan = rng().choice(["gold", "custom", "trial", "basic"], ROWS, p=[*SHARES.values(), 0.45])
    words = dict(zip(["gold", "custom", "trial"], SHARES, strict=True))
    end = (DAYS + pd.to_timedelta(rng(1).integers(30, 90, ROWS), "D")).strftime("%d/%m/%Y")
    return pd.DataFrame(
        {
            "plan": plan,
            "quota": [
                words.get(each, f"{size} GB") for size, each in zip(rng(2).integers(10, 100, ROWS), plan, strict=True)
            ],
            "seats": [words[each] if each == "gold" else row * 37 % 101 for row, each in enumerate(plan)],
            "start": DAYS.strftime("%d/%m/%Y"),
            "end": np.where(np.arange(ROWS) % 4, end, "Present"),
        }
    )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    real = contracts()
    synthesizer = TabDDPMSynthesizer(detect_metadata(real), layers=[128, 128], train_steps=400, random_state=0)
    synthesizer.add_constraints([Inequality("start", "end")])
    synthesizer.fit(given(synthesizer, real))
    return Fitted(real, synthesizer, tmp_path_factory.mktemp("words"))


@pytest.mark.parametrize("side", SIDES)
def test_words_keep_their_shares_and_their_rows(fitted, side):
    rows = fitted.sample(side, 1500)
    assert rows.dtypes.equals(fitted.real.dtypes)
    for plan, word in [("gold", "unlimited"), ("custom", "on request"), ("trial", "null")]:
        quota = rows["quota"].fillna("null")
        assert (quota == word).mean() == pytest.approx((fitted.real["plan"] == plan).mean(), abs=0.05)
        assert (quota[rows["plan"] == plan] == word).mean() > 0.8
    assert rows["quota"][rows["plan"] == "basic"].str.fullmatch(r"\d\d GB").all()
    assert "seats is 'unlimited' exactly where plan is 'gold'" in [
        each.text for each in fitted.synthesizer._model.network.layout.rules
    ]
    assert set(map(type, rows["seats"])) == {int, str}
    ended = rows[rows["end"] != "Present"]
    assert len(ended) / len(rows) == pytest.approx(0.75, abs=0.05)
    assert (pd.to_datetime(ended["start"], dayfirst=True) <= pd.to_datetime(ended["end"], dayfirst=True)).all()


@pytest.mark.parametrize("side", SIDES)
def test_a_word_is_a_condition_and_a_known_cell(fitted, side):
    rows = fitted.given(side, {"quota": "on request", "end": "Present"}, 60)
    assert (set(rows["quota"]), set(rows["end"])) == ({"on request"}, {"Present"})
    assert (rows["plan"] == "custom").mean() > 0.6  # 0.15 by chance
    assert set(fitted.given(side, {"quota": {"on request", "20 GB"}}, 60)["quota"]) <= {"on request", "20 GB"}
    known = fitted.real[["quota", "seats", "end"]].iloc[:40]
    pd.testing.assert_frame_equal(fitted.complete(side, known)[list(known)].fillna(""), known.fillna(""))
    filled = fitted.impute(side, fitted.real.iloc[:80].assign(plan=None))
    assert (filled["plan"][filled["quota"] == "on request"] == "custom").mean() > 0.6
    assert filled["quota"].notna().all()
    assert filled["quota"].where(fitted.real["quota"].notna()).equals(fitted.real["quota"].iloc[:80])
    for asked, cause in [({"end": None}, "'end' cannot be null"), ({"quota": "plenty"}, "'quota'.*plenty")]:
        with pytest.raises(ValueError, match=cause):
            fitted.given(side, asked, 2)


def test_the_report_tells_a_word_from_a_null(fitted):
    coding = Coding(fitted.real, fitted.synthesizer.get_metadata())
    assert coding.common_labels("quota (words)") == ["unlimited", "on request"]
    assert coding.real["quota"].max() == 99
    assert coding(fitted.real.replace("Present", None))["end (words)"].isna().all()


@pytest.mark.parametrize("constraints", [[], [Inequality("low", "high")]])
def test_min_count_hides_a_rare_word(constraints):
    real = pd.DataFrame({"low": range(60), "high": [*range(1, 51), *["open"] * 8, *["TBD"] * 2]})
    for min_count, words in [(1, {"open", "TBD"}), (None, {"open", ""})]:
        synthesizer = build(real, {"high": "numerical"}, constraints=constraints, min_count=min_count)
        synthesizer.preprocess(given(synthesizer, real))
        assert set(synthesizer._column_set.columns["high"].words) == words


@pytest.mark.parametrize("note", ["Kowalski", "HIV positive", "diabetic"])
def test_a_word_of_one_row_is_not_kept(note):
    real = pd.DataFrame({"amount": [*range(99), note]})
    synthesizer = build(real, {"amount": "numerical"})
    with pytest.warns(UserWarning, match="count as nulls"):
        synthesizer.preprocess(given(synthesizer, real))
    assert not synthesizer._column_set.columns["amount"].words


def kinds_of(rows):
    return {name: {cell if isinstance(cell, str) else type(cell) for cell in rows[name].dropna()} for name in rows}


def test_a_workbook_mixes_its_own_types_with_words(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        day, hours = (book.add_format({"num_format": each}) for each in ("yyyy-mm-dd", "[h]:mm"))
        sheet.write_row(0, 0, ["quota", "due", "worked"])
        for row in range(1, 101):
            sheet.write(row, 0, row if row % 3 else "unlimited")
            sheet.write(row, 1, "25/01/2021" if row == 5 else DAYS[row] if row % 4 else "TBD", day)
            sheet.write(row, 2, row * 37 / 1440 if row % 7 else "sick", hours)
    rows = sdv_tabddpm.synthesize(tmp_path / "in.xlsx", rows=300, **QUICK)
    expected = {"quota": {int, "unlimited"}, "due": {datetime.date, "TBD"}, "worked": {datetime.timedelta, "sick"}}
    assert (kinds_of(rows), rows.isna().any().any()) == (expected, False)
    sdv_tabddpm.synthesize(tmp_path / "in.xlsx", tmp_path / "out.parquet", condition=["quota=unlimited|7"], **QUICK)
    assert "unlimited" in set(pd.read_parquet(tmp_path / "out.parquet")["quota"]) <= {"unlimited", "7"}


def test_related_tables_keep_their_words(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "in.db")) as database, database:
        database.execute("CREATE TABLE plans (id INTEGER PRIMARY KEY, quota INTEGER NOT NULL)")
        database.execute("CREATE TABLE jobs (id INTEGER PRIMARY KEY, plan INT REFERENCES plans(id), until DATE)")
        database.executemany("INSERT INTO plans VALUES (?, ?)", [(i, 7 * i if i % 3 else "all") for i in range(60)])
        ends = [{0: "Present", 1: None}.get(i % 5, str(DAYS[i].date())) for i in range(150)]
        database.executemany("INSERT INTO jobs VALUES (?, ?, ?)", [(i, i % 60, end) for i, end in enumerate(ends)])
    sdv_tabddpm.synthesize(tmp_path / "in.db", tmp_path / "out.db", **QUICK)
    with contextlib.closing(sqlite3.connect(tmp_path / "out.db")) as database:
        assert kinds_of(pd.read_sql("SELECT quota FROM plans", database)) == {"quota": {int, "all"}}
        ends = pd.read_sql("SELECT until FROM jobs", database)["until"]
    assert set(ends.fillna("null").str.replace(r"\d", "9", regex=True)) == {"Present", "null", "9999-99-99"}


STEPS = range(1, 121)
MOMENTS = DAYS[:120] + pd.to_timedelta(rng().integers(0, 3, 120) * 30_600.25, "s")
FORMS = {
    "weight": ([f"{10 + step / 8:.1f} kg" for step in STEPS], "numerical", r"\d\d\.\d kg"),
    "cold": ([f"{step / 4 - 9:.2f}°C" for step in STEPS], "numerical", r"-?\d+\.\d\d°C"),
    "stay": ([f"{step % 30 + 1} day{'s' * bool(step % 30)}" for step in STEPS], "numerical", r"1 day|(?!1 )\d+ days"),
    "lead": (["<0.5" if step % 4 == 0 else f"{step / 10}" for step in STEPS], "numerical", r"<0\.5|\d+\.\d"),
    "worked": ([f"{step // 2:02}:{step * 5 % 60:02}" for step in STEPS], "numerical", r"\d\d:[0-5]\d"),
    "took": ([str(datetime.timedelta(hours=step)) for step in STEPS], "numerical", r"(\d days?, )?\d+:\d\d:\d\d"),
    "at": ([str(each).removesuffix(" 00:00:00") for each in MOMENTS], "datetime", r"[-\d]{10}( [:\d]{8}(\.\d{6})?)?"),
    "date": (DAYS[:120].strftime("%y%m%d"), "datetime", r"210[1-5][0-3]\d"),
    "created": (MOMENTS.strftime("%d-%m-%Y %H.%M"), "datetime", r"\d\d-\d\d-2021 \d\d\.\d\d"),
    "due date": (["TBD" if step % 9 == 0 else str(44927 + step) for step in STEPS], "datetime", r"TBD|4[45]\d{3}"),
    "seen": (["ask at desk 4", *DAYS[:5].strftime("%b %d, %Y")] * 20, "datetime", r"ask at desk 4|Jan 1\d, 2021"),
    "paid": (["0000-00-00", *DAYS[:5].strftime("%Y-%m-%d")] * 20, "datetime", r"0000-00-00|2021-01-1\d"),
}


@pytest.fixture(scope="module")
def spelled(tmp_path_factory):
    notes = [f"ask Ann Secret{letter}" for letter in "abcdefgh"] + ["secret1@example.org", "Secretson"]
    real = pd.DataFrame({name: cells for name, (cells, _, _) in FORMS.items()})
    real = real.assign(noted=[*map(str, range(100)), *notes, *["TBD"] * 10], named=[*range(2, 121), "Ann Secret"])
    synthesizer = TabDDPMSynthesizer(detect_metadata(real), train_steps=5, layers=[16], find_rules=False)
    with pytest.warns(UserWarning, match="'(noted|named)' has no number in (10|1) of its cells"):
        synthesizer.fit(given(synthesizer, real))
    return Fitted(real, synthesizer, tmp_path_factory.mktemp("spelled"))


def test_a_frame_and_its_file_are_written_back_alike(spelled, tmp_path):
    real, metadata = spelled.real[list(FORMS)], spelled.synthesizer.get_metadata()
    found = {name: metadata.tables["table"].columns[name]["sdtype"] for name in FORMS}
    assert found == {name: sdtype for name, (_, sdtype, _) in FORMS.items()}
    real.to_csv(tmp_path / "in.csv", index=False)
    sdv_tabddpm.synthesize(tmp_path / "in.csv", tmp_path / "out.csv", **QUICK)
    copy = pd.read_csv(tmp_path / "out.csv", dtype=str).astype(real.dtypes)
    for rows in [*spelled.both(200), copy]:
        for name, (_, _, pattern) in FORMS.items():
            assert rows[name].str.fullmatch(pattern).all(), rows[name]
    coded = Coding(real, detect_metadata(real))(copy)
    assert set(coded[list(FORMS)].dropna(axis=1)) == FORMS.keys() - {"lead", "due date", "seen", "paid"}


def test_one_off_texts_are_neither_drawn_nor_stored(spelled, tmp_path):
    for rows in spelled.both(400):
        assert set(rows["noted"].dropna()[lambda cells: ~cells.str.isdigit()]) == {"TBD"}
    spelled.synthesizer.save(tmp_path / "model.pkl")
    assert b"Secret" not in spelled.path.read_bytes() + (tmp_path / "model.pkl").read_bytes()


@pytest.mark.parametrize("dtype", [object, "timedelta64[ns]"])
def test_durations_are_numbers(dtype):
    real = pd.DataFrame({"took": pd.Series([datetime.timedelta(minutes=37 * step) for step in STEPS], dtype=dtype)})
    rows = sdv_tabddpm.synthesize(real, **QUICK)
    assert rows["took"].dtype == dtype
    assert pd.to_timedelta(rows["took"]).between(pd.Timedelta(0), pd.Timedelta(days=4)).all()


def test_serials_are_learned_as_dates_and_stay_serials(tmp_path):
    days = pd.bdate_range("2023-01-02", periods=400)
    serials = (days - pd.Timestamp("1899-12-30")).days
    real = pd.DataFrame({"order date": serials, "updated": serials + rng().integers(1, 80, 400) / 4})
    real.loc[::9, "updated"] = 2958465
    real.to_csv(tmp_path / "in.csv", index=False)
    assert read_table(str(tmp_path / "in.csv")).equals(real)
    rows = sdv_tabddpm.synthesize(
        tmp_path / "in.csv", condition=["order date=2023-03-01..2023-12-31"], **QUICK | {"find_rules": True}
    )
    assert rows.dtypes.equals(real.dtypes)
    assert rows["order date"].between(44986, 45291).all()
    assert (pd.to_datetime(rows["order date"], unit="D", origin="1899-12-30").dt.weekday < 5).all()
    assert (rows["updated"] > rows["order date"]).all()
    assert 2958465 in set(rows["updated"])


def test_a_far_off_marker_may_have_a_zone():
    zone = datetime.timezone(datetime.timedelta(hours=-5))
    moments = [datetime.datetime(2021, 1, day, 9, tzinfo=zone) for day in range(1, 31)]
    never = datetime.datetime(9999, 12, 31, 23, 59, 59, tzinfo=zone)
    real = pd.DataFrame({"until": pd.Series([*moments, *[never, "infinity"] * 10], dtype=object)})
    drawn = sample(fit(real, {"until": "datetime"}), 200)["until"]
    assert {str(cell)[:4] for cell in drawn} == {"2021", "9999", "infi"}
    assert "9999-12-31 23:59:59-05:00" in set(map(str, drawn))
