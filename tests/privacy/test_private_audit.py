"""The guarantee: record the mechanisms' outputs on one table, and replay them on its neighbours.

With the same outputs, all that follows must be the same, and each mechanism's input may differ only by what it has
paid for. The method is from arXiv 2602.17454.
"""

import io
import math
import pickle
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sdv.cag import FixedCombinations, Inequality

from helpers import build, given, rng, sample
from sdv_tabddpm.adapter import synthesizer as synthesizer_module
from sdv_tabddpm.adapter.versions import TAKES_DICTS
from sdv_tabddpm.privacy import cells, real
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


def check_sensitivity(mechanism, one, other):
    if mechanism == "frequent":
        keys = one.keys() | other.keys()
        one, other = (np.array([each.get(key, 0) for key in keys]) for each in (one, other))
    assert one.shape == other.shape, "other calls"
    moved = np.abs(one - other)
    assert (moved.max() if mechanism == "highest" else moved.sum()) <= 1, "too sensitive"


@contextmanager
def intercepted(run, recorded):
    def wrap(mechanism, original):
        def call(ledger, about, counts, rho):
            run.ledger, output = ledger, original(ledger, about, counts, rho)
            if recorded:
                *then, earlier, output = recorded.calls[len(run.calls)]
                assert then == [mechanism, about, rho], "other calls"
                check_sensitivity(mechanism, earlier, counts)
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
    run, synthesizer = Run(), build(frame, sdtypes, "id", constraints, **options)
    with intercepted(run, recorded), warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", UserWarning)
        synthesizer.fit(given(synthesizer, frame))
    run.released = {
        "calls": len(run.calls),
        "warnings": [str(each.message) for each in said if each.category is UserWarning],
        "pickle": comparable_pickle(synthesizer),
        "rows": sample(synthesizer, 20).to_csv(),
    }
    return run


def audit(recorded, neighbour):
    released = fitted(neighbour, recorded).released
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
    patch.setattr(synthesizer_module, "without_contents", lambda metadata: metadata)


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
