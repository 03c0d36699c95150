"""Sequences, through SDV's interface."""

import pandas as pd
import pytest
from sdv import cag
from sdv.errors import InvalidDataError, SamplingError, SynthesizerInputError
from sdv.utils import load_synthesizer

from helpers import metadata_for
from sdv_tabddpm import TabDDPMSequenceSynthesizer, TabDDPMSynthesizer
from sdv_tabddpm.adapter.versions import as_sdv_takes, only_frame
from shops import TINY, fit_sequences, readings, sequences
from tabddpm_onnx import Sampler

pytestmark = [pytest.mark.contract, pytest.mark.xdist_group("sequences")]


@pytest.fixture(scope="module")
def fitted():
    return fit_sequences(*readings(), **TINY)


def check_sequences(rows, count):
    assert rows.dtypes.equals(readings()[0].dtypes)
    assert rows["meter"].nunique() == count
    assert rows["meter"].str.fullmatch(r"M\d{4}").all()
    assert (rows.groupby("meter")[["size", "rooms"]].nunique() == 1).all(axis=None)
    assert (pd.to_datetime(rows["day"]).groupby(rows["meter"]).diff().dropna() == pd.Timedelta(days=7)).all()


def test_sequences_keep_their_context_and_their_pace(fitted):
    rows = sequences(fitted, 50)
    check_sequences(rows, 50)
    assert 5 < len(rows) / 50 < 7
    assert "day = previous day + 7 days" in fitted.get_rules()["rule"].tolist()
    assert sequences(fitted, 0).empty


@pytest.mark.parametrize("length", [1, 6, 14])
def test_a_given_length_is_kept_also_beyond_the_real_ones(fitted, length):
    rows = sequences(fitted, 20, sequence_length=length)
    check_sequences(rows, 20)
    assert len(rows) == 20 * length


def test_given_context_is_kept(fitted):
    context = pd.DataFrame({"meter": ["M0007", "M0001"], "size": ["large", "small"]}, index=[5, 5])
    rows = only_frame(fitted.sample_sequential_columns(context, sequence_length=3))
    check_sequences(rows, 2)
    assert rows[["meter", "size"]].to_numpy().tolist() == context.to_numpy().repeat(3, axis=0).tolist()
    check_sequences(only_frame(fitted.sample_sequential_columns(pd.DataFrame({"rooms": [2, 2, 2]}))), 3)
    with pytest.raises(SynthesizerInputError, match="'use' is not a context column"):
        fitted.sample_sequential_columns(pd.DataFrame({"use": [50]}))
    with pytest.raises(ValueError, match="no category 'huge'"):
        fitted.sample_sequential_columns(pd.DataFrame({"size": ["huge"]}))


def test_it_is_saved_whole(fitted, tmp_path):
    fitted.save(tmp_path / "readings.pkl")
    loaded = load_synthesizer(tmp_path / "readings.pkl")
    pd.testing.assert_frame_equal(sequences(loaded, 5), sequences(fitted, 5))
    assert loaded.get_info()["is_fit"]
    assert TabDDPMSequenceSynthesizer(loaded.get_metadata(), **loaded.get_parameters()).context_columns == [
        "size",
        "rooms",
    ]


def test_the_export_draws_whole_sequences(fitted, tmp_path):
    fitted.export_onnx(tmp_path / "readings.onnx")
    [(name, rows)] = Sampler(tmp_path / "readings.onnx").sample(30, seed=0).items()
    assert name == "readings"
    check_sequences(rows, 30)


def test_without_rules_the_index_still_ascends_and_constraints_hold():
    real, metadata = readings()
    synthesizer = TabDDPMSequenceSynthesizer(metadata, context_columns=["rooms", "size"], find_rules=False, **TINY)
    with pytest.raises(SynthesizerInputError, match="mixes context"):
        synthesizer.add_constraints([cag.Inequality("rooms", "use")])
    synthesizer.add_constraints([cag.FixedIncrements("rooms", 2), cag.FixedIncrements("use", 5)])
    synthesizer.fit(as_sdv_takes(real.assign(rooms=2 * real["rooms"], use=5 * real["use"].round()), metadata))
    rows = sequences(synthesizer, 30)
    assert rows.groupby("meter")["day"].is_monotonic_increasing.all()
    assert len(rows) > 30 * 5
    assert (rows[["rooms", "use"]] % [2, 5] == 0).all(axis=None)
    assert len(synthesizer.get_constraints()) == 2
    synthesizer.validate_constraints(rows)


def test_refusals():
    real, metadata = readings()
    for options, message in [({"context_columns": ["meter"]}, "sequence key"), ({"epsilon": 1}, "for single tables")]:
        with pytest.raises(SynthesizerInputError, match=message):
            TabDDPMSequenceSynthesizer(metadata, **options)
    with pytest.raises(SynthesizerInputError, match="no sequence key"):
        TabDDPMSequenceSynthesizer(metadata_for(real))
    synthesizer = TabDDPMSequenceSynthesizer(metadata, context_columns=["use"])
    with pytest.raises(InvalidDataError, match="'use' is changing inside sequence meter=M0000"):
        synthesizer.fit(as_sdv_takes(real, metadata))
    with pytest.raises(SamplingError, match="not been fitted"):
        sequences(synthesizer, 1)


def test_the_single_table_synthesizer_names_this_one():
    with pytest.warns(UserWarning, match="TabDDPMSequenceSynthesizer"):
        TabDDPMSynthesizer(readings()[1])


@pytest.mark.slow
def test_long_sequences_keep_their_level_and_their_smoothness():
    real, metadata = readings(meters=80, longest=240)
    fake = sequences(fit_sequences(real, metadata, random_state=0), 80)
    check_sequences(fake, 80)

    def figures(rows):
        use = rows.sort_values(["meter", "day"]).groupby("meter")["use"]
        return [*rows.groupby("size")["use"].mean(), use.diff().std(), use.std().mean(), use.size().mean()]

    assert figures(fake) == pytest.approx(figures(real), rel=0.25)
