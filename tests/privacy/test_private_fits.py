"""Fits with `epsilon`. Their noise cannot be seeded, so every tolerance here is many standard deviations wide."""

import json
import math
import pickle
import sqlite3
from contextlib import closing
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sdv import cag
from sdv.errors import InvalidDataError, SynthesizerInputError
from sdv.metadata import Metadata

from helpers import Fitted, build, fit, given, rng
from sdv_tabddpm import TabDDPMSynthesizer
from sdv_tabddpm.adapter.versions import only_frame
from sdv_tabddpm.cli import main
from sdv_tabddpm.privacy import cells
from sdv_tabddpm.privacy.graphical import GraphicalModel, Measurement
from sdv_tabddpm.privacy.marginal import Axis, Marginal, count_marginals
from tabddpm_onnx import Sampler
from tabddpm_onnx._cli import main as light_main

LONE, OUTLIER = "Lighthouse keeper", 987_654_321
QUICK = {"epsilon": 20, "find_rules": False}


def staff(rows=3000):
    random = rng()
    job = random.choice(["cook", "nurse", "pilot"], rows)
    hired = pd.Timestamp("2015-01-01") + pd.to_timedelta(random.integers(0, 2000, rows), "D")
    frame = pd.DataFrame(
        {
            "job": job,
            "pay": (random.normal(30_000, 2000, rows) + 40_000 * (job == "pilot")).round().astype(int),
            "hired": hired,
            "trained": hired + pd.to_timedelta(random.integers(1, 8, rows), "D"),
            7: np.where(job == "cook", np.nan, random.integers(1, 5, rows) / 2),
        }
    )
    frame.loc[0, ["job", "pay"]] = LONE, OUTLIER
    return frame


def private_rows(frame, *arguments, **options):
    """What the diffusion would learn."""
    synthesizer = build(frame, *arguments, **QUICK | options)
    return only_frame(synthesizer._private(given(synthesizer, frame)))


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    real = staff()
    metadata = Metadata.detect_from_dataframes({"table": real.rename(columns=str)}, infer_keys=None)
    metadata.update_column(column_name="7", table_name="table", sdtype="numerical")
    options = {"layers": [64], "train_steps": 200, "batch_size": 256, "learning_rate": 0.01, "random_state": 0}
    synthesizer = TabDDPMSynthesizer(metadata, **QUICK | options)
    synthesizer.add_constraints([cag.Inequality("hired", "trained", strict_boundaries=True)])
    synthesizer.validate(given(synthesizer, real))
    synthesizer.fit(given(synthesizer, real))
    return Fitted(real, synthesizer, tmp_path_factory.mktemp("private"))


@pytest.mark.xdist_group("private")
class TestAPrivateFit:
    def test_it_learns_the_table_and_keeps_its_constraint(self, private, side):
        rows = private.sample(side, 1000)
        assert rows.dtypes.equals(private.real.dtypes)
        assert ((rows["pay"] > 50_000) == (rows["job"] == "pilot")).mean() > 0.8
        assert (rows[7].isna() == (rows["job"] == "cook")).mean() > 0.8
        assert (rows["trained"] - rows["hired"]).dt.days.between(1, 8).mean() > 0.95
        assert (rows["trained"] > rows["hired"]).all()

    def test_it_takes_conditions(self, private, side):
        assert private.given(side, {"job": "pilot"}, 50)["pay"].median() > 60_000

    def test_a_lone_category_and_a_far_outlier_leave_no_trace(self, private):
        for rows in private.both(2000):
            assert LONE not in set(rows["job"])
            assert rows["pay"].max() < 300_000
        traces = [LONE.encode(), str(OUTLIER).encode()]
        traces += [np.array(OUTLIER, order + kind).tobytes() for order in "<>" for kind in ("i4", "f8")]

        def found(content):
            return [trace for trace in traces if trace in content]

        assert not found(pickle.dumps(private.synthesizer)) + found(private.path.read_bytes())
        assert LONE.encode() in found(pickle.dumps(fit(private.real[:200], find_rules=False, min_count=1)))

    def test_its_files_state_the_guarantee(self, private, tmp_path, capsys):
        loaded, stated = pickle.loads(pickle.dumps(private.synthesizer)), {"epsilon": 20, "delta": 1e-6}.items()
        assert stated <= loaded.get_info().items()
        assert stated <= loaded.get_parameters().items()
        assert light_main(["info", str(private.path)]) == 0
        assert stated <= json.loads(capsys.readouterr().out).items()

    @pytest.mark.slow
    def test_the_speed_export_states_it_too(self, private, tmp_path):
        pickle.loads(pickle.dumps(private.synthesizer)).export_onnx(tmp_path / "speed.onnx", optimize="speed")
        sampler = Sampler(tmp_path / "speed.onnx")
        assert {"epsilon": 20, "delta": 1e-6, "optimize": "speed"}.items() <= sampler.info().items()
        assert sampler.sample(50, seed=0, conditions={"job": "pilot"})["pay"].median() > 60_000


@pytest.mark.parametrize("public", [None, {"tiny": [-1000, 1000], "day": ["1900-01-01", "2100-01-01"]}])
def test_numbers_keep_their_shape_whatever_their_scale_or_bounds(public):
    random, rows = rng(), 5000
    real = pd.DataFrame(
        {
            "tiny": random.normal(47.5, 0.01, rows).round(4),
            "signed": random.normal(0, 1e7, rows),
            "spiked": np.where(random.random(rows) < 0.6, 0, random.lognormal(5, 1, rows).round(2)),
            "day": pd.Timestamp("2024-03-05") + pd.to_timedelta(random.integers(0, 1440, rows), "min"),
        }
    )
    made = private_rows(real, public=public)
    for name in real:
        below = np.array([(made[name] <= each).mean() for each in real[name].quantile([0.1, 0.7, 0.9])])
        assert below == pytest.approx([0.6 if name == "spiked" else 0.1, 0.7, 0.9], abs=0.05), name
    assert made["tiny"].equals(made["tiny"].round(4))
    assert (made["day"].dt.second == 0).all()


def test_what_is_public_is_kept_and_nothing_outside_it():
    real = pd.DataFrame({"age": rng().integers(0, 90, 2000), "kind": ["a"] * 1000 + ["b"] * 996 + ["rare"] * 4})
    with pytest.warns(UserWarning, match="about .*% of the rows are not in `public`"):
        made = private_rows(real, public={"age": [18, 65], "kind": ["a", "rare"]}, epsilon=100)
    assert (made["age"].min(), made["age"].max()) == (18, 65)
    assert set(made["kind"]) == {"a", "rare"}


class Even(cag.SingleTableProgrammableConstraint):
    def transform(self, data):
        return data

    reverse_transform = transform

    def get_updated_metadata(self, metadata):
        return metadata

    def is_valid(self, data):
        return data["low"] % 2 == 0


def test_private_rows_meet_every_kind_of_constraint():
    random, rows = rng(), 2000
    low, hot = random.integers(0, 500, rows) * 2, random.integers(0, 2, rows)
    real = pd.DataFrame({"low": low, "middle": low + 3, "high": low + 9, "price": random.integers(1, 900, rows) * 50})
    real = real.assign(on=hot, off=1 - hot)
    constraints = [cag.Range("low", "middle", "high"), cag.FixedIncrements("price", 50), Even()]
    made = private_rows(real, constraints=[*constraints, cag.OneHotEncoding(["on", "off"])])
    assert len(made) > 700
    assert made.eval(
        "low % 2 == 0 and middle == low + 3 and high == low + 9 and price % 50 == 0 and on + off == 1"
    ).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 0}, "`epsilon` must be a number from"),
        ({"epsilon": math.nan}, "`epsilon` must be a number from"),
        ({"epsilon": 1, "delta": 0}, "`delta` must be a number from"),
        ({"delta": 1e-6}, "Give `epsilon` too"),
        ({"public": {"pay": [0, 1]}}, "Give `epsilon` too"),
        ({"epsilon": 1, "checkpoint_path": "fit.ckpt"}, "takes no checkpoint"),
        ({"epsilon": 1, "public": {"wage": [0, 1]}}, "'wage', which is not a column"),
        ({"epsilon": 1, "public": {"pay": [5, 1]}}, "'pay' takes its lowest and its highest number"),
        ({"epsilon": 1, "public": {"job": "cook"}}, "'job' takes a list"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(SynthesizerInputError, match=message):
        build(staff(9), **options)


def test_a_constraint_that_an_ordinary_fit_shares_brings_no_real_values():
    real, constraint = staff(300)[["job"]].assign(site="north"), cag.FixedCombinations(["job", "site"])
    private = build(real, constraints=[constraint], **QUICK)
    ordinary = build(real, constraints=[constraint], min_count=1)
    ordinary.preprocess(given(ordinary, real))
    assert LONE.encode() in pickle.dumps(constraint)
    assert LONE.encode() not in pickle.dumps(private)
    with pytest.raises(SynthesizerInputError, match="has been fitted"):
        build(real, constraints=[constraint], **QUICK)


def test_no_way_round_the_noise_gets_a_guarantee():
    real = staff(300)[["pay"]]
    ordinary, private = build(real), build(real, **QUICK)
    processed = ordinary.preprocess(given(ordinary, real))
    private.preprocess(given(private, real))
    ordinary.epsilon = 1.0
    for synthesizer in ordinary, private:
        with pytest.raises(SynthesizerInputError, match="takes only the rows"):
            synthesizer.fit_processed_data(processed)
    with pytest.raises(SynthesizerInputError, match="when you build"):
        ordinary.fit(given(ordinary, real))
    with pytest.raises(SynthesizerInputError, match="cannot be assigned"):
        private.auto_assign_transformers(given(private, real))


@pytest.mark.parametrize(
    ("values", "sdtype", "message"),
    [
        ([f"name {row}" for row in range(900)], "categorical", "'x' has no category that is common enough"),
        (["12 kg"] * 900, "numerical", "'x': about .*% of its cells are not numbers"),
        (["01/02/2024"] * 900, "datetime", "'x': about .*% of its cells are not dates in ISO 8601"),
        ([1, 2], "numerical", "too few rows"),
    ],
)
def test_what_cannot_be_released_is_refused_by_name(values, sdtype, message):
    with pytest.raises(InvalidDataError, match=message):
        private_rows(pd.DataFrame({"x": values}), {"x": sdtype})


def test_cells_are_read_one_by_one():
    numbers = {"1,234.5": 1234.5, "($12.00)": -12, "-$3": -3, "12.5 %": 12.5, "1e3": 1000, Decimal("2.5"): 2.5}
    assert {cell: cells.number_of(cell) for cell in numbers} == numbers
    assert {cells.number_of(cell) for cell in ("1,5", "0,125", "-", "(5", "5)", [1], 10**400, math.inf)} == {math.inf}
    assert all(math.isnan(cells.number_of(cell)) for cell in (None, pd.NA, " N/A", Decimal("sNaN")))
    moments = ["02/01/1970", "1970-01-02T01:00+01:00", pd.Timestamp("1970-01-02"), np.datetime64("1970-01-02")]
    assert {cells.seconds_of(cell, "%d/%m/%Y") for cell in moments} == {86_400}
    mixed = pd.Series([True, 1, 1.0, "1", None, np.nan], dtype=object)
    assert cells.read_cells(mixed, cells.key_of).tolist() == ["true", "1", "1", '"1"', "null", "null"]


def test_the_graphical_model_recovers_a_loop_from_its_pairs():
    """Four variables in a ring need a chord, and their pairs decide the whole distribution."""
    links = np.exp(rng().normal(size=(4, 3, 3)))
    joint = np.einsum("ab,bc,cd,ad->abcd", *links)
    joint *= 1e5 / joint.sum()
    axes, model = [Axis(place, 3, (0, 1, 2)) for place in range(4)], GraphicalModel([np.ones(3)] * 4, 100_000)
    for pair in (0, 1), (1, 2), (2, 3), (0, 3):
        counts = np.einsum(joint, range(4), pair)
        model.add(Measurement(Marginal(tuple(axes[each] for each in pair)), counts, 1.0, [np.eye(3)] * 2))
    model.fit(300)
    [drawn] = count_marginals(model.sample(100_000, rng()), [Marginal(tuple(axes))])
    assert np.abs(drawn - joint).sum() / 2e5 < 0.005


class TestCommands:
    FLAGS = ("--epsilon", "20", "--train-steps", "2", "--layers", "8", "--no-find-rules", "--quiet")
    TYPES = ("--type", "pay=numerical", "--type", "grade=categorical", "--type", "ref=id")

    @pytest.fixture
    def folder(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        real = pd.DataFrame({"pay": rng().normal(50, 5, 800).round(1), "grade": [1, 2] * 400, "ref": range(800)})
        real.to_csv("real.csv", index=False)
        real.to_csv("commas.csv", index=False, sep=";", decimal=",")
        real.to_parquet("real.parquet")
        real.to_excel("real.xlsx", index=False)
        with closing(sqlite3.connect("real.sqlite")) as connection:
            real.to_sql("staff", connection, index=False)
        (tmp_path / "ragged.csv").write_text("pay,grade,ref\n1,2,3\n1,2,3,4\n")
        (tmp_path / "gaps.csv").write_text("pay,grade,ref\n\n1,2,3\n\n1,2,3,4\n")
        (tmp_path / "public.json").write_text('{"pay": [45, 60], "grade": [1, 2]}')

    @pytest.mark.parametrize(
        "source", ["real.csv", "commas.csv --decimal ,", "real.parquet", "real.xlsx", "real.sqlite"]
    )
    def test_every_kind_of_file_gives_the_noisy_number_of_rows(self, folder, source, monkeypatch, capsys):
        monkeypatch.setattr("sdv_tabddpm.privacy.real.RealRows.count", lambda self, rho: 793)
        command = ["synthesize", *source.split(), "-o", "out.csv", "--public", "public.json", *self.FLAGS, *self.TYPES]
        assert main(command) == 0
        rows = pd.read_csv("out.csv")
        assert len(rows) == 793
        assert rows["pay"].between(45, 60).all()
        assert 47 < rows["pay"].median() < 55
        assert set(rows["grade"]) == {1, 2}
        assert "epsilon=20, delta=1e-06" in capsys.readouterr().err

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ("real.csv --type pay=numerical", "--type COLUMN=SDTYPE for 'grade', 'ref'"),
            ("real.csv --report report.html", "outside the guarantee"),
            ("real.csv --settings settings.json", "outside the guarantee"),
            ("real.csv --checkpoint fit.ckpt", "takes no checkpoint"),
            ("commas.csv", "pass --decimal"),
            ("ragged.csv", "line 3 has not as many cells"),
            ("gaps.csv", "line 5 has not as many cells"),
        ],
    )
    def test_what_would_read_the_rows_for_free_is_refused(self, folder, arguments, message, capsys):
        with open("settings.json", "w") as file:
            file.write("{}")
        assert main(["synthesize", *arguments.split(), "-o", "out.csv", *self.FLAGS]) == 1
        assert message in capsys.readouterr().err
