"""Related tables, through SDV's interface."""

import io
import os
import pickle
import signal
import struct

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from rdt.transformers import FloatFormatter
from sdv import cag
from sdv.errors import InvalidDataError, SamplingError, SynthesizerInputError
from sdv.evaluation import run_diagnostic
from sdv.metadata.errors import InvalidMetadataError
from sdv.utils import load_synthesizer

from helpers import rng
from sdv_tabddpm import TabDDPMMultiTableSynthesizer, hookimpl, plugin_manager
from sdv_tabddpm.adapter.versions import TAKES_DICTS
from shops import TINY, check_integrity, fit_tables, league, positions, sample_tables, schema, shop, shop_sense

pytestmark = [pytest.mark.contract, pytest.mark.xdist_group("related")]


@pytest.fixture(scope="module")
def fitted():
    tables, metadata = shop()
    synthesizer = fit_tables(tables, metadata, reference_tables=["regions"], **TINY)
    return tables, metadata, synthesizer, sample_tables(synthesizer)


def pair(counts=(3,) * 20, **child):
    parents = pd.DataFrame({"id": np.arange(len(counts)), "age": rng().integers(20, 60, len(counts))})
    low = rng(1).random(sum(counts)).round(3)
    children = pd.DataFrame(
        {"parent": np.repeat(parents["id"].to_numpy(), counts), "low": low, "high": low + 1, **child}
    )
    tables = {"parents": parents, "children": children}
    return tables, schema(tables, {"parents": "id"}, [("children", "parent", "parents")])


def test_the_diagnostic_is_perfect(fitted):
    real, metadata, _, fake = fitted
    check_integrity(fake, metadata)
    assert run_diagnostic(real, fake, metadata, verbose=False).get_score() == 1
    assert all(fake[name].dtypes.equals(real[name].dtypes) for name in real)
    pd.testing.assert_frame_equal(fake["regions"], real["regions"])


def test_null_keys_and_childless_parents_keep_their_shares(fitted):
    real, _, _, fake = fitted
    assert abs(fake["orders"]["customer"].isna().sum() - real["orders"]["customer"].isna().sum()) <= 1
    assert 0.05 < 1 - fake["customers"]["id"].isin(fake["orders"]["customer"]).mean() < 0.3


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]"])
def test_a_null_key_may_have_a_nullable_dtype(dtype):
    tables = {"parents": pd.DataFrame({"id": range(20), "age": rng().integers(90, size=20)})}
    tables["children"] = pd.DataFrame({"parent": pd.array([None, *range(19)] * 2, dtype), "size": rng().random(40)})
    metadata = schema(tables, {"parents": "id"}, [("children", "parent", "parents")])
    fake = sample_tables(fit_tables(tables, metadata), 1)
    assert fake["children"]["parent"].dtype == dtype
    assert fake["children"]["parent"].isna().sum() == 2
    check_integrity(fake, metadata)


def test_rules_reach_across_rows_even_without_training(fitted):
    sense = shop_sense(fitted[3])
    assert sense["orders in turn"] == sense["a product once"] == sense["the product's price"] == 1
    assert min(sense.values()) > 0.97, sense
    rules = fitted[2].get_rules().set_index("rule")
    assert rules.loc["price = sku.price"].tolist() == ["lines", ["price", "sku.price"], 1]


def test_links_keep_their_rules_and_goals_add_up():
    real, metadata = league()
    fake = sample_tables(fit_tables(real, metadata, **TINY))
    check_integrity(fake, metadata)
    matches, division = fake["matches"].set_index("id"), fake["teams"].set_index("id")["division"]
    assert len(matches) > 190
    assert (matches["home"] != matches["away"]).all()
    assert matches["home"].map(division).equals(matches["away"].map(division))
    goals = pd.crosstab(fake["goals"]["match"], fake["goals"]["for_home"]).reindex(matches.index, fill_value=0)
    assert ((goals[True] == matches["scored"]) & (goals[False] == matches["conceded"])).mean() > 0.98


def test_each_table_is_scaled():
    real, metadata = pair(rng().poisson(3, 40))
    synthesizer = fit_tables(real, metadata, **TINY)
    for scale in (0.5, 3):
        assert [len(each) for each in sample_tables(synthesizer, scale).values()] == [
            round(scale * len(each)) for each in real.values()
        ]
    assert len(sample_tables(synthesizer, 1e-6)["parents"]) == 1
    if TAKES_DICTS:
        assert len(synthesizer.sample(77, "children", batch_size=9)["children"]) == 77


def test_it_is_saved_whole_and_repeats_after_a_reset(fitted, tmp_path):
    synthesizer, first = fitted[2:]
    synthesizer.save(tmp_path / "shop.pkl")
    loaded = load_synthesizer(tmp_path / "shop.pkl")
    assert not sample_tables(loaded, 0.1)["customers"]["id"].isin(first["customers"]["id"]).any()
    loaded.reset_sampling()
    for name, frame in sample_tables(loaded).items():
        pd.testing.assert_frame_equal(frame, first[name])
    assert loaded.get_parameters() == {"locales": ["en_US"], "verbose": False, "reference_tables": ["regions"], **TINY}


def test_a_pickle_names_only_classes_that_never_move(fitted):
    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    names = set()
    Reader(io.BytesIO(cloudpickle.dumps(fitted[2]))).load()
    assert {name for name in names if "tabddpm" in name} == {
        *("sdv_tabddpm.TabDDPMMultiTableSynthesizer", "sdv_tabddpm.adapter.rows.RowSynthesizer"),
        "sdv_tabddpm.table.encoder.CategoryEncoder",
    }


def test_constraints_outlast_table_parameters():
    real, metadata = pair()
    synthesizer = TabDDPMMultiTableSynthesizer(metadata, verbose=False, find_rules=False, **TINY)
    synthesizer.add_constraints([cag.Inequality("low", "high", table_name="children")])
    synthesizer.add_constraints([cag.FixedIncrements("age", 5, table_name="parents")])
    with pytest.warns(UserWarning, match="ignores default_distribution"):
        synthesizer.set_table_parameters("children", {"default_distribution": "norm", "train_steps": 2})
    real["parents"]["age"] *= 5
    real["children"]["high"] = real["children"]["low"] + rng(2).random(60).round(3) / 9
    synthesizer.fit(real)
    fake = sample_tables(synthesizer, 2)
    synthesizer.validate_constraints(fake)
    assert len(fake["children"]) == 120
    assert (fake["children"]["low"] <= fake["children"]["high"]).all()
    assert (fake["parents"]["age"] % 5 == 0).all()
    assert synthesizer.get_loss_values("children")["Step"].max() == 2


def test_tables_of_keys_alone_and_unlinked_ones():
    left, right = pd.DataFrame({"id": np.arange(9)}), pd.DataFrame({"id": list("abcdefg")})
    both = left.merge(right, how="cross").sample(30, random_state=0).set_axis(["left", "right"], axis=1)
    real = {"left": left, "right": right, "both": both, "alone": pd.DataFrame({7: [1.5, 2.5, 3.5]})}
    metadata = schema(real, {"left": "id", "right": "id"}, [("both", "left", "left"), ("both", "right", "right")])
    fake = sample_tables(fit_tables(real, metadata, **TINY))
    check_integrity(fake, metadata)
    assert not fake["both"].duplicated().any()
    assert [len(fake[name]) for name in real] == [9, 7, 30, 3]
    assert list(fake["alone"]) == [7]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda real: real | {"other": real["parents"]}, "'other' is not in the metadata"),
        (lambda real: {"parents": real["parents"]}, "'children' is in the metadata, but not"),
        (
            lambda real: real | {"parents": real["parents"][2:]},
            r"'children' has 6 orphan rows: their 'parent'.*\[0, 1\]",
        ),
        (lambda real: real | {"parents": real["parents"].assign(id=0)}, "'id' is the key of table 'parents'"),
        (lambda real: real | {"children": real["children"].drop(columns="parent")}, "'children': Column 'parent'"),
        (lambda real: real | {"children": real["children"].assign(low=np.inf)}, "'children': Column 'low'"),
    ],
)
def test_bad_data_is_refused_by_name(change, message):
    real, metadata = pair()
    synthesizer = TabDDPMMultiTableSynthesizer(metadata, verbose=False)
    with pytest.raises(InvalidDataError, match=message):
        synthesizer.fit(change(real))
    with pytest.raises(SamplingError):
        sample_tables(synthesizer)


def test_bad_schemas_and_options_are_refused():
    real, metadata = pair()
    for options, message in [
        ({"epsilon": 1}, "for single tables"),
        ({"delta": 1e-6}, "for single tables"),
        ({"recipe": "paper"}, "recipe='default'"),
        ({"reference_tables": ["nobody"]}, "'nobody'"),
        ({"max_fit_seconds": -1}, "max_fit_seconds"),
    ]:
        with pytest.raises(SynthesizerInputError, match=message):
            TabDDPMMultiTableSynthesizer(metadata, **options)
    with pytest.raises(InvalidDataError, match="'children' refers to 'parents'"):
        fit_tables(real, metadata, reference_tables=["children"])
    staff = {"staff": pd.DataFrame({"id": [1, 2], "boss": [1, 1]})}
    with pytest.raises((InvalidMetadataError, InvalidDataError), match="staff"):
        fit_tables(staff, schema(staff, {"staff": "id"}, [("staff", "boss", "staff")]))
    long = pair([20_001, 2], day=np.arange(20_003))
    with pytest.raises(InvalidDataError, match=r"'children' has 20,001 rows with one key.*limit is 20,000"):
        fit_tables(*long)


def test_an_interrupted_fit_resumes_to_the_same_rows(tmp_path, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts out ignoring it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    class Interrupter:
        reports = 0

        @hookimpl
        def tabddpm_watch(self, report):
            self.reports += 1
            if self.reports == 7:  # in the second table
                os.kill(os.getpid(), signal.SIGINT)

    real, metadata = pair()
    plugin_manager().register(watcher := Interrupter())
    try:
        with pytest.raises(KeyboardInterrupt, match="resumes from the checkpoint"):
            fit_tables(real, metadata, checkpoint_path=tmp_path / "fit", **TINY)
        assert len(list((tmp_path / "fit").iterdir())) == 2
        resumed = fit_tables(real, metadata, checkpoint_path=tmp_path / "fit", **TINY)
    finally:
        plugin_manager().unregister(watcher)
    assert watcher.reports == 12
    assert not (tmp_path / "fit").exists()
    straight = fit_tables(real, metadata, **TINY)
    pd.testing.assert_frame_equal(sample_tables(resumed)["children"], sample_tables(straight)["children"])


@pytest.mark.slow
def test_a_default_fit_learns_the_shop():
    real, metadata = shop(600)
    fake = sample_tables(fit_tables(real, metadata, reference_tables=["regions"], random_state=0))
    check_integrity(fake, metadata)
    assert min(shop_sense(fake).values()) > 0.99

    def firms_lead(tables):
        counts = tables["orders"]["customer"].value_counts().reindex(tables["customers"]["id"], fill_value=0)
        return counts.groupby(tables["customers"]["is_firm"].to_numpy()).mean().diff().iloc[-1]

    assert 2 / 3 < firms_lead(fake) / firms_lead(real) < 1.2  # so few roots are trained briefly, lest they be copied


def test_other_families_do_not_make_up_for_a_giant():
    real, metadata = pair([10_000, *rng().integers(1, 5, 999)])
    fake = sample_tables(fit_tables(real, metadata, find_rules=False, **TINY), 0.04)
    check_integrity(fake, metadata)
    assert fake["children"]["parent"].value_counts().median() <= 3


@pytest.mark.slow
def test_families_of_ten_thousand():
    real, metadata = pair([10_000] * 6 + [2] * 34)
    fake = sample_tables(fit_tables(real, metadata, **TINY))
    check_integrity(fake, metadata)
    assert fake["children"]["parent"].value_counts().agg(["median", "max"]).tolist() == [2, 10_000]


def test_shuffled_line_numbers_count_off_their_siblings():
    counts = rng().integers(1, 5, 40)
    sent = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng().integers(0, 99, counts.sum()), "D")
    real, metadata = pair(counts, line=positions(counts) + 1, sent=sent)
    real["children"] = real["children"].sample(frac=1, random_state=0)
    fake = sample_tables(fit_tables(real, metadata, **TINY))["children"]
    assert fake["line"].equals(fake.groupby("parent").cumcount() + 1)


def test_programmed_constraints_and_chosen_transformers():
    class Doubled(cag.ProgrammableConstraint):
        """Across tables: the parents' ages reach the model halved."""

        _is_single_table = False

        def get_updated_metadata(self, metadata):
            return metadata

        def is_valid(self, data):
            return {name: pd.Series(True, frame.index) for name, frame in data.items()}

        def transform(self, data):
            return data | {"parents": data["parents"].assign(age=data["parents"]["age"] // 2)}

        def reverse_transform(self, data):
            return data | {"parents": data["parents"].assign(age=data["parents"]["age"] * 2)}

    real, metadata = pair()
    synthesizer = TabDDPMMultiTableSynthesizer(metadata, verbose=False, **TINY)
    synthesizer.add_constraints([Doubled()])
    synthesizer.auto_assign_transformers(real)
    synthesizer.update_transformers("children", {"low": FloatFormatter(learn_rounding_scheme=True)})
    synthesizer.fit(real)
    fake = sample_tables(synthesizer)
    check_integrity(fake, metadata)
    assert (fake["parents"]["age"] % 2 == 0).all()
    assert (fake["children"]["high"] - fake["children"]["low"]).round(3).eq(1).all()
    with pytest.raises(ValueError, match="constraint across tables"):
        synthesizer.export_onnx("never.onnx")


def test_files_list_no_number_of_a_parent_that_only_its_children_repeat():
    real, metadata = pair([8] * 60)
    secrets = real["parents"]["age"] = (1000 + 9000 * rng().random(60)).round(3)
    synthesizer = fit_tables(real, metadata, **TINY)
    child = cloudpickle.dumps([synthesizer._table_synthesizers["children"], synthesizer.__getstate__()["_families"]])
    assert "parent.age#context" in synthesizer._table_synthesizers["children"]._model.network.layout.number_slots
    assert not any(struct.pack(">d", secret) in child or struct.pack("<d", secret) in child for secret in secrets)


def test_a_tables_parameters_can_be_set_back():
    synthesizer = TabDDPMMultiTableSynthesizer(pair()[1], checkpoint_path="unused", **TINY)
    parameters = synthesizer.get_table_parameters("children")["synthesizer_parameters"] | {"enforce_rounding": False}
    synthesizer.set_table_parameters("children", parameters)
    assert synthesizer.get_table_parameters("children")["synthesizer_parameters"] == parameters
