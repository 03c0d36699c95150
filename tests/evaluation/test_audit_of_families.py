"""Related tables, sequences and flat tables are attacked by person, in every one of their networks."""

import numpy as np
import pandas as pd
import pytest
import torch

import sdv_tabddpm
from flat_files import readings as series
from flat_files import sales, statements, visits
from helpers import rng
from sdv_tabddpm import evaluation
from sdv_tabddpm.evaluation import attacks, model_attacks
from sdv_tabddpm.model import fitting
from sdv_tabddpm.model.options import Options
from shops import TINY, fit_sequences, fit_tables, league, readings, schema, shop
from tabddpm_onnx.core.families.keys import ForeignKey, split_off

ATTACKS = ["loss", "many_rows", "lookup", "contents", "rows"]

pytestmark = pytest.mark.xdist_group("audit of families")


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(attacks, "RESAMPLES", 40)
    monkeypatch.setattr(model_attacks, "NOISES", 4)


def split(tables, metadata, people, count):
    keys = [
        ForeignKey(
            each["child_table_name"],
            (each["child_foreign_key"],),
            each["parent_table_name"],
            (each["parent_primary_key"],),
        )
        for each in metadata.relationships
    ]
    gone = split_off(tables, keys, {people: rng().permutation(len(tables[people])) < count})
    return [{name: rows[gone[name] == side].reset_index(drop=True) for name, rows in tables.items()} for side in (0, 1)]


def patients(count, seed):
    """Only their visits can be memorised. Every set counts its ids from 0."""
    random = rng(seed)
    rows = pd.DataFrame(random.normal(size=(2 * count, 4)).round(3), columns=list("abcd"))
    people = pd.DataFrame({"id": np.arange(count), "age": random.integers(20, 25, count)})
    return {"patients": people, "visits": rows.assign(patient=np.arange(2 * count) // 2)}


REAL, UNSEEN = patients(60, 0), patients(100, 1)
METADATA = schema(REAL, {"patients": "id"}, [("visits", "patient", "patients")])


def test_a_childs_network_that_memorises_is_found(monkeypatch):
    monkeypatch.setattr(Options, "has_teacher", False)  # as earlier releases fitted
    synthesizer = fit_tables(REAL, METADATA, layers=[96, 96], train_steps=400, find_rules=False, random_state=0)
    found = evaluation.audit(synthesizer, REAL, test=UNSEEN)
    assert found.is_poor
    assert all(found.figures["membership"][name]["at_10"]["low"] > 0.7 for name in ("loss", "many_rows"))
    assert not evaluation.audit(synthesizer, patients(60, 2), test=UNSEEN).is_poor


@pytest.fixture
def learned(monkeypatch):
    """The rows that each network of a fit is given, and then those that the audit takes for the real ones."""
    fitted, audited, training_rows, on_a_network = [], [], fitting._training_rows, attacks._on_a_network

    def fitting_rows(*arguments):
        fitted.append(training_rows(*arguments))
        return fitted[-1]

    def attack(target, picked):
        audited.append(model_attacks.as_rows(target.table, target.values[target.ownership.is_real]))
        return on_a_network(target, picked)

    monkeypatch.setattr(fitting, "_training_rows", fitting_rows)
    monkeypatch.setattr(attacks, "_on_a_network", attack)
    return fitted, audited


def agreement(fitted, audited):
    """The share of cells that are the same, in each network that was attacked."""

    def share(left, right):
        if (left.low.shape, left.codes.shape) != (right.low.shape, right.codes.shape):
            return 0.0
        numbers = torch.isclose(left.low, right.low, atol=0.1, equal_nan=True)
        return float(torch.cat([numbers, left.codes == right.codes], 1).float().mean())

    return [max(share(each, rows) for each in fitted) for rows in audited]


def test_a_shop_is_attacked_in_the_contexts_that_it_was_learned_in(learned):
    tables, metadata = shop(100)
    real, test = split(tables, metadata, "customers", 25)
    synthesizer = fit_tables(real, metadata, reference_tables=["regions"], **TINY)
    found = evaluation.audit(synthesizer, real, test=test | {"products": real["products"]})
    assert found.figures["suspects"] == {
        "members": 18,
        "others": 25,
        "fitted": 75,
        "unit": "people",
        "tables": ["customers"],
    }
    assert list(found.figures["membership"]) == ATTACKS
    assert not found.is_poor
    assert len(shares := agreement(*learned)) == 6  # four tables, and two choices of parents
    assert min(shares) > 0.8  # a count of few children includes the held-out ones


def test_rows_with_two_parents_of_which_one_is_held_out():
    tables, metadata = league()
    tables["teams"] = pd.concat([tables["teams"], tables["teams"].assign(id=np.arange(40, 80))])
    real, test = split(tables, metadata, "teams", 24)
    found = evaluation.audit(fit_tables(real, metadata, find_rules=False, **TINY), real, test=test)
    assert found.figures["suspects"]["unit"] == "rows of 'teams'"
    assert not found.is_poor


def test_a_sequence_is_one_suspect(learned):
    (real, metadata), (test, _) = readings(), readings(20, seed=1)
    test["meter"] = test["meter"].str.replace("M0", "M1")
    found = evaluation.audit(fit_sequences(real, metadata, **TINY), real, test=test, sensitive="use")
    assert found.figures["suspects"] == {"members": 15, "others": 20, "fitted": 60, "unit": "people"}
    assert list(found.figures["membership"]) == ATTACKS
    assert len(shares := agreement(*learned)) == 2
    assert min(shares) > 0.98


def by_people(rows, column):
    is_held = pd.factorize(rows[column])[0] % 5 == 0
    return rows[~is_held], rows[is_held]


def with_many_products(lines):
    product = rng().zipf(1.3, len(lines)) % 150
    return lines.assign(
        product_id=[f"P{300 + 11 * each}" for each in product],
        product=[f"Item {each}" for each in product],
        price=5 + product / 4,
    )


def in_blocks(rows):
    is_held = rows.index // 10 % 5 == 2
    return rows[~is_held], rows[is_held]


@pytest.mark.parametrize(
    ("sides", "networks", "agreeing"),
    [
        pytest.param(by_people(with_many_products(sales(120)), "customer_id"), 5, 0.8, id="things and prefixes"),
        pytest.param(by_people(visits(), "income"), 2, 0.99, id="no id"),
        pytest.param(by_people(statements(60), "account_id"), 4, 0.99, id="a running balance"),
        pytest.param(in_blocks(series(pd.date_range("2024-01-01", periods=400, freq="h"))), 1, 0.7, id="a series"),
    ],
)
def test_a_flat_table_is_split_as_it_was_for_the_fit(sides, networks, agreeing, learned):
    options = {name: value for name, value in TINY.items() if name != "random_state"}
    synthesizer = sdv_tabddpm.fit(sides[0], seed=0, quiet=True, **options)
    found = evaluation.audit(synthesizer, sides[0], test=sides[1])
    assert list(found.figures["membership"]) == ATTACKS
    assert len(shares := agreement(*learned)) == networks
    assert min(shares) > agreeing


@pytest.fixture(scope="module")
def untrained():
    return fit_tables(REAL, METADATA, find_rules=False, **TINY)


@pytest.mark.parametrize(
    ("real", "options", "message"),
    [
        (REAL, {"test": REAL}, "not held out"),
        (REAL, {"test": UNSEEN | {"patients": UNSEEN["patients"][:80]}}, "40 held-out rows have no parent"),
        (REAL, {"test": UNSEEN | {"visits": UNSEEN["visits"][["patient"]]}}, "held-out table 'visits' has no column"),
        ({"patients": REAL["patients"]}, {"test": UNSEEN}, "lack 'visits'"),
        (patients(30, 0), {"test": UNSEEN}, "at least 40 real people, not 30"),
        (REAL, {"test": UNSEEN, "sensitive": "a"}, "is for one table"),
    ],
)
def test_what_cannot_be_audited_is_refused(untrained, real, options, message):
    with pytest.raises(ValueError, match=message):
        evaluation.audit(untrained, real, **options)
