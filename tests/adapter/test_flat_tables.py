"""A table whose people and things repeat is drawn as whole entities, by the synthesizer and by its export."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sdv import cag
from sdv.errors import SynthesizerInputError

import sdv_tabddpm
from flat_files import readings, sales, statements, visits
from helpers import Fitted, build, fit, given, sample
from sdv_tabddpm import cli
from tabddpm_onnx import Sampler

IDS = {"customer_id": "id", "invoice_no": "id", "product_id": "id"}
OWN = {"customer_id": ["region", "born"], "invoice_no": ["customer_id", "sold"], "product_id": ["product"]}
QUICK = {"train_steps": 20, "layers": [32], "seed": 0, "quiet": True}

pytestmark = pytest.mark.xdist_group("flat tables")


def assert_whole(rows):
    for key, own in OWN.items():
        assert (rows.groupby(key)[own].nunique() == 1).all(axis=None), key


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    model = sdv_tabddpm.fit(real := sales(), type={"product_id": "id"}, **QUICK | {"train_steps": 150})
    return Fitted(real, model, tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return Fitted(real := statements(), sdv_tabddpm.fit(real, **QUICK), tmp_path_factory.mktemp("bank"))


@pytest.fixture(scope="module")
def gauge(tmp_path_factory):
    real = readings(pd.date_range("2024-03-01", periods=60, freq="h"))
    return Fitted(real, fit(real, layers=[16]), tmp_path_factory.mktemp("gauge"))


def test_entities_stay_whole_and_are_new(shop, side):
    real, rows = shop.real, shop.sample(side, len(shop.real))
    assert_whole(rows)
    assert rows.dtypes.to_dict() == real.dtypes.to_dict()
    for key in OWN:
        assert rows[key].nunique() == pytest.approx(real[key].nunique(), rel=0.2)
    assert rows["sold"].drop_duplicates().isin(real["sold"]).sum() <= 1  # one copy in seven meets a minute by chance
    assert rows.drop_duplicates("customer_id")["born"].isin(real["born"]).mean() < 0.1


def test_rules_follow_entities(shop, side):
    rows = shop.sample(side, 700)
    assert ((rows["quantity"] < 0) == rows["invoice_no"].str.startswith("R")).all()
    assert 0.05 < (rows["quantity"] < 0).mean() < 0.4
    assert (rows["price"] / rows.groupby("product_id")["price"].transform("median")).between(0.85, 1.15).mean() > 0.95


def test_things_that_many_people_have_keep_their_names_and_prices(shop, side):
    real, rows = (each.groupby("product")["price"].median() for each in (shop.real, shop.sample(side, 700)))
    assert set(rows.index) == set(real.index)
    assert (rows / real).between(0.7, 1.3).all()


def test_a_thing_that_few_people_have_loses_its_name():
    real = sales()
    real.loc[real["customer_id"] == real["customer_id"].mode()[0], ["product", "product_id"]] = "Wig for Ann", 999
    model = sdv_tabddpm.fit(real, type={"product_id": "id"}, **QUICK)
    assert b"Wig for Ann" not in pickle.dumps(model)
    assert sample(model, len(real))["product"].nunique() == 31


def test_things_with_made_up_names_have_one_each():
    real = sales()
    rows = sdv_tabddpm.synthesize(
        real[real["customer_id"].isin(real["customer_id"].unique()[:20])],
        type={"product_id": "id"},
        min_count=10,
        **QUICK,
    )
    assert not set(rows["product"]) <= set(real["product"])
    assert rows.groupby("product")["product_id"].nunique().max() == 1


@pytest.mark.parametrize("count", [0, 1, 7, 1500])
def test_exactly_the_rows_that_are_asked_for(shop, side, count):
    assert shop.sample(side, count).shape == (count, shop.real.shape[1])


def test_rows_stand_in_the_real_order(shop):
    assert shop.sample("synthesizer", 500)["sold"].is_monotonic_increasing
    by_customer = shop.real.sort_values(["customer_id", "sold"], ascending=[True, False])
    rows = sdv_tabddpm.synthesize(by_customer, **QUICK)
    assert (rows["customer_id"] != rows["customer_id"].shift()).sum() == rows["customer_id"].nunique()
    assert rows.groupby("customer_id")["sold"].is_monotonic_decreasing.all()


def test_people_without_an_id_are_new_and_shuffled():
    rows = sdv_tabddpm.synthesize(real := visits(), **QUICK)
    assert len(rows.drop_duplicates(["born", "income"])) == pytest.approx(real["born"].nunique(), rel=0.1)
    assert rows.merge(real, on=["born", "income"]).empty
    assert rows.merge(real, on=["born", "district"])["born"].nunique() <= 2  # by chance
    assert (rows["born"] == rows["born"].shift()).mean() < 0.1


def test_later_calls_have_other_people_and_the_same_things(shop):
    first, second = shop.sample("synthesizer", 300), sample(pickle.loads(pickle.dumps(shop.synthesizer)), 300)
    pd.testing.assert_frame_equal(second, sample(shop.synthesizer, 300))
    pd.testing.assert_frame_equal(first, shop.sample("synthesizer", 300))
    assert set(first["customer_id"]).isdisjoint(second["customer_id"])
    assert_whole(pd.concat([first, second]))


def test_an_export_is_one_endless_table(shop):
    sampler, rows = shop.sampler, shop.sampler.sample(1600, seed=3)
    assert_whole(rows)
    pd.testing.assert_frame_equal(sampler.sample(900, seed=3, start=700), rows[700:].reset_index(drop=True))
    pd.testing.assert_frame_equal(pd.concat(sampler.stream(1600, seed=3, chunk_rows=500), ignore_index=True), rows)
    lazy = sampler.to_dask(1600, seed=3, partition_rows=900).compute(scheduler="synchronous")
    assert lazy.to_numpy().tolist() == rows.to_numpy().tolist()
    assert sampler.info()["entities"]["customer_id"] == ["customer_id", "region", "born"]
    assert_whole(pd.concat([sampler.sample(400), sampler.sample(400)]))


@pytest.mark.parametrize(
    "conditions",
    [{"region": "west"}, {"product": "Red mug"}, {"customer_id": "K1", "quantity": 3}, {"invoice_no": "R5"}],
    ids=str,
)
def test_conditions_on_any_entity(shop, side, conditions):
    rows = shop.given(side, conditions, 60)
    assert len(rows) == 60
    assert_whole(rows)
    for name, value in conditions.items():
        assert (rows[name] == value).all()
    assert rows.groupby("product")["product_id"].nunique().max() == 1
    assert ((rows["quantity"] < 0) == rows["invoice_no"].str.startswith("R")).mean() > 0.9 or "quantity" in conditions


def test_a_range_of_dates_and_a_choice(shop, side):
    spring = pd.Interval(pd.Timestamp("2023-03-01"), pd.Timestamp("2023-06-01"))
    rows = shop.given(side, {"sold": spring, "region": {"north", "west"}}, 80)
    assert all(each in spring for each in rows["sold"])
    assert set(rows["region"]) <= {"north", "west"}
    assert 3 < rows["customer_id"].nunique() < rows["invoice_no"].nunique() < 60


def test_a_row_that_is_given_steers_its_entities(shop, side):
    rows = shop.given(side, {"quantity": -5}, 60)
    assert rows["invoice_no"].str.startswith("R").mean() > 0.9


def test_conditions_that_no_row_could_meet_are_refused(shop, side):
    with pytest.raises(ValueError, match="'region' has no category 'east'"):
        shop.given(side, {"region": "east"}, 5)


def test_remaining_columns_keep_the_given_entities(shop, side):
    known = shop.real[["invoice_no", "quantity"]].sample(200, random_state=0)
    rows = shop.complete(side, known).loc[known.index]
    pd.testing.assert_frame_equal(rows[list(known)], known)
    assert_whole(rows)


def test_imputation_takes_what_the_entity_s_other_rows_say(shop, side):
    real = shop.real[:300]
    is_gone = np.random.default_rng(0).random(real.shape) < 0.1
    holed = real.mask(is_gone)
    rows = shop.impute(side, holed)
    assert rows.notna().all(axis=None)
    assert ((rows == holed) | is_gone).all(axis=None)
    for name in "region", "born", "sold", "customer_id", "product":
        assert (rows[name] == real[name])[holed[name].isna()].mean() > 0.7, name


def test_a_balance_follows_from_the_last_and_rents_recur(bank, side):
    rows = bank.sample(side, 600)
    steps = rows.groupby("account_id")["balance"].diff() - rows["amount"].where(rows["kind"] == "in", -rows["amount"])
    assert (steps.dropna().abs() < 0.005).mean() > 0.97
    paid = rows.dropna(subset="payee_id").groupby("payee_id")[["account_id", "amount"]].nunique()
    assert len(paid) > 10
    assert (paid == 1).all(axis=None)


def test_an_entity_that_a_row_may_lack(bank, side):
    assert bank.given(side, {"payee_id": None}, 30)["payee_id"].isna().all()
    assert bank.impute(side, bank.real[:40])["payee_id"].notna().all()


def test_guests_stay_without_an_id():
    real = sales().assign(customer_id=lambda rows: rows["customer_id"].str[1:].astype(int))
    real["customer_id"] = real["customer_id"].mask(real["customer_id"] % 4 == 0)
    rows = sample(fit(real, IDS, train_steps=60, find_rules=False), 700)
    assert rows["customer_id"].dtype == float
    assert 0.1 < rows["customer_id"].isna().mean() < 0.5
    assert_whole(rows.dropna())


def test_constraints_within_an_entity_and_across_them(tmp_path):
    real = sales().drop(columns=["product", "product_id"]).assign(quantity=lambda rows: 2 * rows["quantity"].abs())
    constraints = [
        cag.Inequality("sold", "shipped"),
        cag.Inequality("born", "sold"),
        cag.FixedIncrements("quantity", 2),
    ]
    fitted = Fitted(real, fit(real, IDS, constraints=constraints, find_rules=False), tmp_path)
    for rows in fitted.both(400):
        assert len(rows) == 400
        assert (rows.groupby("invoice_no")[["customer_id", "sold", "born"]].nunique() == 1).all(axis=None)
        fitted.synthesizer.validate_constraints(given(fitted.synthesizer, rows))


def test_a_programmed_constraint_sees_every_column():
    class SmallInTheNorth(cag.ProgrammableConstraint):
        _is_single_table = True

        def transform(self, data):
            return data

        def get_updated_metadata(self, metadata):
            return metadata

        def reverse_transform(self, transformed_data):
            return transformed_data

        def is_valid(self, synthetic_data):
            return {
                name: (each["region"] != "north") | (each["quantity"] < 20) for name, each in synthetic_data.items()
            }

    real = sales().query("region != 'north' or quantity < 20")
    rows = sample(fit(real, IDS, constraints=[SmallInTheNorth()], find_rules=False), 300)
    assert rows.query("region == 'north'")["quantity"].max() < 20
    assert (rows.groupby("customer_id")["region"].nunique() == 1).all()


def test_a_series_stays_one(gauge, side):
    rows = gauge.sample(side, 90)
    assert list(rows["at"]) == list(pd.date_range("2024-03-01", periods=90, freq="h"))
    assert rows["level"].autocorr() > 0.5


@pytest.mark.parametrize("step", ["h", "D"])
def test_a_series_keeps_its_steps_through_a_change_of_the_clocks(step):
    real = readings(pd.date_range("2024-10-26", periods=40, freq=step, tz="Europe/Berlin"))
    assert list(sample(fit(real, layers=[8], timesteps=2), 40)["at"]) == list(real["at"])


def test_a_series_is_completed_at_its_given_moments(gauge, side):
    holed = gauge.real.assign(level=gauge.real["level"].mask(gauge.real.index % 5 == 2))
    assert (gauge.impute(side, holed)["level"] - gauge.real["level"]).abs().mean() < 0.6
    assert gauge.given(side, {"level": 50.0}, 12)["at"].diff().nunique() == 1
    hours = gauge.real["at"][10:15]
    assert list(gauge.given(side, {"at": pd.Interval(hours.min(), hours.max(), "both")}, 5)["at"]) == list(hours)


def test_the_command_says_what_it_found_and_can_be_overruled(tmp_path, capsys):
    sales().to_csv(real := tmp_path / "sales.csv", index=False)
    command = ["synthesize", str(real), "-o", str(tmp_path / "copy.csv"), "--train-steps", "2", "--layers", "8"]
    assert not cli.main(command)
    assert "customer_id: 60 people, with their own region, born" in capsys.readouterr().err
    assert not cli.main([*command, "--no-person"])
    assert "60 people" not in capsys.readouterr().err
    assert cli.main([*command, "--person", "client"])
    assert "no column 'client' for --person" in capsys.readouterr().err


def test_a_fit_takes_only_the_rows_that_were_split():
    synthesizer = build(real := visits())
    processed = synthesizer.preprocess(given(synthesizer, real))
    fewer = {name: rows[:9] for name, rows in processed.items()} if isinstance(processed, dict) else processed[:9]
    with pytest.raises(SynthesizerInputError, match="person=False"):
        synthesizer.fit_processed_data(fewer)
    synthesizer.fit_processed_data(processed)
    assert len(sample(synthesizer, 20)) == 20
    assert len(synthesizer.get_loss_values())
    assert set(synthesizer.get_transformers()) == set(real)


def test_the_speed_export_keeps_entities_whole_and_their_rules(shop, tmp_path):
    shop.synthesizer.export_onnx(tmp_path / "fast.onnx", optimize="speed")
    sampler = Sampler(tmp_path / "fast.onnx")
    assert sampler.info()["against_full_model"]
    assert_whole(rows := sampler.sample(700, seed=0))
    assert ((rows["quantity"] < 0) == rows["invoice_no"].str.startswith("R")).all()
    real, drawn = (each.groupby("product")["price"].median() for each in (shop.real, rows))
    assert (drawn / real).between(0.7, 1.3).all()


def test_the_keyword_for_speed_points_to_the_export(gauge):
    with pytest.warns(UserWarning, match="speed model only in its export"):
        fit(gauge.real, layers=[16], optimize="speed")
