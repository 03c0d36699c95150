"""What SDV and its users expect of a synthesizer. CI runs this file on SDV 2.0 and on 1.38."""

import inspect
import pickle
import pickletools
import warnings

import numpy as np
import pandas as pd
import pytest
import sdv.single_table
from pandas.testing import assert_frame_equal
from rdt import transformers as rdt
from sdv.cag import Inequality
from sdv.errors import InvalidDataError, NotFittedError, SamplingError, SynthesizerInputError
from sdv.metadata import Metadata
from sdv.sampling import Condition
from sdv.utils import load_synthesizer

from helpers import Fitted, build, fit, given, metadata_for, people, rng, run_python, sample
from sdv_tabddpm import TabDDPMSynthesizer
from sdv_tabddpm.adapter.versions import TAKES_DICTS, only_frame

pytestmark = pytest.mark.contract
REAL, SDTYPES = people(200)


@pytest.mark.parametrize("first", ["import sdv", "from sdv_tabddpm import TabDDPMSynthesizer", "import pickle"])
def test_registered_with_sdv_whatever_is_imported_first(first, tmp_path):
    (tmp_path / "class.pkl").write_bytes(pickle.dumps(TabDDPMSynthesizer))
    run_python(
        f"import warnings; warnings.simplefilter('error', UserWarning); {first}\n"
        "import pickle; loaded = pickle.load(open(sys.argv[1], 'rb'))\n"
        "import sdv.single_table; assert sdv.single_table.TabDDPMSynthesizer is loaded",
        tmp_path / "class.pkl",
    )


@pytest.mark.parametrize(
    "method", ["fit", "sample", "sample_from_conditions", "sample_remaining_columns", "update_transformers", "save"]
)
def test_methods_take_the_installed_sdvs_arguments(method):
    ours, theirs = (getattr(each, method) for each in (TabDDPMSynthesizer, sdv.single_table.TVAESynthesizer))
    assert list(inspect.signature(ours).parameters) == list(inspect.signature(theirs).parameters)


def test_quiet_on_a_tiny_table_and_adds_nothing_to_info(capsys):
    frame = pd.DataFrame({"letter": ["a", "b", "c"], "number": [1, 2, 3]})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        synthesizer = TabDDPMSynthesizer(metadata_for(frame))
        synthesizer.fit(given(synthesizer, frame))
        assert len(sample(synthesizer, 4)) == 4
    assert capsys.readouterr() == ("", "")
    assert set(synthesizer.get_info()) == set(sdv.single_table.TVAESynthesizer(metadata_for(frame)).get_info())


def test_every_sdtype_with_detected_metadata_passes_sdvs_reports(tmp_path):
    frame = REAL.assign(
        email=[f"person{index}@real.example" for index in range(200)],
        day=REAL["born"].dt.strftime("%Y-%m-%d"),
        stars=rng().integers(1, 6, 200),
    )
    metadata = Metadata.detect_from_dataframes({"table": frame})
    synthesizer = TabDDPMSynthesizer(metadata, epochs=20, random_state=0)
    synthesizer.fit(given(synthesizer, frame))
    evaluation = pytest.importorskip("sdv.evaluation" if TAKES_DICTS else "sdv.evaluation.single_table")
    for rows in Fitted(frame, synthesizer, tmp_path).both(500):
        assert rows.dtypes.equals(frame.dtypes)
        assert rows["id"].is_unique
        assert not rows["email"].isin(frame["email"]).any()
        pair = given(synthesizer, frame), given(synthesizer, rows)
        assert evaluation.run_diagnostic(*pair, metadata, verbose=False).get_score() == 1
        assert evaluation.evaluate_quality(*pair, metadata, verbose=False).get_score() > 0.7


def test_draws_continue_a_stream_across_save_and_load_until_reset(tmp_path):
    synthesizer = fit(REAL, SDTYPES, key="id")
    first = sample(synthesizer, 20)
    synthesizer.save(tmp_path / "model.pkl")
    second = sample(synthesizer, 20)
    assert not second["height"].equals(first["height"])
    assert not second["id"].isin(first["id"]).any()
    assert_frame_equal(sample(load_synthesizer(tmp_path / "model.pkl"), 20), second)
    synthesizer.reset_sampling()
    assert_frame_equal(sample(synthesizer, 20), first)


def test_a_saved_synthesizer_names_two_of_our_classes_and_no_tensor(tmp_path):
    fit(REAL, SDTYPES, key="id").save(tmp_path / "model.pkl")
    texts = {text for _, text, _ in pickletools.genops((tmp_path / "model.pkl").read_bytes()) if isinstance(text, str)}
    modules = {text for text in texts if text.startswith(("torch", "sdv_tabddpm", "tabddpm_onnx"))}
    assert modules == {"sdv_tabddpm", "sdv_tabddpm.table.encoder"}


def test_a_synthesizer_from_a_newer_release_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sdv_tabddpm.storage.saved.FORMAT_VERSION", 99)
        saved = pickle.dumps(build(REAL))
    with pytest.raises(ValueError, match="newer sdv-tabddpm"):
        pickle.loads(saved)


def test_parameters_rebuild_the_synthesizer():
    parameters = build(REAL, epochs=3, locales=["fr_FR"], cuda=False).get_parameters()
    assert (parameters["epochs"], parameters["locales"], parameters["enable_gpu"]) == (3, ["fr_FR"], False)
    assert TabDDPMSynthesizer(metadata_for(REAL), **parameters).get_parameters() == parameters


@pytest.mark.parametrize(
    "options",
    [
        {"epochs": 0},
        {"epochs": 2, "train_steps": 2},
        {"batch_size": 1.5},
        {"recipe": "best"},
        {"target_column": "nothing"},
        {"max_fit_seconds": -1},
        {"layers": []},
        {"random_state": True},
    ],
)
def test_a_bad_argument_is_named(options):
    with pytest.raises(SynthesizerInputError, match=next(iter(options))):
        build(REAL, **options)


def test_loss_values_and_their_plot(capsys):
    losses = (synthesizer := fit(REAL, epochs=3, batch_size=50, verbose=True)).get_loss_values()
    lines = synthesizer.get_loss_values_plot(title="Mine").data
    for network, line in zip(("teacher", "kept"), lines, strict=True):
        own = losses[losses["Network"] == network]
        assert own.groupby("Epoch")["Step"].max().to_dict() == {1: 4, 2: 8, 3: 12}
        assert list(line.y) == own["Loss"].tolist()
    assert "100%" in capsys.readouterr().err


def test_everything_says_when_it_is_not_fitted(tmp_path):
    synthesizer = build(REAL)
    for call in (
        synthesizer.get_loss_values,
        synthesizer.get_loss_values_plot,
        lambda: synthesizer.export_onnx(tmp_path / "m"),
    ):
        with pytest.raises(NotFittedError):
            call()
    for method in (synthesizer.sample_remaining_columns, synthesizer.impute):
        with pytest.raises(SamplingError, match="not been fitted"):
            method(REAL[["group"]])


def test_conditions_through_both_of_sdvs_methods():
    synthesizer = fit(REAL, SDTYPES, key="id")
    conditions = [Condition({"group": "c"}, num_rows=3), Condition({"height": 160.5, "salary": None}, num_rows=2)]
    rows = only_frame(synthesizer.sample_from_conditions(conditions))
    assert rows["group"][:3].eq("c").all()
    assert rows["height"][3:].eq(160.5).all()
    assert rows["salary"][3:].isna().all()
    assert rows.dtypes.equals(REAL.dtypes)
    known = REAL[["born", "group"]].iloc[[7, 3, 3]]
    assert_frame_equal(only_frame(synthesizer.sample_remaining_columns(known))[list(known)], known)
    with pytest.raises(ValueError, match="primary key"):
        synthesizer.sample_remaining_columns(REAL[["id"]])


def test_batches_write_exactly_the_rows_returned(tmp_path):
    synthesizer = fit(REAL)
    output = (
        {"output_folder_path": str(tmp_path / "out")}
        if TAKES_DICTS
        else {"output_file_path": str(tmp_path / "table.csv")}
    )
    rows = sample(synthesizer, 25, batch_size=10, **output)
    assert pd.read_csv(next(tmp_path.rglob("table.csv")))["height"].tolist() == rows["height"].tolist()
    assert len(rows) == 25
    assert sample(synthesizer, 0).dtypes.equals(REAL.dtypes)


def test_a_chosen_transformer_is_used_in_every_fit_and_survives_constraints():
    chosen = rdt.OneHotEncoder()
    synthesizer = fit(REAL, transformers={"group": chosen})
    assert synthesizer.get_transformers()["group"] is chosen
    synthesizer.add_constraints([Inequality("weight", "height")])
    other = REAL.assign(group=REAL["group"].str.upper())
    synthesizer.fit(given(synthesizer, other))
    assert sorted(synthesizer.get_transformers()["group"].dummies) == ["A", "B", "C"]
    assert synthesizer.get_transformers()["salary"].missing_value_generation == "from_column"
    rows = sample(synthesizer, 50)
    assert rows["group"].isin(["A", "B", "C"]).all()
    synthesizer.validate_constraints(rows)


def test_any_rdt_transformer_works_in_the_synthesizer():
    transformers = {"height": rdt.ClusterBasedNormalizer(), "salary": rdt.GaussianNormalizer(), "group": None}
    rows = sample(fit(REAL, transformers=transformers), 200)
    assert rows.dtypes.equals(REAL.dtypes)
    assert abs(rows["height"].mean() - REAL["height"].mean()) < 4


def test_a_second_fit_forgets_the_first():
    other = REAL.assign(salary=REAL["salary"].fillna(1.0) * 7, group="z")
    refitted = fit(REAL)
    sample(refitted, 5)
    refitted.fit(given(refitted, other))
    assert_frame_equal(sample(refitted, 30), sample(fit(other), 30))


def test_preprocess_then_fit_processed_data_equals_fit():
    constraints = [[Inequality("weight", "height")] for _ in range(2)]
    synthesizer = build(REAL, SDTYPES, key="id", constraints=constraints[0])
    synthesizer.fit_processed_data(synthesizer.preprocess(given(synthesizer, REAL)))
    assert_frame_equal(sample(synthesizer, 30), sample(fit(REAL, SDTYPES, key="id", constraints=constraints[1]), 30))


def test_validating_other_rows_leaves_a_fitted_synthesizer_alone():
    synthesizer = fit(REAL, constraints=[Inequality("weight", "height")])
    before = sample(synthesizer, 50)
    synthesizer.validate(given(synthesizer, REAL.head(3)))
    synthesizer.reset_sampling()
    assert_frame_equal(sample(synthesizer, 50), before)


def test_data_that_breaks_the_metadata_gets_sdvs_error():
    with pytest.raises(InvalidDataError, match="group"):
        fit(REAL, {"group": "numerical"})


def test_the_enforce_flags_can_be_turned_off():
    rows = sample(fit(REAL, enforce_rounding=False, enforce_min_max_values=False), 100)
    assert not np.allclose(rows["weight"], rows["weight"].round(2), atol=1e-6, rtol=0)
    assert rows["children"].dtype == REAL["children"].dtype
