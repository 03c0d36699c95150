"""`optimize="speed"`: the student keeps the rows' structure, conditioning and seeding."""

import copy
import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sdv.errors import SynthesizerInputError
from sdv.utils import load_synthesizer

from helpers import fit, given, metadata_for, people, rng, sample
from sdv_tabddpm import TabDDPMMultiTableSynthesizer, TabDDPMSynthesizer
from sdv_tabddpm.adapter.versions import only_frame
from sdv_tabddpm.measures import fidelity
from sdv_tabddpm.model.network import Network
from sdv_tabddpm.model.speed import network, teaching
from sdv_tabddpm.storage import speed_export
from shops import check_integrity, fit_tables, sample_tables, schema
from tabddpm_onnx import Sampler
from tabddpm_onnx._cli import main

pytestmark = pytest.mark.xdist_group("speed")


@pytest.fixture(scope="module")
def path(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("speed")
    trained.synthesizer.save(folder / "model.pkl")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(teaching, "STEPS", (500, 500))  # a fit this short would allow fewer
        synthesizer = load_synthesizer(folder / "model.pkl")
        synthesizer.export_onnx(folder / "fast.onnx", optimize="speed")
    synthesizer.save(folder / "fast.pkl")
    return folder / "fast.onnx"


def test_rows_keep_their_form_and_structure(trained, path, side):
    synthesizer = load_synthesizer(path.with_suffix(".pkl"))
    synthesizer.optimize = "speed"
    rows = Sampler(path).sample(3000, seed=0) if side == "export" else sample(synthesizer, 3000)
    assert rows.dtypes.equals(trained.real.dtypes)
    assert (rows["salary"].isna() == ~rows["employed"]).mean() > 0.98
    numbers = ["height", "weight", "children", "salary"]
    assert np.allclose(rows[numbers].corr(), trained.real[numbers].corr(), atol=0.1)
    assert fidelity.shape_error(trained.real[numbers], rows[numbers], ["children"]) < 3.5
    assert rows["salary"].nunique() > 1500  # not just one value for each bin


def test_the_keyword_makes_sample_draw_from_a_model_that_is_taught_once_for_each_fit(tmp_path):
    real, sdtypes = people(300)
    synthesizer = fit(real, sdtypes, key="id", optimize="speed")
    synthesizer.save(tmp_path / "model.pkl")
    loaded = load_synthesizer(tmp_path / "model.pkl")
    assert loaded.get_parameters()["optimize"] == "speed"
    with (
        mock.patch.object(network, "train_student", side_effect=AssertionError),
        mock.patch.object(Network, "draw", side_effect=AssertionError),
    ):
        rows = sample(synthesizer, 700)
        assert_frame_equal(sample(loaded, 700), rows)
        loaded.export_onnx(tmp_path / "fast.onnx", optimize="speed")
    assert not sample(loaded, 700)["weight"].equals(rows["weight"])
    assert only_frame(loaded.sample_remaining_columns(real[["group"]]))["group"].equals(real["group"])
    loaded.fit(given(loaded, real.assign(weight=-real["weight"])))
    assert sample(loaded, 50)["weight"].max() < -40


def test_the_keyword_is_checked():
    metadata = metadata_for(people(10)[0])
    with pytest.raises(SynthesizerInputError, match="`optimize` must be 'fidelity' or 'speed', not 'fast'"):
        TabDDPMSynthesizer(metadata, optimize="fast")
    with pytest.raises(SynthesizerInputError, match="speed model only in their export"):
        TabDDPMMultiTableSynthesizer(metadata, optimize="speed")


def test_conditions_reach_columns_drawn_earlier_and_later(path):
    sampler = Sampler(path)
    tall = sampler.sample(300, seed=0, conditions={"height": 180.0, "salary": None})
    assert (tall["group"] == "c").mean() > 0.9
    assert tall["employed"].mean() < 0.1
    assert tall["weight"].median() == pytest.approx(80, abs=2)
    new = people(300, seed=1)[0]
    filled = sampler.impute(new.assign(group=None), seed=0)
    assert filled.notna().all(axis=None)
    assert (filled["group"] == new["group"]).mean() > 0.9


def test_int8_rows_do_not_depend_on_their_batch(path):
    whole = Sampler(path, threads=2).sample(3000, seed=1)
    assert_frame_equal(
        pd.concat(Sampler(path, threads=1).stream(3000, seed=1, chunk_rows=777), ignore_index=True), whole
    )


def test_info_shows_what_was_lost(path, capsys):
    assert main(["info", str(path)]) == 0
    about = json.loads(capsys.readouterr().out)
    assert (about["optimize"], about["made_for"]) == ("speed", "cpu")
    assert 0.45 < about["against_full_model"]["detection"] < 0.65
    assert 0 < about["against_full_model"]["shape"] < 3


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"only": rng().normal(size=300)}, {}),
        ({"many": np.arange(1800).astype(str).repeat(5)[:1500], "same": "x"}, {}),
        (
            {"label": list("ab") * 150, "size": rng().normal(size=300)},
            {"recipe": "paper", "target_column": "label", "timesteps": 5},
        ),
    ],
    ids=["one number", "one wide category", "paper"],
)
def test_other_shapes_and_recipes(columns, options, tmp_path):
    frame = pd.DataFrame(columns)
    fit(frame, learning_rate=1e-4, **options).export_onnx(tmp_path / "fast.onnx", optimize="speed")
    rows = Sampler(tmp_path / "fast.onnx").sample_remaining_columns(frame.iloc[:50, :1])
    assert rows.dtypes.equals(frame.dtypes)
    assert Sampler(tmp_path / "fast.onnx").sample(3000).iloc[:, 0].nunique() >= 0.95 * frame.iloc[:, 0].nunique()


def test_a_dead_layer_keeps_the_marginals(monkeypatch, tmp_path):
    def with_a_dead_layer(*arguments):
        student = train(*arguments)
        student.hidden[-1].bias.fill_(-1e3)
        return student

    train = network.train_student
    monkeypatch.setattr(network, "train_student", with_a_dead_layer)
    fit(pd.DataFrame({"side": ["common"] * 90 + ["rare"] * 10})).export_onnx(tmp_path / "fast.onnx", optimize="speed")
    assert Sampler(tmp_path / "fast.onnx").sample(3000, seed=0)["side"].eq("rare").mean() == pytest.approx(
        0.1, abs=0.05
    )


def test_a_wrong_graph_is_caught(trained, tmp_path, monkeypatch):
    build = speed_export.to_graph
    monkeypatch.setattr(
        speed_export, "to_graph", lambda student, tokens, peaks: build(student, tokens, [1e-3] * len(peaks))
    )
    with pytest.raises(RuntimeError, match="agrees with torch on only"):
        copy.deepcopy(trained.synthesizer).export_onnx(tmp_path / "fast.onnx", optimize="speed")


def test_a_childs_speed_model_hears_its_parent_and_its_siblings(tmp_path):
    random, sizes = rng(), np.tile([2, 4], 150)
    homes = pd.DataFrame(
        {"home": range(300), "wealth": random.normal(size=300), "side": random.choice(list("ab"), 300)}
    )
    pets = homes.loc[homes.index.repeat(sizes)].reset_index(drop=True)
    pets = pd.DataFrame(
        {
            "home": pets["home"],
            "cost": pets["wealth"] + 0.5 * random.normal(size=len(pets)),
            "is_cat": random.random(len(pets)) < pets["side"].map({"a": 0.85, "b": 0.15}),
            "age": random.normal(size=300).repeat(sizes) + 0.5 * random.normal(size=len(pets)),
        }
    )
    tables = {"homes": homes, "pets": pets}
    metadata = schema(tables, {"homes": "home"}, [("pets", "home", "homes")])
    synthesizer = fit_tables(tables, metadata, layers=[32], train_steps=300, random_state=0)
    twin = copy.deepcopy(synthesizer)
    synthesizer.export_onnx(tmp_path / "fast.onnx", optimize="speed")
    assert_frame_equal(*(sample_tables(each, 0.1)["pets"] for each in (synthesizer, twin)))

    sampler = Sampler(tmp_path / "fast.onnx")
    assert sampler.info()["against_full_model"]["pets"]["detection"] < 0.6
    check_integrity(drawn := sampler.sample(600, seed=0), metadata)
    joined = drawn["pets"].merge(drawn["homes"])
    assert joined["cost"].corr(joined["wealth"]) > 0.75
    assert joined.groupby("side")["is_cat"].mean().tolist() == pytest.approx([0.85, 0.15], abs=0.12)
    assert joined["age"].corr(joined.groupby("home")["age"].shift()) > 0.5


def test_rows_that_are_drawn_again_do_not_depend_on_their_batch(path):
    conditions = {"height": pd.Interval(165.0, 200.0)}
    whole = Sampler(path).sample(2000, seed=1, conditions=conditions)
    parts = Sampler(path).stream(2000, seed=1, conditions=conditions, chunk_rows=512)
    assert_frame_equal(pd.concat(parts, ignore_index=True), whole)
