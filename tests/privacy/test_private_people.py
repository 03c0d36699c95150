"""`epsilon` with a `person`. The noise cannot be seeded, so every tolerance here is many standard deviations wide."""

import json
import math
import pickle
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from rdt.transformers import UniformEncoder
from scipy import stats
from sdv import cag
from sdv.errors import InvalidDataError, SynthesizerInputError

from helpers import build, fit, given, rng, sample
from sdv_tabddpm import TabDDPMSynthesizer
from sdv_tabddpm.adapter.versions import only_frame
from sdv_tabddpm.cli import main
from sdv_tabddpm.privacy import cells, ledger, people
from sdv_tabddpm.privacy.ledger import Ledger
from tabddpm_onnx import Sampler

QUICK = {"epsilon": 50, "person": "buyer", "find_rules": False}
HABIT = "Left-handed harps"


def purchases(count=1000):
    """A fifth of the people are traders, who have 12 rows to the others' 2, and so 60% of all."""
    buyers = np.repeat(np.arange(count), np.where(np.arange(count) % 5, 2, 12))
    kinds, totals = np.where(buyers % 5, "home", "trade"), rng().integers(5, 300, len(buyers))
    return pd.DataFrame({"buyer": buyers + 5000, "kind": kinds, "total": totals})


def private_rows(frame, *arguments, **options):
    synthesizer = build(frame, *arguments, **QUICK | options)
    return only_frame(synthesizer._private(given(synthesizer, frame)))


@pytest.mark.parametrize("bound", [1, 3, 12])
def test_the_rows_beyond_the_bound_are_made_up_for(bound):
    made = private_rows(real := purchases(2000), max_rows_per_person=bound)
    assert len(made) == pytest.approx(len(real), rel=0.1)
    assert (made["kind"] == "trade").mean() == pytest.approx(0.6, abs=0.06)


def test_what_four_people_or_nobody_repeat_is_never_released():
    habit = pd.DataFrame({"buyer": [1, 2, 3, 4, None] * 400, "kind": HABIT, "total": 987_654})
    real, options = pd.concat([habit, purchases()]), {"epsilon": 100, "delta": 1e-4}
    made = private_rows(real, max_rows_per_person=12, **options)
    assert set(made["kind"]) == {"home", "trade"}
    assert made["total"].max() < 2000
    assert made["buyer"].notna().all()
    assert HABIT in set(private_rows(real, person=None, epsilon=100)["kind"])


@pytest.mark.parametrize(
    ("entry", "spelling", "form"),
    [
        ("numerical", int, r"\d{9}"),
        ("categorical", "C{}".format, r"\d{9}"),
        ("id", "C{}".format, r"\d{9}"),
        ({"sdtype": "id", "regex_format": "K[0-9]{6}"}, "C{}".format, r"K\d{6}"),
        ({"sdtype": "email", "pii": False}, "{}@real.test".format, ".+@.+"),
    ],
)
def test_the_persons_column_is_made_up_whatever_its_sdtype(entry, spelling, form):
    real = purchases(300).assign(buyer=lambda rows: rows["buyer"].map(spelling))
    made = sample(fit(real, {"buyer": entry}, **QUICK), 50)["buyer"]
    assert made.dtype.kind == real["buyer"].dtype.kind
    assert made.astype(str).str.fullmatch(form).all()
    assert not made.isin(real["buyer"]).any()


def test_its_files_state_the_unit_and_the_bound(tmp_path):
    real = purchases(300).rename(columns={"buyer": 0})
    synthesizer = pickle.loads(pickle.dumps(fit(real, **QUICK | {"person": 0, "max_rows_per_person": 2})))
    synthesizer.export_onnx(tmp_path / "model.onnx")
    again = TabDDPMSynthesizer(synthesizer.get_metadata(), **synthesizer.get_parameters())
    assert (again.person, again.max_rows_per_person) == (0, 2)
    synthesizer.max_rows_per_person = 9
    stated = {"epsilon": 50, "delta": 1e-6, "person": "0", "max_rows_per_person": 2}.items()
    assert stated <= synthesizer.get_info().items()
    assert stated <= Sampler(tmp_path / "model.onnx").info().items()


def test_no_other_fit_claims_a_person():
    real = purchases(300)
    assert not {"person", "max_rows_per_person"} & fit(real, **QUICK | {"person": False}).get_info().keys()
    synthesizer = build(real, **QUICK | {"person": None})
    processed = synthesizer.preprocess(given(synthesizer, real))
    synthesizer.person = "buyer"
    with pytest.raises(SynthesizerInputError, match="takes only the rows"):
        synthesizer.fit_processed_data(processed)


def test_nothing_gets_the_persons_column_learned():
    real = purchases(300)
    with pytest.raises(SynthesizerInputError, match="names the `person`, 'buyer'"):
        build(real, constraints=[cag.FixedCombinations(["buyer", "kind"])], **QUICK)
    synthesizer = build(real, **QUICK)
    synthesizer.preprocess(given(synthesizer, real))
    synthesizer.update_transformers({"buyer": UniformEncoder()})
    with pytest.raises(SynthesizerInputError, match="'buyer' is the `person`"):
        synthesizer.fit(given(synthesizer, real))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_rows_per_person": 2}, "Give `epsilon` and `person`"),
        ({"max_rows_per_person": 2, "person": "buyer"}, "Give `epsilon` and `person`"),
        ({"max_rows_per_person": 2, "epsilon": 1, "person": False}, "Give `epsilon` and `person`"),
        (QUICK | {"max_rows_per_person": 0}, "whole number of at least 1"),
        (QUICK | {"max_rows_per_person": 1001}, "at most 1,000"),
        (QUICK | {"person": "seller"}, "`person` must be a column"),
        (QUICK | {"public": {"buyer": [1, 9]}}, "'buyer' is made up"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(SynthesizerInputError, match=message):
        build(purchases(9), **options)


@pytest.mark.parametrize(
    ("buyer", "options", "message"),
    [
        (7, {"epsilon": 0.01}, "too few people in column 'buyer'"),
        (None, {"epsilon": 0.01}, "too few people in column 'buyer'"),
        (7, {"max_rows_per_person": 1000, "delta": 1e-12}, "`delta` must be over 1.2e-11"),
    ],
)
def test_what_cannot_be_released_is_refused(buyer, options, message, monkeypatch):
    monkeypatch.setattr(Ledger, "counts", lambda self, about, counts, rho: counts)  # noise would pass one time in 700
    with pytest.raises(InvalidDataError, match=message):
        private_rows(purchases(9000).assign(buyer=buyer), {"buyer": "id"}, **options)


def test_the_command_needs_no_type_for_the_person_and_says_what_it_promises(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    purchases().to_csv("real.csv", index=False)
    command = "synthesize real.csv -o out.csv --type kind=categorical --type total=numerical --train-steps 2 --layers 8"
    command = [*command.split(), "--no-find-rules", "--quiet", "--max-rows-per-person", "3", "--epsilon", "50"]
    assert main(command) == 1
    assert "Give --epsilon and --person too" in capsys.readouterr().err
    assert main([*command, "--person", "seller"]) == 1
    assert "no column 'seller' for --person" in capsys.readouterr().err
    assert main([*command, "--person", "buyer", "--save-metadata", "types.json"]) == 0
    said = "each person of 'buyer', with all their rows: epsilon=50, delta=1e-06. At most 3 of each one's rows"
    assert said in " ".join(capsys.readouterr().err.split())
    assert len(pd.read_csv("out.csv")) == pytest.approx(4000, rel=0.15)
    [table] = json.loads((tmp_path / "types.json").read_text())["tables"].values()
    assert table["columns"]["buyer"]["sdtype"] == "id"


def test_spellings_of_one_id_are_one_person_and_no_others_are():
    code, long = uuid.UUID(int=2**100 + 0xABC), 1234567890123456789
    persons = [
        [7, 7.0, np.float32(7), Decimal("7.00"), "7", " 7.0", "+007"],
        [70, "70"],
        [-7, "-7"],
        [7.5, "7.50"],
        [0, -0.0, "000"],
        ["C7", "c7 "],
        ["C07"],
        [long, str(long), Decimal(long)],
        [long + 1],
        [code, str(code).upper()],
        [None, math.nan, pd.NA, "", " ", "N/A"],
    ]
    read = [{cells.person_of(cell) for cell in spellings} for spellings in persons]
    assert [len(each) for each in read] == [1] * len(persons)
    assert len(set().union(*read)) == len(persons)
    assert read[-1] == {cells.NULL}


def test_each_row_of_a_person_is_as_likely_to_be_kept():
    ids, places = pd.Series(np.repeat(np.arange(4000), 5)), pd.Series(np.tile([0.0, 0.0, 0.0, 1.0, 2.0], 4000))
    kept = people.bounded({"place": places}, ids, 2, rng())
    assert ids[kept["place"].index].value_counts().tolist() == [2] * 4000
    assert np.bincount(kept["place"].index % 5) / 4000 == pytest.approx([0.4] * 5, abs=0.03)
    assert set(kept[people.PERSON_SIZE.name]) == {5}


def test_the_same_budget_buys_noise_in_step_with_the_bound():
    """rho = rows² / (2 scale²), so 0.005 buys a scale of 10 for one row, and of 40 for four."""
    account = Ledger(1, 1e-6, 1, most_rows=4)
    noise = account.counts("zeros", np.zeros(5000, dtype=int), 0.005 / 16)
    assert account.charges[0].rho == pytest.approx(0.005)
    assert noise.std() == pytest.approx(40, rel=0.06)
    assert account.left == pytest.approx((0.023 - 0.005) / 16, rel=0.01)


@pytest.mark.parametrize(("rows", "delta"), [(1, 1e-6), (5, 1e-6), (1000, 1e-6), (1, 1e-12), (999, 1e-12)])
def test_the_threshold_covers_every_way_to_spread_a_persons_rows(rows, delta, monkeypatch):
    """By the normal tail, which bounds the discrete one's. Each of the person's keys is just short of being offered."""
    make, made = ledger.measurements.make_gaussian_threshold, []

    def watched(domain, metric, scale, threshold):
        made.append((scale, threshold))
        return make(domain, metric, scale, threshold=threshold)

    monkeypatch.setattr(ledger.measurements, "make_gaussian_threshold", watched)
    account = Ledger(1, delta, 1, rows)
    account.frequent("keys", {}, 0.005 / rows**2)
    [(scale, threshold)], [charge], keys = made, account.charges, np.arange(1, rows + 1)
    assert (scale, charge.rho) == pytest.approx((10 * rows, 0.005))
    chance = (keys * stats.norm.sf((threshold - np.ceil(rows / keys) - 1) / scale)).max()
    assert delta / 20 < chance <= delta / 2
    assert charge.delta <= delta / 2
