"""Five people stand behind whatever is kept, however many rows they have."""

import shutil
import struct
from datetime import date

import numpy as np
import pandas as pd
import pytest
from sdv import cag
from sdv.metadata import Metadata

import sdv_tabddpm
from helpers import RELEASED, Fitted, build, fit, given, rng, sample
from released import make
from sdv_tabddpm import SMOTESynthesizer, TabDDPMSynthesizer
from sdv_tabddpm.adapter.versions import as_sdv_takes
from sdv_tabddpm.related.people import people_of
from sdv_tabddpm.storage.checkpoint import is_of_unhidden_rows
from sdv_tabddpm.table.crowd import Crowd
from sdv_tabddpm.table.min_count import evened_sizes
from shops import fit_tables, key_to, sample_tables, schema

QUICK = {"train_steps": 5, "layers": [16]}
RENT, OUTLIER = 7654.321, 987654321.25


def holds(content, secret):
    if isinstance(secret, str):
        return secret.encode() in content
    return any(
        each in content for each in (struct.pack("<d", secret), struct.pack(">d", secret), repr(secret).encode())
    )


def payments():
    """Of 60 people. One has 40 rows with her own label and amount, and another the only large amount."""
    person = np.append(np.zeros(40, int), np.arange(1, 60).repeat(4))
    amount = np.where(person == 0, RENT, rng().uniform(1000, 9000, len(person)).round(3))
    amount[-1] = OUTLIER
    purpose = np.where(person == 0, "Kuru clinic", rng(1).choice(["Food", "Fuel"], len(person)))
    return pd.DataFrame({"customer": person + 100, "purpose": purpose, "amount": amount})


def test_a_crowd_counts_each_person_once():
    crowd = Crowd.of(4, (np.array([0, 0, 1, 1, 2]), np.array([7, 8, 8, 9, 7])), min_count=3)
    assert (crowd.size, crowd.behind(np.array([0, 0, 1, 1])).tolist()) == (4, [3, 2])
    assert [crowd.rows_for(people) for people in (2, 3, 4, 5)] == [1, 2, 4, 5]


@pytest.mark.parametrize("shape", ["flat", "related"])
def test_what_one_person_has_in_many_rows_is_in_no_file(shape, tmp_path):
    real = payments()
    if shape == "flat":
        synthesizer = fit(real, {"customer": "id"}, **QUICK)
        rows = sample(synthesizer, 600)
    else:
        tables = {"owners": pd.DataFrame({"id": real["customer"].unique()}), "payments": real}
        synthesizer = fit_tables(
            tables, schema(tables, {"owners": "id"}, [("payments", "customer", "owners")]), **QUICK
        )
        rows = sample_tables(synthesizer)["payments"]
    assert set(rows["purpose"]) == {"Food", "Fuel"}
    assert rows["amount"].max() < 9000
    assert not (rows["amount"] == RENT).any()
    synthesizer.save(tmp_path / "saved")
    synthesizer.export_onnx(tmp_path / "export")
    for file in tmp_path.iterdir():
        assert holds(content := file.read_bytes(), "Fuel")
        assert not [each for each in ("Kuru", RENT, OUTLIER, 1e9) if holds(content, each)], file.name


@pytest.mark.parametrize("kind", [TabDDPMSynthesizer, SMOTESynthesizer])
def test_a_saved_synthesizer_holds_nothing_that_sdv_detected_or_rdt_noted(kind, tmp_path):
    real = pd.DataFrame({"illness": ["Kuru", *["Flu", "Cold"] * 30], "low": rng().normal(size=61).round(6)})
    real = real.assign(high=real["low"] + rng(1).uniform(1, 2, 61).round(6), pay=[np.nan, *rng(2).normal(size=60)])
    metadata = Metadata.detect_from_dataframes({"table": real})
    described, synthesizer = metadata.to_dict(), kind(metadata, **QUICK if kind is TabDDPMSynthesizer else {})
    synthesizer.add_constraints([cag.Inequality("low", "high")])
    synthesizer.fit(as_sdv_takes(real, metadata))
    synthesizer.save(tmp_path / "saved")
    content = (tmp_path / "saved").read_bytes()
    assert b"range_m" not in content
    assert metadata.to_dict() == described
    if kind is TabDDPMSynthesizer:  # the other keeps the rows themselves
        figures = real[["low", "high", "pay"]].agg(["min", "max", "mean"]).to_numpy().ravel().tolist()
        assert not [each for each in ["Kuru", *figures] if holds(content, each)]


def test_rdts_seeds_do_not_follow_the_first_rows():
    def seeds(names):
        real = pd.DataFrame({"name": names, "size": list(map(len, names))})
        synthesizer = build(real, {"name": "name"}, random_state=None)
        synthesizer.preprocess(given(synthesizer, real))
        transformers = synthesizer.get_transformers()
        return [transformers[name].random_seed for name in real], transformers["name"]._faker_random_seed

    assert seeds(["Ann", "Bo", "Cecil"]) == seeds(["Dirk", "Eve", "Fay"])


def test_a_condition_on_a_hidden_label_names_the_way_back(tmp_path):
    real = pd.DataFrame({"illness": ["Kuru"] * 4 + ["Flu"] * 36, "size": rng().normal(size=40)})
    fitted = Fitted(real, fit(real), tmp_path)
    for side in ("synthesizer", "export"):
        with pytest.raises(ValueError, match=r"under 5 people have are hidden.*min_count=1"):
            fitted.given(side, {"illness": "Kuru"}, 1)
    assert "Kuru" in set(sample(fit(real, min_count=1), 500)["illness"])
    assert "Kuru" in set(sample(fit(real[:29]), 500)["illness"])


def test_a_long_tail_is_made_up_in_its_own_form_and_a_short_one_is_not():
    codes = [f"ZIP-{number:04}" for number in range(1000, 1150, 3)]
    real = pd.DataFrame({"area": codes * 3 + ["ZIP-0001"] * 50, "kind": ["odd"] + ["usual"] * 199})
    real["postcode"] = real["area"].str[4:].astype(int) + 10_000
    types = dict.fromkeys(real, "categorical")
    rows = sdv_tabddpm.synthesize(real, rows=1000, type=types, person=False, seed=0, quiet=True, **QUICK)
    assert rows["area"].str.fullmatch(r"ZIP-\d{4}").all()
    assert rows["postcode"].between(10_000, 99_999).all()
    for name in ("area", "postcode"):
        assert rows[name].nunique() > 25
        assert set(rows[name]) & set(real[name]) == {real[name].iloc[-1]}
    assert set(rows["kind"]) == {"usual"}


def test_hidden_labels_break_no_rule_and_no_constraint():
    product = np.append(rng().integers(6, size=240), np.arange(6, 26).repeat(3))
    real = pd.DataFrame({"product": [f"P{each}" for each in product], "price": product + 0.5})
    real["count"], real["town"] = rng(1).integers(1, 60, 300), np.where(np.arange(300) < 2, "Tiny", "Lyon")
    real = real.assign(total=real["price"] * real["count"], land=np.where(np.arange(300) < 2, "XX", "FR"))
    synthesizer = fit(real, constraints=[cag.FixedCombinations(["town", "land"])])
    assert "price follows from product" in set(synthesizer.get_rules()["rule"])
    rows = sample(synthesizer, 300)
    assert set(rows["town"] + rows["land"]) == {"LyonFR"}
    assert set(rows["product"]) <= {f"P{each}" for each in range(6)}
    assert rows.eval("total == price * count").all()


@pytest.mark.parametrize(
    "labels",
    [
        [f"label {each}" for each in range(40)],
        np.arange(80, 120).astype("int8"),
        pd.Categorical([f"N{each}" for each in range(40)]),
        np.arange(40) / 8,
        [date(2020, 1, 1 + each % 20) for each in range(40)],
        ["a", "b", *[None] * 38],
    ],
    ids=lambda labels: repr(labels[1]),
)
def test_a_column_without_a_common_label_fails_no_fit(labels):
    real = pd.DataFrame({"label": labels, "size": rng().normal(size=40)})
    assert not sample(fit(real, {"label": "categorical"}), 50)["label"].dropna().isin(real["label"]).any()


def test_ids_without_a_pattern_are_made_up_and_keep_their_repeats():
    real = pd.DataFrame({"ticket": [f"T{each}" for each in range(500, 560)], "till": ["K11", "K12", "K13"] * 20})
    rows = sample(fit(real, dict.fromkeys(real, "id")), 60)
    assert not rows.isin(real.to_numpy().ravel()).any(axis=None)
    assert (rows["ticket"].nunique(), rows["till"].nunique()) == (60, 3)
    assert rows["till"].str.fullmatch(r"K\d\d").all()


def test_copies_of_rows_make_no_rule():
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng().integers(900, size=15), "D")
    rows = pd.DataFrame({"day": days, "size": rng(1).normal(size=15), "kind": rng(2).choice(list("abc"), 15)})
    assert fit(pd.concat([rows] * 6, ignore_index=True), person=False).get_rules().empty


def test_a_catalogue_has_the_people_who_bought_from_it():
    tables = {
        "regions": pd.DataFrame({"id": [0]}),
        "owners": pd.DataFrame({"id": range(40), "region": 0}),
        "products": pd.DataFrame({"id": range(50)}),
        "lines": pd.DataFrame({"owner": [*range(6), *[6] * 9], "product": [0] * 6 + [1] * 9}),
    }
    keys = [key_to(*each) for each in [("owners", "region", "regions"), ("lines", "owner", "owners")]]
    people = people_of(tables, [*keys, key_to("lines", "product", "products")], ["owners"], ["lines"], ["products"])
    counts = {
        name: Crowd.of(len(rows), people[name].pairs).behind(np.arange(len(rows))) for name, rows in tables.items()
    }
    assert (counts["products"][:3].tolist(), counts["regions"].tolist()) == ([5, 1, 1], [5])


def test_a_giant_family_gives_its_rows_to_others():
    sizes = pd.Series([980.0, 8, 6, 4, 2, *[1] * 45])
    assert evened_sizes(sizes, Crowd.of(50)).tolist() == [200] * 5 + [1] * 45


def test_a_fit_that_began_on_unhidden_rows_can_be_resumed_twice(tmp_path):
    path = shutil.copy(RELEASED / "v2/half.ckpt", tmp_path)
    synthesizer = make.build(**make.SMALL, **make.CHECKPOINTS["half"], checkpoint_path=path)
    synthesizer.fit_processed_data(synthesizer.preprocess(given(synthesizer, make.orders())), keep_checkpoint=True)
    assert is_of_unhidden_rows(path)
