"""What a release stored still opens, and what it offered is still there."""

import json
import shutil
import warnings
from contextlib import contextmanager

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sdv.utils import load_synthesizer

import sdv_tabddpm
import tabddpm_onnx
from helpers import RELEASED
from released import make, make_datasets, make_flat, make_related
from released.surface import public_surface
from sdv_tabddpm.cli import main
from sdv_tabddpm.model.options import Options
from shop_databases import Database
from shops import sequences


def stored(pattern):
    return pytest.mark.parametrize(
        "path", sorted(RELEASED.glob(f"v*/{pattern}")), ids=lambda path: f"{path.parent.name}/{path.name}"
    )


def assert_as_released(rows, path, *, apart_from=()):
    """Emails follow Faker's version, and another processor may round a cent the other way."""
    expected = pd.read_csv(f"{path}.csv")
    assert rows["email"].str.contains("@").all()
    compared = expected.columns.drop(["email", *apart_from])
    assert list(rows) == list(expected)
    assert_frame_equal(rows.reset_index(drop=True)[compared], expected[compared], atol=0.021, rtol=0)


def assert_mostly_as_released(rows, path):
    """int8 products differ between processors, and one tipped draw changes the rest of its row."""
    expected = pd.read_csv(f"{path}.csv").drop(columns="email")
    is_same = rows.reset_index(drop=True)[list(expected)].fillna(-1) == expected.fillna(-1)
    assert is_same.all(axis=1).mean() >= 0.8


@stored("*.pkl")
def test_a_saved_synthesizer_gives_the_rows_that_it_gave(path):
    assert_as_released(make.rows_of_synthesizer(load_synthesizer(path)), path)


@stored("[dp]*.pkl")
def test_a_saved_synthesizer_can_be_saved_again_exported_and_refitted(path, tmp_path):
    load_synthesizer(path).save(tmp_path / "again.pkl")
    synthesizer = load_synthesizer(tmp_path / "again.pkl")
    assert synthesizer.get_parameters()["layers"] == [16, 16]
    assert synthesizer.get_loss_values()["Step"].max() == 60
    assert_as_released(make.rows_of_synthesizer(synthesizer), path)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        synthesizer.export_onnx(tmp_path / "model.onnx")
    saw_real_rows = path.stem == "paper" or path.parent.name in ("v1", "v2")
    assert any("can tell who was among them" in str(each.message) for each in said) == saw_real_rows
    assert_as_released(make.rows_of_export(tmp_path / "model.onnx"), path.with_suffix(".onnx"))
    synthesizer.fit({"t": make.orders().assign(kind=["new", "newer"] * 100)})
    assert set(synthesizer.sample(50)["t"]["kind"]) == {"new", "newer"}


@stored("*.onnx")
def test_an_export_gives_the_rows_that_it_gave(path):
    rows = make.rows_of_export(path)
    if path.stem != "speed":
        return assert_as_released(rows, path)
    assert_mostly_as_released(rows, path)


@stored("fast/*.pkl")
def test_a_saved_speed_model_gives_the_rows_that_it_gave(path):
    assert_mostly_as_released(load_synthesizer(path).sample(make.ROWS)["t"], path)


@stored("rules/*.onnx")
def test_an_export_with_every_kind_of_rule_gives_the_rows_that_it_gave(path):
    """Most of them: where another processor tips one row into being drawn again, all such rows change."""
    rows = tabddpm_onnx.Sampler(path).sample(make.ROWS, seed=0)
    expected = pd.read_csv(f"{path}.csv", parse_dates=list(rows.select_dtypes("datetime")))
    assert ((rows == expected) | (rows.isna() & expected.isna())).all(axis=1).mean() >= 0.7


@contextmanager
def watched_steps():
    steps = []

    class Watcher:
        @sdv_tabddpm.hookimpl
        def tabddpm_watch(self, report):
            steps.append((report.is_teacher, report.step))

    sdv_tabddpm.plugin_manager().register(watcher := Watcher())
    try:
        yield steps
    finally:
        sdv_tabddpm.plugin_manager().unregister(watcher)


def keeping_what_the_release_kept(path, monkeypatch):
    """Before version 3, that was the network which is now the teacher."""
    if path.relative_to(RELEASED).parts[0] in ("v1", "v2"):
        monkeypatch.setattr(Options, "has_teacher", False)


@stored("*.ckpt")
def test_a_checkpoint_resumes(path, tmp_path, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    with watched_steps() as steps:
        copy = shutil.copy(path, tmp_path)
        synthesizer = make.fitted(**make.SMALL, **make.CHECKPOINTS[path.stem], checkpoint_path=copy)
    assert steps[0][1] > 30 > synthesizer.get_loss_values()["Step"].min()
    assert not steps[-1][0]
    rows = make.rows_of_synthesizer(synthesizer)
    assert (rows["net"] + rows["tax"] - rows["total"]).abs().median() < 1e-6
    if path.stem == "half":  # where held-out rows decide the length, a later release may decide otherwise
        keeping_what_the_release_kept(path, monkeypatch)
        again = make.fitted(**make.SMALL, **make.CHECKPOINTS["half"], checkpoint_path=shutil.copy(path, tmp_path))
        assert_as_released(make.rows_of_synthesizer(again), path, apart_from=["id"])


@stored("private/private.*[lx]")
def test_a_private_model_gives_the_rows_that_it_gave_and_states_its_guarantee(path):
    if path.suffix == ".pkl":
        rows, about = make.rows_of_synthesizer(load_synthesizer(path)), load_synthesizer(path).get_info()
    else:
        rows, about = make.rows_of_export(path), tabddpm_onnx.Sampler(path).info()
    assert_as_released(rows, path)
    assert (about["epsilon"], about["delta"]) == (50, 1e-6)


@stored("related/checkpoint")
def test_a_checkpoint_of_related_tables_resumes(path, tmp_path, monkeypatch):
    with watched_steps() as steps:
        make_related.resumed(shutil.copytree(path, tmp_path / "checkpoint"))
    assert [step for is_teacher, step in steps if is_teacher] == [4, 6]
    keeping_what_the_release_kept(path, monkeypatch)
    synthesizer = make_related.resumed(shutil.copytree(path, tmp_path / "checkpoint"))
    sides = sequences(synthesizer, 5), pd.read_csv(f"{path}.csv")  # a checkpoint holds no made-up ids
    assert_frame_equal(*(each.assign(meter=each["meter"].factorize()[0]) for each in sides), atol=0.11, rtol=0)


@stored("datasets/*.*[lx]")
def test_a_model_of_a_dataset_gives_the_rows_that_it_gave(path, tmp_path):
    """Most of them: another processor may tip a draw."""
    make_datasets.DRAWS[path.name](path).to_csv(tmp_path / "rows.csv", index=False)
    rows, expected = (pd.read_csv(each, dtype=str).fillna("") for each in (tmp_path / "rows.csv", f"{path}.csv"))
    assert (rows == expected).all(axis=1).mean() >= 0.8


@stored("flat/*.*[lx]")
def test_a_model_of_a_flat_table_gives_the_rows_that_it_gave(path, tmp_path):
    """Most of their cells: another processor may tip a draw."""
    make_flat.DRAWS[path.suffix](path).to_csv(tmp_path / "rows.csv", index=False)
    rows, expected = (pd.read_csv(each, dtype=str) for each in (tmp_path / "rows.csv", f"{path}.csv"))
    assert (rows == expected).mean(axis=None) >= 0.8


@stored("datasets/shop.pkl")
def test_a_model_of_a_database_writes_its_schema(path, request, tmp_path):
    real, copy = (Database("sqlite", request, tmp_path / name) for name in ("real", "copy"))
    assert main(["sample", str(path), "-o", copy.address, "-q"]) == 0
    assert (copy.catalog(), copy.count("customers")) == (real.with_shop().catalog(), 60)


@stored("surface.json")
def test_every_released_name_parameter_and_flag_is_still_offered(path):
    offered = public_surface()
    lost = {name: set(parts) - set(offered.get(name, ())) for name, parts in json.loads(path.read_text()).items()}
    assert lost.pop("sdv-tabddpm sample") <= {"--table"}  # which the changelog replaces with --output-table
    assert not {name: parts for name, parts in lost.items() if parts or name not in offered}
