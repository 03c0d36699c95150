"""Whole families from one file. The quick tests use a stored one."""

import io
import json
import os
import pickle
import subprocess
import tracemalloc

import dask
import pandas as pd
import pytest

from helpers import ROOT, run_python
from released.make_related import DRAWS
from shops import TINY, check_integrity, fit_tables, league, shop, shop_sense
from tabddpm_onnx import Sampler
from tabddpm_onnx._cli import main

STORED = ROOT / "tests/released/v2/related"
SHOP = STORED / "shop.onnx"
SHARED = ["regions", "products"]
ROOTS = 1_100  # more than a block

pytestmark = pytest.mark.xdist_group("family export")


@pytest.fixture(scope="module")
def sampler():
    return Sampler(SHOP, threads=1)


@pytest.fixture(scope="module")
def drawn(sampler):
    return sampler.sample(ROOTS, seed=0)


def check_same(parts, whole):
    """Rows without a main parent come last in each part."""
    for name, frame in whole.items():
        joined = pd.concat([part[name] for part in parts])
        sides = (each.sort_values(list(frame), ignore_index=True) for each in (joined, frame))
        pd.testing.assert_frame_equal(*sides, check_dtype=False)


@pytest.mark.parametrize("name", DRAWS)
def test_stored_files_give_their_rows(name):
    rows = pd.read_csv(io.StringIO(DRAWS[name](STORED / name).to_csv(index=False)))
    pd.testing.assert_frame_equal(rows, pd.read_csv(STORED / f"{name}.csv"))


def test_a_stored_speed_export_gives_its_rows():
    path = ROOT / "tests/released/v3/related/speed.onnx"
    rows = pd.read_csv(io.StringIO(DRAWS["readings.onnx"](path).to_csv(index=False)))
    pd.testing.assert_frame_equal(rows, pd.read_csv(f"{path}.csv"))


def test_families_are_whole_and_make_sense(drawn):
    real, metadata = shop()
    check_integrity(drawn, metadata)
    assert all(drawn[name].dtypes.equals(real[name].dtypes) for name in real)
    assert [len(drawn[name]) for name in ("customers", "products")] == [ROOTS, 40]
    assert len(drawn["orders"]) / ROOTS == pytest.approx(len(real["orders"]) / 150, rel=0.1)
    assert min(shop_sense(drawn).values()) > 0.97
    pd.testing.assert_frame_equal(drawn["regions"], real["regions"])


def test_a_seed_is_one_database_however_it_is_cut(sampler, drawn):
    chunks = list(pickle.loads(pickle.dumps(sampler)).stream(700, seed=0, chunk_rows=300))
    assert [len(chunk["customers"]) for chunk in chunks] == [300, 300, 100]
    assert [len(chunk["products"]) for chunk in chunks] == [40, 0, 0]
    rest = Sampler(SHOP, threads=2).sample(ROOTS - 700, seed=0, start=700)
    check_integrity(rest, shop()[1])
    check_same([*chunks, rest | {name: rest[name][:0] for name in SHARED}], drawn)


def test_dask_partitions_share_no_key(sampler, drawn):
    lazy = sampler.to_dask(ROOTS, seed=0, partition_rows=1024)
    assert [lazy[name].npartitions for name in ("products", "lines")] == [1, 2]
    check_same(dask.compute(lazy, scheduler="sync"), drawn)


def test_calls_without_a_seed_continue_one_database(sampler):
    first, second = sampler.sample(9), sampler.sample(9)
    assert first["products"].equals(second["products"])
    check_integrity(first | {name: pd.concat([first[name], second[name]]) for name in first.keys() - SHARED}, shop()[1])
    assert sampler.sample(0)["lines"].dtypes.equals(first["lines"].dtypes)


def test_what_cannot_be_done_is_refused_at_once(sampler):
    with pytest.raises(ValueError, match=r"'orders\.number' has only 16,777,217 unique values"):
        sampler.stream(10_000_000, seed=0)
    with pytest.raises(ValueError, match=r"TABLE\.COLUMN of a table that is drawn, not 'nothing'"):
        sampler.sample(1, conditions={"nothing": True})
    with pytest.raises(ValueError, match="`impute` is for one table"):
        sampler.impute(pd.DataFrame())


def test_the_command_writes_a_folder(tmp_path, capsys):
    assert main(["sample", str(SHOP), "-n", "20", "-o", str(tmp_path / "shop"), "--format", "parquet"]) == 0
    tables = {path.stem: pd.read_parquet(path) for path in (tmp_path / "shop").iterdir()}
    check_integrity(tables, shop()[1])
    assert len(tables["customers"]) == 20
    assert main(["sample", str(SHOP), "-n", "20", "-o", str(tmp_path / "shop.csv")]) == 1
    assert "written to a folder" in capsys.readouterr().err
    main(["info", str(SHOP)])
    about = json.loads(capsys.readouterr().out)
    assert (about["root"], about["tables"]["products"]["drawn"]) == ("customers", "once")


def test_it_needs_nothing_heavy(tmp_path, drawn):
    code = f"from tabddpm_onnx import Sampler; print(Sampler({str(SHOP)!r}).sample(3, seed=0)['lines'].to_csv())"
    if python := os.environ.get("TABDDPM_LIGHT_PYTHON"):
        said = subprocess.run([python, "-W", "error", "-c", code], capture_output=True, text=True, check=True).stdout
    else:
        said = run_python(
            "sys.modules.update(dict.fromkeys(['torch', 'sdv', 'rdt', 'onnx', 'scipy']))\n" + code, cwd=tmp_path
        )
    lines = pd.read_csv(io.StringIO(said), index_col=0)
    assert len(lines.merge(drawn["lines"])) == len(lines) > 0


@pytest.mark.slow
def test_a_stream_takes_flat_memory(sampler):
    def peak(blocks):
        tracemalloc.start()
        assert sum(len(chunk["customers"]) for chunk in sampler.stream(1024 * blocks, seed=0)) == 1024 * blocks
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    assert peak(8) < 1.5 * peak(2)


@pytest.mark.slow
def test_families_that_refer_to_each_other_are_whole(tmp_path):
    real, metadata = league()
    fit_tables(real, metadata, reference_tables=["divisions"], **TINY).export_onnx(tmp_path / "league.onnx")
    sampler = Sampler(tmp_path / "league.onnx")
    drawn = sampler.sample(50, seed=0)
    check_integrity(drawn, metadata)
    assert len(drawn["matches"]) > 200
    assert (drawn["matches"]["home"] != drawn["matches"]["away"]).all()
    check_same(dask.compute(sampler.to_dask(50, seed=0, partition_rows=20), scheduler="sync"), drawn)
    with pytest.raises(ValueError, match="`start` must be a multiple"):
        sampler.sample(5, seed=0, start=50)
