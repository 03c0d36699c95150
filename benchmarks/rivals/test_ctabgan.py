"""Our CTAB-GAN and CTAB-GAN+. Run with `pytest benchmarks/rivals`."""

import numpy as np
import pandas as pd
import pytest

import sdv_tabddpm
import tabddpm_rivals
from sdv_tabddpm.cli import main
from tabddpm_rivals import ctabgan

RANDOM = np.random.default_rng(0)
IS_LARGE = RANDOM.random(400) < 0.25
REAL = pd.DataFrame(
    {
        "kind": np.where(IS_LARGE, "large", "small"),
        "size": RANDOM.normal(10 * IS_LARGE, 1),
        "debt": RANDOM.choice([0, np.nan, 1], 400, p=[0.5, 0.2, 0.3]) * RANDOM.integers(50, 99, 400),
    }
)
COLUMNS = {name: {"sdtype": "categorical" if name == "kind" else "numerical"} for name in REAL}


@pytest.mark.parametrize(
    ("target", "settings"), [("kind", {"plus": False}), ("size", {"plus": True, "scaled_whole": ["size"]})]
)
def test_it_learns_a_link_a_common_zero_and_nulls(target, settings):
    rows = ctabgan.fit(REAL, COLUMNS, target, None, steps=400, batch=64, **settings).sample(1000)
    sizes = rows.groupby("kind")["size"].median()
    assert sizes["large"] - sizes["small"] > 6
    assert (rows["kind"] == "large").mean() == pytest.approx(0.25, abs=0.12)
    assert (rows["debt"] == 0).mean() == pytest.approx(0.5, abs=0.15)
    assert rows["debt"].isna().mean() == pytest.approx(0.2, abs=0.12)
    assert (rows["debt"].dropna() % 1 == 0).all()


def test_a_date_is_refused_by_name():
    with pytest.raises(ValueError, match="'size' is of sdtype datetime"):
        ctabgan.fit(REAL, COLUMNS | {"size": {"sdtype": "datetime"}}, None, None, plus=True)


def test_it_joins_the_benchmark_and_keeps_to_a_time_limit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if not sdv_tabddpm.plugin_manager().is_registered(tabddpm_rivals):
        sdv_tabddpm.plugin_manager().register(tabddpm_rivals)
    REAL.to_csv("real.csv", index=False)
    assert main(["benchmark", "real.csv", "-o", "results", "--rivals", "ctabgan-plus", "--rival-seconds", "0.1"]) == 0
    assert list(pd.read_csv("results/results.csv")["notes.ended_by"]) == ["time limit"]
