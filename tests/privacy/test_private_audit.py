"""The guarantee: record the mechanisms' outputs on one table, and replay them on its neighbours.

With the same outputs, all that follows must be the same, and each mechanism's input may differ only by what it has
paid for. The method is from arXiv 2602.17454.
"""

import csv
import io
import math
import pickle
import sqlite3
import warnings
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import stats
from sdv.cag import FixedCombinations, Inequality

import sdv_tabddpm
from helpers import build, given, rng, sample
from sdv_tabddpm.adapter import rows as rows_module
from sdv_tabddpm.adapter.versions import TAKES_DICTS
from sdv_tabddpm.io import reading
from sdv_tabddpm.privacy import cells, people, real, release
from sdv_tabddpm.privacy.ledger import Ledger, scale_for

ROWS = 600


def table():
    random = rng()
    start, town = random.integers(0, 400, ROWS), random.choice(3, ROWS)
    return pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "email": [f"person{row}@example.com" for row in range(ROWS)],
            "age": random.integers(20, 60, ROWS),
            "pay": random.lognormal(8, 0.3, ROWS).round(2),
            "grade": random.choice([1, 2, 3], ROWS),
            "team": random.choice(["red", "blue"], ROWS),
            "town": np.array(["Ayr", "Bath", "Cork"])[town],
            "country": np.array(["UK", "UK", "IE"])[town],
            "start": (pd.Timestamp("2020-01-01") + pd.to_timedelta(start, "D")).strftime("%d/%m/%Y"),
            "end": (pd.Timestamp("2020-01-01") + pd.to_timedelta(start + town, "D")).strftime("%d/%m/%Y"),
        }
    )


def with_row(**changed):
    """The new row comes first, where it is likeliest to be looked at, and may change the dtype of any column."""
    rows = table()
    return pd.DataFrame([rows.iloc[7].to_dict() | {"id": ROWS} | changed, *rows.to_dict("records")])


NEIGHBOURS = {
    "one row fewer": lambda: table()[1:],
    "outliers and new categories": lambda: with_row(
        age=-(10**9), pay=1e300, grade=77, team="green", town="Oslo", start="01/01/1700", end="31/12/9999"
    ),
    "first nulls": lambda: with_row(**dict.fromkeys(table())),
    "finer values and broken constraints": lambda: with_row(
        id=3, age=30.5, pay=2999.12345, country="FR", end="01/01/2019"
    ),
    "other types": lambda: with_row(
        id="x", email=5, age="n/a?", pay="$3,000.00", grade=True, team=["red"], start=pd.Timestamp.now("UTC"), end=7.5
    ),
}


@dataclass
class Run:
    calls: list = field(default_factory=list)  # each mechanism's name, subject, price, input and output
    released: dict = field(default_factory=dict)
    ledger: Ledger = None


def check_sensitivity(mechanism, one, other, most_rows):
    if mechanism == "frequent":
        keys = one.keys() | other.keys()
        one, other = (np.array([each.get(key, 0) for key in keys]) for each in (one, other))
    assert one.shape == other.shape, "other calls"
    moved = np.abs(one - other)
    assert (moved.max() if mechanism == "highest" else moved.sum()) <= most_rows, "too sensitive"


@contextmanager
def intercepted(run, recorded, most_rows):
    def wrap(mechanism, original):
        def call(ledger, about, counts, rho):
            run.ledger, output = ledger, original(ledger, about, counts, rho)
            if recorded:
                *then, earlier, output = recorded.calls[len(run.calls)]
                assert then == [mechanism, about, rho], "other calls"
                check_sensitivity(mechanism, earlier, counts, most_rows)
            run.calls.append((mechanism, about, rho, counts, output))
            return output.copy() if mechanism != "highest" else output

        return call

    with pytest.MonkeyPatch.context() as patch:
        for mechanism in ("counts", "frequent", "highest"):
            patch.setattr(Ledger, mechanism, wrap(mechanism, getattr(Ledger, mechanism)))
        yield


def comparable_pickle(synthesizer):
    """All of it but the clock, a random id, and the entropy that numpy fetches for a stream before it is seeded."""

    class Pickler(pickle.Pickler):
        def reducer_override(self, part):
            return (tuple, ()) if isinstance(part, np.random.SeedSequence) else NotImplemented

    vars(synthesizer).update(
        dict.fromkeys(["_synthesizer_id", "_preprocessing_seconds", "_creation_date", "_fitted_date"])
    )
    Pickler(file := io.BytesIO()).dump(synthesizer)
    return file.getvalue()


def fitted(frame, recorded=None):
    date = {"sdtype": "datetime", "datetime_format": "%d/%m/%Y"}
    sdtypes = {"id": "id", "email": "email", "age": "numerical", "grade": "categorical", "start": date, "end": date}
    # SDV 2 detects the maximum itself. With a margin, SDV accepts the private rows even if this is left in.
    detected = {"range_max": pd.to_numeric(frame["pay"], errors="coerce").max() + 1e6} if TAKES_DICTS else {}
    sdtypes["pay"] = {"sdtype": "numerical"} | detected
    constraints = [Inequality("start", "end"), FixedCombinations(["town", "country"])]
    options = {"epsilon": 10, "public": {"team": ["red", "blue"]}, "train_steps": 2, "layers": [8], "find_rules": False}
    synthesizer = build(frame, sdtypes, "id", constraints, **options)
    return recording(lambda: synthesizer.fit(given(synthesizer, frame)) or synthesizer, recorded)


def recording(fit, recorded, most_rows=1):
    with intercepted(run := Run(), recorded, most_rows), warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", UserWarning)
        synthesizer = fit()
    run.released = {
        "calls": len(run.calls),
        "warnings": [str(each.message) for each in said if each.category is UserWarning],
        "pickle": comparable_pickle(synthesizer),
        "rows": sample(synthesizer, 20).to_csv(),
    }
    return run


def audit(recorded, neighbour, fit=fitted):
    released = fit(neighbour, recorded).released
    differing = [name for name in released if released[name] != recorded.released[name]]
    assert not differing, f"other {differing}"


@pytest.fixture(scope="module")
def recorded():
    return fitted(table())


@pytest.mark.xdist_group("audit")
@pytest.mark.parametrize("neighbour", NEIGHBOURS)
def test_a_neighbour_changes_nothing_but_what_is_paid_for(recorded, neighbour):
    audit(recorded, NEIGHBOURS[neighbour]())


@pytest.mark.xdist_group("audit")
def test_every_mechanism_is_charged_and_the_whole_budget_is_used(recorded):
    ledger = recorded.ledger
    assert {call[0] for call in recorded.calls} == {"counts", "frequent", "highest"}
    assert [charge.rho for charge in ledger.charges] == pytest.approx([call[2] for call in recorded.calls])
    assert 0.999 * ledger.rho < sum(charge.rho for charge in ledger.charges) <= ledger.rho
    assert 0 < sum(charge.delta for charge in ledger.charges) <= 0.5e-6


def plant_exact_count(patch):
    count = real.RealRows.count
    patch.setattr(real.RealRows, "count", lambda self, rho: 0 * count(self, rho) + len(self._values["age"]))


def plant_reading_by_dtype(patch):
    """A first null turns 1 into 1.0 in every row."""
    patch.setattr(cells, "key_of", lambda cell, key_of=cells.key_of: repr(cell) if cell in (1, 2, 3) else key_of(cell))


def plant_detected_ranges(patch):
    patch.setattr(rows_module, "without_contents", lambda metadata: metadata)
    patch.setattr("sdv_tabddpm.adapter.pickling.without_detected", lambda part, copies: part)


@pytest.mark.parametrize(
    ("plant", "neighbour", "finding"),
    [
        (plant_exact_count, "one row fewer", "other|too sensitive"),
        (plant_reading_by_dtype, "first nulls", "too sensitive"),
        (plant_detected_ranges, "outliers and new categories", r"other \['pickle'\]"),
    ],
)
def test_a_planted_leak_fails_the_audit(monkeypatch, plant, neighbour, finding):
    if plant is plant_detected_ranges and not TAKES_DICTS:
        pytest.skip("SDV 1 detects no ranges")
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=finding):
        audit(fitted(table()), NEIGHBOURS[neighbour]())


MOST_ROWS = 3


def purchases():
    """Shuffled, of people with one to six rows."""
    random = rng()
    buyers = random.permutation(np.repeat(np.arange(100, 500), random.integers(1, 7, 400)))
    shops, totals = random.choice(["north", "south"], len(buyers)), random.lognormal(3, 0.5, len(buyers)).round(2)
    return pd.DataFrame({"buyer": buyers, "born": 1950 + buyers % 50, "shop": shops, "total": totals})


def with_person(spellings, **own):
    """Forty more rows, among the others. They may change the dtype of any column."""
    rows = purchases().to_dict("records")
    for row in range(40):
        rows.insert(30 * row, rows[-1 - row] | {"buyer": spellings[row % len(spellings)]} | own)
    return pd.DataFrame(rows)


OTHER_PEOPLE = {
    "one person fewer": lambda: purchases().pipe(lambda rows: rows[rows["buyer"] != rows["buyer"].mode()[0]]),
    "one who repeats their own values": lambda: with_person([7], born=1890, shop="secret", total=1e9),
    "one id in many spellings": lambda: with_person([7, 7.0, "7", " 007", "7.00"]),
    "rows of nobody": lambda: with_person([None]),
    "the rows in another order": lambda: with_person(["x", "X "])[::-1],
}


def fitted_on_people(source, recorded=None):
    types = {"buyer": "numerical", "born": "numerical", "shop": "categorical", "total": "numerical"}
    options = {"epsilon": 20, "train_steps": 1, "layers": [8], "find_rules": False, "seed": 0, "quiet": True}
    options |= {"person": "buyer", "max_rows_per_person": MOST_ROWS}
    return recording(lambda: sdv_tabddpm.fit(source, type=types, **options), recorded, MOST_ROWS)


@pytest.fixture(scope="module")
def recorded_people():
    return fitted_on_people(purchases())


@pytest.mark.xdist_group("audit of people")
class TestNeighboursByAWholePerson:
    @pytest.mark.parametrize("neighbour", OTHER_PEOPLE)
    def test_nothing_changes_but_what_is_paid_for(self, recorded_people, neighbour):
        audit(recorded_people, OTHER_PEOPLE[neighbour](), fitted_on_people)

    def test_nor_in_a_file(self, tmp_path):
        purchases().to_csv(path := tmp_path / "real.csv", index=False)
        recorded = fitted_on_people(path)
        with_person([7, "7.0", None], shop="secret").to_csv(path, index=False)
        audit(recorded, path, fitted_on_people)

    def test_every_mechanism_is_charged_for_all_of_a_persons_rows(self, recorded_people):
        calls, ledger = recorded_people.calls, recorded_people.ledger
        assert {call[0] for call in calls} == {"counts", "frequent", "highest"}
        assert [charge.rho for charge in ledger.charges] == pytest.approx([9 * call[2] for call in calls])
        assert 0.999 * ledger.rho < sum(charge.rho for charge in ledger.charges) <= Ledger(20, 1e-6, 1).rho
        assert 0 < sum(charge.delta for charge in ledger.charges) <= 0.5e-6

    @pytest.mark.parametrize(
        ("module", "name", "leak", "neighbour"),
        [
            (
                release,
                "bounded",
                lambda rows, ids, _, random: people.bounded(rows, ids, 99, random),
                "one person fewer",
            ),
            (people, "person_of", cells.key_of, "one id in many spellings"),
        ],
        ids=["the bound is ignored", "each spelling is a person"],
    )
    def test_a_planted_leak_fails_the_audit(self, monkeypatch, module, name, leak, neighbour):
        monkeypatch.setattr(module, name, leak)
        with pytest.raises(AssertionError, match="too sensitive"):
            audit(fitted_on_people(purchases()), OTHER_PEOPLE[neighbour](), fitted_on_people)


LONG = 1234567890123456789
TYPES = {"shop": "categorical", "paid": "categorical", "pay": "numerical", "note": "categorical"}
FILE_ROWS = [[LONG + row % 2, row % 3 == 0, 20 + row % 7, "a;b;c;d;e"] for row in range(300)]
NULLS = [None, None, None, "x"]
WORDS = ["many", "maybe", "n/a?", "'=1+1"]
AWKWARD_ROWS = {
    "csv": [NULLS, WORDS, ["Total", None, 6900, None], list(TYPES), [1.5, "a;b|c\td", "1,5", 'say "x"\nagain']],
    "parquet": [NULLS],
    "xlsx": [NULLS, WORDS, [1.5, 1, pd.Timestamp("2024-01-31"), "#N/A", None, "an extra cell"]],
    "sqlite": [NULLS, WORDS, [1.5, b"\0", 1e300, 7]],
}


def saved(rows, path):
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([TYPES, *rows])
    elif path.suffix == ".parquet":
        parquet.write_table(pa.table(list(zip(*rows, strict=True)), list(TYPES)), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in [list(TYPES), *rows]:
            book.active.append(row)
        book.save(path)
    else:
        path.unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("CREATE TABLE t (shop BIGINT, paid BOOLEAN, pay DECIMAL(4, 1), note VARCHAR(9))")
            connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
    return path


def fitted_on_file(path, recorded=None):
    options = {"epsilon": 10, "train_steps": 1, "layers": [8], "find_rules": False, "seed": 0, "quiet": True}
    return recording(lambda: sdv_tabddpm.fit(path, type=TYPES, **options), recorded)


@pytest.mark.parametrize("format", AWKWARD_ROWS)
def test_an_awkward_row_of_a_file_changes_nothing_but_what_is_paid_for(format, tmp_path):
    recorded = fitted_on_file(saved(FILE_ROWS, path := tmp_path / f"real.{format}"))
    for row in AWKWARD_ROWS[format]:
        audit(recorded, saved([row, *FILE_ROWS], path), fitted_on_file)


def test_a_reader_that_goes_by_the_whole_column_fails_the_audit(monkeypatch, tmp_path):
    monkeypatch.setattr(reading, "read_parquet", lambda path, is_strict: pd.read_parquet(path))
    recorded = fitted_on_file(saved(FILE_ROWS, path := tmp_path / "real.parquet"))
    with pytest.raises(AssertionError, match="too sensitive"):
        audit(recorded, saved([NULLS, *FILE_ROWS], path), fitted_on_file)


@pytest.mark.parametrize(("row", "other"), [("1,5", "x"), ("x", "y;z"), ("x|y", "z")])
def test_no_row_has_a_say_in_the_separator(row, other, tmp_path):
    (tmp_path / "real.csv").write_text("\n".join(["a", row, row, other]))
    dataset = reading.read(tmp_path / "real.csv", reading.Reading(is_strict=True))
    assert dataset.only_table.to_dict("list") == {"a": [row, row, other]}


def test_a_row_that_would_speak_for_others_is_refused(tmp_path):
    (tmp_path / "real.csv").write_text('a,b\n1,"5 pipe\n2,x\n3,6"\n')
    with pytest.raises(ValueError, match="line 2 seems to hold other rows"):
        fitted_on_file(tmp_path / "real.csv")
    book = openpyxl.load_workbook(path := saved(FILE_ROWS, tmp_path / "real.xlsx"))
    book.active.merge_cells("A2:A9")
    book.save(path)
    with pytest.raises(ValueError, match="A2 is merged over several rows"):
        fitted_on_file(path)


@pytest.mark.parametrize(("epsilon", "delta"), [(0.001, 1e-12), (0.001, 0.01), (1, 1e-6), (100, 1e-12), (100, 0.01)])
def test_the_budget_is_within_the_gaussian_mechanisms_exact_curve(epsilon, delta):
    shift = math.sqrt(2 * Ledger(epsilon, delta, 1).rho)
    exact = stats.norm.cdf(shift / 2 - epsilon / shift) - math.exp(
        epsilon + stats.norm.logcdf(-shift / 2 - epsilon / shift)
    )
    assert delta / 100 < exact <= delta / 2


def test_the_noise_is_as_large_as_its_price_and_never_repeats():
    ledger = Ledger(1, 1e-6, 1)
    assert ledger.rho == pytest.approx(0.023, abs=1e-4)
    first, second = (ledger.counts("zeros", np.zeros(5000, dtype=int), 0.005) for _ in range(2))
    assert scale_for(0.005) == 10
    assert np.std([first, second]) == pytest.approx(10, rel=0.05)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1


def test_the_choice_follows_the_exponential_mechanism():
    """With rho = ε²/8 and a sensitivity of 1, a lead of 2/ε has odds of e to 1."""
    ledger = Ledger(10, 1e-6, 1)
    chosen = [ledger.highest("two", np.array([0, 50]), 0.0002) for _ in range(600)]
    assert np.mean(chosen) == pytest.approx(math.e / (1 + math.e), abs=0.1)


def test_the_ledger_refuses_to_overspend():
    ledger = Ledger(1, 1e-6, 1)
    assert list(ledger.frequent("keys", {"many": 1000, "few": 5, "one": 1}, 0.01)) == ["many"]
    with pytest.raises(RuntimeError, match="cannot pay"):
        [ledger.frequent("more keys", {}, 0.001) for _ in range(9)]
    with pytest.raises(RuntimeError, match="cannot pay"):
        ledger.counts("a count", np.array([1]), 0.02)
