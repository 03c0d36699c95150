"""Keys and PII: how many there are, what decides them, and where they are null."""

import datetime
import itertools
import warnings
from unittest import mock

import faker.providers.date_time
import numpy as np
import pandas as pd
import pytest
import sdv
import torch
from rdt import transformers as rdt
from sdv.cag import Inequality
from sdv.sampling import Condition
from sdv.single_table import CTGANSynthesizer, TVAESynthesizer
from sdv.utils import load_synthesizer

from helpers import Fitted, build, fit, given, metadata_for, rng, sample
from sdv_tabddpm import SMOTESynthesizer, TabDDPMSynthesizer, hookimpl, plugin_manager
from sdv_tabddpm.adapter.versions import only_frame
from sdv_tabddpm.cli import main
from sdv_tabddpm.model.options import Options
from sdv_tabddpm.storage.checkpoint import _fingerprint
from tabddpm_onnx import Sampler
from tabddpm_onnx.core.values.generators import Fake

COUNT = 100
MEMBERS = pd.DataFrame(
    {
        "id": np.arange(COUNT, dtype="int8"),
        "badge": [f"B{index:03}" for index in range(COUNT)],
        "subscribed": [True, False] * (COUNT // 2),
        "email": ["someone@real.example", None] * (COUNT // 2),
        "fax": ["555", None, None, None] * (COUNT // 4),
        "low": rng().normal(size=COUNT).round(2),
        "high": rng(1).normal(9, size=COUNT).round(2),
    }
)
SDTYPES = {"id": "id", "badge": {"sdtype": "id", "regex_format": "B[0-9]{3}"}, "email": "email", "fax": "phone_number"}


@pytest.fixture(scope="module")
def fitted_members(tmp_path_factory):
    """Its `id` has 128 values."""
    metadata = metadata_for(MEMBERS, SDTYPES, key="id")
    metadata.add_alternate_keys(["badge"], table_name="table")
    synthesizer = TabDDPMSynthesizer(metadata, layers=[32], train_steps=250, learning_rate=0.02, random_state=0)
    synthesizer.add_constraints([Inequality("low", "high")])
    synthesizer.fit(given(synthesizer, MEMBERS))
    return Fitted(MEMBERS, synthesizer, tmp_path_factory.mktemp("members"))


@pytest.fixture
def members(fitted_members):
    """With none of its keys spent, whichever tests ran before."""
    fitted_members.synthesizer.reset_sampling()
    vars(fitted_members).pop("sampler", None)
    return fitted_members


def test_an_abandoned_stream_spends_only_what_it_drew(members):
    sampler = Sampler(members.path, threads=1)
    sampler.stream(128)
    first = next(sampler.stream(128, chunk_rows=10))
    sampler.impute(pd.DataFrame({"low": [np.nan] * 200}))
    assert sorted([*first["id"], *sampler.sample(118)["id"]]) == list(range(128))


def test_too_many_rows_for_the_keys_are_refused_before_any_is_drawn(members, tmp_path):
    synthesizer, sampler = members.synthesizer, Sampler(members.path)
    synthesizer.reset_sampling()
    synthesizer.save(tmp_path / "model.pkl")
    first = sample(synthesizer, 28)
    known = pd.DataFrame({"subscribed": [True] * 129})
    for request in (
        lambda: synthesizer.sample(101),
        lambda: synthesizer.sample_remaining_columns(known),
        lambda: synthesizer.sample_from_conditions([Condition({"low": 0}, 60), Condition({"high": 9}, 60)]),
        lambda: sampler.stream(10**12),
        lambda: sampler.stream(29, seed=0, start=100),
        lambda: sampler.sample_remaining_columns(known),
        lambda: sampler.to_dask(129, seed=0),
    ):
        with pytest.raises(ValueError, match="'id' has only 128 unique values"):
            request()
    assert sorted([*first["id"], *sample(synthesizer, 100)["id"]]) == list(range(128))
    assert sorted(sampler.sample(128)["id"]) == list(range(128))


def test_the_last_keys_of_a_stock_keep_their_form():
    frame = pd.DataFrame({"id": np.arange(9), "code": [f"C{index}" for index in range(9)]})
    keys = {"id": rdt.AnonymizedFaker(None, "random_int", {"min": 0, "max": 2999}, cardinality_rule="unique")}
    assert sorted(sample(fit(frame[["id"]], {"id": "id"}, "id", transformers=keys), 3000)["id"]) == list(range(3000))
    synthesizer = fit(frame[["code"]], {"code": {"sdtype": "id", "regex_format": "C[0-9]"}}, "code")
    with pytest.raises(ValueError, match="'code' has only 10 unique values"):
        synthesizer.sample(11)
    assert sorted(sample(synthesizer, 10)["code"]) == [f"C{index}" for index in range(10)]


def test_conditions_may_not_repeat_a_key_or_leave_it_null(members, side):
    assert members.complete(side, pd.DataFrame({"badge": ["B1", "B2"]}))["badge"].tolist() == ["B1", "B2"]
    for badges, cause in (["B1", "B1"], "only one row can have 'B1'"), (["B1", None], "it cannot be null"):
        with pytest.raises(ValueError, match=f"'badge' is a key, so {cause}"):
            members.complete(side, pd.DataFrame({"badge": badges}))


def test_one_key_is_a_condition_for_one_row(members):
    assert members.sampler.sample(1, conditions={"id": 5})["id"].tolist() == [5]
    for request in (
        lambda: members.sampler.stream(2, conditions={"id": 5}, chunk_rows=1),
        lambda: members.sampler.to_dask(2, seed=0, conditions={"id": 5}, partition_rows=1),
        lambda: members.sampler.sample(1, conditions={"id": None}),
        lambda: members.synthesizer.sample_from_conditions(
            [Condition({"badge": "B1"}), Condition({"badge": "B1", "low": 0})]
        ),
    ):
        with pytest.raises(ValueError, match="is a key"):
            request()


def test_numpys_small_integers_are_counts(members):
    small = np.int8
    rows = members.sampler.stream(small(100), seed=small(0), start=small(28), chunk_rows=small(90))
    assert pd.concat(rows)["id"].tolist() == members.sample("export", 128)["id"][28:].tolist()
    members.synthesizer.reset_sampling()
    assert len(sample(members.synthesizer, small(127), batch_size=small(100), max_tries_per_batch=small(127))) == 127


@pytest.mark.parametrize("kind", [TabDDPMSynthesizer, SMOTESynthesizer])
def test_a_seed_decides_keys_and_pii(kind):
    def rows(seed, real):
        options = {"train_steps": 1, "layers": [8]} if kind is TabDDPMSynthesizer else {}
        synthesizer = kind(metadata_for(real, SDTYPES, "id"), locales=["en_US", "fr_FR"], random_state=seed, **options)
        synthesizer.fit(given(synthesizer, real))
        return sample(synthesizer, 20)

    real = MEMBERS.drop(columns="fax").fillna("else@real.example")
    first, again, other = rows(1, real), rows(1, real[::-1]), rows(2, real)
    for name in ("id", "badge", "email"):
        assert first[name].equals(again[name])
        assert not first[name].equals(other[name])


def test_the_commands_seed_decides_them_too(members, tmp_path):
    def rows(model, seed):
        assert not main(["sample", str(model), "-n", "40", "--seed", str(seed), "-o", str(tmp_path / "rows.csv"), "-q"])
        return pd.read_csv(tmp_path / "rows.csv")

    members.synthesizer.save(tmp_path / "model.pkl")
    first, again, other = (rows(tmp_path / "model.pkl", seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert set(first["id"]) != set(other["id"])
    assert not set(first["email"].dropna()) & set(other["email"])


def test_made_up_dates_do_not_follow_the_clock():
    def made_up():
        synthesizer.reset_sampling()
        fakes = [Fake("a", False, 0, name, {}, [locale]) for name, locale in functions]
        exported = [fake.generate(np.arange(9, dtype=np.uint64), np.random.SeedSequence(0)) for fake in fakes]
        return [*itertools.chain(*exported), *sample(synthesizer, 9)["born"]]

    class Later(datetime.datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.datetime(2099, 1, 1, tzinfo=tz)

    functions = [(name, "en_US") for name in ("date_of_birth", "date_time", "date_this_year", "credit_card_expire")]
    functions.append(("ssn", "sv_SE"))
    chosen = {"born": rdt.AnonymizedFaker("date_time", "date_time")}
    synthesizer = fit(pd.DataFrame({"born": ["x"] * 5}), {"born": "email"}, transformers=chosen)
    values = made_up()
    with mock.patch.object(faker.providers.date_time, "datetime", Later):
        assert made_up() == values
    assert {type(value) for value in values} <= {datetime.date, datetime.datetime, pd.Timestamp, str}
    assert all(datetime.date(2026, 1, 1) <= day <= datetime.date(2026, 6, 15) for day in values[18:27])
    assert faker.providers.date_time.datetime is datetime.datetime


def test_nulls_of_made_up_values_follow_the_row(members, side):
    def agree(rows):
        assert (rows["email"].notna() == rows["subscribed"]).mean() > 0.93

    agree(rows := members.sample(side, 128))
    assert rows.dtypes.equals(MEMBERS.dtypes)
    assert 0.1 < rows["fax"].notna().mean() < 0.4
    assert not rows["email"].isin(["someone@real.example"]).any()
    agree(members.complete(side, MEMBERS[["subscribed"]]))
    agree(rows := members.complete(side, MEMBERS[["email"]]))
    assert rows["email"].fillna("").equals(MEMBERS["email"].fillna(""))
    agree(rows := members.impute(side, MEMBERS[["email"]].assign(subscribed=None)))
    assert rows["email"].notna().all()


def test_nulls_are_learned_by_the_paper_recipe_and_a_speed_export(tmp_path):
    real = MEMBERS[["email", "subscribed"]]
    paper = fit(real, SDTYPES, recipe="paper", timesteps=10, train_steps=300)
    rows = only_frame(paper.sample_remaining_columns(real[["email"]]))
    assert (rows["email"].notna() == rows["subscribed"]).mean() > 0.8
    fit(real, SDTYPES, train_steps=150).export_onnx(tmp_path / "fast.onnx", optimize="speed")
    rows = Sampler(tmp_path / "fast.onnx").sample(200, seed=0)
    assert (rows["email"].notna() == rows["subscribed"]).mean() > 0.93


def test_a_generator_that_is_told_to_make_no_nulls_makes_none():
    chosen = {"email": rdt.AnonymizedFaker("internet", "email", missing_value_generation=None)}
    assert sample(fit(MEMBERS[["email", "low"]], SDTYPES, transformers=chosen), 50)["email"].notna().all()


def test_a_checkpoint_of_version_1_resumes_without_flags(tmp_path):
    class Stop:
        @hookimpl
        def tabddpm_watch(self, report):
            return report.step >= 5

    real, path = MEMBERS[["email", "subscribed", "low"]], tmp_path / "fit.ckpt"
    earlier = build(real, SDTYPES, train_steps=10, checkpoint_path=path)
    processed = only_frame(earlier.preprocess(given(earlier, real))).drop(columns="email#is_null")
    plugin_manager().register(stop := Stop())
    try:
        earlier.fit_processed_data(given(earlier, processed))
    finally:
        plugin_manager().unregister(stop)
    stored = torch.load(path)
    fingerprint = _fingerprint(processed, Options.among(vars(earlier)), 1)
    torch.save(stored | {"tabddpm_checkpoint": 1, "fingerprint": fingerprint, **stored["layout"]}, path)
    fit(real, SDTYPES, train_steps=10, checkpoint_path=path).save(tmp_path / "model.pkl")
    assert sample(load_synthesizer(tmp_path / "model.pkl"), 100)["email"].isna().sum() == 50


def said_on_building(**options):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        synthesizer = TabDDPMSynthesizer(metadata_for(MEMBERS), **options)
    return synthesizer, [str(each.message) for each in said if "save_to_json" not in str(each.message)]


@pytest.mark.contract
@pytest.mark.parametrize("other", [CTGANSynthesizer, TVAESynthesizer])
def test_the_keywords_of_ctgan_and_tvae_are_ignored_with_one_warning(other):
    theirs = other(metadata_for(MEMBERS)).get_parameters() | {"epochs": None}
    synthesizer, [warning] = said_on_building(**theirs)
    ours = synthesizer.get_parameters()
    assert set(warning.split(": ")[1].rstrip(".").split(", ")) == theirs.keys() - ours.keys()
    rebuilt, said = said_on_building(**ours)
    assert (rebuilt.get_parameters(), said) == (ours, [])
    with pytest.raises(TypeError, match="unexpected keyword argument 'epoch'"):
        said_on_building(epoch=3, pac=1)


def test_epochs_need_no_warning():
    assert not said_on_building(epochs=3)[1]
    assert not said_on_building(epochs=3, recipe="paper")[1]


@pytest.mark.parametrize(("version", "warns"), [("1.38.9", 0), ("2.0.7", 0), ("1.39.0", 1), ("2.1.0.dev0", 1)])
def test_a_newer_minor_version_of_sdv_gets_a_warning(version, warns, monkeypatch):
    monkeypatch.setattr(sdv, "__version__", version)
    assert [version in text for text in said_on_building()[1]] == [True] * warns
